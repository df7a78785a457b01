"""Documents and figures: the report, comparisons of runs, the gate and label sheets."""
