"""An open run with its compiled tasks, and how one is created and saved."""
