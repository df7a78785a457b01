"""The transport behind `--batch`: calls go out in batches, and land in the same log."""
