"""A streaming Naive Bayes spam filter. Only `spamd.bayes` is a public Python interface."""

__version__ = "1.2.0"
