"""People, their addresses and their choices.

The settings import from here before Django has started, so this file must import nothing.
"""
