"""Single rows: choosing them, reading them from the log, showing and exporting them."""
