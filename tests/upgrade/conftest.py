import os

import pytest

from tests.harness.release import RELEASES, unpack


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """The folder of a released version's code."""
    folder, commit = tmp_path_factory.mktemp("release"), RELEASES[request.param]
    if not unpack(commit, folder):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Needs commit {commit} from git")
    return folder
