"""Which links of a mail are rewritten, and that nothing else in it changes."""

import re

import pytest
from django.utils.encoding import iri_to_uri

from notifier.channels.content import Content
from notifier.codes import Channel
from notifier.delivery_keys import public_id
from notifier.people import unsubscribe_links
from notifier.tracking import links, marking

TRACKED = re.compile(r"https://notifier\.example/click/([\w.-]+)")


def marked(html):
    return marking.mark(Content(html=html), Channel.EMAIL, notification=7, recipient=9).html


@pytest.mark.parametrize(
    ("html", "destination"),
    [
        ('<a href="https://a.example/?x=1&amp;y=2#z">', "https://a.example/?x=1&y=2#z"),
        ('<a href="https://a.example/?x&copy=2&region=3">', "https://a.example/?x&copy=2&region=3"),
        ("<A title='a > b' HREF='HTTP://a.example/\"'>", "HTTP://a.example/%22"),
        ("<a\nhref=https://a.example/b>", "https://a.example/b"),
        ('<a href=" https:&#x2f;&#x2f;a.example/\r\nb ">', "https://a.example/b"),
        ('<p>जूते 👢</p><area href="https://a.example/é%20 x">', "https://a.example/%C3%A9%20%20x"),
    ],
)
def test_a_link_leads_where_a_browser_would_have_gone(html, destination):
    [token] = TRACKED.findall(marked(html))
    link = links.read(token)

    assert (link.notification, link.recipient) == (7, 9)
    assert iri_to_uri(link.destination) == destination


@pytest.mark.parametrize(
    "html",
    [
        '<a href="mailto:a@a.example"><a href="tel:1"><a href="shop://a"><a href="#top"><a href>',
        '<a href="/relative"><a href="javascript:go()"><a href="https://a.example\\@b.example">',
        '<img src="https://a.example/a.png"><link href="https://a.example/a.css">',
        '<!--[if mso]><a href="https://a.example"><![endif]--> href="https://a.example"',
        '<style>/* <a href="https://a.example"> */</style>',
        '<a data-untracked href="https://a.example">',
        f'<a href="https://a.example/{1500 * "a"}">',
        f'<a href="{unsubscribe_links.link(9, 1, Channel.EMAIL)}">',
        '<a href="https://a.example/?next=https%3A%2F%2Fnotifier.example%2Funsubscribe%2F9-1-2.x">',
    ],
)
def test_these_are_left_alone(html):
    assert marked(html) == html


def test_the_rest_of_the_html_is_not_tidied():
    html = (
        '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN">\n<![if !mso]><TABLE>'
        '<tr><td nowrap>&nbsp;é<br/><a class="b" href="https://a.example">Go</a><![endif]><p>'
    )

    assert html != marked(html)
    assert TRACKED.sub("https://a.example", marked(html)) == html


def test_a_push_gains_its_id_and_the_shared_content_does_not():
    shared = Content(body="Hi", data={"screen": "sale"})

    own = marking.mark(shared, Channel.PUSH, notification=7, recipient=9)

    assert own.data == {"screen": "sale", "notificationId": public_id(7, 9)}
    assert shared.data == {"screen": "sale"}
