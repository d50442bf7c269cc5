import pytest
from django.contrib.auth.models import Permission

from notifier.models import NotificationType
from tests.harness.staff import form_data, staff_client, text_of

OPTIONS = {
    "limits": [
        {"per": "address", "count": 5, "perSeconds": 3600},
        {"per": "country", "count": 100, "perSeconds": 1},
    ],
    "labels": {"en": "Offers = deals", "pt-BR": "Ofertas"},
    "hidden": True,
}
DEFAULTS = {"limits": [], "labels": {}, "hidden": False}


def options(api, key):
    type = api.get(f"/types/{key}")
    return {name: type[name] for name in OPTIONS}


def page(key):
    return f"/admin/notifier/notificationtype/{NotificationType.objects.get(key=key).pk}/change/"


def test_options_are_stored_as_given_and_have_defaults(api):
    key = api.define(**OPTIONS)
    assert options(api, key) == OPTIONS
    assert NotificationType.objects.get(key=key).limits == OPTIONS["limits"]
    assert options(api, api.define()) == DEFAULTS


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"limits": [{"per": "user", "count": 1, "perSeconds": 1}]}, "limits[0].per"),
        ({"limits": [{"per": "address", "count": 0, "perSeconds": 1}]}, "limits[0].count"),
        ({"limits": OPTIONS["limits"] * 6}, "limits"),
        ({"labels": {"english!": "x"}}, "labels.english!"),
        ({"labels": {"en": " "}}, "labels.en"),
        ({"hidden": "yes"}, "hidden"),
    ],
)
def test_a_bad_option_is_refused_by_name(api, change, field):
    problem = api.request("PUT", "/types/login_code", api.get("/types/login_code") | change).json()

    assert (problem["status"], problem["field"]) == (422, field)


def test_staff_edit_options_as_lines(api):
    key, staff = api.define(**OPTIONS), staff_client("On-call")
    form = form_data(staff.get(page(key)))
    assert staff.post(page(key), form).status_code == 302
    assert options(api, key) == OPTIONS

    assert "5 per address" in text_of(staff.post(page(key), form | {"limits": "lots"}))
    refused = staff.post(page(key), form | {"limits": "1 per user in 1 second"})
    assert "one of address, prefix, country" in text_of(refused)

    del form["hidden"]
    staff.post(page(key), form | {"limits": "", "labels": "es_mx = Ofertas\r\n"})
    assert options(api, key) == DEFAULTS | {"labels": {"es-MX": "Ofertas"}}


def test_staff_who_may_only_view_see_the_options(api):
    staff = staff_client("Support")
    staff.user.user_permissions.add(Permission.objects.get(codename="view_notificationtype"))

    assert "5 per address in 3600 seconds" in text_of(staff.get(page(api.define(**OPTIONS))))
