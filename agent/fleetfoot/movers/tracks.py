"""Following clusters of returns from tick to tick, in the odometry frame.

A track begins where returns intrude on open space. It is believed once it has gone some way in a
straight line and left its first place empty, which nothing fixed does, however it comes into view.
"""

import math

import numpy as np

from fleetfoot.arrays import Bytes, Doubles, Ints, Records
from fleetfoot.jit import inline, kernel
from fleetfoot.mapping.cells import CELL_M, CELLS
from fleetfoot.movers.sightings import EMPTY, HITS, INTRUDER, MAPPED, WRAP

TRACKS = 24
SAMPLES = 6
TRACK = np.dtype(
    [
        *((name, np.float64) for name in ("x_m", "y_m", "vx_mps", "vy_mps", "radius_m")),
        *((name, np.float64) for name in ("seen_s", "moved_s", "shown_m2")),
        *((name, np.int32) for name in ("samples", "intrusions", "believed", "current")),
    ]
)
"""A slot is free while it has no samples. `current`: it was seen in the last tick."""
MOVING_MPS = 0.3

_LEAST_M2 = 0.025
_BELIEVED_M2 = 0.25
"""Of intruding returns in all, so that a sparse rig takes longer to believe than a dense one."""
_UPRIGHT_M = 0.12
"""Returns that span less height are a ring sliding over a table or a ramp."""
_RADIUS_M = (0.25, 0.7)
_GATE_M = 0.3
_FASTEST_MPS = 3.0
_COASTS_S, _STANDS_S = 0.8, 60.0
_LONG_AGO = 0xFFFFFF80


@inline
def _fixed(history: Ints, ix: int, iy: int) -> bool:
    """Whether something stood in or beside a cell before a walker could have come."""
    bits = 0
    for jx in range(ix - 1, ix + 2):
        for jy in range(iy - 1, iy + 2):
            bits |= history[HITS, jx & WRAP, jy & WRAP] | history[MAPPED, jx & WRAP, jy & WRAP]
    return bits & _LONG_AGO != 0


@kernel
def _claim(
    x_m: float,
    y_m: float,
    gate_m: float,
    owner: int,
    cells: Records,
    history: Ints,
    states: Bytes,
    owners: Bytes,
) -> tuple[float, float, float, float, float, float]:
    """Take the returns near a point; for no owner, only intruders.

    Returns their area, centre, spread and time, and the area that intrudes, if it is a body's.
    """
    area_m2 = intruding_m2 = sum_x = sum_y = square = after_s = high_m = 0.0
    low_m = math.inf
    for ix in range(math.floor((x_m - gate_m) / CELL_M), math.ceil((x_m + gate_m) / CELL_M)):
        for iy in range(math.floor((y_m - gate_m) / CELL_M), math.ceil((y_m + gate_m) / CELL_M)):
            jx, jy, dx, dy = (
                ix & WRAP,
                iy & WRAP,
                (ix + 0.5) * CELL_M - x_m,
                (iy + 0.5) * CELL_M - y_m,
            )
            state, cell = states[jx, jy], cells[jx, jy]
            if state == EMPTY or dx * dx + dy * dy > gate_m * gate_m:
                continue
            if state == INTRUDER:
                intruding_m2 += cell.area_m2
            elif owner == 0 or (owners[jx, jy] != owner and _fixed(history, ix, iy)):
                continue
            states[jx, jy] = EMPTY
            area_m2 += cell.area_m2
            sum_x, sum_y = sum_x + cell.area_m2 * dx, sum_y + cell.area_m2 * dy
            square += cell.area_m2 * (dx * dx + dy * dy)
            after_s += cell.area_m2 * cell.after_s
            low_m, high_m = min(low_m, cell.low_m), max(high_m, cell.high_m)
    share = 1 / max(area_m2, 1e-9)
    dx, dy = sum_x * share, sum_y * share
    spread_m = math.sqrt(max(square * share - dx * dx - dy * dy, 0.0))
    body = intruding_m2 >= _LEAST_M2 and high_m - low_m >= _UPRIGHT_M
    return area_m2, x_m + dx, y_m + dy, spread_m, after_s * share, intruding_m2 * body


@inline
def _fit(track: Records, trail: Doubles) -> float:
    """Lay a line through rows of time, x and y, the newest first. Returns their distance off it."""
    count = min(track.samples, SAMPLES)
    t = x = y = tt = tx = ty = square = 0.0
    for k in range(count):
        dt, dx, dy = trail[k, 0] - trail[0, 0], trail[k, 1] - trail[0, 1], trail[k, 2] - trail[0, 2]
        t, x, y = t + dt / count, x + dx / count, y + dy / count
        tt, tx, ty = tt + dt * dt / count, tx + dt * dx / count, ty + dt * dy / count
        square += (dx * dx + dy * dy) / count
    spread = tt - t * t + 1e-4
    vx, vy = (tx - t * x) / spread, (ty - t * y) / spread
    track.x_m, track.y_m = trail[0, 1] + x - vx * t, trail[0, 2] + y - vy * t
    share = min(_FASTEST_MPS / (math.hypot(vx, vy) + 1e-9), 1.0)
    track.vx_mps, track.vy_mps = share * vx, share * vy
    return math.sqrt(max(square - x * x - y * y - (vx * vx + vy * vy) * spread, 0.0))


@inline
def _has_left(track: Records, trail: Doubles, history: Ints) -> bool:
    first = trail[min(track.samples, SAMPLES) - 1]
    ix, iy, bits = math.floor(first[1] / CELL_M), math.floor(first[2] / CELL_M), 0
    for jx in range(ix - 1, ix + 2):
        for jy in range(iy - 1, iy + 2):
            bits |= history[HITS, jx & WRAP, jy & WRAP]
    return bits & 1 == 0 and math.hypot(track.x_m - first[1], track.y_m - first[2]) > 0.25


@inline
def _tread(track: Records, owner: int, history: Ints, owners: Bytes) -> None:
    """Mark the cells under a track as its own, unless something stood there before."""
    reach = int(track.radius_m / CELL_M + 1.5)
    cx, cy = math.floor(track.x_m / CELL_M), math.floor(track.y_m / CELL_M)
    for ix in range(cx - reach, cx + reach + 1):
        for iy in range(cy - reach, cy + reach + 1):
            if (ix - cx) ** 2 + (iy - cy) ** 2 <= reach**2 and not _fixed(history, ix, iy):
                owners[ix & WRAP, iy & WRAP] = owner


@kernel
def follow(
    tracks: Records,
    trails: Doubles,
    began_s: float,
    now_s: float,
    corner: Ints,
    cells: Records,
    history: Ints,
    states: Bytes,
    owners: Bytes,
) -> None:
    """Move the tracks on by the tick from `began_s`, and begin new ones.

    `owners` holds, for each cell that a track has covered, its slot plus one.
    """
    for turn in range(2 * TRACKS):  # The believed choose first.
        slot = turn % TRACKS
        track, trail = tracks[slot], trails[slot]
        if track.samples == 0 or track.believed != (turn < TRACKS):
            continue
        ahead_s = now_s - track.seen_s
        area_m2, x_m, y_m, spread_m, after_s, shown_m2 = _claim(
            track.x_m + track.vx_mps * ahead_s, track.y_m + track.vy_mps * ahead_s,
            track.radius_m + _GATE_M, slot + 1, cells, history, states, owners,
        )  # fmt: skip
        track.current = area_m2 >= 0.7 * _LEAST_M2
        if track.current:
            for k in range(SAMPLES - 1, 0, -1):
                for column in range(3):
                    trail[k, column] = trail[k - 1, column]
            trail[0, 0], trail[0, 1], trail[0, 2] = began_s + after_s, x_m, y_m
            track.seen_s, track.samples = trail[0, 0], track.samples + 1
            track.intrusions += shown_m2 > 0
            track.shown_m2 += shown_m2
            radius_m = min(max(1.5 * spread_m + 0.05, _RADIUS_M[0]), _RADIUS_M[1])
            track.radius_m += 0.3 * (radius_m - track.radius_m)
            off_m = _fit(track, trail)
            if math.hypot(track.vx_mps, track.vy_mps) > MOVING_MPS:
                track.moved_s = now_s
                shown = track.intrusions >= 3 and track.shown_m2 >= _BELIEVED_M2
                if shown and track.samples >= 4 and off_m < 0.08:
                    track.believed |= _has_left(track, trail, history)
            _tread(track, slot + 1, history, owners)
        doubted = not track.believed and (ahead_s > 0.35 or track.samples > track.intrusions + 4)
        if doubted or now_s - track.seen_s > _COASTS_S or now_s - track.moved_s > _STANDS_S:
            track.samples = track.believed = track.current = 0
    for ix in range(CELLS):
        for iy in range(CELLS):
            if owners[ix, iy] and tracks[owners[ix, iy] - 1].samples == 0:
                owners[ix, iy] = 0
    slot = 0
    for ix in range(corner[0], corner[0] + CELLS):
        for iy in range(corner[1], corner[1] + CELLS):
            if states[ix & WRAP, iy & WRAP] != INTRUDER:
                continue
            _, x_m, y_m, _, after_s, shown_m2 = _claim(
                (ix + 0.5) * CELL_M, (iy + 0.5) * CELL_M, 0.6, np.int64(0), cells, history, states,
                owners,
            )  # fmt: skip
            while slot < TRACKS and tracks[slot].samples:
                slot += 1
            if shown_m2 and slot < TRACKS:
                track, trail = tracks[slot], trails[slot]
                trail[0, 0], trail[0, 1], trail[0, 2] = began_s + after_s, x_m, y_m
                track.samples = track.intrusions = track.current = 1
                track.seen_s = track.moved_s = trail[0, 0]
                track.x_m, track.y_m, track.radius_m = x_m, y_m, _RADIUS_M[0]
                track.vx_mps, track.vy_mps, track.shown_m2 = 0.0, 0.0, shown_m2


@kernel
def wipe_trails(
    tracks: Records, corner: Ints, history: Ints, owners: Bytes, voxels: Records
) -> None:
    """Forget what a believed track left in the map, now that it has been seen elsewhere."""
    left = np.zeros((CELLS, CELLS), np.bool_)
    for ix in range(corner[0], corner[0] + CELLS):
        for iy in range(corner[1], corner[1] + CELLS):
            jx, jy = ix & WRAP, iy & WRAP
            if owners[jx, jy] == 0 or history[HITS, jx, jy] & 1:
                continue
            track = tracks[owners[jx, jy] - 1]
            dx, dy = (ix + 0.5) * CELL_M - track.x_m, (iy + 0.5) * CELL_M - track.y_m
            behind = dx * track.vx_mps + dy * track.vy_mps < 0
            if track.believed and track.current and behind and math.hypot(dx, dy) > track.radius_m:
                left[jx, jy] = True
                owners[jx, jy] = history[HITS, jx, jy] = history[MAPPED, jx, jy] = 0
    for voxel in voxels:
        ix, iy = int(voxel.x_m / CELL_M) + corner[0], int(voxel.y_m / CELL_M) + corner[1]
        if left[ix & WRAP, iy & WRAP]:
            voxel.evidence = 0.0
