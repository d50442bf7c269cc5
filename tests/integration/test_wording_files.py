"""Types and layouts in git, and `If-Match`."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from notifier.models import TemplateVersion

FRAME = "<html>\r\n{% block main %}{% endblock %}</html>\n"
HTML = '{% extends "frame" %}{% block main %}\n  Olá: {{ n }} \r\n{% endblock %}'


def types(*arguments):
    output, status = StringIO(), 0
    try:
        call_command("types", *map(str, arguments), stdout=output)
    except SystemExit as stop:
        status = stop.code
    return status, output.getvalue()


@pytest.fixture
def folder(api, tmp_path):
    api.call("PUT", "/layouts/frame", {"source": FRAME})
    mail = {"email": {"subject": "yes", "text": "Line one\nLine two\n", "html": HTML}}
    invoice = {"priority": "bulk", "channels": ["email"], "templates": {"no": mail, "en": mail}}
    api.call("PUT", "/types/invoice", invoice | {"quietHours": False})
    types("export", tmp_path)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_what_was_exported_applies_as_no_change(folder):
    versions = TemplateVersion.objects.count()

    assert (
        types("apply", folder)
        == types("apply", folder, "--check")
        == (0, "The files and Notifier agree.\n")
    )
    assert TemplateVersion.objects.count() == versions


def test_check_shows_the_difference_and_only_apply_saves_it(api, folder):
    edit(folder / "types/invoice.yaml", "Line two", "Line 2")
    before = api.get("/types/invoice")

    status, output = types("apply", folder, "--check")
    assert (status, api.get("/types/invoice")) == (1, before)
    assert "-        Line two\n+        Line 2\n" in output
    assert types("apply", folder)[1].endswith("Saved.\n")
    assert api.get("/types/invoice")["version"] == before["version"] + 1


def test_new_files_may_need_each_other_in_any_order(api, folder):
    (folder / "layouts/a.jinja").write_text('{% include "z" %}')
    (folder / "layouts/z.jinja").write_text("\ufeffBye")
    types("apply", folder)

    assert api.get("/layouts/z")["source"] == "Bye"
    assert api.get("/layouts/a")["version"] == 1


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Line two", "{{ n | uper }}", "uper"),
        ("'no':", "no:", "Put it in quotes"),
        ("priority:", "priorty:", "priorty: Unknown field"),
        ("bulk", "[bulk", "cannot be read"),
    ],
)
def test_one_bad_file_saves_none(api, folder, old, new, words):
    edit(folder / "types/invoice.yaml", old, new)
    edit(folder / "types/login_code.yaml", "ttlSeconds: 60", "ttlSeconds: 90")

    with pytest.raises(CommandError, match=f"(?s)invoice.yaml.*{words}"):
        types("apply", folder)
    assert api.get("/types/login_code")["ttlSeconds"] == 60


@pytest.mark.parametrize(
    ("path", "change"),
    [("/types/invoice", {"maxAttempts": 2}), ("/layouts/frame", {"source": FRAME + "!"})],
)
def test_a_put_with_a_stale_tag_is_refused(api, folder, path, change):
    read = api.request("GET", path)
    seen = {"If-Match": read.headers["ETag"]}
    saved = api.request("PUT", path, read.json() | change, headers=seen)

    assert saved.headers["ETag"] == api.request("GET", path).headers["ETag"] != seen["If-Match"]
    assert api.request("PUT", path, read.json(), headers=seen).status_code == 412
    assert api.request("PUT", f"{path}-new", read.json(), headers=seen).status_code == 412
    assert api.get(path) == saved.json()
