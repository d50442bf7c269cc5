import pytest

from notifier.models.types import Layout, LayoutVersion
from tests.harness.staff import form_data, said, staff_client, text_of

BRAND = "<h1>Shop</h1>{% block content %}{% endblock %}"
MAIL = '{% extends "brand" %}{% block content %}<p>{{ x }}</p>{% endblock %}'
LINK = "{{ unsubscribe_url }}"
PAGES = "/admin/notifier/layout/"


def put(api, source, key="brand"):
    return api.request("PUT", f"/layouts/{key}", {"source": source}).json()


def mail_type(html=MAIL, **parts):
    templates = {"en": {"email": {"subject": "s", "html": html, **parts}}}
    return {"priority": "transactional", "channels": ["email"], "templates": templates}


@pytest.fixture
def branded(api):
    put(api, BRAND)
    return api.call("PUT", "/types/branded", mail_type())["key"]


def test_a_change_is_a_version_and_reaches_what_is_queued(api, workers, sandbox, branded):
    workers.finish(api, api.notify(api.user(), branded, {"x": "a&b"}))
    queued = api.notify(api.user(), branded, {"x": "c"})
    assert put(api, BRAND)["version"] == 1
    assert put(api, BRAND.replace("Shop", "Store"))["version"] == 2
    workers.finish(api, queued)

    assert sorted((mail["html"], mail["body"]) for mail in sandbox.messages()) == [
        ("<h1>Shop</h1><p>a&amp;b</p>", "Shop\n\na&b"),
        ("<h1>Store</h1><p>c</p>", "Store\n\nc"),
    ]
    assert api.get("/layouts") == [{"key": "brand", "version": 2}, {"key": "default", "version": 1}]


def test_a_layout_escapes_values_only_in_html_and_can_be_personal(api, workers, sandbox):
    put(api, "{{ user.name }}", "name")
    api.call("PUT", "/types/t", mail_type('{% include "name" %}', text='{% include "name" %}'))
    workers.finish(api, api.notify(api.user(attributes={"name": "<A>"}), "t"))

    [mail] = sandbox.messages()
    assert (mail["html"], mail["body"]) == ("&lt;A&gt;", "<A>")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("ok\n{% if %}", "Line 2"),
        (BRAND + "\n{{ y | uper }}", "Line 2: There is no filter"),
        (BRAND + '{% include "gone" %}', "no layout `gone`"),
        (BRAND + '{% include "brand" %}', "using itself"),
        (BRAND + "{{ [[1] * 10**5] * 10**5 }}", "list of over"),
        ("{% block main %}{% endblock %}", "type branded. Line 1: The layout brand has no block"),
        (BRAND + "{{ company }}", "may not give `company`"),
        (BRAND + "{{ user.first_name }}", "People may lack `user.first_name`"),
    ],
)
def test_a_change_that_would_break_a_template_is_refused(api, branded, source, words):
    problem = put(api, source)

    assert (problem["status"], problem["field"]) == (422, "source")
    assert words in problem["detail"]
    assert api.get("/layouts/brand") == {"key": "brand", "version": 1, "source": BRAND}


def test_a_layout_may_gain_optional_variables_and_be_only_a_block(api, branded):
    assert put(api, BRAND + "{{ company | default('') }}{{ unsubscribe_url }}")["version"] == 2
    assert put(api, "{% block content %}{% endblock %}")["version"] == 3
    assert put(api, "{% macro b(x) %}<b>{{ x }}</b>{% endmacro %}", "macros")["version"] == 1
    assert api.call("PUT", "/types/t", mail_type('{% from "macros" import b %}{{ b(1) }}'))


@pytest.mark.parametrize(
    ("html", "words"),
    [(MAIL.replace("content", "contnet"), "no block `contnet`"), (MAIL + "Bye", "never shown")],
)
def test_text_that_a_layout_would_not_show_is_refused(api, branded, html, words):
    assert words in api.request("PUT", "/types/t", mail_type(html)).json()["detail"]


def test_a_mandatory_type_cannot_come_to_need_an_unsubscribe_link(api, branded):
    api.call("PUT", "/types/receipt", mail_type() | {"mandatory": True})
    assert (
        "type receipt. Line 1 of the layout brand: A mandatory" in put(api, BRAND + LINK)["detail"]
    )
    assert put(api, BRAND + "{% if unsubscribe_url is defined %}" + LINK + "{% endif %}")["version"]

    news = api.call("PUT", "/types/news", mail_type(LINK))
    problem = api.request("PUT", "/types/news", news | {"mandatory": True}).json()
    assert problem["field"] == "templates.en.email.html"


def test_only_a_layout_that_nothing_uses_can_be_deleted(api, branded):
    put(api, "Bye", "footer")
    put(api, BRAND + '{% include "footer" %}')
    problem = api.request("DELETE", "/layouts/footer").json()
    assert (problem["status"], problem["code"]) == (409, "layout_in_use")
    assert "layout brand, type branded" in problem["detail"]

    put(api, BRAND)
    api.call("DELETE", "/layouts/footer")
    assert api.request("GET", "/layouts/footer").status_code == 404
    assert put(api, "x", "html")["field"] == put(api, "x", "a%20b")["field"] == "key"
    assert Layout.objects.exclude(key="default").count() == 1


def test_staff_add_edit_restore_and_delete_a_layout(api):
    staff = staff_client("On-call")
    staff.post(f"{PAGES}add/", {"key": "brand", "source": "One\r\n{{ x }}"})
    page = f"{PAGES}{Layout.objects.get(key='brand').pk}/"
    form = form_data(staff.get(f"{page}change/"))
    assert staff.post(f"{page}change/", form).status_code == 302
    assert api.get("/layouts/brand") == {"key": "brand", "version": 1, "source": "One\n{{ x }}"}

    assert "Line 1" in text_of(staff.post(f"{page}change/", {"source": "{% if %}"}))
    staff.post(f"{page}change/", {"source": "Two"})
    version = LayoutVersion.objects.get(version=1, layout__key="brand")
    first = f"/admin/notifier/layoutversion/{version.pk}/"
    assert "One {{ x }}" in text_of(staff.get(f"{first}change/"))
    staff.post(f"{first}restore/")
    assert api.get("/layouts/brand") == {"key": "brand", "version": 3, "source": "One\n{{ x }}"}

    assert "The layout brand is deleted." in said(staff.post(f"{page}remove/"))
    assert [layout.key for layout in Layout.objects.all()] == ["default"]


def test_a_layout_may_gain_fields_of_a_person_that_it_can_do_without(api, branded):
    optional = "{{ user.a | default('') }}{% if user.b %}{{ user.b }}{% endif %}{{ user.c or '' }}"
    assert put(api, BRAND + optional + "{{ user.id }}{{ user.email }}")["version"] == 2
