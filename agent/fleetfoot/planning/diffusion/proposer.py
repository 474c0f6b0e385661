"""Asking the networks for candidate paths, a few times a second."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fleetfoot.arrays import Doubles, Floats
from fleetfoot.errors import InputError
from fleetfoot.planning.diffusion.glances import Glances, cameras_of, describe
from fleetfoot.planning.guidance import PATH_STEP_M
from fleetfoot_models.diffusion.layout import CRITICS, WAYPOINTS

if TYPE_CHECKING:
    from fleetfoot.inference import Models
    from fleetfoot.mapping.frames import Intrinsics
    from fleetfoot.mapping.terrain_map import TerrainMap
    from fleetfoot.planning.goal import Goal, Pose2
    from fleetfoot.planning.situation import Situation
    from fleetfoot.robot.derived import Robot

MODEL = "diffusion"
_PERIOD_S = 0.24
_LATE_S = 0.3
_USABLE_S = 0.6
"""Candidates, and the frames that they come from, are of no use once they are this old."""
_GLANCE_S = 0.12
_SNAP_M = 0.35
"""A path that ends this near the goal is stretched to end on it."""


class Proposer:
    SAVED = ("glances", "glanced_s", "asked_s", "made_s", "paths_m", "scores")

    def __init__(self, robot: Robot, models: Models, seed: int) -> None:
        cameras = cameras_of(robot)
        if not cameras:
            raise InputError(
                f"Diffusion planning needs a depth camera, and {robot.name!r} has no sensor of "
                'kind "depth". Add one to its descriptor, or use the planner "mppi".'
            )
        self._robot, self._models = robot, models
        self._usable_s = max(_USABLE_S, *(2.5 / mount.rate_hz for mount in cameras))
        shape = models.use(MODEL, life_s=_LATE_S).manifest.inputs["noise"].shape
        # The same noise every time, so that a candidate changes only as the view does.
        self._noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        self.critic = CRITICS[0]
        """Whose scores to take. The others are for `fleetfoot eval pointgoal`."""
        self.glances = Glances(robot)
        self.glanced_s = {mount.name: -math.inf for mount in cameras}
        self.paths_m = np.zeros((shape[1], WAYPOINTS + 1, 2))
        """In the odometry frame, each from where the body was."""
        self.scores = np.zeros(shape[1])
        self.glances.rehearse()
        self.restart()

    def restart(self) -> None:
        """For a new goal."""
        self.asked_s = self.made_s = -math.inf

    def observe(
        self,
        camera: str,
        t_s: float,
        image: ArrayLike,
        pose: Doubles,
        intrinsics: Intrinsics | None,
        colour: ArrayLike | None,
    ) -> None:
        if not 0 <= t_s - self.glanced_s[camera] < _GLANCE_S:
            self.glances.add(camera, image, pose, intrinsics, colour)
            self.glanced_s[camera] = t_s

    def update(self, now_s: float, pose: Pose2, goal: Goal, speed_mps: float) -> bool:
        """Returns whether new candidates have come."""
        due = not 0 <= now_s - self.asked_s < _PERIOD_S
        if due and self._seeing(now_s) and not self._models.waiting(MODEL):
            bearing_rad = math.atan2(goal.y_m - pose[1], goal.x_m - pose[0])
            frame, distance_m = (*pose[:2], bearing_rad), goal.distance_m(pose)
            inputs: dict[str, ArrayLike] = {
                "view": self.glances.view(frame)[None],
                "body": describe(self._robot, speed_mps)[None],
                "goal": [(distance_m, 0.0, 1.0)],
                "noise": self._noise,
            }
            self._models.ask(MODEL, inputs, {"asked": (now_s, *frame, distance_m)})
            self.asked_s = now_s
        answer = self._models.answer(MODEL)
        if answer is None or answer["asked"][0] != self.asked_s:  # Or it was for another goal.
            return False
        self.made_s, x_m, y_m, bearing_rad, distance_m = answer["asked"].tolist()
        paths_m = np.pad(answer["paths"][0].astype(np.float64), ((0, 0), (1, 0), (0, 0)))
        short_m = (distance_m, 0.0) - paths_m[:, -1:]
        short_m *= np.linalg.norm(short_m, axis=2, keepdims=True) < _SNAP_M
        paths_m += short_m * np.linspace(0, 1, WAYPOINTS + 1)[:, None] ** 2
        cos, sin = math.cos(bearing_rad), math.sin(bearing_rad)
        self.paths_m = paths_m @ ((cos, sin), (-sin, cos)) + (x_m, y_m)
        self.scores = answer["scores"][0, :, CRITICS.index(self.critic)].astype(np.float64)
        return True

    def proposal(self, goal: Goal, now: Situation, terrain: TerrainMap) -> Floats | None:
        """The best candidate, laid out as the route's own path is, for MPPI to vary."""
        self.update(now.now_s, now.pose, goal, now.speed_mps)
        if self.trouble(now.now_s):
            return None
        path_m = self.paths_m[self.scores.argmax()]
        along_m = np.append(0, np.hypot(*np.diff(path_m, axis=0).T).cumsum())
        wanted_m = np.arange(0, along_m[-1] + PATH_STEP_M, PATH_STEP_M)
        path_m = np.transpose([np.interp(wanted_m, along_m, axis) for axis in path_m.T])
        room = terrain.room_m(path_m, strict=False) / terrain.stamps.unit_m
        return np.ascontiguousarray(np.c_[path_m - terrain.origin_m, room], np.float32)

    def trouble(self, now_s: float) -> str:
        """Why there are no candidates to go by. Empty if there are."""
        if 0 <= now_s - self.made_s <= _USABLE_S:
            return ""
        if not self._seeing(now_s):
            return "no depth camera is giving frames"
        return self._models.trouble(MODEL) or f"the {MODEL} model has not answered yet"

    def _seeing(self, now_s: float) -> bool:
        return now_s - max(self.glanced_s.values()) <= self._usable_s
