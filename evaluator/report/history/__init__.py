"""The versions of a folder's sweep: their list, and what the latest edit changed."""
