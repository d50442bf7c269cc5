"""What is said about a campaign's wording before it starts, and what it needs of a layout."""

from tests.harness.campaigns import Campaign
from tests.harness.staff import staff_client, text_of


def test_another_tools_merge_tag_is_pointed_out_before_the_start(api, sandbox):
    campaign = Campaign(api, api.crowd(1), body="Hello *|FNAME|*")

    [warning] = campaign.do("preview", {})["warnings"]
    page = staff_client("Marketing").get(f"/admin/campaigns/campaign/{campaign.id}/start/")

    assert "*|FNAME|*" in warning
    assert warning in text_of(page)


def test_a_layout_stays_until_its_campaign_is_over(api, sandbox):
    api.call("PUT", "/layouts/footer", {"source": "Bye"})
    campaign = Campaign(api, api.crowd(1), "email", body='{% include "footer" %}')

    assert "campaign Spring sale" in api.request("DELETE", "/layouts/footer").json()["detail"]
    campaign.do("cancel")
    assert api.request("DELETE", "/layouts/footer").status_code == 204


def test_a_layout_keeps_the_block_that_a_draft_fills(api, sandbox):
    api.call("PUT", "/layouts/k1", {"source": "{% block c %}{% endblock %}"})
    Campaign(api, api.crowd(1), "email", body='{% extends "k1" %}{% block c %}Hi{% endblock %}')

    assert api.request("PUT", "/layouts/k1", {"source": "Bye"}).status_code == 422
    assert api.request("DELETE", "/layouts/k1").status_code == 409
