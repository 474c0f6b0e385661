"""Where the console listens, and whom it answers."""

import ipaddress
import secrets
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from fleetfoot.errors import InputError
from fleetfoot.link.settings import reachable, split_address

LOOPBACK_NAMES = ("127.0.0.1", "::1", "localhost")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    """The token leads every path. In a cookie it would also go to every other port of the host."""

    listen: str = "127.0.0.1:0"
    address: str | None = None
    """The name by which browsers reach this computer."""
    tls: ssl.SSLContext | None = None
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    def __post_init__(self) -> None:
        host, _ = split_address(self.listen)
        split_address(reachable(self.listen, self.address))
        if self.tls is None and not _is_loopback(host):
            raise InputError(
                f"{host} is open to other computers, which are served only over TLS; add --cert"
            )

    def url(self, port: int) -> str:
        """`port` is the one that was really taken."""
        listen = f"{self.listen.rpartition(':')[0]}:{port}"
        return f"{self._scheme}://{reachable(listen, self.address)}/{self.token}/"

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        own_name, _ = split_address(reachable(self.listen, self.address))
        host = request.headers.get("Host", "").lower()
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if name.strip("[]") not in (own_name.lower(), *LOOPBACK_NAMES):
            raise web.HTTPForbidden(text="The console does not answer to this name; see --address.")
        own_origin = f"{self._scheme}://{host}"
        # Browsers name the origin of every WebSocket, and leave it out when they load a page.
        origin = request.headers.get("Origin", "" if "Upgrade" in request.headers else own_origin)
        if origin != own_origin:
            raise web.HTTPForbidden(text="The console answers only its own page.")
        offered = request.raw_path.removeprefix("/").partition("/")[0]
        if not (offered.isascii() and secrets.compare_digest(offered, self.token)):
            raise web.HTTPForbidden(text="Open the link that the console printed when it started.")
        return await handler(request)

    @property
    def _scheme(self) -> str:
        return "https" if self.tls else "http"


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def load_tls(cert: Path, key: Path | None) -> ssl.SSLContext:
    """Without `key`, the private key is in the certificate's file."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key)
    except OSError as error:
        files = f"{cert} and {key}" if key else cert
        why = "" if isinstance(error, ssl.SSLError) else f": {error.strerror}"
        raise InputError(f"Cannot read a PEM certificate and its key from {files}{why}") from None
    return context


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
