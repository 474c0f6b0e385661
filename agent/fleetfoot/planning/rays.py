"""`planner="rays"`: the cheapest constant twist whose predicted ranges leave its margin."""

import math
from dataclasses import dataclass

import numpy as np

from fleetfoot.arrays import Doubles, Ints
from fleetfoot.planning.goal import Goal
from fleetfoot.planning.guidance import PATH_STEP_M
from fleetfoot.planning.model import stopping_speed_mps
from fleetfoot.planning.mppi import Solution
from fleetfoot.planning.pilot import Pilot
from fleetfoot.planning.problem import Problem
from fleetfoot.planning.situation import Situation
from fleetfoot.uncertainty.caution import Forecast
from fleetfoot.uncertainty.modulation import Law
from fleetfoot.uncertainty.queries import TIMES_S, Queries

_WEIGHTS = np.exp(-TIMES_S) / np.exp(-TIMES_S).sum()
"""A constant twist cannot follow a bend for long, so the first second counts for most."""
_ASTRAY, _HEADING_M, _CLEARANCE_M, _CLEARANCE_SCALE_M, _SIDLING_M = 1.5, 0.8, 0.8, 0.15, 0.3
_CHANGE_M = np.array([0.03, 0.08, 0.04])
_AIM_M, _FACING_RAD = 0.6, 0.3
_CHECKED, _CORNER_M = 5, 0.02
_TRIES = 6


@dataclass(frozen=True)
class Way:
    """How the candidates stand to the route and to the measured map."""

    miss_m: Doubles
    """(CANDIDATES, TIMES) how far each is from its local goal."""
    turn_rad: Doubles
    """Likewise, its error in heading."""
    room_m: Doubles
    """(CANDIDATES,) what the last check would leave each."""
    left_m: float
    """A candidate ends once it has gone this far."""
    facing: bool
    """If so, turning on the spot would gain nothing."""


@dataclass(frozen=True)
class Ranking:
    order: Ints
    """The feasible candidates, cheapest first."""
    excess_m: Doubles
    spare_m: Doubles
    terms: dict[str, Doubles]


def ranked(law: Law, forecast: Forecast, way: Way, last: Doubles) -> Ranking:
    """If none is feasible, the one choice is to turn toward the longest range less its excess."""
    twists = forecast.queries.twists
    speeds_mps = np.hypot(twists[:, 0], twists[:, 1])
    driven = speeds_mps[:, None] * (TIMES_S - TIMES_S[0]) <= way.left_m
    excess_m = law.excess_m(forecast.half_widths_m)
    ranges_m = np.where(driven, forecast.ranges_m, np.inf)
    spare_m = law.spare_m(ranges_m, forecast.queries.body_m, excess_m)
    least_m = np.minimum(spare_m, way.room_m)
    # Nearness costs little at a crawl, or the body would rather stand than enter a gap.
    haste = np.minimum(0.1 + 0.6 * speeds_mps, 1.0)
    terms = {
        "goal": way.miss_m @ _WEIGHTS,
        "heading": _HEADING_M * way.turn_rad @ _WEIGHTS,
        "clearance": _CLEARANCE_M * haste * np.exp(-np.maximum(least_m, 0) / _CLEARANCE_SCALE_M),
        "smoothness": np.abs(twists - last) @ _CHANGE_M,
        "gait": _SIDLING_M * (np.abs(twists[:, 1]) + np.maximum(-twists[:, 0], 0)),
        "collision": np.where(least_m >= 0, 0.0, np.inf),
    }
    turns = (speeds_mps == 0) & (twists[:, 2] != 0)
    costs = np.where((speeds_mps > 0) | (turns & (not way.facing)), sum(terms.values()), np.inf)
    order = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
    if len(order) == 0:
        lower_m = np.where(turns, forecast.ranges_m.max(axis=1) - excess_m, -np.inf)
        order = np.array([lower_m.argmax()])
    return Ranking(order, excess_m, spare_m, terms)


class RaysPilot(Pilot):
    """The route sets the local goals. MPPI stands in if a forecast is late or the body is stuck."""

    def modulates(self, now_s: float) -> bool:
        return self.goal is not None and self.under_way and not self.recovery.struggling(now_s)

    def _solve(self, problem: Problem, goal: Goal, now: Situation) -> Solution:
        caution, forecast = now.caution, now.caution.forecast
        if forecast is None or not self.modulates(now.now_s):
            return super()._solve(problem, goal, now)
        law, forward = caution.law, problem.model[0]
        top_mps = float(forward["highest"])
        soon_mps = max(now.twist[0], 0.4) + 0.4 * float(forward["accel"])
        pace_mps = min(top_mps, soon_mps, 1.2 * caution.speed_mps)
        way = self._way(forecast.queries, problem, goal, now, pace_mps)
        ranking = ranked(law, forecast, way, now.last)
        for k in (*ranking.order[:_TRIES], ranking.order[0]):
            excess_m, spare_m = float(ranking.excess_m[k]), float(ranking.spare_m[k])
            if not law.speed_gain_per_m:  # Then the braking cap takes no account of doubt either.
                spare_m += law.margin_gain * excess_m
            most_mps = min(
                top_mps,
                law.speed_mps(caution.set_mps, law.held_m(caution.held_m, excess_m, now.elapsed_s)),
                stopping_speed_mps(problem.model, spare_m, 1.0),
            )
            twist, most_mps = forecast.queries.twists[k].copy(), max(most_mps, forward["dead"])
            twist[:2] *= min(most_mps / max(math.hypot(*twist[:2]), 1e-9), 1.0)
            # At speed, the first moments of all the best candidates are much the same.
            if abs(now.last[0]) > 0.3 or now.verdict(twist).hazard is None:
                break
        self.mppi.forget()
        caution.follow(excess_m, now.elapsed_s)
        ahead_m, left_m, turns_rad = forecast.queries.poses[k].T
        path = complex(*now.pose[:2]) + (ahead_m + 1j * left_m) * np.exp(1j * now.pose[2])
        poses = np.column_stack([path.real, path.imag, now.pose[2] + turns_rad])
        costs = {name: min(float(values[k]), 1e3) for name, values in ranking.terms.items()}
        return Solution(twist[None].astype(np.float32), poses, costs)

    def _way(
        self, queries: Queries, problem: Problem, goal: Goal, now: Situation, pace_mps: float
    ) -> Way:
        """Places are complex numbers, from where the commands in flight will have put the body."""
        p, yaws_rad = problem.scalars, queries.poses[..., 2]
        start, heading = complex(p["x_m"], p["y_m"]), complex(p["cos"], p["sin"])
        route = problem.path[:, 0] + 1j * problem.path[:, 1].astype(np.float64)
        end, left_m = complex(*((goal.x_m, goal.y_m) - problem.origin_m)), math.inf
        if abs(route[-1] - end) < 0.3:
            route[-2:], left_m = end, len(route) * PATH_STEP_M
        route = (route - start) / heading
        places = queries.poses[..., 0] + 1j * queries.poses[..., 1]
        gone_m = np.abs(queries.twists[:, :2] @ (1, 1j))[:, None] * TIMES_S
        goals, aims = (
            route.take(((gone_m + lead_m) / PATH_STEP_M).astype(int), mode="clip")
            for lead_m in (0.0, _AIM_M)
        )
        astray_m = np.abs(places - goals)
        behind_m = np.abs(np.minimum(pace_mps * TIMES_S, left_m) - np.minimum(gone_m, left_m))
        headings_rad = np.angle(aims - np.where(gone_m + _AIM_M < left_m, places, 0))
        facing = abs(headings_rad[-1, 0]) < _FACING_RAD
        if goal.yaw_rad is not None and goal.distance_m(now.pose) < 0.7 * goal.tolerance_m:
            astray_m, behind_m, facing = np.abs(places), 0 * behind_m, False
            headings_rad[:] = goal.yaw_rad - np.angle(heading)
        turn_rad = np.abs((yaws_rad - headings_rad + math.pi) % math.tau - math.pi)
        room_m = self._room_m(queries, problem, start + complex(*problem.origin_m), heading)
        return Way(_ASTRAY * astray_m + behind_m, turn_rad, room_m, left_m, bool(facing))

    def _room_m(
        self, queries: Queries, problem: Problem, start: complex, heading: complex
    ) -> Doubles:
        """One ray down the middle misses the body's corners, so the last check is looked ahead to.

        This is each candidate's measured clearance beyond the margin, over its first second.
        """
        p, circles = problem.scalars, self._robot.shape.circles_m
        x_m, y_m, yaw_rad = np.pad(queries.poses[:, :_CHECKED].T, ((0, 0), (1, 0), (0, 0)))
        offsets = np.exp(1j * yaw_rad)[..., None] * (circles[:, :2] @ (1, 1j))
        centres = start + ((x_m + 1j * y_m)[..., None] + offsets) * heading
        room_m = self._terrain.room_m(centres.reshape(-1, 1).view(np.float64), strict=False)
        room_m = (room_m.reshape(centres.shape) - circles[:, 2]).min(axis=2)
        needed_m = p["margin_m"] + _CORNER_M + p["speed_margin_s"] * np.abs(queries.twists[:, 0])
        # A body that is already too close may still move away.
        spare_m: Doubles = room_m[1:].min(axis=0) - np.minimum(needed_m, room_m[0] - 0.005)
        return spare_m
