"""Mail that is written in Markdown, from its saving to the provider."""

import pytest
import turbohtml

from tests.harness.campaigns import Campaign

ORDER = """# {% filter upper %}Thanks, {{ user.name }}{% endfilter %}

{% for line in lines %}
- **{{ line }}**
{% endfor %}

| Item | Price |
|---|---|
{% for line in lines %}
  {% if line %}
| {{ line }} | {{ 2 | money("USD") }} |
  {% endif %}
{% endfor %}

{% macro note(text) %}*{{ text }}*{% endmacro %}{{ note(address) }} and `{{ code }}`

[Track it]({{ url }})
"""
HOSTILE = "[win](https://evil.example) **x** <img src=x> | # `a`"
DATA = {
    "lines": ["Tea", HOSTILE],
    "address": "1 High St\n\n# Town",
    "code": "A_1_<",
    "url": "https://shop.example/a_(b)?id=1&region=eu",
}


def define(api, locale="en", **email):
    templates = {name: {"email": {"subject": "Hi", **email}} for name in ("en", locale)}
    return api.define(["email"], templates=templates)


def preview(api, type, **body):
    return api.call("POST", f"/types/{type}/preview", body)["previews"][0]["content"]


def test_the_template_is_markdown_and_values_stay_text(api, workers, sandbox):
    user = api.user(attributes={"name": "_Ann_"})
    workers.finish(api, api.notify(user, define(api, markdown=ORDER), DATA))

    [mail] = sandbox.messages()
    page = turbohtml.parse(mail["html"])

    def texts(selector):
        return [element.text for element in page.select(selector)]

    assert texts("h1") == ["THANKS, _ANN_"]
    assert texts("li > strong") == DATA["lines"]
    assert texts("td") == ["Tea", "$2.00", HOSTILE, "$2.00"]
    assert (texts("em"), texts("code"), texts("img")) == ([DATA["address"]], ["A_1_<"], [])
    button, footer = page.select("a")
    assert (button.has_class("button"), button.attr("href")) == (True, DATA["url"])
    assert (footer.text, "/unsubscribe/" in footer.attr("href")) == ("Unsubscribe", True)
    assert f"Track it ({DATA['url']})" in mail["body"]


def test_the_footer_is_in_the_mails_language_and_only_where_there_is_a_link(api):
    assert "Abmelden" in preview(api, define(api, "de", markdown="Hi"), locale="de-AT")["text"]

    templates = {"en": {"email": {"subject": "Hi", "markdown": "Your code"}}}
    mandatory = api.define(["email"], templates=templates, mandatory=True)
    assert preview(api, mandatory)["text"] == "Your code"


def test_a_layout_can_be_chosen_or_edited_but_not_broken(api):
    api.call("PUT", "/layouts/brand", {"source": "<main>{% block content %}{% endblock %}</main>"})
    usual = define(api, markdown="*a*")
    assert (
        preview(api, define(api, html="<b>a</b>", layout="brand"))["html"]
        == "<main><b>a</b></main>"
    )

    api.call("PUT", "/layouts/default", {"source": "Shop {% block content %}{% endblock %}"})
    assert preview(api, usual)["html"] == "Shop <p><em>a</em></p>\n"
    assert api.request("PUT", "/layouts/default", {"source": "Shop"}).status_code == 422
    assert api.request("DELETE", "/layouts/brand").status_code == 409
    assert api.request("DELETE", "/layouts/default").status_code == 409


@pytest.mark.parametrize(
    ("email", "part", "words"),
    [
        ({"markdown": "a", "html": "b"}, "markdown", "either"),
        ({"text": "a", "layout": "default"}, "layout", "needs"),
        ({"markdown": "a", "layout": "gone"}, "layout", "no layout `gone`"),
        ({"markdown": "a\n{{ x | uper }}"}, "markdown", "Line 2"),
        ({"markdown": '{% extends "default" %}'}, "markdown", "leave out `extends`"),
    ],
)
def test_what_cannot_work_is_refused_by_part(api, email, part, words):
    type = {"priority": "bulk", "channels": ["email"]}
    type["templates"] = {"en": {"email": {"subject": "s", **email}}}
    problem = api.request("PUT", "/types/news", type).json()

    assert (problem["status"], problem["field"]) == (422, f"templates.en.email.{part}")
    assert words in problem["detail"]


def test_a_campaigns_preview_is_the_mail_but_for_its_link(api, workers, sandbox):
    user = api.user(locale="en-GB")
    email = {"subject": "s", "markdown": '{{ "2027-03-04" | date("short") }}'}
    campaign = Campaign(api, [user["userId"]], "email", templates={"en": {"email": email}})
    shown = [campaign.do("preview", body) for body in ({}, {"userId": user["userId"]})]
    campaign.start().reaches("finished", workers)

    [mail] = sandbox.messages()
    link = mail["headers"]["List-Unsubscribe"].strip("<>")
    assert mail["body"].startswith("04/03/2027")
    for answer in shown:
        [content] = (preview["content"] for preview in answer["previews"])
        assert content["text"] == mail["body"].replace(link.rpartition("/")[2], "example")


def test_a_push_that_leaves_no_room_for_tracking_is_refused_at_the_start(api, sandbox):
    user_ids = [api.user()["userId"]]

    assert Campaign(api, user_ids, body="a" * 3860).attempt("start").status_code == 200
    tracked = Campaign(api, user_ids, body="a" * 3860, track=True).attempt("start").json()
    assert (tracked["code"], "the limit is 3,950" in tracked["detail"]) == ("template_error", True)
