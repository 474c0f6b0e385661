"""What the zones make of any planner's cycle."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from fleetfoot.planning.checking import explain
from fleetfoot.planning.situation import Intent, Situation
from fleetfoot.zones.fences import Fences

if TYPE_CHECKING:
    from fleetfoot.planning.pilot import Pilot


def intend_within(fences: Fences, pilot: Pilot, now: Situation) -> Intent:
    """The pilot's intent, unless the robot must first leave a zone. With no goal it stays put."""
    bounds, goal = fences.bounds, pilot.goal
    if goal is None or pilot.arrival.latched:
        return pilot.intend(now)
    if bounds.holds:
        pilot.wait(now.now_s)
        return Intent("holding", bounds.reason)
    if bounds.only is not None:
        pilot.wait(now.now_s)
        verdict = now.verdict(bounds.only)
        if verdict.hazard is None or verdict.twists.any():
            return Intent("driving", bounds.reason, bounds.only)
        return Intent("blocked", f"{bounds.reason}; {explain(verdict)}")
    intent = pilot.intend(now)
    if intent.state in ("blocked", "unreachable") and (
        cause := fences.blame(now.pose, (goal.x_m, goal.y_m))
    ):
        return replace(intent, reason=f"{intent.reason}; {cause}")
    return intent
