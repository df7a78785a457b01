"""Turns score tables into estimates and paired comparisons."""
