"""Single rows: choosing them, reading them from the log, and exporting them."""
