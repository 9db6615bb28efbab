"""What is found out about a message beside the model's score.

To add a check, write one file with a subclass of `check.Check`, and add one line to `stages.py`.
"""
