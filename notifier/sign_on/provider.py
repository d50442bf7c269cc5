"""Talks to the identity provider. Authlib checks the state, the nonce, PKCE and the ID token.

Nothing is cached: logins are rare, and so a new key or an outage is seen at once.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import DjangoIntegration, OAuth
from authlib.oauth2.auth import ClientAuth, encode_client_secret_basic
from django.http import HttpRequest
from joserfc.errors import JoseError

from notifier.sign_on import group_claim, options
from notifier.sign_on.errors import SignOnFailed

TIMEOUT_SECONDS = 5
# The site's few threads also serve the API, so a slow provider must not get them all.
_places = threading.BoundedSemaphore(2)
_NAME = "staff"


def begin(request: HttpRequest, callback_url: str, destination: str) -> str:
    """Note a new login in the session, and return where to send the browser."""
    with _client() as client:
        login = client.create_authorization_url(callback_url)
    client.save_authorize_data(request, redirect_uri=callback_url, destination=destination, **login)
    return login["url"]


def destination(request: HttpRequest) -> str | None:
    """Return where a callback's login was heading, or None unless this browser has it under way."""
    login = DjangoIntegration(_NAME).get_state_data(request.session, request.GET.get("state"))
    return login["destination"] if login else None


def finish(request: HttpRequest) -> dict[str, Any]:
    """Exchange a callback's code for the provider's claims about the person."""
    given = options.current()
    with _client() as client:
        expected = {
            "iss": {"essential": True, "value": client.server_metadata["issuer"]},
            "aud": {"essential": True, "value": given.client_id},
        }
        token = client.authorize_access_token(request, claims_options=expected)
        if "id_token" not in token:
            raise ValueError("it holds no ID token")
        claims = dict(token["userinfo"])
        # Some providers keep the ID token small, and give the rest only when asked.
        has_groups = group_claim.read(claims) is not None
        if has_groups or "userinfo_endpoint" not in client.server_metadata:
            return claims
        more = client.userinfo(token=token)
        if more.get("sub") != claims["sub"]:
            raise ValueError("its user info is about someone else")
        # Its word on an address stays with that address, so the user info comes last.
        return {**claims, **more}


def check() -> None:
    """Raise the error that a login would, as far as that shows without a person."""
    with _client() as client:
        client.fetch_jwk_set()


@contextmanager
def _client() -> Iterator[Any]:
    """Yield a client that knows the provider's endpoints.

    Whatever fails inside gets a plain cause.
    """
    given = options.current()
    who = f"The identity provider at {given.issuer}"
    client = OAuth().register(
        _NAME,
        client_id=given.client_id,
        client_secret=given.client_secret,
        server_metadata_url=f"{given.issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": given.scopes,
            "token_endpoint_auth_method": _encoded_basic_auth,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
    if not _places.acquire(blocking=False):
        raise SignOnFailed(f"{who} is still busy with other logins. Try again in a moment.")
    try:
        _check_metadata(client.load_server_metadata(), given.issuer)
        yield client
    except requests.Timeout as error:
        raise SignOnFailed(f"{who} did not answer within {TIMEOUT_SECONDS} seconds.") from error
    except requests.exceptions.SSLError as error:
        raise SignOnFailed(f"{who} has no TLS certificate that Notifier trusts.") from error
    except requests.ConnectionError as error:
        raise SignOnFailed(f"{who} cannot be reached.") from error
    except requests.HTTPError as error:
        raise SignOnFailed(f"{who} answered with an error: {error}") from error
    except requests.JSONDecodeError as error:
        raise SignOnFailed(f"{who} answered with something other than JSON.") from error
    except (AuthlibBaseError, JoseError) as error:
        raise SignOnFailed(f"{who} did not confirm the login: {error}") from error
    except (requests.RequestException, ValueError) as error:
        raise SignOnFailed(f"{who} gave an answer that cannot be used: {error}") from error
    finally:
        _places.release()


def _encoded_basic_auth(client: ClientAuth, *request: Any) -> Any:
    """Authenticate by `client_secret_basic`, with the encoding of RFC 6749 that Authlib omits."""
    encoded = ClientAuth(quote(client.client_id, safe=""), quote(client.client_secret, safe=""))
    return encode_client_secret_basic(encoded, *request)


def _check_metadata(metadata: dict[str, Any], issuer: str) -> None:
    for name in ("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"):
        if not metadata.get(name):
            raise ValueError(f"its configuration has no {name}")
    if metadata["issuer"].rstrip("/") != issuer:
        raise ValueError(f"it calls itself {metadata['issuer']}, unlike NOTIFIER_OIDC_ISSUER")
