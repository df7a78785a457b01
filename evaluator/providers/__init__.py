"""The wire formats, addresses, errors and prices of providers. It does no I/O."""
