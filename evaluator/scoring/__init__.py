"""The scorers, one module for each `type`."""
