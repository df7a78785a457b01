"""The fake provider's batch APIs."""
