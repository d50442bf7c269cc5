"""People, their addresses and their choices.

The settings import `quiet_hours` before Django has started, so this file must import nothing.
"""
