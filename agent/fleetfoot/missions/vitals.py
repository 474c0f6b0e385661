"""How long the battery will last, and how soon the motors will be too hot."""

import math
from collections import deque
from statistics import linear_regression

from fleetfoot.missions.mission import Battery, Heat

_ALLOWANCE = 1.25
_SPARE = 0.01
"""A share of a full charge, since many bases report whole percents."""
_DRAIN_WINDOW_S, _STANDING_S = 600.0, 60.0
_SLOW_AHEAD_S, _PARK_AHEAD_S = 180.0, 60.0
_WARM_BELOW_C, _PARK_BELOW_C, _LAST_BELOW_C = 10.0, 5.0, 2.0


class Trend:
    """A reading, and its slope over the last while."""

    def __init__(self, window_s: float, least_s: float, jump: float) -> None:
        """There is no slope before `least_s`. A rise by `jump` at once starts it afresh."""
        self.value: float | None = None
        self.per_s: float | None = None
        self._least_s, self._jump = least_s, jump
        self._period_s = window_s / 60
        self._samples: deque[tuple[float, float]] = deque(maxlen=60)

    def note(self, now_s: float, value: float | None) -> None:
        if value is None or not math.isfinite(value):
            return
        self.value, samples = value, self._samples
        if samples and value - samples[-1][1] > self._jump:
            samples.clear()
            self.per_s = None
        if not samples or now_s - samples[-1][0] >= self._period_s:
            samples.append((now_s, value))
            if now_s - samples[0][0] >= self._least_s:
                self.per_s = linear_regression(*zip(*samples, strict=True)).slope


def _charge_trend() -> Trend:
    return Trend(_DRAIN_WINDOW_S, 180.0, 0.05)


class Vitals:
    """A base that reports no charge or no temperature is held to no rule for it."""

    def __init__(self) -> None:
        self._walking_per_s: float | None = None
        """The share of a full charge that a second takes, as measured with no long stand."""
        self._lately_per_s = 0.0
        self._charge = _charge_trend()
        self._heat = Trend(60.0, 20.0, math.inf)
        self._working_s = self._moved_s = self._stood_s = -math.inf

    def note(
        self, now_s: float, battery: float | None, temperature_c: float | None, working: bool
    ) -> None:
        """A robot that stands drains slowly, which says nothing of how it will when it walks."""
        self._heat.note(now_s, temperature_c)
        if not working:
            if battery is not None and math.isfinite(battery):
                self._charge.value = battery
            return
        if now_s - self._working_s > _STANDING_S:
            self._charge, self._moved_s = _charge_trend(), now_s
        self._working_s = now_s
        if now_s - self._moved_s > _STANDING_S:
            self._stood_s = now_s
        self._charge.note(now_s, battery)
        if (drain_per_s := -(self._charge.per_s or 0.0)) > 0:
            self._lately_per_s = drain_per_s
            if now_s - self._stood_s > _DRAIN_WINDOW_S:
                self._walking_per_s = drain_per_s

    def moving(self) -> None:
        """At the last `note`, the robot was driving."""
        self._moved_s = self._working_s

    def too_low(self, rule: Battery, work_s: float, what: str) -> str | None:
        """Why the charge does not cover this much work, if it does not."""
        drain_per_s = max(self._walking_per_s or 1 / (60 * rule.endurance_min), self._lately_per_s)
        needed = rule.reserve + _SPARE + _ALLOWANCE * drain_per_s * work_s
        if (charge := self._charge.value) is None or charge > needed:
            return None
        return (
            f"the battery is at {charge:.0%}, and {what} takes {work_s / 60:.1f} min, "
            f"which needs {needed:.0%} with the reserve"
        )

    def warm(self, rule: Heat) -> str | None:
        """Why to slow down, or not to set off."""
        return self._nearing(rule, _WARM_BELOW_C, _SLOW_AHEAD_S)

    def hot(self, rule: Heat) -> str | None:
        """Why to park."""
        return self._nearing(rule, _PARK_BELOW_C, _PARK_AHEAD_S)

    def at_limit(self, rule: Heat) -> str | None:
        """Why to stop, level ground or not."""
        return self._nearing(rule, _LAST_BELOW_C, 0.0)

    def _nearing(self, rule: Heat, below_c: float, ahead_s: float) -> str | None:
        heat_c, rise_c_s = self._heat.value, max(self._heat.per_s or 0.0, 0.0)
        # A cold motor warms fast at first and levels off, so only the last stretch is forecast.
        if heat_c is None or heat_c + min(rise_c_s * ahead_s, below_c) < rule.limit_c - below_c:
            return None
        return (
            f"a motor is at {heat_c:.0f} C, rising {rise_c_s * 60:.1f} C a minute "
            f"toward its limit of {rule.limit_c:.0f}"
        )
