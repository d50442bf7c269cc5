"""The page behind an unsubscribe link, in the person's language."""

import gettext
import re

import pytest
from babel.messages.pofile import read_po
from django.conf import settings
from django.test import Client
from django.utils import translation

from notifier import channels
from notifier.codes import Channel
from notifier.models import NotificationType, Preference, Recipient
from notifier.people import unsubscribe_links
from notifier.unsubscribing.languages import CATALOGUES
from notifier.unsubscribing.switches import BUILT_IN_NAMES
from tests.harness.staff import form_data, text_of

LABELS = {"en": "Offers <new>", "es": "Ofertas", "sw": "Matoleo"}


def link(api, key, **user):
    recipient = Recipient.objects.get(user_id=api.user(**user)["userId"])
    return unsubscribe_links.link(
        recipient.pk, NotificationType.objects.get(key=key).pk, Channel.EMAIL
    )


@pytest.mark.parametrize(
    ("own", "browser", "language", "question"),
    [
        ("es-MX", "de", "es", "¿Dejar de recibir «Ofertas» por correo electrónico?"),
        (None, "xx, de-AT;q=0.8", "de", "„Offers <new>“ nicht mehr per E-Mail erhalten?"),
        ("sw", "", "en", "Stop getting “Matoleo” by email?"),
        ("ar", "*, !!", "en", "Stop getting “Offers <new>” by email?"),
    ],
)
def test_the_page_and_its_labels_are_in_the_persons_language(api, own, browser, language, question):
    key = api.define(["email"], priority="bulk", labels=LABELS, category=None)
    page = Client().get(link(api, key, locale=own), headers={"Accept-Language": browser})

    assert question in text_of(page)
    assert f'<html lang="{language}">' in page.content.decode()
    assert translation.get_language() == settings.LANGUAGE_CODE


def test_a_broken_link_is_explained_in_the_browsers_language():
    page = Client().get("/unsubscribe/x", headers={"Accept-Language": "pt-BR"})

    assert "Este link não funciona" in text_of(page)


def test_a_hidden_type_is_not_listed_but_its_own_link_works(api):
    key = api.define(["email"], priority="bulk", labels=LABELS, hidden=True, category=None)
    assert "Offers <new>" not in text_of(Client().get(link(api, "weekly_digest")))

    assert "no longer get “Offers <new>”" in text_of(Client().post(link(api, key)))


@pytest.mark.parametrize("language", ["de", "es", "fr", "hi", "pt"])
def test_each_catalogue_is_whole_and_compiled(language):
    page = (settings.BASE_DIR / "templates/unsubscribe.html").read_text()
    marked = re.findall(r'translate "(.*?)" %}|{% blocktranslate %}(.*?){% end', page)
    texts = {re.sub(r"{{ (\w+) }}", r"%(\1)s", "".join(found)) for found in marked}
    texts |= {str(spec.public_name) for spec in channels.ALL} | {*BUILT_IN_NAMES.values()}
    with (CATALOGUES / language / "LC_MESSAGES/django.po").open("rb") as file:
        written = {message.id: message.string for message in read_po(file) if message.id}
    compiled = gettext.translation("django", CATALOGUES, [language])

    assert {text: compiled.gettext(text) for text in texts} == written


@pytest.mark.parametrize(("button", "pressed"), [("unsubscribe", "weekly_digest"), ("all", "*")])
def test_unticked_boxes_are_saved_with_either_button(api, button, pressed):
    url = link(api, "weekly_digest")
    page = Client().get(url)
    form = form_data(page)
    del form["keep:push:order_shipped"]

    Client().post(url, form | {"action": button})

    assert page.text.count("<form") == 1
    assert set(Preference.objects.values_list("type_key", "channel", "enabled")) == {
        ("order_shipped", Channel.PUSH, False),
        (pressed, Channel.EMAIL, False),
    }


def test_types_are_grouped_by_category_under_translated_names(api):
    key = api.define(["email"], priority="bulk", labels=LABELS)
    api.define(["push"], category="match_news", labels={"en": "Goals"})
    page = Client().get(link(api, key, locale="es"))

    groups = [
        re.findall(r"<(?:legend|span)>(.*?)<", group) for group in page.text.split("<fieldset>")[1:]
    ]
    assert groups == [
        ["Ofertas y novedades", "Todos estos", "Ofertas"],
        ["Match news", "Todos estos", "Goals"],
        [
            *["Tus partidos", "Todos estos"],
            *["Alertas de alineación", "Recordatorios de alineación", "Retrasos y cancelaciones"],
        ],
        ["Otros mensajes", "Avisos de envío", "Resumen semanal"],
    ]
    assert "¿Dejar de recibir «Ofertas y novedades» por" in text_of(page)


def test_a_category_can_be_switched_off_and_one_of_its_types_on_in_one_save(api):
    kept, other = (
        api.define(["email"], priority="bulk", defaultEnabled=on) for on in (False, True)
    )
    url = link(api, other)
    form = form_data(Client().get(url)) | {f"start:email:{kept}": "on", "action": "save"}
    del form["keep:email:marketing"]

    after = form_data(Client().post(url, form))

    assert [f"keep:email:{key}" in after for key in ("marketing", kept, other)] == [
        False,
        True,
        False,
    ]
