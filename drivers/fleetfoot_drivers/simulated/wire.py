"""The simulator's messages, in MessagePack. Times are on the machine's monotonic clock.

Reports flow down a stream socket, each after its length. Commands are datagrams to a second
socket, so the agent's and the guard's share one queue and neither needs a connection.
"""

from pathlib import Path

import msgspec

from fleetfoot.command import Twist
from fleetfoot.errors import InputError
from fleetfoot.link.places import socket_dir

DEFAULT_SOCKET = "simulator"
LENGTH_BYTES = 4
_LONGEST_PATH = 107


class State(msgspec.Struct, tag=True, array_like=True):
    t: float
    pose: list[list[float]]
    twist: Twist
    mode: str = "walking"
    remote: bool = False
    driven: Twist | None = None
    """What the remote commands."""
    battery: float | None = None


class Readings(msgspec.Struct, tag=True, array_like=True):
    sensor: str
    t: float
    pose: list[list[float]]
    shape: tuple[int, ...]
    data: bytes
    """float32."""
    fingerprint: str | None = None


class Located(msgspec.Struct, tag=True, array_like=True):
    site_from_odom: tuple[float, float, float]


class Command(msgspec.Struct, array_like=True):
    t: float
    twist: Twist | None
    """None is a stop."""
    from_guard: bool = False


Report = State | Readings | Located
decode_report = msgspec.msgpack.Decoder(Report).decode
decode_command = msgspec.msgpack.Decoder(Command).decode


def encode_report(report: Report) -> bytes:
    body = msgspec.msgpack.encode(report)
    return len(body).to_bytes(LENGTH_BYTES, "little") + body


def addresses(socket: str) -> tuple[Path, Path]:
    """The report and command sockets. A bare name is placed among the agents' sockets."""
    reports, commands = (socket_dir() / f"{socket}.{use}" for use in ("reports", "commands"))
    if len(bytes(commands)) > _LONGEST_PATH:
        raise InputError(f"{commands} is too long for a socket; set FLEETFOOT_RUN_DIR")
    return reports, commands
