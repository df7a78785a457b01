"""Checking a scorer against people's labels."""
