"""The built-in tasks: a YAML file each, which uses nothing that a user's own task cannot.

The modules are their `prepare` functions. Each gives the same rows for the Hub's columns and the
original file's, and what it makes of a row does not depend on the rows after it.
"""
