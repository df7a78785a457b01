"""The values and helpers that all other packages share: messages, requests, keys, templates."""
