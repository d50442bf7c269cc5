"""The released code, taken from git, to run beside today's."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
# One commit for each format of stored data.
RELEASES = {"format-1": "dfd19b2", "format-2": "501f910"}


def unpack(commit, folder):
    """False if this checkout lacks the commit, as a shallow clone does."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode == 0:
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return archive.returncode == 0
