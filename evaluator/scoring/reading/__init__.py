"""Finds the answer in the text of a reply."""
