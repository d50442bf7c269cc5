"""Reading the daily counts: `GET /stats`, the admin's page and its download."""

import re
from datetime import timedelta
from html import unescape

import pytest

from notifier.api import stats
from notifier.api.stats import today
from notifier.codes import Channel, Metric, Reason, Status
from notifier.models import Account, DailyCount, NotificationType
from notifier.stats import reports
from tests.harness.campaigns import Campaign, people
from tests.harness.exports import csv_rows
from tests.harness.staff import said, staff_client, text_of

PAGE = "/admin/notifier/dailycount/"


def count(metric, value, *, ago=0, type="marketing", channel=Channel.EMAIL, account="mail", **more):
    DailyCount.objects.create(
        day=today() - timedelta(ago),
        type=NotificationType.objects.get(key=type).pk,
        channel=channel,
        account=Account.objects.get_or_create(name=account)[0].pk,
        metric=metric,
        value=value,
        **{"reason": 0, "has_receipts": True} | more,
    )


def day(ago):
    return str(today() - timedelta(ago))


def test_stats_are_by_day_newest_first_and_can_be_narrowed(api):
    for ago in (0, 29, 30):
        count(Status.DELIVERED, 10 + ago, ago=ago)
    count(Status.SENT, 1, type="login_code", channel=Channel.SMS, account="sms")

    def sent(query):
        return [(row["day"], row["sent"]) for row in api.get(f"/stats?{query}")]

    assert sent("") == [(day(0), 11), (day(29), 39)]
    assert sent(f"from={day(365)}&to={day(29)}") == [(day(29), 39), (day(30), 40)]
    assert sent("channel=sms") == sent("type=login_code") == sent("account=sms") == [(day(0), 1)]
    assert api.get("/stats?by=account,type")[0].keys() & {*reports.DIMENSIONS} == {
        "type",
        "account",
    }


def test_a_wrong_query_is_refused_by_the_api_and_the_page_alike(api, monkeypatch):
    count(Status.SENT, 1)
    count(Status.SENT, 1, type="login_code")
    monkeypatch.setattr(stats, "MAX_ROWS", 1)
    root = staff_client()

    for query, field, code in [
        ("from=yesterday", "from", "invalid"),
        ("to=2027-02-30", "to", "invalid"),
        ("to=0001-01-01", "to", "invalid"),
        (f"from={day(0)}&to={day(1)}", "from", "invalid"),
        (f"from={day(366)}", "from", "invalid"),
        ("by=type,country", "by", "invalid"),
        ("channel=fax", "channel", "invalid"),
        ("type=nothing", "type", "invalid"),
        ("account=%00", "account", "invalid"),
        ("since=2027-01-01", "since", "unknown_field"),
        ("by=type", "by", "too_many_rows"),
    ]:
        problem = api.request("GET", f"/stats?{query}").json()
        assert (problem["status"], problem["field"], problem["code"]) == (422, field, code), query
        assert problem["detail"] in said(root.get(f"{PAGE}download/?{query}"))[-1]


@pytest.mark.parametrize(("complaints", "is_marked"), [(3, False), (4, True)])
def test_a_complaint_rate_is_of_the_mail_that_could_draw_one(complaints, is_marked):
    count(Status.DELIVERED, 1000)
    count(Metric.COMPLAINTS, complaints)
    count(Status.SENT, 5000, account="smtp", has_receipts=False)
    count(Status.DELIVERED, 5000, channel=Channel.SMS, account="sms")

    page = staff_client("Marketing").get(PAGE)

    assert f"Complaint rate 0.{complaints}0% {complaints} of 1,000 mails" in text_of(page)
    assert ("above the 0.3%" in text_of(page)) == ("▲" in text_of(page)) == is_marked


@pytest.mark.parametrize("group", ["Marketing", "On-call"])
def test_every_link_leads_to_a_page_that_the_group_may_open(group, api, workers):
    Campaign(api, people(api, 1), "email").start().reaches("finished", workers)
    count(Status.FAILED, 2, ago=1, reason=Reason.BOUNCED)
    client = staff_client(group)

    page = client.get(PAGE, {"type": "marketing", "channel": "email", "account": "mail"})

    assert "Campaign: Spring sale" in text_of(page)
    assert "Bounced Failed 2 marketing · Email · mail 2" in text_of(page)
    content = page.text.partition('class="n-stack o-page"')[2]
    urls = {unescape(url) for url in re.findall(r'<a [^>]*href="([/?][^"#]*)', content)}
    assert any("deadletter" in url for url in urls) == (group == "On-call")
    for url in urls:
        assert client.get(PAGE + url if url[0] == "?" else url).status_code == 200, url


def test_support_may_not_see_the_figures():
    client = staff_client("Support")

    assert [client.get(url).status_code for url in (PAGE, f"{PAGE}download/")] == [403, 403]


def test_the_download_has_the_apis_rows_and_keeps_names_as_text():
    count(Status.DELIVERED, 9, account="-1")
    count(Status.FAILED, 1, account="-1", reason=Reason.BOUNCED)
    count(Metric.COST, "0.125", ago=1, account="007")

    download = staff_client("Marketing").get(f"{PAGE}download/?by=account")

    wanted = ("day", "account", "sent", "deliveryRate", "cost", "failures.bounced")
    rows = csv_rows(download.content.removeprefix("\ufeff".encode()))
    assert [tuple(row[name] for name in wanted) for row in rows] == [
        (day(0), "'-1", "9", "0.9", "0.0", "1"),
        (day(1), "'007", "0", "", "0.125", "0"),
    ]
