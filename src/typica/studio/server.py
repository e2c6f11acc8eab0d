"""Take a port, and serve the studio on it."""

import errno
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass

import uvicorn
from fastapi import FastAPI

from typica.defaults import STUDIO_PORT
from typica.errors import InputError
from typica.studio.guard import Access, address_of

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Place:
    listener: socket.socket
    access: Access

    @classmethod
    def take(cls, host: str, port: int | None, token: str | None, url: str | None) -> "Place":
        """A studio that others can reach gets a token, if it was given none."""
        if token is not None and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isalnum()):
            raise InputError(f"A token has {_SHORTEST_TOKEN} or more letters and digits; leave it out to get one.")
        listener = _listening(host, port)
        bound, port = listener.getsockname()[:2]
        if (address := address_of(bound)) and not address.is_loopback:
            url = url or _url(socket.gethostname() if address.is_unspecified else host, port)
        return cls(listener, Access(token or (url and secrets.token_hex(16)), url))

    def address(self, story: int | None = None) -> str:
        """For the owner's browser, on this machine."""
        host, port = self.listener.getsockname()[:2]
        query = "&".join(f"{key}={own}" for key, own in {"token": self.access.token, "story": story}.items() if own)
        return _url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port) + f"/?{query}".rstrip("?")

    def server(self, app: FastAPI) -> tuple[uvicorn.Server, Callable[[], None]]:
        """The server, and the call that runs it until it is stopped."""
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
        )
        server = uvicorn.Server(config)
        return server, lambda: server.run([self.listener])


def _url(host: str, port: int | None) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _listening(host: str, port: int | None) -> socket.socket:
    """If the usual port is taken, any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, STUDIO_PORT if port is None else port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and port is None:
            return _listening(host, 0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"of {host} can't be used ({error.strerror})"
        raise InputError(f"Port {port or STUDIO_PORT} {cause}; give another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    return listener
