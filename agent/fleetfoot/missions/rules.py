"""When a mission must give way: to heat, to the battery or to a lost link, in that order."""

import math
from typing import Literal, NamedTuple

import msgspec

from fleetfoot.missions.progress import Course, Progress
from fleetfoot.missions.vitals import Vitals
from fleetfoot.missions.way import Point, Trail
from fleetfoot.site.fix import Fix

LINK_LOST = "the link to the operator was lost"
LEVEL_DEG = 5.0
_BATTERY_PERIOD_S = 1.0
_STRIDE_M = 0.25
"""Travel is counted in strides, so that the jitter of the fix is not."""
_PRIOR_PACE, _PRIOR_S = 0.7, 20.0
"""Until the pace is measured it is this share of the top speed, weighed as this long a drive."""
_COOLING_C = 5.0
"""Slowing cools a motor, so speed comes back only with this margin."""

Cause = Literal["battery", "heat", "link"]


class Facts(NamedTuple):
    fix: Fix
    state: str = "driving"
    """The planner's, about the runner's present `target`."""
    reason: str = ""
    at_rest: bool = True
    battery: float | None = None
    temperature_c: float | None = None
    tilt_deg: float = 0.0
    linked: bool = True


class Ruling(NamedTuple):
    cause: Cause
    why: str
    way: list[Point] | None = None
    """Where to fall back along. None: pause here."""


class Rules:
    def __init__(self, progress: Progress, top_mps: float, vitals: Vitals) -> None:
        self.trail = Trail(progress.trail)
        self.here = progress.home
        self.slowed: str | None = None
        """Why speed is halved, if it is."""
        self._progress, self._mission, self._vitals = progress, progress.mission, vitals
        self._course = Course(progress.mission, progress.home)
        self._driven_m, self._driven_s = _PRIOR_PACE * top_mps * _PRIOR_S, _PRIOR_S
        self._level_crumbs = 0
        self._battery_due_s = -math.inf

    def note(self, here: Point, driven_s: float, tilt_deg: float) -> None:
        self.trail.add(here)
        crumbs = len(self.trail.points)
        self._level_crumbs = crumbs if tilt_deg <= LEVEL_DEG else min(self._level_crumbs, crumbs)
        if driven_s:
            self._driven_s += driven_s
            self._vitals.moving()
        if (stride_m := math.dist(here, self.here)) > _STRIDE_M:
            self.here = here
            self._driven_m += stride_m
            self._progress.distance_m += stride_m
        heat = self._mission.heat
        if self.slowed:
            heat = msgspec.structs.replace(heat, limit_c=heat.limit_c - _COOLING_C)
        self.slowed = self._vitals.warm(heat)

    def review(
        self, now_s: float, facts: Facts, ahead: list[Point], retreat: Cause | None
    ) -> Ruling | None:
        """`ahead` is the rest of this leg, and `retreat` is why it is falling back already."""
        if why := self._vitals.hot(self._mission.heat):
            return self._on_heat(why, facts.tilt_deg <= LEVEL_DEG, retreat)
        if retreat in (None, "link") and now_s >= self._battery_due_s:
            self._battery_due_s = now_s + _BATTERY_PERIOD_S
            if ruling := self._on_battery(ahead):
                return ruling
        if retreat is None and not facts.linked and self._mission.when_link_lost == "retrace":
            return Ruling("link", LINK_LOST, self.trail.way_back())
        return Ruling("link", "the link is back") if retreat == "link" and facts.linked else None

    def before_lap(self) -> Ruling | None:
        rule = self._mission.battery
        lap_s = self._time_s(self._course.lap_m(self.here)) + self._course.dwell_s
        if why := self._vitals.too_low(rule, lap_s, "a lap and the way home"):
            way = [*self.trail.way_back(), self._progress.home]
            return Ruling("battery", why, way if rule.when_low == "home" else None)
        return None

    def _on_heat(self, why: str, level: bool, retreat: Cause | None) -> Ruling | None:
        if level or not self._level_crumbs or self._vitals.at_limit(self._mission.heat):
            return Ruling("heat", f"parked {'on level ground' if level else 'on a slope'}: {why}")
        if retreat == "heat":
            return None
        return Ruling("heat", why, self.trail.way_back(max(self._level_crumbs - 3, 0)))

    def _on_battery(self, ahead: list[Point]) -> Ruling | None:
        rule, index = self._mission.battery, self._progress.index
        if rule.when_low == "hold":
            spent = self._vitals.too_low(rule, 0.0, "")
            why = f"the battery is down to its reserve of {rule.reserve:.0%}"
            return Ruling("battery", why) if spent else None
        onward_m = self._course.onward_m(self.here, ahead, index)
        home_m = min(self.trail.length_m, onward_m)
        if (low := self._vitals.too_low(rule, self._time_s(home_m), "the way home")) is None:
            return None
        way = [*ahead, *self._course.beyond(index)] if home_m == onward_m else self.trail.way_back()
        return Ruling("battery", low, [*way, self._progress.home])

    def _time_s(self, distance_m: float) -> float:
        return distance_m * self._driven_s / self._driven_m
