"""Runs a mission: one `step` for each planning cycle says where to aim and what has happened."""

import copy
import math
from typing import Literal, NamedTuple

import msgspec

from fleetfoot.errors import InputError
from fleetfoot.missions.aiming import Target
from fleetfoot.missions.leg import Leg
from fleetfoot.missions.mission import Mission
from fleetfoot.missions.progress import Course, Progress, spots_to
from fleetfoot.missions.report import Event, Report, StopReport
from fleetfoot.missions.vitals import Vitals
from fleetfoot.missions.way import Point, Trail
from fleetfoot.safety.gate import HOLD_PATIENCE_S
from fleetfoot.site.fix import Fix
from fleetfoot.site.planar import Placement

LEVEL_DEG = 5.0
_LINK_LOST = "the link to the operator was lost"
_LEAST_LAP_S = 5.0
_HOME_TOLERANCE_M = 0.3
_BATTERY_PERIOD_S = 1.0
_PRIOR_PACE, _PRIOR_S = 0.7, 20.0
"""Until the pace is measured it is this share of the top speed, weighed as this long a drive."""

State = Literal[
    "driving", "blocked", "dwelling", "holding", "returning", "paused", "finished", "aborted"
]
Retreat = Literal["battery", "heat", "link"]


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


class Runner:
    """Starts paused. `resume` sets it going, and is refused whenever that would be unwise."""

    def __init__(self, progress: Progress, top_mps: float, vitals: Vitals | None = None) -> None:
        self.progress, self.mission = progress, progress.mission
        self.state: State = "paused"
        self.reason = ""
        self.vitals = vitals or Vitals()
        self.top_mps = min(top_mps, self.mission.speed or math.inf)
        self._course = Course(self.mission, progress.home)
        self._trail = Trail(progress.trail)
        self._news: list[Event | Report] = []
        self._leg = self._leg_to_stop()
        self._retreat: tuple[Retreat, str, Leg] | None = None
        self._slowed: str | None = None
        self._level_crumbs = 0
        self._driven_m, self._driven_s = _PRIOR_PACE * self.top_mps * _PRIOR_S, _PRIOR_S
        self._stepped_s = self._unfixed_s = self._battery_due_s = 0.0
        self._here = progress.home
        self._restored = progress.elapsed_s > 0

    @classmethod
    def start(
        cls,
        name: str,
        mission: Mission,
        now_s: float,
        facts: Facts,
        top_mps: float,
        vitals: Vitals | None = None,
    ) -> "Runner":
        """Raises InputError without a fix, when hot, or if the battery would not last a lap."""
        here = _pose(facts.fix)[:2]
        home = mission.home or here
        progress = Progress(name=name, mission=mission, home=home, trail=[home, here])
        runner = cls(progress, top_mps, vitals)
        runner._set_off(now_s, facts)
        if why := runner._lap_too_long():
            raise InputError(why)
        runner._tell("started", f"{name} has started")
        return runner

    @property
    def ended(self) -> bool:
        return self.state in ("finished", "aborted")

    @property
    def under_way(self) -> bool:
        return not self.ended and self.state != "paused"

    @property
    def target(self) -> Target | None:
        if self.state == "returning" and self._retreat is not None:
            return self._retreat[2].target
        return self._leg.target if self.state in ("driving", "blocked") else None

    @property
    def speed_mps(self) -> float:
        return self.top_mps * (0.5 if self._slowed else 1.0)

    def take_news(self) -> list[Event | Report]:
        """What has happened since the last call, in order. A report comes as each lap ends."""
        news, self._news = self._news, []
        return news

    def saved(self) -> Progress:
        """A copy, from which another Runner can go on."""
        saved = copy.copy(self.progress)
        saved.stops, saved.trail = list(saved.stops), list(self._trail.points)
        return saved

    def pause(self, why: str) -> None:
        if self.under_way:
            self.state, self.reason, self._retreat = "paused", why, None
            self._tell("paused", f"{self.progress.name} is paused: {why}")

    def resume(self, now_s: float, facts: Facts) -> None:
        if self.state == "paused":
            self._set_off(now_s, facts)
            # A restart forgets which waypoints were passed.
            self._leg.restart(self._here, 10**6 if self._restored else 5)
            self._restored = False
            self._tell("resumed", f"{self.progress.name} goes on")

    def abort(self, why: str) -> None:
        if not self.ended:
            self._end_lap("aborted", why)
            self._end("aborted", why)

    def step(self, now_s: float, facts: Facts) -> None:
        self.vitals.note(now_s, facts.battery, facts.temperature_c, self.under_way)
        dt_s, self._stepped_s = now_s - self._stepped_s, now_s
        if not self.under_way:
            return
        self.progress.elapsed_s += dt_s
        if not facts.linked and self.mission.when_link_lost == "hold":
            self.pause(_LINK_LOST)
        elif not facts.fix.usable:
            self.state, self.reason = "holding", facts.fix.reason
            self._unfixed_s += dt_s
            if self._unfixed_s > HOLD_PATIENCE_S:
                self.pause(facts.fix.reason)
        else:
            self._unfixed_s, pose = 0.0, _pose(facts.fix)
            self._note_motion(dt_s, pose[:2], facts)
            self._heed_rules(now_s, facts)
            if self._retreat is not None:
                self._fall_back(*self._retreat, dt_s, pose, facts)
            elif self.under_way:
                self._advance(dt_s, pose, facts)

    def _set_off(self, now_s: float, facts: Facts) -> None:
        self._here = _pose(facts.fix)[:2]
        self.vitals.note(now_s, facts.battery, facts.temperature_c, False)
        if why := self.vitals.warm(self.mission.heat):
            raise InputError(f"{why}; let it cool")
        self.state, self.reason = "driving", ""
        self._stepped_s = self._battery_due_s = now_s
        self._unfixed_s = 0.0

    def _note_motion(self, dt_s: float, here: Point, facts: Facts) -> None:
        self._trail.add(here)
        crumbs = len(self._trail.points)
        self._level_crumbs = (
            crumbs if facts.tilt_deg <= LEVEL_DEG else min(self._level_crumbs, crumbs)
        )
        if self.state in ("driving", "returning"):
            self._driven_s += dt_s
            self.vitals.moving()
        # In strides, so that the fix's jitter is not counted as travel.
        if (stride_m := math.dist(here, self._here)) > 0.25:
            self._here = here
            self._driven_m += stride_m
            self.progress.distance_m += stride_m

    def _heed_rules(self, now_s: float, facts: Facts) -> None:
        """Heat outranks the battery, which outranks the link."""
        mission, trail = self.mission, self._trail
        retreat = self._retreat and self._retreat[0]
        if not self._slowed and (why := self.vitals.warm(mission.heat)):
            self._tell("slowed", f"half speed: {why}")
        # Slowing cools it, so speed comes back only with a margin.
        cooler = msgspec.structs.replace(mission.heat, limit_c=mission.heat.limit_c - 5)
        self._slowed = self.vitals.warm(cooler if self._slowed else mission.heat)
        if why := self.vitals.hot(mission.heat):
            level = facts.tilt_deg <= LEVEL_DEG
            if level or not self._level_crumbs or self.vitals.at_limit(mission.heat):
                self.pause(f"parked {'on level ground' if level else 'on a slope'}: {why}")
            elif retreat != "heat":
                self._turn_back("heat", why, trail.way_back(max(self._level_crumbs - 3, 0)))
        elif retreat in (None, "link") and now_s >= self._battery_due_s:
            self._battery_due_s = now_s + _BATTERY_PERIOD_S
            self._heed_battery()
        if self._retreat is None:
            if self.under_way and not facts.linked and mission.when_link_lost == "retrace":
                self._turn_back("link", _LINK_LOST, trail.way_back())
        elif self._retreat[0] == "link" and facts.linked:
            self.pause("the link is back")

    def _heed_battery(self) -> None:
        rule = self.mission.battery
        if rule.when_low == "hold":
            if why := self.vitals.too_low(rule, 0.0, "standing"):
                self.pause(why.partition(", and")[0] + f", and the reserve is {rule.reserve:.0%}")
            return
        ahead, index = self._leg.ahead, self.progress.index
        onward_m = self._course.onward_m(self._here, ahead, index)
        home_m = min(self._trail.length_m, onward_m)
        if why := self.vitals.too_low(rule, self._time_s(home_m), "the way home"):
            onward = [*ahead, *self._course.beyond(index)]
            way = onward if home_m == onward_m else self._trail.way_back()
            self._turn_back("battery", why, [*way, self.progress.home])

    def _turn_back(self, cause: Retreat, why: str, way: list[Point]) -> None:
        self._retreat = cause, why, Leg(way, None, _HOME_TOLERANCE_M)
        self._tell("returning", f"turning {'for home' if cause == 'battery' else 'back'}: {why}")

    def _fall_back(
        self, cause: Retreat, why: str, leg: Leg, dt_s: float, pose: Placement, facts: Facts
    ) -> None:
        self.state, self.reason = "returning", why
        if leg.step(dt_s, pose, facts.state, facts.reason, facts.at_rest):
            if cause == "battery":
                self.abort(f"came home: {why}")
            else:
                self.pause(f"went back: {why}")

    def _advance(self, dt_s: float, pose: Placement, facts: Facts) -> None:
        progress, mission, leg = self.progress, self.mission, self._leg
        name, was_blocked = mission.name_of(progress.index), self.state == "blocked"
        self.reason = self._slowed or ""
        if len(progress.stops) > progress.index:
            self.state = "dwelling"
            if progress.elapsed_s >= progress.dwell_until_s:
                self._go_on(pose)
        elif leg.step(dt_s, pose, facts.state, facts.reason, facts.at_rest):
            self._close_stop("reached", "", pose, facts.fix, mission.dwell_s(progress.index))
            self._tell("arrived", f"arrived at {name}", progress.stops[-1])
        elif leg.blocked_s == 0:
            self.state = "driving"
        else:
            self.state, self.reason = "blocked", leg.cause
            if not was_blocked:
                self._tell("blocked", f"the way to {name} is blocked: {leg.cause}")
            rule = mission.stops[progress.index].when_blocked or mission.when_blocked
            given_up = leg.blocked_s >= mission.patience and facts.state != "driving"
            if given_up and rule == "skip":
                self._close_stop("skipped", leg.cause, pose, facts.fix, 0.0)
                self._tell("skipped", f"skipped {name}: {leg.cause}", progress.stops[-1])
            elif given_up and rule == "abort":
                self._close_stop("missed", leg.cause, pose, facts.fix, 0.0)
                self.abort(f"{name} is blocked: {leg.cause}")

    def _close_stop(
        self,
        outcome: Literal["reached", "skipped", "missed"],
        reason: str,
        pose: Placement,
        fix: Fix,
        dwell_s: float,
    ) -> None:
        progress = self.progress
        error_m, error_rad = self._leg.errors(pose)
        progress.stops.append(
            StopReport(
                index=progress.index,
                name=self.mission.name_of(progress.index),
                outcome=outcome,
                reason=reason,
                pose=pose,
                error_m=error_m,
                error_deg=None if error_rad is None else math.degrees(error_rad),
                uncertainty_m=fix.uncertainty_m,
                after_s=progress.elapsed_s,
            )
        )
        progress.dwell_until_s = progress.elapsed_s + dwell_s
        if len(progress.stops) == len(self.mission.stops) and progress.lap != self.mission.laps:
            progress.dwell_until_s = max(progress.dwell_until_s, _LEAST_LAP_S)
        self.state = "dwelling"

    def _go_on(self, pose: Placement) -> None:
        progress, stop = self.progress, self.progress.stops[-1]
        if stop.outcome == "reached":
            self._tell("departed", f"done at {stop.name}", stop)
        if progress.index + 1 < len(self.mission.stops):
            progress.index += 1
        else:
            self._end_lap("finished", "")
            if progress.lap == self.mission.laps:
                self._end("finished", "")
                return
            progress.lap += 1
            progress.index, progress.stops = 0, []
            progress.elapsed_s = progress.distance_m = 0.0
            if why := self._lap_too_long():
                if self.mission.battery.when_low == "hold":
                    self.pause(why)
                else:
                    self._turn_back("battery", why, [*self._trail.way_back(), progress.home])
        self._leg = self._leg_to_stop()
        if self.under_way:
            self.state = "driving"

    def _leg_to_stop(self) -> Leg:
        stop = self.mission.stops[self.progress.index]
        return Leg(spots_to(stop), stop.yaw_rad, stop.tolerance or self.mission.tolerance)

    def _time_s(self, distance_m: float) -> float:
        return distance_m * self._driven_s / self._driven_m

    def _lap_too_long(self) -> str | None:
        lap_s = self._time_s(self._course.lap_m(self._here)) + self._course.dwell_s
        return self.vitals.too_low(self.mission.battery, lap_s, "a lap and the way home")

    def _end_lap(self, outcome: Literal["finished", "aborted"], why: str) -> None:
        progress = self.progress
        missed = (
            StopReport(index=index, name=self.mission.name_of(index), outcome="missed", reason=why)
            for index in range(len(progress.stops), len(self.mission.stops))
        )
        report = Report(
            mission=progress.name,
            lap=progress.lap,
            outcome=outcome,
            reason=why,
            duration_s=progress.elapsed_s,
            distance_m=progress.distance_m,
            stops=(*progress.stops, *missed),
        )
        self._news.append(report)

    def _end(self, state: Literal["finished", "aborted"], why: str) -> None:
        self.state, self.reason, self._retreat = state, why, None
        text = f"was aborted: {why}" if state == "aborted" else "has finished"
        self._tell(state, f"{self.progress.name} {text}")

    def _tell(self, kind: str, text: str, stop: StopReport | None = None) -> None:
        name, lap = self.progress.name, self.progress.lap
        self._news.append(Event(kind=kind, text=text, mission=name, lap=lap, stop=stop))


def _pose(fix: Fix) -> Placement:
    if not fix.usable or fix.pose is None:
        raise InputError(fix.reason)
    return fix.pose
