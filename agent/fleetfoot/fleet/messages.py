"""The registry's protocol. Times named `unix_s` are on the clock of the server that took them."""

from __future__ import annotations

from datetime import date
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from fleetfoot.link.keys import Key
from fleetfoot.link.messages import Refusal
from fleetfoot.link.settings import NAME_PATTERN
from fleetfoot.robot.descriptor import Circle

VERSION = 1
MAX_REQUEST_BYTES = 64 * 1024
MAX_TEXT_CHARS = 300
PAGE = 500
PUSH = 0
"""The sequence of a reply that nobody asked for."""

Role = Literal["robot", "operator"]
Name = Annotated[str, Meta(pattern=rf"\A{NAME_PATTERN}\Z")]
Handle = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Epoch = Annotated[int, Meta(ge=0, le=2**53)]
Text = Annotated[str, Meta(max_length=MAX_TEXT_CHARS)]
Line = Annotated[str, Meta(max_length=MAX_TEXT_CHARS, pattern=r"\A[^\x00-\x1f]*\Z")]
Finite = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Bundle(msgspec.Struct, frozen=True):
    """What a handle stands for."""

    handle: Handle
    descriptor: str
    """As JSON."""
    circles: tuple[Circle, ...]
    """The one derived quantity that costs more to find than to check."""


class Revision(msgspec.Struct, frozen=True):
    """One entry in a robot's history."""

    robot: Name
    epoch: Epoch
    handle: Handle
    model: Line
    """The descriptor's `name`, which the handle leaves out."""
    author: Line
    note: Line
    unix_s: float


class Place(msgspec.Struct, frozen=True, kw_only=True):
    """Where a robot with a site fix stands."""

    site: Text = ""
    """Names its site map, if it has one. Poses on different maps cannot be compared."""
    pose: tuple[Finite, Finite, Finite]
    radius_m: Annotated[float, Meta(ge=0, le=100)] = 0.0
    age_s: Annotated[float, Meta(ge=0, le=1e12)] = 0.0
    """Of the pose, when the message that carries it was sent."""


class Neighbour(msgspec.Struct, frozen=True):
    robot: Name
    place: Place


class Health(msgspec.Struct, frozen=True, kw_only=True):
    """This is stored, and released robots send it, so a new field needs a default."""

    handle: Handle
    """Of the descriptor that the robot is driving with."""
    mode: Text
    reason: Text = ""
    stale: Text = ""
    """Why that descriptor is in doubt, if it is."""
    pose: tuple[Finite, Finite, Finite] | None = None
    battery: Finite | None = None
    owner: Text = ""
    task: Text = ""
    """The mission or goal in hand, in words."""
    task_state: Text = ""
    """That mission's or goal's state, or `teaching`."""
    place: Place | None = None


class Report(msgspec.Struct, frozen=True):
    unix_s: float
    health: Health


class Record(msgspec.Struct, frozen=True):
    latest: Revision
    report: Report | None


class Member(msgspec.Struct, frozen=True):
    name: Name
    role: Role
    public_key: Key
    enrolled: date


class Body(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag=str.lower):
    pass


class Heartbeat(Body, frozen=True):
    robot: Name
    health: Health


class Resolve(Body, frozen=True):
    handle: Handle


class Register(Body, frozen=True):
    robot: Name
    descriptor: str
    token: Line
    """Drawn once for each change, so that sending it again cannot make a second epoch."""
    note: Line = ""
    expected_epoch: Epoch | None = None
    """Refuse unless this is the latest. 0: unless the robot has no record."""
    least_epoch: Epoch = 0
    """From a robot that knows of epochs which the database has lost."""


class History(Body, frozen=True):
    """A page of revisions, newest first."""

    robot: Name
    from_epoch: Epoch | None = None
    count: Annotated[int, Meta(ge=1, le=PAGE)] = PAGE


class Robots(Body, frozen=True):
    """A page of records, in order of name."""

    after: Name | None = None


class Members(Body, frozen=True):
    pass


class Enrol(Body, frozen=True):
    name: Name
    role: Role
    public_key: Key


class Revoke(Body, frozen=True):
    name: Name


RequestBody = Heartbeat | Resolve | Register | History | Robots | Members | Enrol | Revoke


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    version: int = VERSION
    sequence: Annotated[int, Meta(ge=1)]
    body: RequestBody


class Reply(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: int
    sequence: int
    refusal: Refusal | None = None
    revisions: tuple[Revision, ...] = ()
    changed: bool = False
    bundle: Bundle | None = None
    records: tuple[Record, ...] = ()
    members: tuple[Member, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    server_public_key: str = ""
    listen: str = ""
    unix_s: float = 0.0
