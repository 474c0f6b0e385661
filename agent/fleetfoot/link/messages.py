"""The robot's messages. docs/protocol.md describes them for other languages."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

from fleetfoot.link.refusal import Code
from fleetfoot.link.status import Status
from fleetfoot.link.view import View
from fleetfoot.missions.report import Event

VERSION = 1
MAX_REQUEST_BYTES = 4096
CHUNK_BYTES = 128 * 1024
UPLOAD_BYTES = 3072
"""As much of a file as fits in a request, beside the longest names."""
MAX_FILE_BYTES = 16 * 1024 * 1024
UNKNOWN_SEQUENCE = -1
"""In a reply to a request that was not read."""

# The bounds also keep out NaN and infinity.
Speed = Annotated[float, msgspec.Meta(ge=-100, le=100)]
Coordinate = Annotated[float, msgspec.Meta(ge=-1e7, le=1e7)]
Tolerance = Annotated[float, msgspec.Meta(gt=0, le=100)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Label = Annotated[str, msgspec.Meta(max_length=64)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=86_400)]
FileKind = Literal["mission", "zones", "map", "report"]
"""Missions and zones are TOML, a report is JSON, and the map is a `MapImage` in MessagePack."""


class Body(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag=str.lower):
    """A request with a field that this robot does not know is refused, never half obeyed."""


class GetStatus(Body, frozen=True):
    pass


class Stop(Body, frozen=True):
    """Brake, disarm and latch. Open to every operator, and never late."""


class Disarm(Body, frozen=True):
    """Brake and disarm, with no latch. Needs no lease."""


class Acquire(Body, frozen=True):
    takeover: bool = False


class Renew(Body, frozen=True):
    pass


class Release(Body, frozen=True):
    pass


class ClearStop(Body, frozen=True):
    """Lift the latch. The robot stays disarmed."""


class Arm(Body, frozen=True):
    pass


class Resume(Body, frozen=True):
    """Go on to the paused goal. Never a mission, of which a released client knows nothing."""


class Pause(Body, frozen=True):
    """Brake, and keep the goal or the mission for a resume. Needs no lease."""


class Goto(Body, frozen=True, omit_defaults=True):
    """Defaults are left out, so that a robot which knows no `frame` still takes the rest."""

    x_m: Coordinate
    y_m: Coordinate
    yaw_rad: Coordinate | None = None
    tolerance_m: Tolerance = 0.15
    frame: Literal["odom", "site"] = "odom"


class Cancel(Body, frozen=True):
    """Forget the goal."""


class Teleop(Body, frozen=True):
    """A body twist that expires unless repeated. All zeros means that the operator let go."""

    vx: Speed
    vy: Speed
    wz: Speed
    unguarded: bool = False
    """Switch the collision guard off, which limits the robot to a crawl."""


class RunMission(Body, frozen=True):
    name: Label
    laps: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] | None = None
    """In place of the file's."""


class ResumeMission(Body, frozen=True):
    """Go on with the paused mission, and forget any goal."""


class AbortMission(Body, frozen=True):
    pass


class Teach(Body, frozen=True):
    """Start noting where the robot is driven, by teleop, goals or the maker's remote."""

    name: Label


class MarkStop(Body, frozen=True):
    """Make the robot's pose the next stop of the mission being taught. Needs no lease."""

    name: Label = ""
    dwell_s: Seconds | None = None


class EndTeaching(Body, frozen=True):
    save: bool = True


class SetSitePose(Body, frozen=True):
    """Tell a robot at rest roughly where it stands on the site."""

    x_m: Coordinate
    y_m: Coordinate
    yaw_rad: Coordinate


class Correct(Body, frozen=True):
    """A pose in the site frame from the user's localiser. Needs no lease."""

    x_m: Coordinate
    y_m: Coordinate
    yaw_rad: Coordinate
    of: Literal["body", "odom"] = "body"
    """Whose pose it is: the robot's, or that of its odometry frame."""
    age_s: Annotated[float, msgspec.Meta(ge=0, le=1.5)] = 0.0
    """How long before `heard_s` it held."""
    sigma_m: Annotated[float, msgspec.Meta(ge=0.001, le=10)] = 0.05
    sigma_rad: Annotated[float, msgspec.Meta(ge=0.0001, le=1)] = 0.02


class GetView(Body, frozen=True):
    memory: bool = False


class GetEvents(Body, frozen=True):
    after: Count = 0
    """The number of the last event that the caller has."""


class ListFiles(Body, frozen=True):
    kind: FileKind


class ReadFile(Body, frozen=True):
    """One chunk of a file, which is compressed whole with zlib."""

    kind: FileKind
    name: Label = ""
    """Empty for the zones and the map, of which a robot has one each."""
    offset: Count = 0


class Upload(Body, frozen=True):
    """One chunk of a file, compressed whole with zlib. Nothing changes until it is saved."""

    offset: Count
    data: bytes


class SaveFile(Body, frozen=True):
    """Check what this session uploaded, and store it. The zones and the map need the lease."""

    kind: Literal["mission", "zones", "map"]
    name: Label = ""


class DeleteFile(Body, frozen=True):
    kind: Literal["mission", "zones", "map"]
    name: Label = ""


class ListLogs(Body, frozen=True):
    pass


class ReadLog(Body, frozen=True):
    name: Annotated[str, msgspec.Meta(max_length=512)]
    offset: Count = 0


MissionOrder = RunMission | ResumeMission | AbortMission
Order = Disarm | ClearStop | Arm | Resume | Pause | Goto | Cancel | Teleop | MissionOrder
"""What the link hands to the agent, once it has been found fresh and authorised."""
Change = SaveFile | DeleteFile | Teach | MarkStop | EndTeaching | SetSitePose | Correct
"""The same for the agent's office, which may take its time over them."""
Query = GetView | GetEvents | ListFiles | ReadFile | Upload
"""For the office too. These change nothing, so any operator may send or repeat them."""
RequestBody = (
    Order | Change | Query | GetStatus | Stop | Acquire | Renew | Release | ListLogs | ReadLog
)


class Request(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    version: int = VERSION
    robot: Label
    session: Label
    """Drawn at random by each client. A lease belongs to a session."""
    sequence: Count
    """Rises with every request of the session."""
    epoch: Label = ""
    heard_s: float = 0.0
    """`epoch` and `clock_s` of the newest reply, which prove that the request is recent."""
    body: RequestBody


class Refusal(msgspec.Struct, frozen=True):
    code: Code
    reason: str


class LogFile(msgspec.Struct, frozen=True):
    name: str
    """Relative to the log folder, with forward slashes."""
    size_bytes: int
    modified_s: float
    """Unix time by the robot's clock."""


class Reply(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    robot: str
    sequence: int
    epoch: str
    """New at every start of the agent."""
    clock_s: float
    """The robot's monotonic clock."""
    refusal: Refusal | None = None
    status: Status | None = None
    logs: list[LogFile] | None = None
    chunk: bytes | None = None
    """Empty at the end of the file."""
    view: View | None = None
    """None until a cycle has run since someone began to watch."""
    events: list[Event] | None = None
    names: list[str] | None = None
