"""Runs a model's code where it can reach nothing, within limits on time and memory."""
