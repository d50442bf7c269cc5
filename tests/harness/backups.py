"""Backs a database up and restores it, with PostgreSQL's own programs."""

import subprocess
from urllib.parse import urlsplit

import psycopg

from config.stack import binaries


class Dump:
    def __init__(self, url, folder):
        self.url, self._file = url, folder / "notifier.dump"
        with psycopg.connect(url) as database:
            self._programs = binaries.postgres(database.info.server_version // 10_000)
        self._run("pg_dump", "--format=custom", "--file", self._file, url)

    def restore(self, *options):
        """Replaces the database with a new one, whoever is connected."""
        name = urlsplit(self.url).path.removeprefix("/")
        on_server(self.url, f"DROP DATABASE {name} WITH (FORCE)", f"CREATE DATABASE {name}")
        self.load(*options)

    def load(self, *options, url=None, check=True):
        target = ["--no-owner", "--dbname", url or self.url]
        return self._run("pg_restore", *target, *options, self._file, check=check)

    def _run(self, program, *arguments, check=True):
        result = subprocess.run(
            [self._programs / program, *arguments], capture_output=True, text=True
        )
        assert not (check and result.returncode), result.stderr
        return result


def on_server(url, *statements):
    """Runs statements from outside the database that the URL names."""
    with psycopg.connect(url, dbname="postgres", autocommit=True) as server:
        for statement in statements:
            server.execute(statement)
