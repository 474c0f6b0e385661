"""The calling end of the transport: one connection that carries bytes."""

from __future__ import annotations

import contextlib
import math
import socket
from pathlib import Path

import msgspec
import zmq

from fleetfoot.link.keys import Credentials
from fleetfoot.link.settings import split_address

MAX_REPLY_BYTES = 16 * 1024 * 1024


class UnreachableError(ConnectionError):
    """No answer came. The request may or may not have been carried out."""


class Channel:
    """To a local socket, or to the server in the credentials. One thread may use it at a time."""

    def __init__(self, route: Path | Credentials) -> None:
        if isinstance(route, Path):
            _probe(route)
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self._socket = context.socket(zmq.DEALER)
        self._socket.linger = 0
        self._socket.maxmsgsize = MAX_REPLY_BYTES
        self._monitor = self._socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        if isinstance(route, Path):
            self._socket.connect(f"ipc://{route}")
        else:
            self._socket.curve_serverkey = route.server_public_key.encode()
            self._socket.curve_secretkey = route.secret_key.encode()
            self._socket.curve_publickey = zmq.curve_public(route.secret_key.encode())
            self._socket.ipv6 = route.address.startswith("[")
            self._socket.connect(f"tcp://{route.address}")

    def send(self, data: bytes) -> None:
        # A full queue means a dead link, which the missing reply will report.
        with contextlib.suppress(zmq.Again):
            self._socket.send(data, zmq.DONTWAIT)

    def receive(self, timeout_s: float) -> bytes | None:
        ready = dict(self._poller.poll(math.ceil(timeout_s * 1000)))
        if self._monitor in ready:
            raise UnreachableError("this key is not enrolled there")
        return self._socket.recv() if ready else None

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
            self._monitor.close(linger=0)
            self._socket.close()


def resolved(route: Path | Credentials) -> Path | Credentials:
    """ZeroMQ looks names up on its one network thread, where a slow one stalls every connection."""
    if isinstance(route, Path) or route.address.startswith("["):
        return route
    host, port = split_address(route.address)
    try:
        return msgspec.structs.replace(route, address=f"{socket.gethostbyname(host)}:{port}")
    except (OSError, UnicodeError):
        raise UnreachableError(f"cannot find the address of {host}") from None


def _probe(path: Path) -> None:
    """ZeroMQ would retry in silence; the kernel says at once what is wrong."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except BlockingIOError:
            pass
        except PermissionError:
            raise UnreachableError(f"no permission to use {path}; join its group") from None
        except OSError:
            raise UnreachableError(f"nothing is listening on {path}") from None
