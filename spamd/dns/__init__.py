"""Asks name servers. Checks use `Lookups`, which is one message's way to the worker's `Resolver`."""
