"""The sandbox's own page, and the JSON API that shows what arrived and sets the switches."""

import heapq
from collections.abc import Collection, Iterable, Mapping
from importlib.resources import files
from itertools import islice
from typing import Any, cast
from urllib.parse import parse_qs, quote

import orjson

from notifier.sandbox.site import Site
from notifier.sandbox.standin import StandIn
from notifier.sandbox.switches import Fault, Receipts
from notifier.sandbox.webpush import WebPush
from notifier.sandbox.wire import Request, Response, json_response

_FILTERS = ("to", "q", "userId", "provider", "limit")


async def answer(request: Request, standins: Mapping[str, StandIn], site: Site) -> Response:
    # A form on another site cannot send this type without asking first.
    if request.method != "GET" and "json" not in request.headers.get("content-type", ""):
        return json_response(415, {"error": "Send JSON, with Content-Type: application/json."})
    try:
        return await _route(request, standins, site)
    except ConnectionError as error:
        return json_response(502, {"error": str(error)})
    except (ValueError, TypeError) as error:
        return json_response(422, {"error": str(error)})


async def _route(request: Request, standins: Mapping[str, StandIn], site: Site) -> Response:
    match request.method, request.path.strip("/").split("/"):
        case "GET", [""]:
            return _page(site)
        case "POST", ["api", "tokens"]:
            return await _token(str(dict(request.json).get("userId")), site)
        case "GET", ["api", "messages"]:
            query = parse_qs(request.query, keep_blank_values=True)
            return json_response(200, await _messages(standins, query, site))
        case "GET", ["api", "stats"]:
            return json_response(200, {name: s.stats() for name, s in standins.items()})
        case "GET", ["api", "choices"]:
            return json_response(200, {"fault": list(Fault), "receipts": list(Receipts)})
        case "GET", ["api", "switches"]:
            return json_response(200, {n: s.switches.as_document() for n, s in standins.items()})
        case "PATCH", ["api", "switches", name] if name in standins:
            standins[name].switches = standins[name].switches.changed(dict(request.json))
            return json_response(200, standins[name].switches.as_document())
        case "POST", ["api", "replies", name] if reply := getattr(
            standins.get(name), "reply", None
        ):
            given = {field: str(value) for field, value in dict(request.json).items()}
            return json_response(200, {"status": await reply(**given)})
        case "GET", ["api", "subscriptions", browser]:
            return json_response(200, cast(WebPush, standins[WebPush.name]).subscription(browser))
        case "POST", ["api", "reset"]:
            for standin in standins.values():
                standin.reset()
            return json_response(200, {})
    return json_response(404, {"error": "The sandbox has no such route."})


def _page(site: Site) -> Response:
    html = (files(__package__) / "page.html").read_bytes().replace(b"{site}", site.url.encode())
    return Response(200, html, [("content-type", "text/html; charset=utf-8")])


async def _messages(
    standins: Mapping[str, StandIn], query: dict[str, list[str]], site: Site
) -> list[dict[str, Any]]:
    """Return the messages that match every filter, newest first.

    `to` matches whole addresses, and `q` any part of one.
    """
    _check_known("filter", query, _FILTERS)
    _check_known("provider", query.get("provider", ()), standins)
    wanted = [set(query["to"])] if "to" in query else []
    if "userId" in query:
        wanted.append({to for user in query["userId"] for to in await _addresses(user, site)})
    chosen = [s for name, s in standins.items() if name in query.get("provider", standins)]
    messages = heapq.merge(*(reversed(s.messages) for s in chosen), key=lambda m: -m["at"])
    part = query.get("q", [""])[0].lower()
    found = (m for m in messages if part in m["to"].lower() and all(m["to"] in w for w in wanted))
    return list(islice(found, int(query.get("limit", ["100"])[0])))


def _check_known(noun: str, given: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"There is no {noun} `{unknown[0]}`. Known: {', '.join(known)}.")


async def _addresses(user_id: str, site: Site) -> list[str]:
    """Ask the site for a user's addresses, past ones too, since providers never see a user id."""
    got = await site.call_api("GET", f"/users/{quote(user_id, safe='')}")
    if got and got.status in (404, 422):
        return []
    if not got or got.status != 200:
        raise ConnectionError("Notifier does not say which addresses this user has.")
    user = orjson.loads(got.content)
    tokens = [device["token"] for device in user["devices"]]
    return [user["email"], user["phone"], *tokens, *(a["address"] for a in user["otherAddresses"])]


async def _token(user_id: str, site: Site) -> Response:
    """Answer as an app's backend does when its page asks for a user's token."""
    if not (got := await site.call_api("POST", f"/users/{quote(user_id, safe='')}/tokens")):
        raise ConnectionError("Notifier does not answer.")
    return json_response(got.status, orjson.loads(got.content))
