"""What a robot reports about itself. Readers ignore fields that they do not know."""

from __future__ import annotations

from typing import Literal

import msgspec

from fleetfoot.command import Twist

GoalState = Literal["driving", "blocked", "paused", "arrived", "unreachable", "failed"]


class GoalStatus(msgspec.Struct, frozen=True, kw_only=True):
    """The latest goal, in the odometry frame. It stays here once finished, until replaced."""

    x_m: float
    y_m: float
    distance_m: float
    state: GoalState
    """`paused` waits for a resume. `arrived`, `unreachable` and `failed` are final."""
    yaw_rad: float | None = None


class SensorStatus(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    state: str
    """`ok`, or what is wrong, such as `stale`."""
    age_s: float | None = None
    """None before the first frame."""


class DescriptorStatus(msgspec.Struct, frozen=True, kw_only=True):
    """The descriptor that the robot is driving with."""

    handle: str
    epoch: int = 0
    """0 unless a registry has given it one."""
    stale: str = ""
    """Why it is in doubt, if it is."""
    age_s: float | None = None
    """Since the registry last named it as the latest."""
    registry: str | None = None
    """`connected`, or what is wrong. None for a robot that uses no registry."""


class DoubtStatus(msgspec.Struct, frozen=True, kw_only=True):
    """How far the robot trusts what it sees."""

    stratum: int
    """Zero is clear air. Higher is worse."""
    excess_m: float
    margin_m: float
    speed_cap_mps: float | None


class SiteStatus(msgspec.Struct, frozen=True, kw_only=True):
    state: str = "none"
    """`none`, `seeking`, `fixed`, `uncertain` or `lost`. Only `fixed` is fit to drive by."""
    reason: str = ""
    """Why it is not `fixed`."""
    pose: tuple[float, float, float] | None = None
    """The robot in the site frame. None without a guess at it, as are the next two."""
    site_from_odom: tuple[float, float, float] | None = None
    uncertainty_m: float | None = None
    source: str = ""
    """What last corrected the fix."""
    zones: str = ""
    map: str = ""
    """Each changes whenever that file does, and is empty if there is none."""


class MissionStatus(msgspec.Struct, frozen=True, kw_only=True):
    """The latest run. It stays here once it has ended, until replaced."""

    name: str
    state: str
    """`driving`, `blocked`, `dwelling`, `holding`, `returning`, `paused`, `finished`, `aborted`."""
    reason: str = ""
    lap: int
    laps: int
    """0 repeats until someone ends it."""
    stop: int
    """The index of the stop that it is at or bound for."""
    stop_name: str
    stops: int
    when_link_lost: str = "hold"

    @property
    def under_way(self) -> bool:
        return self.state not in ("paused", "finished", "aborted")


class TeachingStatus(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    stops: tuple[tuple[float, float, float], ...]
    """Those marked so far, in the site frame."""
    distance_m: float
    mapping: bool
    """Whether a site map is being made too."""


class Status(msgspec.Struct, frozen=True, kw_only=True):
    robot: str
    mode: str
    """Who commands the base, or why nobody does, in one word."""
    armed: bool
    stopped: bool
    """Whether a stop is latched."""
    reason: str
    """What limits speed, with its value and threshold. Never empty."""
    owner: str | None = None
    """The operator who holds the lease. The link fills this in."""
    faults: tuple[str, ...] = ()
    pose: tuple[float, float, float] | None = None
    """x and y in metres and yaw in radians, in the odometry frame."""
    measured: Twist = (0.0, 0.0, 0.0)
    commanded: Twist = (0.0, 0.0, 0.0)
    speed_limit_mps: float | None = None
    goal: GoalStatus | None = None
    sensors: tuple[SensorStatus, ...] = ()
    battery: float | None = None
    """Charge from 0 to 1, where the base reports it."""
    base_temperature_c: float | None = None
    """Of the hottest motor, where the base reports it."""
    plan_ms: float | None = None
    samples: int | None = None
    clock_offsets_s: dict[str, float] = {}
    """How far each source's clock is ahead of the agent's calendar."""
    dropped: dict[str, int] = {}
    """Messages lost since the start, keyed like `lidar malformed`."""
    descriptor: DescriptorStatus | None = None
    doubt: DoubtStatus | None = None
    site: SiteStatus | None = None
    mission: MissionStatus | None = None
    teaching: TeachingStatus | None = None
    last_event: int = 0
    """The number of the newest event."""
