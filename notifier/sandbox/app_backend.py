"""Stands in for an app's backend, which keeps the API key and passes on its users' inbox calls.

A real one takes the user from its session. Here the page names them, in `?user=`.
"""

from urllib.parse import parse_qs, quote

from notifier.sandbox.site import Site
from notifier.sandbox.wire import Request, Response, json_response

_ROUTES = {
    ("GET", "/app/inbox"),
    ("GET", "/app/inbox/unread"),
    ("POST", "/app/inbox/read"),
    ("POST", "/app/inbox/archive"),
}
_REQUEST_HEADERS = ("content-type", "if-none-match")
_ANSWER_HEADERS = ("content-type", "cache-control", "etag", "link")


def handles(request: Request) -> bool:
    return (request.method, request.path) in _ROUTES


async def answer(request: Request, site: Site) -> Response:
    user = parse_qs(request.query).get("user", [""])[0]
    path = f"/users/{quote(user, safe='')}{request.path.removeprefix('/app')}?{request.query}"
    headers = {name: value for name in _REQUEST_HEADERS if (value := request.headers.get(name))}
    if not (got := await site.call_api(request.method, path, headers, request.body)):
        return json_response(502, {"detail": "Notifier does not answer."})
    passed = [(name, got.headers[name]) for name in _ANSWER_HEADERS if name in got.headers]
    return Response(got.status, got.content, passed)
