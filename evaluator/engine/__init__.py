"""Sends the requests that a run lacks, within its quotas and budget, and logs the outcomes."""
