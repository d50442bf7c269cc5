"""An announcement and a prize in a person's inbox, as an app's backend reads them."""

from collections.abc import Iterator

from config.demo.stage import Stage, SummaryLine

_PRIZE = {
    "title": "You won {{ amount | money('INR') }}",
    "body": "Your team came third in {{ contest }}.",
    "url": "https://play.example.com/contests/{{ contest | urlencode }}",
}
_NEWS = {"title": "New this week, {{ user.name }}", "body": "You can now play with friends."}


def play(stage: Stage) -> Iterator[SummaryLine]:
    stage.console.print("Putting a campaign and a prize into an in-app inbox")
    user = f"reader-{stage.run}"
    stage.call("PUT", f"/users/{user}", {"attributes": {"name": "Asha"}})
    draft = {
        "name": "What is new",
        "channel": "inbox",
        "templates": {"en": {"inbox": _NEWS}},
        "audience": {"userIds": [user]},
    }
    stage.call("POST", f"/campaigns/{stage.call('POST', '/campaigns', draft)['campaignId']}/start")
    [news] = stage.until(lambda: stage.call("GET", f"/users/{user}/inbox"))
    policy = {"priority": "transactional", "channels": ["inbox"]}
    stage.call("PUT", "/types/demo_prize", policy | {"templates": {"en": {"inbox": _PRIZE}}})
    stage.notify(user, "demo_prize", amount=500, contest="Sunday League")

    unread = stage.call("POST", f"/users/{user}/inbox/read", {"itemIds": [news["itemId"]]})
    titles = [f"“{item['title']}”" for item in stage.call("GET", f"/users/{user}/inbox")]
    yield f"Two items, to the inbox of {user}", f"{' and '.join(titles)}; {unread['count']} unread"
