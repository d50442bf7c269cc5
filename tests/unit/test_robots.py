import pytest
from django.test import RequestFactory

from notifier.tracking import robots

BROWSER = "Mozilla/5.0 (Linux; Android 13; CUBOT KingKong) AppleWebKit/537.36 Chrome/126.0 Mobile"


@pytest.mark.parametrize(
    ("headers", "is_automatic"),
    [
        ({"User-Agent": BROWSER}, False),
        ({"User-Agent": BROWSER, "Purpose": "prefetch"}, True),
        ({"User-Agent": "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"}, True),
        ({"User-Agent": "python-requests/2.32.3"}, True),
        ({"User-Agent": "Mozilla/5.0 (compatible; Discordbot/2.0)"}, True),
    ],
)
def test_only_a_browser_that_someone_is_using_clicks(headers, is_automatic):
    assert robots.is_automatic(RequestFactory().get("/", headers=headers)) == is_automatic
