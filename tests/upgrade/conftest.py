import os
from functools import cache

import pytest

from tests.harness.release import RELEASES, unpack


@pytest.fixture(scope="session")
def released_code(tmp_path_factory):
    """Returns the folder of a release's code, by the name of its format."""

    @cache
    def folder_of(name):
        folder, commit = tmp_path_factory.mktemp("release"), RELEASES[name]
        if not unpack(commit, folder):
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"Needs commit {commit} from git")
        return folder

    return folder_of
