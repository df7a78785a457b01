"""Fetches, converts and serves a model on this machine."""
