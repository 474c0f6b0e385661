"""`planner="rays"`: the cheapest constant twist whose predicted ranges leave its margin."""

import math

import numpy as np

from fleetfoot.arrays import Doubles, Ints
from fleetfoot.planning.goal import Goal
from fleetfoot.planning.guidance import PATH_STEP_M
from fleetfoot.planning.mppi import Solution
from fleetfoot.planning.pilot import Pilot
from fleetfoot.planning.problem import Problem
from fleetfoot.planning.situation import Situation
from fleetfoot.uncertainty.caution import Forecast
from fleetfoot.uncertainty.modulation import Law, braking_speed_mps
from fleetfoot.uncertainty.queries import TIMES_S

_WEIGHTS = np.exp(-TIMES_S) / np.exp(-TIMES_S).sum()
"""A constant twist cannot follow a bend for long, so the first second counts for most."""
_HEADING_M, _CLEARANCE_M, _CLEARANCE_SCALE_M = 0.5, 0.25, 0.3
_CHANGE_M = np.array([0.03, 0.08, 0.04])
_SIDLING_M = 0.3
_AIM_POINTS = 10
_TRIES = 6
_CHECKED, _CORNER_M = 5, 0.05


def cost_terms(
    forecast: Forecast, spare_m: Doubles, goals: Doubles, last: Doubles
) -> dict[str, Doubles]:
    """`goals` is (TIMES, 3): where the body should be and face at each time, in its own frame."""
    twists, miss = forecast.queries.twists, forecast.queries.poses - goals
    turn_rad = np.abs((miss[..., 2] + math.pi) % math.tau - math.pi)
    return {
        "goal": np.hypot(miss[..., 0], miss[..., 1]) @ _WEIGHTS,
        "heading": _HEADING_M * turn_rad @ _WEIGHTS,
        "clearance": _CLEARANCE_M * np.exp(-np.maximum(spare_m, 0) / _CLEARANCE_SCALE_M),
        "smoothness": np.abs(twists - last) @ _CHANGE_M,
        "gait": _SIDLING_M * (np.abs(twists[:, 1]) + np.maximum(-twists[:, 0], 0)),
        "collision": np.where(spare_m >= 0, 0.0, np.inf),
    }


def ranked(
    law: Law, forecast: Forecast, goals: Doubles, last: Doubles, left_m: float, room_m: Doubles
) -> tuple[Ints, Doubles, Doubles, dict[str, Doubles]]:
    """The feasible candidates, cheapest first, then every one's excess, spare range and costs.

    A candidate ends once it has gone `left_m`. `room_m` is what the last check would leave it. If
    none is feasible, there is only the turn on the spot toward the longest range less its excess.
    """
    twists = forecast.queries.twists
    speeds_mps = np.hypot(twists[:, 0], twists[:, 1])
    driven = speeds_mps[:, None] * (TIMES_S - TIMES_S[0]) <= left_m
    excess_m = law.excess_m(forecast.half_widths_m)
    ranges_m = np.where(driven, forecast.ranges_m, np.inf)
    spare_m = law.spare_m(ranges_m, forecast.queries.body_m, excess_m)
    terms = cost_terms(forecast, np.minimum(spare_m, room_m), goals, last)
    costs = np.where(twists.any(axis=1), sum(terms.values()), np.inf)
    order = np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]
    if len(order) == 0:
        turns = (speeds_mps == 0) & (twists[:, 2] != 0)
        order = np.where(turns, forecast.ranges_m.max(axis=1) - excess_m, -np.inf).argmax()[None]
    return order, excess_m, spare_m, terms


class RaysPilot(Pilot):
    """The route only sets the local goals. A cycle whose forecast is late is planned by MPPI."""

    FORESEES = True

    def _solve(self, problem: Problem, goal: Goal, now: Situation) -> Solution:
        caution, forecast = now.caution, now.caution.forecast
        if forecast is None:
            return super()._solve(problem, goal, now)
        law, (forward, _, _) = caution.law, problem.model
        top_mps = float(forward["highest"])
        pace_mps = min(top_mps, 1.2 * law.speed_mps(now.speed_mps, caution.held_m))
        left_m = (
            math.inf if len(problem.path) * PATH_STEP_M > 6 else len(problem.path) * PATH_STEP_M
        )
        goals = self._goals(problem, goal, now, pace_mps)
        order, excess_m, spare_m, terms = ranked(
            law, forecast, goals, now.last, left_m, self._room_m(forecast, now)
        )
        lag_s = float(forward["delay_s"] + forward["response_s"])
        for k in (*order[:_TRIES], order[0]):
            held_m = law.held_m(caution.held_m, excess_m[k], now.elapsed_s)
            # With no speed branch, the braking cap takes no account of doubt either.
            room_m = spare_m[k] + (0 if law.speed_gain_per_m else law.margin_gain * excess_m[k])
            braking_mps = braking_speed_mps(room_m, float(forward["brake"]), lag_s)
            most_mps = min(top_mps, law.speed_mps(now.speed_mps, held_m), braking_mps)
            twist = forecast.queries.twists[k].copy()
            most_mps = max(most_mps, float(forward["dead"]))
            twist[:2] *= min(most_mps / max(math.hypot(*twist[:2]), 1e-9), 1.0)
            if abs(now.last[0]) > 0.3 or now.verdict(twist).hazard is None:
                break
        caution.follow(float(excess_m[k]), now.elapsed_s)
        x_m, y_m, yaw_rad = now.pose
        ahead_m, left, turns_rad = forecast.queries.poses[k].T
        path = x_m + 1j * y_m + (ahead_m + 1j * left) * np.exp(1j * yaw_rad)
        poses = np.column_stack([path.real, path.imag, yaw_rad + turns_rad])
        costs = {name: min(float(values[k]), 1e3) for name, values in terms.items()}
        return Solution(twist[None].astype(np.float32), poses, costs)

    def _room_m(self, forecast: Forecast, now: Situation) -> Doubles:
        """One ray down the middle misses the body's corners, so the last check is looked ahead to.

        This is each candidate's measured clearance beyond the margin, over its first moments.
        """
        x_m, y_m, yaw_rad = np.pad(forecast.queries.poses[:, :_CHECKED], ((0, 0), (1, 0), (0, 0))).T
        circles = self._robot.shape.circles_m
        centres = (x_m + 1j * y_m)[..., None] + np.exp(1j * yaw_rad)[..., None] * (
            circles[:, :2] @ (1, 1j)
        )
        centres = np.ascontiguousarray(complex(*now.pose[:2]) + centres * np.exp(1j * now.pose[2]))
        room_m = self._terrain.room_m(centres.view(np.float64).reshape(-1, 2), strict=False)
        room_m = (room_m.reshape(centres.shape) - circles[:, 2]).min(axis=2)
        # A body that is already too close may still move away.
        needed_m = min(now.margin_m + _CORNER_M, room_m[0, 0] - 0.005)
        spare_m: Doubles = room_m[1:].min(axis=0) - needed_m
        return spare_m

    def _goals(self, problem: Problem, goal: Goal, now: Situation, pace_mps: float) -> Doubles:
        # From where the commands in flight will have taken the body.
        p = problem.scalars
        facing = complex(p["cos"], p["sin"])
        route = problem.path[:, 0] + 1j * problem.path[:, 1].astype(np.float64)
        end = complex(*((goal.x_m, goal.y_m) - problem.origin_m))
        if abs(route[-1] - end) < 0.3:
            route[-2:] = end
        route = (route - complex(p["x_m"], p["y_m"])) / facing
        at = np.minimum((pace_mps * TIMES_S / PATH_STEP_M).astype(int), len(route) - 1)
        behind = np.maximum(np.minimum(at, len(route) - 1 - _AIM_POINTS), 0)
        aims = route[np.minimum(at + _AIM_POINTS, len(route) - 1)] - route[behind] * (behind > 0)
        headings_rad = np.angle(aims)
        if goal.yaw_rad is not None and goal.distance_m(now.pose) < 0.7 * goal.tolerance_m:
            return np.tile([0, 0, goal.yaw_rad - np.angle(facing)], (len(TIMES_S), 1))
        return np.column_stack([route[at].real, route[at].imag, headings_rad])
