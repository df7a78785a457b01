"""What a lane sends its requests to: a provider over HTTP, or a Python function."""
