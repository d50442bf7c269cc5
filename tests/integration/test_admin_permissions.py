"""A permission guards its effect on every route. Each test's user has all the others."""

from collections import defaultdict

import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import RequestFactory

from notifier.models import Caller
from notifier.models.uploads import Upload
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign, people
from tests.harness.staff import Tab, form_data, member_of, staff_client, text_of
from tests.harness.triggers import triggered

PAGES = admin.site._registry
RUN = "campaigns.run_campaign"


@pytest.fixture
def without():
    """Returns a client whose user has every permission but one."""
    client, everything = staff_client("Support"), list(Permission.objects.select_related())
    client.user.groups.clear()

    def without(name):
        others = [p for p in everything if f"{p.content_type.app_label}.{p.codename}" != name]
        assert len(others) == len(everything) - 1, name
        client.user.user_permissions.set(others)
        return client

    return without


def test_a_button_is_refused_on_its_own_url_and_as_a_lists_action(without):
    guarded = defaultdict(list)
    for pages in PAGES.values():
        for button in pages.buttons.values():
            guarded[button.permission].append((pages, button.name))
    assert len(guarded) >= 20

    for permission, buttons in guarded.items():
        client, request = without(permission), RequestFactory().get("/")
        request.user = User.objects.get(pk=client.user.pk)
        for pages, name in buttons:
            assert client.post(pages.url(name, 1)).status_code == 403, (permission, name)
            assert name not in pages.get_actions(request), (permission, name)


def test_a_form_is_refused_without_its_own_permission(api, sandbox, without):
    Campaign(api, {"all": True})
    triggered(api)
    api.call("PUT", "/segments/gold", {"filter": [{"field": "tier", "op": "eq", "value": "gold"}]})
    Caller.objects.get_or_create(name="shop")
    root, request, refused = staff_client(), RequestFactory().get("/"), 0
    root.get("/admin/notifier/account/")
    request.user = root.user
    for model, pages in PAGES.items():
        row, routes = pages.get_queryset(request).first(), defaultdict(list)
        if pages.has_add_permission(request):
            routes["add"] += [pages.url("add")]
        if pages.has_change_permission(request):
            is_campaign = model.__name__ == "Campaign"
            routes["change"] += [pages.url("edit" if is_campaign else "change", row.pk)]
            routes["add"] += [pages.url("copy", row.pk)] if is_campaign else []
        if model is Group:
            routes["delete"] += [pages.url("delete", row.pk)]
        for verb, urls in routes.items():
            client = without(f"{model._meta.app_label}.{verb}_{model._meta.model_name}")
            assert [client.post(url).status_code for url in urls] == [403] * len(urls), urls
            refused += len(urls)

    assert refused >= 16
    assert not LogEntry.objects.exists()


@pytest.mark.parametrize("actions", [["start"], ["start", "pause"]])
def test_only_a_draft_is_edited_by_someone_who_may_not_send(api, sandbox, without, actions):
    campaign, writer = Campaign(api, people(api, 2)[:1], sendAt=in_seconds(86_400)), without(RUN)
    assert Tab(writer, campaign, "edit").submit(name="Mine").status_code == 302
    tab = Tab(writer, campaign, "edit")
    for action in actions:
        campaign.do(action)
    before = campaign.read()

    assert tab.submit(source="all", when="now").status_code == 403

    assert campaign.read() == before
    assert writer.get(tab.path).status_code == 403
    assert tab.path not in Tab(writer, campaign, "change").response.content.decode()


@pytest.mark.parametrize("audience", [{"listId": "vip"}, {"all": True, "excludeListIds": ["vip"]}])
def test_a_started_campaigns_list_is_replaced_only_by_someone_who_may_send(
    api, sandbox, without, audience
):
    [shopper], url = people(api, 1), "/admin/campaigns/recipientlist/add/"
    api.call("PUT", "/lists/vip", {"userIds": [shopper]})
    campaign, writer = Campaign(api, audience, sendAt=in_seconds(86_400)), without(RUN)

    def replace(client):
        given = form_data(client.get(url, {"target": "vip", "replace": "on"}))
        file = SimpleUploadedFile("vip.csv", f"userId\n{shopper}\n".encode())
        return client.post(url, given | {"file": file})

    assert replace(writer).status_code == 302
    campaign.start()
    assert "only those who run campaigns" in text_of(replace(writer))
    assert replace(staff_client("Marketing")).status_code == 302
    assert Upload.objects.count() == 2


@pytest.mark.parametrize("box", ["is_superuser", "is_active", "is_staff"])
def test_the_only_superuser_cannot_step_down(box):
    root = staff_client()
    url = f"/admin/auth/user/{root.user.pk}/change/"
    unticked = form_data(root.get(url))
    del unticked[box]

    assert "This is the only superuser" in text_of(root.post(url, unticked))

    member_of()
    assert root.post(url, unticked).status_code == 302
    assert User.objects.filter(**{box: False}).get() == root.user


def test_sessions_stay_ended_when_an_account_is_made_active_again():
    root, leaver = staff_client(), staff_client("Support")
    url = f"/admin/auth/user/{leaver.user.pk}/change/"
    inactive = form_data(root.get(url))
    del inactive["is_active"]

    root.post(url, inactive)
    root.post(url, form_data(root.get(url)) | {"is_active": "on"})

    assert User.objects.get(pk=leaver.user.pk).is_active
    assert leaver.get("/admin/").status_code == 302
