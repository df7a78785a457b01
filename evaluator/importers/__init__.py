"""Turns other evaluators' logs into a run folder."""
