"""Who may ask what: checks on every request, before any route sees it."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

FOR_RATERS = ("/rate/", "/static/")  # a rater's link is its own key, and scripts and styles hold no data
MOST_BYTES = {"/api/stories": 32 * 2**20, "/api/": 256 * 2**10, "/": 4 * 2**10}  # by the path's beginning
_OF_A_PROXY = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return None


@dataclass(frozen=True)
class Access:
    token: str | None = None  # without one, only this machine is served
    url: str | None = None  # where others reach the studio

    def admits(self, host: str) -> bool:
        """Another site can point a name of its own at this server, but not an address."""
        if address := address_of(host):
            return address.is_loopback or self.token is not None
        own = socket.gethostname().lower()
        return self.token is not None and host in (own, f"{own}.local", urlsplit(self.url or "").hostname)

    def is_token(self, given: str | None) -> bool:
        return bool(
            self.token and given and secrets.compare_digest(given.encode(errors="replace"), self.token.encode())
        )


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        if scope["type"] == "http":
            request = Request(scope)
            answer = self._foreign(request) or self._unknown(request) or _too_large(request)
            await (answer or self.app)(scope, receive, with_headers)

    def _foreign(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self.access.admits(name) or (not self.access.token and any(key in headers for key in _OF_A_PROXY)):
            return refusal(request, 403, "The studio doesn't answer at this address; start it with --url to allow it.")
        origins = (f"http://{host}", f"https://{host}", (self.access.url or "").lower() or None, None)
        follows_a_link = headers.get("sec-fetch-mode") == "navigate" and not request.scope["path"].startswith("/api/")
        is_from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_a_link
        if headers.get("origin") not in origins or is_from_elsewhere:
            return refusal(request, 403, "Other sites can't use the studio; open its own page.")
        return None

    def _unknown(self, request: Request) -> Response | None:
        """The token comes once in the address, and is then kept in a cookie."""
        path, cookie = request.scope["path"], f"typica-{request.scope['server'][1]}"  # all ports share cookies
        if self.access.token is None or path.startswith(FOR_RATERS):
            return None
        if path == "/" and self.access.is_token(request.query_params.get("token")):
            welcome = RedirectResponse(f"/?{request.url.remove_query_params('token').query}".rstrip("?"), 303)
            welcome.set_cookie(cookie, self.access.token, httponly=True)
            return welcome
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.access.is_token(request.cookies.get(cookie)) or self.access.is_token(bearer):
            return None
        return refusal(request, 401, "This needs the studio's token; open the address that 'typica studio' printed.")


def _too_large(request: Request) -> Response | None:
    most = next((size for start, size in MOST_BYTES.items() if request.scope["path"].startswith(start)), 0)
    if "transfer-encoding" in request.headers:
        return refusal(request, 411, "A request must state its length; send Content-Length.")
    if int(request.headers.get("content-length", 0)) > most:
        size = f"{most // 2**20} MiB" if most >= 2**20 else f"{most // 2**10} KiB"
        return refusal(request, 413, f"This holds more than {size}, which is the most that fits here; send less.")
    return None


def refusal(request: Request, status: int, message: str) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(message, status)
    return JSONResponse({"error": message}, status)
