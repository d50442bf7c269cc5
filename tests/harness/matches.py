import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from django.db import connection
from django.db.models import F

from matches import jobs, models
from notifier.models import Fanout, Notification

REMINDER, ALERT, UPDATE = "lineup_reminder", "lineup_alert", "match_update"
KINDS = {"reminder": REMINDER, "alert": ALERT, "update": UPDATE}


class Match:
    """A match as a caller drives it. It starts without a time, and with these users' teams."""

    def __init__(self, api, teams=None):
        self.api = api
        self.id = api.match([])
        self.path = f"/matches/{self.id}"
        if teams:
            assert self.enter(teams)["refused"] == []

    def enter(self, teams):
        """Takes each user's teams, as lists of players."""
        entries = [
            {
                "userId": user,
                "teams": [{"teamId": n, "players": list(t)} for n, t in enumerate(its, 1)],
            }
            for user, its in teams.items()
        ]
        return self.api.call("POST", f"{self.path}/entries", {"entries": entries})

    def start_in(self, seconds, **more):
        return self.api.schedule(self.id, seconds, **more)

    def publish(self, home, away="z", **more):
        return self.api.call("PUT", f"{self.path}/lineup", lineup(home, away) | more)

    def announce(self, north, south=None, **more):
        """Publishes sides whose squads are a to f and u to z. A capital is a substitute."""
        sides = [side("North", "abcdef", north), side("South", "uvwxyz", south)]
        return self.api.call("PUT", f"{self.path}/lineup", {"sides": sides} | more)

    def teams(self, user):
        return self.api.get(f"{self.path}/users/{user}/teams")

    def job(self, kind=REMINDER):
        return self.api.job(self.id, kind)

    def counts(self, kind=REMINDER):
        """The counts that are not zero."""
        return {name: count for name, count in self.job(kind)["counts"].items() if count}

    def is_quiet(self):
        """Whether nothing is going out, or due to."""
        now = datetime.now(UTC)
        return not any(
            job["status"] == "running"
            or (job["status"] == "scheduled" and datetime.fromisoformat(job["fireAt"]) < now)
            for job in self.api.get(self.path)["jobs"]
        )

    def heard(self, sandbox):
        """What each device was told of this match, in order, as (kind, the news in it)."""
        heard = defaultdict(list)
        for message in sandbox.messages(provider="fcm"):
            if message["data"].get("matchId") == self.id:
                kind = KINDS[message["data"]["kind"]]
                news = re.split(" Check your team| Teams lock in", message["body"])[0]
                heard[message["to"]].append((kind, message["title"] if kind == UPDATE else news))
        return dict(heard)


def alike(users, players):
    """One team each, of the same players."""
    return {user: [players] for user in users}


def lineup(home, away="z"):
    """A string stands for players with one letter each."""
    sides = {"North": home, "South": away}
    return {"sides": [{"name": name, "playing": list(ids)} for name, ids in sides.items()]}


def side(name, squad, named):
    return {
        "name": name,
        "squad": list(squad),
        "playing": named and [player for player in named if player.islower()],
        "substitutes": [player.lower() for player in named or "" if player.isupper()],
    }


def settle_after_gathering(workers, *matches):
    let_time_pass(seconds=jobs.GATHER.total_seconds())
    settle(workers, *matches)


def players_said_to_be(text, what):
    """The names in an English push before "not playing", "playing after all" or "on the bench"."""
    found = re.search(rf"(?:^|\. )([^.]*) (?:is|are) {what}", text)
    return re.split(", and |, | and ", found[1]) if found else []


def settle(workers, *matches):
    workers.run_until(lambda: all(match.is_quiet() for match in matches))
    workers.finish_fanouts()


def let_time_pass(**span):
    """Moves the clock on, by moving every time that matches depend on back."""
    delta = timedelta(**span)
    for model, names in {
        models.Match: ["starts_at", "changed_at"],
        models.MatchJob: ["fire_at", "leased_until", "follow_up_by"],
        Notification: ["send_at", "expires_at"],
        Fanout: ["starts_at", "paced_until"],
    }.items():
        model.objects.update(**{name: F(name) - delta for name in names})
    with connection.cursor() as cursor:
        cursor.execute("UPDATE notifier_delivery SET claimed_at = claimed_at - %s", [delta])
        cursor.execute("UPDATE notifier_capcounter SET resets_at = resets_at - %s", [delta])
