import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def links(page):
    for target in re.findall(r"\]\((?!https?:|cid:)(\S+?)\)", page.read_text()):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]

    assert broken == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES

    assert set(pages) <= {target for target, _ in links(readme)}


def test_every_setting_is_described():
    read = set(re.findall(r'"(NOTIFIER_\w+)"', (ROOT / "config/settings.py").read_text()))
    described = set(re.findall(r"`(NOTIFIER_\w+)`", (ROOT / "docs/configuration.md").read_text()))

    assert read
    assert read <= described
