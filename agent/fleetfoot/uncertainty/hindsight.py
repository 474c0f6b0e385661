"""Checking old predictions against what the map has since measured from close by."""

import math
from collections.abc import Callable

import numpy as np

from fleetfoot.arrays import Bytes, Doubles, Floats
from fleetfoot.jit import kernel
from fleetfoot.mapping.cells import CELL_M, OBSTACLE
from fleetfoot.mapping.floor import cell_of, on_map
from fleetfoot.mapping.judging import is_open
from fleetfoot.mapping.terrain_map import TerrainMap
from fleetfoot.uncertainty.calibration import Calibration
from fleetfoot.uncertainty.queries import CANDIDATES, TIMES

Listener = Callable[[float, Floats], None]
"""Takes a prediction's degradation index, and (candidates, TIMES) scores, NaN where unknown."""

_PERIOD_S, _DELAY_S = 0.1, 1.2
_KEPT = 6
"""Candidates from each prediction."""
_GAIN = 0.25
_STRICTER = 0.5
"""The map shares some of the predictor's errors, so it shows fewer misses than there are."""
_NARROWING_PER_S, _WIDEST = 0.2, 4.0
_CLOSE_M = 3.0
_BESIDE_M = 0.03
"""Obstacle points are 5 cm apart, so a ray cannot slip between those of one surface."""
_PENDING = np.dtype(
    [("t_s", "f8"), ("index", "f8"), ("quantile", "f8"), ("rays", "f8", (_KEPT * TIMES, 7))]
)


class Hindsight:
    SAVED = ("pending", "serial", "widening")
    RESIZABLE = ("pending",)

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self.listener: Listener | None = None
        self.reset()

    def reset(self) -> None:
        self.pending, self.serial = np.zeros(0, _PENDING), 0
        self.widening = 1.0
        """Multiplies every quantile. It rises quickly, falls slowly, and is never below one."""

    def note(
        self, now_s: float, pose: Doubles, index: float, stratum: int, rays: Floats, answers: Floats
    ) -> None:
        """Keep a few of a prediction's `rays`. `answers` is (2, rays): range and scale."""
        if len(self.pending) and 0 <= now_s - self.pending["t_s"][-1] < 0.9 * _PERIOD_S:
            return
        self.serial += 1
        candidates = (self.serial * _KEPT + np.arange(_KEPT)) * 37 % CANDIDATES
        rows = (candidates[:, None] * TIMES + np.arange(TIMES)).reshape(-1)
        cos, sin = pose[:2, 0] / math.hypot(*pose[:2, 0])
        turn, kept = np.array([[cos, sin], [-sin, cos]]), rays[rows]
        placed = (
            kept[:, :2] @ turn + pose[:2, 3],
            kept[:, 2:4] @ turn,
            kept[:, 4],
            *answers[:, rows],
        )
        entry = now_s, index, self._calibration.per_query[stratum], np.column_stack(placed)
        self.pending = np.append(self.pending, np.array([entry], _PENDING))

    def review(self, now_s: float, elapsed_s: float, pose: Doubles, terrain: TerrainMap) -> None:
        floor = max(self.widening - _NARROWING_PER_S * elapsed_s, 1.0)
        if len(self.pending) == 0:
            self.widening = floor
        while len(self.pending) and not 0 <= now_s - self.pending["t_s"][0] < _DELAY_S:
            entry, self.pending = self.pending[0], self.pending[1:]
            rays = entry["rays"].copy()
            rays[:, :2] -= terrain.origin_m
            here_m = pose[:2, 3] - terrain.origin_m
            measured_m = measure(rays, here_m, terrain.obstacles, terrain.kinds)
            scores = (np.abs(measured_m - rays[:, 5]) / rays[:, 6]).astype(np.float32)
            if self.listener is not None:
                self.listener(float(entry["index"]), scores.reshape(-1, TIMES))
            # Adaptive conformal inference: quantiles move until few enough scores exceed them.
            surplus = (scores > self.widening * entry["quantile"]).sum()
            surplus -= _STRICTER * self._calibration.alpha * (scores >= 0).sum()
            self.widening *= math.exp(_GAIN * surplus / len(scores))
        self.widening = min(max(self.widening, floor), _WIDEST)


@kernel
def measure(rays: Doubles, here_m: Doubles, obstacles: Floats, kinds: Bytes) -> Doubles:
    """Each ray's free range in the map. NaN if it is far off, or crosses ground not yet seen."""
    ranges_m = np.full(len(rays), np.nan)
    for n in range(len(rays)):
        x_m, y_m, cos, sin, range_m = rays[n, 0], rays[n, 1], rays[n, 2], rays[n, 3], rays[n, 4]
        if math.hypot(x_m + cos - here_m[0], y_m + sin - here_m[1]) > _CLOSE_M:
            continue
        for i in range(len(obstacles)):
            dx, dy = obstacles[i, 0] - x_m, obstacles[i, 1] - y_m
            along_m = dx * cos + dy * sin
            if abs(dx * sin - dy * cos) < _BESIDE_M and along_m > 0:
                range_m = min(range_m, along_m)
        unseen = 0
        for k in range(int(range_m / CELL_M) + 1):
            x, y = x_m + k * CELL_M * cos, y_m + k * CELL_M * sin
            kind = kinds[cell_of(x, y)] if on_map(x, y) else 0
            # A ray that starts in an obstacle's cell may start inside the obstacle.
            unseen += 0 if is_open(kind) else 9 if k == 0 else int(kind != OBSTACLE)
        if unseen <= 1:
            ranges_m[n] = range_m
    return ranges_m
