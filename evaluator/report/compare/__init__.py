"""Two cells or two runs, paired by item."""
