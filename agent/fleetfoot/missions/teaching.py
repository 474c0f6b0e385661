"""Makes a mission of where a robot is driven."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fleetfoot.errors import InputError
from fleetfoot.missions.mission import MAX_PATH_M, MAX_STOPS, SCHEMA, Mission, Stop
from fleetfoot.missions.way import simplified
from fleetfoot.site.fix import Fix
from fleetfoot.site.planar import Placement, apart

_STRIDE_M = 0.1
_STRAY_M = 0.1
_LAST_LEG_M = 0.5
"""Driving further than this after the last mark ends the mission with one more stop."""


class Mark(NamedTuple):
    t: float
    pose: Placement
    name: str = ""
    dwell_s: float | None = None
    crumbs: int = 0
    """How many crumbs had been dropped before it."""


class Teacher:
    def __init__(self, name: str) -> None:
        self.name = name
        self.marks: list[Mark] = []
        self.distance_m = 0.0
        self._crumbs: list[Mark] = []

    def note(self, now_s: float, fix: Fix) -> None:
        """Where there is no fix the path has a gap, which the planner will bridge."""
        if not fix.usable or fix.pose is None or self.distance_m > 0.9 * MAX_PATH_M:
            return
        stride_m = apart(fix.pose, self._crumbs[-1].pose)[0] if self._crumbs else 0.0
        if not self._crumbs or stride_m >= _STRIDE_M:
            self._crumbs.append(Mark(now_s, fix.pose))
            self.distance_m += stride_m

    def mark(self, now_s: float, fix: Fix, name: str = "", dwell_s: float | None = None) -> str:
        """Returns the stop's name."""
        if not fix.usable or fix.pose is None:
            raise InputError(fix.reason)
        if len(self.marks) >= MAX_STOPS - 1:
            raise InputError(f"a taught mission may have up to {MAX_STOPS - 1} marks")
        if name and any(mark.name == name for mark in self.marks):
            raise InputError(f"there is already a stop named {name!r}")
        name = name or self._free_name()
        self.marks.append(Mark(now_s, fix.pose, name, dwell_s, len(self._crumbs)))
        return name

    def check(self) -> None:
        if not self._all_marks():
            raise InputError("nothing was taught: drive the robot, or mark a stop")

    def mission(
        self, moved: Callable[[float, Placement], Placement] = lambda t, pose: pose
    ) -> Mission:
        """`moved` corrects a pose of that time, for a map whose loops were closed afterwards."""
        self.check()
        stops, start = [], 0
        for mark in self._all_marks():
            crumbs = self._crumbs[start : mark.crumbs]
            path = simplified([moved(crumb.t, crumb.pose)[:2] for crumb in crumbs], _STRAY_M)[:-1]
            x_m, y_m, yaw_rad = moved(mark.t, mark.pose)
            stop = Stop(
                name=mark.name,
                position=(round(x_m, 3), round(y_m, 3)),
                heading_deg=round(math.degrees(math.remainder(yaw_rad, math.tau)), 1),
                dwell=mark.dwell_s,
                path=tuple((round(x, 2), round(y, 2)) for x, y in path),
            )
            stops.append(stop)
            start = mark.crumbs
        return Mission(schema=SCHEMA, stops=tuple(stops))

    def _all_marks(self) -> list[Mark]:
        since = self.marks[-1].crumbs if self.marks else 0
        if (len(self._crumbs) - since) * _STRIDE_M <= _LAST_LEG_M:
            return self.marks
        end = self._crumbs[-1]._replace(name=self._free_name(), crumbs=len(self._crumbs))
        return [*self.marks, end]

    def _free_name(self) -> str:
        taken, first = {mark.name for mark in self.marks}, len(self.marks) + 1
        return next(n for i in range(first, 2 * first + 1) if (n := f"stop {i}") not in taken)
