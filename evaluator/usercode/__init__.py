"""Loads the user's Python functions, and tells when their code has changed."""
