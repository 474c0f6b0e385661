"""What a mission tells of itself. These are stored and sent, so a new field needs a default."""

from typing import Literal

import msgspec

from fleetfoot.site.planar import Placement

REPORT_FORMAT = 1


class StopReport(msgspec.Struct, frozen=True, kw_only=True):
    index: int
    """From 0, in the order of the file."""
    name: str
    outcome: Literal["reached", "skipped", "missed"]
    """`missed`: the lap ended before it."""
    reason: str = ""
    pose: Placement | None = None
    """Where the robot took itself to be, in the site frame."""
    error_m: float | None = None
    error_deg: float | None = None
    """None for a stop with no heading."""
    uncertainty_m: float | None = None
    """Of the site fix, which the errors do not include."""
    after_s: float | None = None
    """Into the lap, with pauses left out."""


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """One lap."""

    format: int = REPORT_FORMAT
    number: int = 0
    """Given by the robot that stores it. Rises with each report."""
    unix_s: float = 0.0
    mission: str
    lap: int
    """From 1."""
    outcome: Literal["finished", "aborted"]
    reason: str = ""
    duration_s: float
    distance_m: float
    stops: tuple[StopReport, ...]


class Event(msgspec.Struct, frozen=True, kw_only=True):
    number: int = 0
    """Given by the robot. Rises with each event, across restarts too, and may jump."""
    unix_s: float = 0.0
    kind: str
    text: str
    mission: str = ""
    lap: int = 0
    stop: StopReport | None = None
    """With `arrived`, `departed` and `skipped`."""
    report: int | None = None
    """With `lap`: the number of its report."""
