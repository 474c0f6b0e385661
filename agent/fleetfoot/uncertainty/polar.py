"""The polar image: what any rig's latest frames show round the body, by bearing and distance."""

import math

import numpy as np

from fleetfoot.arrays import Flags, Floats, Ints, Records, f32, u32
from fleetfoot.jit import inline, kernel
from fleetfoot.uncertainty.lens import height_of, on_own_body, sector_of, turned_by

BEARINGS, RINGS, RING_M = 48, 12, 0.5
CHANNELS = (
    *("solid", "intensity", "echo"),  # Returns from the body's band, and those taken for dust.
    *("ground", "passed"),  # Returns from the ground, and beams that crossed the band.
    *("camera_ground", "camera_passed"),
    *("due_ground", "due_passed"),  # What the descriptor's rig would give on an empty floor.
)
SOLID, INTENSITY, ECHO, GROUND, PASSED, CAMERA_GROUND, CAMERA_PASSED, DUE_GROUND, DUE_PASSED = (
    range(len(CHANNELS))
)
FINE = 384
"""Bearings at which the nearest solid return is kept."""
FEATURES = 9
"""For each ray: its range to the first surface or shadow; how deep into it that step went; its
range to the first near miss; its longest range; how far its origin is from the body, and how far
short of the surface at that bearing; its heading's cosine and sine against that bearing; and the
surface's own distance where the ray met it."""
TAPS_M = (0.3, 1.1, 2.0)
"""The network reads the image this far along each ray."""
NOTHING_M = f32(20)
X, Y, HEIGHT, STRENGTH, KIND = range(5)
"""Columns of a sample of returns. The first two are from the sensor, along the odometry axes."""
_LANDED, _ECHOED, _OPEN = range(3)
_FURTHEST_M = RINGS * RING_M
_STEPS, _NEAR_MISS_M, _WIDEST_GAP = 48, 0.1, 7


@kernel
def sample(
    points: Floats,
    intensity: Floats,
    echoes: Flags,
    first: int,
    stride: int,
    lens: Records,
    ground: Records,
    frames: Floats,
) -> Floats:
    """Every so many returns, less those off the robot itself. The first two arrays may be empty."""
    rows, count = np.empty((len(points) // stride + 1, 5), np.float32), 0
    level, body = frames[0], frames[1]
    for n in range(first, len(points), stride):
        px, py, pz = points[n, 0], points[n, 1], points[n, 2]
        range_m = math.sqrt(px * px + py * py + pz * pz)
        if not lens.near_m <= range_m < f32(1e6):
            continue
        if range_m < 2 * lens.front_m - 2 * lens.back_m and on_own_body(lens, body, px, py, pz):
            continue
        x, y, z = turned_by(level, px, py, pz)
        row, count = rows[count], count + 1
        row[X], row[Y], row[HEIGHT] = x, y, height_of(ground, x, y, z)
        row[STRENGTH] = intensity[n] if len(intensity) and 0 <= intensity[n] <= 1 else 0.0
        row[KIND] = _ECHOED if len(echoes) and echoes[n] else _LANDED
        if (px if lens.depth else range_m) > f32(0.9999) * lens.far_m:
            row[KIND] = _OPEN
    return rows[:count]


@inline
def _in_band(lens: Records, from_m: float, to_m: float) -> tuple[float, float]:
    """The shares of a beam, between these heights, at which it enters and leaves the band."""
    rise_m = to_m - from_m if abs(to_m - from_m) > f32(1e-4) else f32(1e-4)
    low, high = (lens.step_m - from_m) / rise_m, (lens.top_m - from_m) / rise_m
    return max(min(low, high), f32(0)), min(max(low, high), f32(1))


@kernel
def paint(
    rows: Floats, place: Floats, lens: Records, slope: float, image: Floats, nearest: Floats
) -> None:
    """Add a sample to `image`, (channels, BEARINGS, RINGS + 1), and to `nearest`, (FINE,).

    `place` is the sensor's x, y and height in the body frame, the cosine and sine of the body's
    yaw, and how many returns each row stands for. The counts of passes are left as differences.
    """
    x0, y0, height_m, cos, sin, weight = place[0], place[1], place[2], place[3], place[4], place[5]
    fines, flats = np.empty(len(rows), np.uint32), np.empty(len(rows), np.float32)
    xs, ys = rows[:, X].copy(), rows[:, Y].copy()
    for n in range(len(rows)):
        x, y = x0 + cos * xs[n] + sin * ys[n], y0 + cos * ys[n] - sin * xs[n]
        fines[n], flats[n] = sector_of(x, y, FINE), math.sqrt(x * x + y * y)

    # The ground may climb as steeply as the body can, but only where it is seen to.
    floor = np.full((BEARINGS, 2 * RINGS), np.inf, np.float32)
    for n in range(len(rows)):
        if flats[n] < _FURTHEST_M and rows[n, KIND] == _LANDED:
            at = u32(fines[n] // (FINE // BEARINGS)), u32(flats[n] * f32(2 / RING_M))
            floor[at] = min(floor[at], rows[n, HEIGHT])
    for bearing in range(BEARINGS):
        level_m, seen = 0.0, False
        for ring in range(2 * RINGS):
            rise_m = floor[bearing, ring] - level_m
            seen = abs(rise_m) < 0.03 + seen * min(slope * RING_M / 2, 0.8 * lens.step_m + 0.03)
            floor[bearing, ring] = level_m = level_m + rise_m if seen else level_m

    ground, passed = (CAMERA_GROUND, CAMERA_PASSED) if lens.depth else (GROUND, PASSED)
    start_m = math.sqrt(x0 * x0 + y0 * y0)
    for n in range(len(rows)):
        flat_m, above_m, bearing = flats[n], rows[n, HEIGHT], u32(fines[n] // (FINE // BEARINGS))
        enter, leave = _in_band(lens, height_m, above_m)
        if lens.scan:
            enter, leave = f32(0), f32(1)
        if enter < leave and flat_m > start_m:
            first = min((start_m + enter * (flat_m - start_m)) * f32(1 / RING_M), f32(RINGS))
            last = min((start_m + leave * (flat_m - start_m)) * f32(1 / RING_M), f32(RINGS))
            image[passed, bearing, u32(first)] += weight
            image[passed, bearing, u32(last)] -= weight
        if flat_m >= _FURTHEST_M or rows[n, KIND] == _OPEN:
            continue
        ring = u32(flat_m * f32(1 / RING_M))
        above_m -= max(floor[bearing, u32(flat_m * f32(2 / RING_M))], f32(0))
        if rows[n, KIND] == _ECHOED:
            image[ECHO, bearing, ring] += weight
        elif above_m < lens.step_m + f32(0.02) + f32(0.01) * flat_m and not lens.scan:
            image[ground, bearing, ring] += weight
        elif above_m < lens.top_m or lens.scan:
            image[SOLID, bearing, ring] += weight
            image[INTENSITY, bearing, ring] += weight * rows[n, STRENGTH]
            nearest[fines[n]] = min(nearest[fines[n]], flat_m)


@kernel
def trace(nearest: Floats, rays: Floats) -> tuple[Floats, Ints]:
    """Follow each ray over the nearest returns: its `FEATURES`, and the image cell at each tap."""
    surface, halo = nearest.copy(), np.empty(FINE, np.float32)
    for left in range(FINE):  # Returns close together on one surface have no gap between them.
        for gap in range(2, _WIDEST_GAP if nearest[left] < NOTHING_M else 0):
            a, b = nearest[left], nearest[(left + gap) % FINE]
            for k in range(1, gap if abs(a - b) < 0.3 and a * gap * math.tau / FINE < 0.3 else 0):
                at = (left + k) % FINE
                between = a + (b - a) * k / gap
                surface[at] = between if surface[at] > between + 0.15 else surface[at]
    halo[:] = surface
    for at in range(FINE):
        spread = min(int(_NEAR_MISS_M * FINE / math.tau / surface[at] + 0.5), 20)
        for k in range(-spread, spread + 1):
            halo[(at + k) % FINE] = min(halo[(at + k) % FINE], surface[at] - f32(_NEAR_MISS_M))

    features = np.empty((len(rays), FEATURES), np.float32)
    taps = np.empty((len(rays), len(TAPS_M)), np.int64)
    fines, flats = np.empty(_STEPS, np.uint32), np.empty(_STEPS, np.float32)
    for n in range(len(rays)):
        x0, y0, cos, sin, longest_m = rays[n, 0], rays[n, 1], rays[n, 2], rays[n, 3], rays[n, 4]
        stride_m = longest_m * f32(1 / (_STEPS - 1))
        for k in range(_STEPS):
            x, y = x0 + f32(k) * stride_m * cos + f32(1e-4), y0 + f32(k) * stride_m * sin
            fines[k], flats[k] = sector_of(x, y, FINE), math.sqrt(x * x + y * y)
        near = 0
        while near < _STEPS - 1 and flats[u32(near)] < halo[fines[u32(near)]]:
            near += 1
        k = near
        while k < _STEPS - 1 and flats[u32(k)] < surface[fines[u32(k)]]:
            k += 1
        depth_m, out = max(flats[k] - surface[fines[k]], f32(0)), features[n]
        out[0] = max(f32(k) * stride_m - min(depth_m, stride_m), f32(0))
        out[1], out[2], out[3] = min(depth_m, f32(1)), f32(near) * stride_m, longest_m
        out[4], out[5] = flats[0], min(max(surface[fines[0]] - flats[0], f32(-1)), f32(2))
        out[6] = (x0 * cos + y0 * sin + f32(1e-4)) / (flats[0] + f32(1e-4))
        out[7] = (x0 * sin - y0 * cos) / (flats[0] + f32(1e-4))
        out[8] = min(surface[fines[k]], f32(_FURTHEST_M + 1))
        for tap in range(len(TAPS_M)):
            k = min(int(f32(TAPS_M[tap]) / stride_m), _STEPS - 1)
            ring = min(int(flats[k] * f32(1 / RING_M)), RINGS - 1)
            taps[n, tap] = fines[k] // (FINE // BEARINGS) * RINGS + ring
    return features, taps
