"""Adapters for outside providers. The module's name is the `kind` of the providers file."""
