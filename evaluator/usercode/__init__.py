"""Loads the user's Python functions, hashes their code, and runs them in worker processes."""
