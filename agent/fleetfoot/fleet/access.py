"""The ways to a registry: its local socket, or a key that names its servers."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import msgspec

from fleetfoot.fleet.messages import Role
from fleetfoot.link.keys import Credentials, Key, KeyFile
from fleetfoot.link.places import socket_dir


def local_socket() -> Path:
    """No agent can have this name, and it is not listed among them."""
    return socket_dir() / "_registry.socket"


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
