from datetime import timedelta

from django.db import connection
from playwright.sync_api import expect

from notifier import accounts
from notifier.api.stats import today
from notifier.codes import Metric
from notifier.models import DailyCount
from tests.harness import stats


def test_marketing_follows_a_day_of_complaints_to_its_type(sandbox, page_as):
    accounts.current()
    with connection.cursor() as cursor:
        names = {"push": ["android", "ios"], "email": ["mail"], "sms": ["sms-main"]}
        cursor.execute(*stats.generated(40, **names))
    bad_day = today() - timedelta(4)
    DailyCount.objects.filter(day=bad_day, metric=Metric.COMPLAINTS).update(value=400)
    page = page_as("Marketing")

    page.get_by_role("link", name="Overview").click()
    page.wait_for_function("window.Chart && Object.keys(Chart.instances).length === 5")
    for width in (375, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    page.locator("#volume canvas").click()
    expect(page.get_by_label("From")).not_to_have_value(str(today() - timedelta(29)))
    assert page.get_by_label("From").input_value() == page.get_by_label("To (UTC)").input_value()

    page.get_by_role("link", name="7 days").click()
    page.locator(".n-note.n-bad a").click()
    expect(page.get_by_label("From")).to_have_value(str(bad_day))
    page.get_by_title("Above 0.3%").first.click()
    expect(page.locator("[name=channel]")).to_have_value("email")
    expect(page.locator(".o-table tbody tr")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 2
