"""Turns a message into hashed features."""

from spamd.features.tokeniser import VERSION, Tokens, tokenise

__all__ = ["VERSION", "Tokens", "tokenise"]
