"""What degrades a sensor: dust, low light and sectors that drop out. The Navigator is told none."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from fleetfoot.arrays import Doubles, Floats
from fleetfoot.jit import inline, kernel

OPACITY_RANGE_M = 5.0
"""Opacity is the share of returns lost from this range."""
FULL_LIGHT_LUX = 800.0
ORDINARY_ALBEDO = 0.5
ECHO = -1.0
"""In place of a beam's transmission: it came back from the dust."""
_DARKEST_LUX = 50.0


def extinction_per_m(opacity: float) -> float:
    return -math.log1p(-opacity) / (2 * OPACITY_RANGE_M)


class Plume(NamedTuple):
    """An upright cylinder of thicker dust, drifting from where it is at time zero."""

    x: float
    y: float
    radius: float
    extinction_per_m: float
    vx: float = 0.0
    vy: float = 0.0


class Air(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    opacity: float = 0.0
    plumes: tuple[Plume, ...] = ()
    backscatter: float = 0.4
    """The share of the beams that dust stops at the sensor's window that come back as echoes."""
    echo_range_m: float = 1.5
    """That share falls by a factor of e in this distance."""
    smear_m: float = 0.0
    """Scattered light comes back late: a range grows by up to this for each unit of dust."""
    lux: float = FULL_LIGHT_LUX
    dropout: float = 0.0
    """The share of a LiDAR's or scanner's azimuths that give nothing, as one sector."""
    dropout_s: float = 1.5
    """How long that sector stays in one place."""

    @property
    def dusty(self) -> bool:
        return bool(self.opacity or self.plumes)

    @property
    def darkness(self) -> float:
        """Zero in full light and one at 50 lx."""
        dimming = math.log(FULL_LIGHT_LUX / self.lux) / math.log(FULL_LIGHT_LUX / _DARKEST_LUX)
        return max(dimming, 0.0)

    def picture(self) -> Floats:
        """A grey colour image, as bright as a camera would find this light."""
        return np.full((2, 2, 3), 0.5 * min(self.lux / FULL_LIGHT_LUX, 1.0) ** 0.7, np.float32)


CLEAR = Air()


def through_dust(
    air: Air,
    t_s: float,
    world_from_sensor: Doubles,
    beams: Floats,
    ranges: Floats,
    albedos: Floats,
    seed: int,
) -> Floats:
    """Change `ranges` as dust would. Returns each beam's two-way transmission, or `ECHO`.

    A lost return has an infinite range, just as if nothing were there.
    """
    plumes = np.array(air.plumes, np.float64).reshape(-1, len(Plume._fields))
    plumes[:, :2] += t_s * plumes[:, 4:] - world_from_sensor[:2, 3]
    return _scatter(
        plumes, extinction_per_m(air.opacity), air.backscatter, air.echo_range_m, air.smear_m,
        np.ascontiguousarray(world_from_sensor[:3, :3]), beams, ranges, albedos, seed,
    )  # fmt: skip


def in_low_light(air: Air, depths_m: Floats, albedos: Floats, rng: np.random.Generator) -> float:
    """Open holes in a stereo image, most on far and dark things. Returns the gain on its noise."""
    dimness = np.minimum(depths_m, 4.0) / 4 + 0.5 * (1 - albedos / ORDINARY_ALBEDO)
    holes = air.darkness * (0.25 + 0.55 * dimness)
    depths_m[rng.random(len(depths_m), np.float32) < holes] = np.inf
    return math.sqrt(FULL_LIGHT_LUX / air.lux)


@inline
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, (np.float64(state >> np.uint64(40)) + 0.5) / 2**24


@kernel
def _scatter(
    plumes: Doubles,
    extinction: float,
    backscatter: float,
    echo_range_m: float,
    smear_m: float,
    rotation: Doubles,
    beams: Floats,
    ranges: Floats,
    albedos: Floats,
    seed: int,
) -> Floats:
    """Each body of dust draws where it would stop the beam, and the nearest wins."""
    transmission, state, r = np.ones(len(ranges), np.float32), np.uint64(seed), rotation
    for n in range(len(ranges)):
        x, y, z = beams[0, n], beams[1, n], beams[2, n]
        length = math.sqrt(x * x + y * y + z * z)
        dx = (r[0, 0] * x + r[0, 1] * y + r[0, 2] * z) / length
        dy = (r[1, 0] * x + r[1, 1] * y + r[1, 2] * z) / length
        flat = dx * dx + dy * dy + 1e-9
        end_m, stop_m, depth = min(ranges[n] * length, 100.0), math.inf, 0.0
        for p in range(-1, len(plumes)):
            enter_m, leave_m, density = 0.0, end_m, extinction
            if p >= 0:
                middle_m = (plumes[p, 0] * dx + plumes[p, 1] * dy) / flat
                spare = plumes[p, 2] ** 2 - plumes[p, 0] ** 2 - plumes[p, 1] ** 2
                half_m = math.sqrt(max(spare / flat + middle_m * middle_m, 0.0))
                enter_m, leave_m = max(middle_m - half_m, 0.0), min(middle_m + half_m, end_m)
                density = plumes[p, 3]
            if leave_m > enter_m and density > 0:
                depth += 2 * density * (leave_m - enter_m)
                state, chance = _uniform(state)
                free_m = enter_m - math.log(chance) / (2 * density)
                stop_m = min(stop_m, free_m) if free_m < leave_m else stop_m
        state, chance = _uniform(state)
        if stop_m < math.inf:
            echoes = chance < backscatter * math.exp(-stop_m / echo_range_m)
            ranges[n], transmission[n] = stop_m / length if echoes else np.inf, ECHO
            continue
        transmission[n] = math.exp(-depth)
        # A dark thing's return is nearer the detector's threshold, so the same dust takes more.
        if albedos[n] < ORDINARY_ALBEDO:
            harder = math.sqrt(ORDINARY_ALBEDO / albedos[n]) - 1
            if chance > math.exp(-depth * harder):
                ranges[n] = np.inf
        if smear_m:
            state, chance = _uniform(state)
            ranges[n] += smear_m * depth * chance / length
    return transmission
