import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.harness.receiver import running_receiver
from tests.harness.stack import Stack
from tests.harness.waiting import wait_until

ROOT = Path(__file__).parents[2]
PACKAGES = ("campaigns", "config", "matches", "notifier", "templates")
_ACCOUNT = """
[vendor]
kind = "acme_sms:Provider"
rate = 10
api_key = "key"
sender = "EXAMPL"
base_url = "{url}"
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    [path] = folder.glob("*.whl")
    tracked = set(run("git", "ls-files", *PACKAGES, cwd=ROOT).splitlines())
    assert tracked - set(zipfile.ZipFile(path).namelist()) == set()
    return ["--constraint", ROOT / "requirements.txt", path]


def git_url(folder):
    """Of the last commit. Without the pins, since whoever installs this way has no checkout."""
    return [f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"]


def adapter_package(folder):
    """The manual's adapter, as a package of its own."""
    [code, *_] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
    (project := folder / "acme").mkdir()
    (project / "acme_sms.py").write_text(code)
    (project / "pyproject.toml").write_text('[project]\nname = "acme-sms"\nversion = "1"\n')
    return project


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_delivers_a_code_and_a_reminder(source, tmp_path, monkeypatch):
    programs = tmp_path / "environment" / "bin"
    venv.create(programs.parent, with_pip=True)
    run(
        programs / "pip",
        "install",
        "--quiet",
        "--no-compile",
        *source(tmp_path),
        adapter_package(tmp_path),
    )
    # A file of the user's own must not be taken for the package of the same name.
    (tmp_path / "config.py").write_text("raise SystemExit('the wrong config')")
    monkeypatch.chdir(tmp_path)

    with Stack(tmp_path / "data", program=[programs / "notifier"]) as stack:
        api, sandbox = stack.api, stack.sandbox
        user = api.user()
        api.notify(user, "login_code", {"code": "482913"})
        api.schedule(api.match([user["userId"]]), 1800)

        assert "482913" in wait_until(lambda: sandbox.messages(user["phone"]))[0]["body"]
        assert "North v South" in wait_until(lambda: sandbox.messages(user["token"]))[0]["title"]
        for path in ("/admin/login/", "/docs", "/static/admin/js/core.js", "/metrics"):
            assert api.request("GET", path).status_code == 200
        assert stack.command("doctor").returncode == 0

    with running_receiver() as vendor:
        vendor.answer(201, {"id": "7"})
        providers = tmp_path / "providers.toml"
        providers.write_text(_ACCOUNT.format(url=vendor.url))
        with Stack(
            tmp_path / "data", providers=providers, program=[programs / "notifier"]
        ) as stack:
            sent = stack.api.final(stack.api.notify(user, "login_code", {"code": "730214"}))

            assert "critical.whatsapp" not in stack.status["processes"]
        assert (sent["deliveries"][0]["provider"], sent["status"]) == ("vendor", "sent")
        assert [call.json["text"][:6] for call in vendor.calls] == ["730214"]
