"""The built-in tasks: a YAML file each, which uses nothing that a user's own task cannot.

The modules are their `prepare` functions and scorers. A task has the same rows for the Hub's
columns and the original file's. `suites/` has lists of tasks.
"""
