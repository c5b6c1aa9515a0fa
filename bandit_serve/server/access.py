"""Who may call the server."""

import base64
import binascii
import ipaddress
import secrets
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_BODY, MAX_UPLOAD = 2**20, 16 * 2**20  # Bytes.
FOR_SITES = ("/rank", "/reward", "/picture")  # All that an allowed site's pages may call.
PAGES = ("/", "/try", "/docs")  # Anyone may link to these.


def is_loopback(host: str) -> bool:
    """
    >>> [is_loopback(host) for host in ("localhost", "127.0.0.1", "[::1]", "0.0.0.0", "shop.test")]
    [True, True, True, False, False]
    """
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Access:
    """Middleware that refuses a request before its body is read."""

    def __init__(self, app: ASGIApp, token: str | None, origins: Collection[str]) -> None:
        self._app, self._token, self._origins = app, token and token.encode(), origins
        self._usual = RequestBodyLimitMiddleware(app, MAX_BODY)
        self._upload = RequestBodyLimitMiddleware(app, MAX_UPLOAD)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            limited = self._upload if scope["method"] == "PUT" else self._usual
            app = self._refusal(scope["method"], scope["path"], headers) or limited
        await app(scope, receive, send)

    def _refusal(self, method: str, path: str, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "localhost")
        # Another site can point its own name at this machine, and would then pass for this one.
        if not self._token and not is_loopback(
            host if host.endswith("]") else host.rsplit(":", 1)[0]
        ):
            return _refuse(403, "without a token, the server answers only to localhost")
        if self._is_foreign(method, path, headers, host):
            return _refuse(403, "another site's page cannot call this; see --allow-origin")
        if (
            self._token
            and path != "/health"
            and not secrets.compare_digest(_token(headers), self._token)
        ):
            refusal = _refuse(401, "send the token as Authorization: Bearer TOKEN")
            refusal.headers["WWW-Authenticate"] = 'Basic realm="The token is the password"'
            return refusal
        return None

    def _is_foreign(self, method: str, path: str, headers: Headers, host: str) -> bool:
        origin, site = headers.get("origin"), headers.get("sec-fetch-site")
        if origin in self._origins and path in FOR_SITES:
            return False
        if site in ("cross-site", "same-site"):
            return not (
                method == "GET" and path in PAGES and headers.get("sec-fetch-dest") == "document"
            )
        return site is None and origin is not None and origin.partition("://")[2] != host


def _token(headers: Headers) -> bytes:
    """A program sends a bearer token, and a browser the password that it has asked for."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.encode("latin-1") if scheme.lower() == "bearer" else b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except (binascii.Error, ValueError):
        return b""


def _refuse(status: int, why: str) -> JSONResponse:
    return JSONResponse({"detail": why}, status)
