"""What a run has found: score tables, estimates, comparisons and rows."""
