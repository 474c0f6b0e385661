"""The ways to a registry: its local socket, or a key that names its servers."""

from __future__ import annotations

import socket
from pathlib import Path
from typing import Annotated

import msgspec

from fleetfoot.fleet.messages import Role
from fleetfoot.link.channel import UnreachableError
from fleetfoot.link.keys import Credentials, Key, KeyFile
from fleetfoot.link.places import socket_dir
from fleetfoot.link.settings import split_address


def local_socket() -> Path:
    """No agent can have this name, and it is not listed among them."""
    return socket_dir() / "_registry.socket"


def resolved(route: Path | Credentials) -> Path | Credentials:
    """ZeroMQ looks names up on its one network thread, where a slow one stalls every connection."""
    if isinstance(route, Path) or route.address.startswith("["):
        return route
    host, port = split_address(route.address)
    try:
        return msgspec.structs.replace(route, address=f"{socket.gethostbyname(host)}:{port}")
    except (OSError, UnicodeError):
        raise UnreachableError(f"cannot find the address of {host}") from None


class FleetKey(KeyFile, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    role: Role
    servers: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=16)]
    server_public_key: Key
    secret_key: Key

    def __post_init__(self) -> None:
        self.routes()  # Refuses a bad address or key.

    def routes(self) -> list[Credentials]:
        return [
            Credentials(
                server="registry",
                address=address,
                server_public_key=self.server_public_key,
                name=self.name,
                secret_key=self.secret_key,
            )
            for address in self.servers
        ]
