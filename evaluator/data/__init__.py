"""Reads rows, documents and variables from the files that people save."""
