"""Gathers a person's notifications into one digest.

A digest is an ordinary notification, whose pending rows are due when it closes. An event is one
too, but has no rows and no deliveries: it ends as its digest does.

Whoever changes an event first locks its digest. A digest is stored before its events, so that is
also the order of their ids.
"""
