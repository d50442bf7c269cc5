"""Twelve people join a contest, and its owner gets one push."""

from collections.abc import Iterator

from config.demo.stage import Stage, SummaryLine

_NAMES = "Asha Ben Chen Dara Eli Farah Gita Hugo Ines Jai Kofi Lena".split()  # noqa: SIM905
_TYPE = {
    "priority": "transactional",
    "channels": ["push"],
    "digest": {"windowSeconds": 1, "key": "contest"},
    "templates": {
        "en": {
            "push": {
                "title": "{{ items[0].contest }}",
                "body": "{{ items[0].name }}{% if count > 1 %} and {{ count - 1 }} more{% endif %}"
                " joined your contest.",
            }
        }
    },
}


def play(stage: Stage) -> Iterator[SummaryLine]:
    stage.console.print("Gathering twelve notifications into a digest")
    owner = f"owner-{stage.run}"
    stage.call("PUT", f"/users/{owner}", {})
    stage.call("POST", f"/users/{owner}/devices", {"token": f"{owner}-phone", "platform": "fcm"})
    stage.call("PUT", "/types/demo_joined", _TYPE)
    items = [
        {
            "userId": owner,
            "type": "demo_joined",
            "data": {"name": name, "contest": "Sunday League"},
            "idempotencyKey": name,
        }
        for name in _NAMES
    ]
    last = stage.call("POST", "/notifications/batch", {"notifications": items})["results"][-1]
    stage.until(lambda: stage.call("GET", f"/notifications/{last['notificationId']}")["final"])
    pushes = [message["body"] for message in stage.sandbox("messages", to=f"{owner}-phone")]
    yield f"{len(items)} notifications, as a digest", f"{len(pushes)} push: {' '.join(pushes)}"
