"""Installs from the package index, so `make test` leaves these out unless they are named."""
