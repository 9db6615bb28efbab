"""What is found out about a message beside the model's score. Each check is one file."""
