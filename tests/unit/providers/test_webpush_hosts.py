"""Which endpoints may be called. These tests only read URLs, and call none."""

import pytest

from notifier.providers.webpush_hosts import PUSH_SERVICES, AllowedHosts, browser_at

DEFAULT = AllowedHosts(PUSH_SERVICES)


@pytest.mark.parametrize(
    ("host", "path", "browser"),
    [
        ("fcm.googleapis.com", "/fcm/send/d8Kq:APA91b-x_7", "Chrome-based browser"),
        ("updates.push.services.mozilla.com", "/wpush/v2/gAAAAABk-x_7=", "Firefox"),
        ("wns2-par02p.notify.windows.com", "/w/?token=BQYAAAB%2bx%2f7%3d", "Edge"),
        ("web.push.apple.com", "/QGuQyavXut-x_7", "Safari"),
    ],
)
def test_the_browsers_endpoints_are_allowed(host, path, browser):
    assert DEFAULT.check(f"https://{host}{path}") == (host, path)
    assert browser_at(host) == browser


@pytest.mark.parametrize(
    "host",
    [
        "127.0.0.1",
        "localhost",
        "fcm.googleapis.com:8443",
        "web.push.apple.com:8443",
        "fcm.googleapis.com.localhost",
        "web.push.apple.com.localhost",
        "xfcm.googleapis.com",
        "x.fcm.googleapis.com",
        "googleapis.com",
        "push.apple.com",
        "webpush.apple.com",
        "a.b.push.apple.com",
    ],
)
def test_any_other_host_is_refused_by_name(host):
    with pytest.raises(ValueError, match=f"host, {host}, is not an allowed push service"):
        DEFAULT.check(f"https://{host}/x")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "http://fcm.googleapis.com/x",
        "//fcm.googleapis.com/x",
        "https://fcm.googleapis.com",
        "https://fcm.googleapis.com./x",
        "https://.push.apple.com/x",
        "https://*.push.apple.com/x",
        "https://user@fcm.googleapis.com/x",
        "https://fcm.googleapis.com@127.0.0.1/x",
        "https://fcm.googleapis.com:443@127.0.0.1/x",
        "https://127.0.0.1\\.push.apple.com/x",
        "https://localhost#.push.apple.com/x",
        "https://localhost?.push.apple.com/x",
        "https://localhost%2f.push.apple.com/x",
        "https://localhost／.push.apple.com/x",
        "https://[::1]/x",
        " https://fcm.googleapis.com/x",
        "https://fcm.googleapis.com/x\n",
        "https://fcm.googleapis.com/x y",
    ],
)
def test_a_url_that_no_browser_would_write_is_refused(url):
    with pytest.raises(ValueError, match="must be an https URL"):
        DEFAULT.check(url)


def test_hosts_that_are_listed_replace_the_default_and_keep_their_port():
    allowed = AllowedHosts(["Push.Localhost:8443"])

    assert allowed.check("https://push.localhost:8443/x").host == "push.localhost:8443"
    for host in ("push.localhost", "fcm.googleapis.com"):
        with pytest.raises(ValueError, match="not an allowed"):
            allowed.check(f"https://{host}/x")


@pytest.mark.parametrize("host", ["*", "*.com", "a.*.com", "*example.com", "https://localhost", ""])
def test_a_list_of_hosts_cannot_allow_everything(host):
    with pytest.raises(ValueError, match="which is not a host"):
        AllowedHosts([host])
