"""A user's weights folder, checked against the sensor rig that it was made for."""

import math
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from fleetfoot.errors import InputError
from fleetfoot.robot.derived import Robot
from fleetfoot_models import weights

RIG = "rig"
"""The key in a model's extras. A model without it serves any rig."""
_APART_M, _APART_DEG, _SHARE = 0.05, 3.0, 0.1
"""A mount may be measured again, or differ this much across a fleet, and be the same rig."""
_VIEW = "{:.0f} to {:.0f} by {:.0f} to {:.0f} degrees"


class Fitting(msgspec.Struct, frozen=True):
    """What of a sensor shapes a model's errors. Its serial number does not."""

    name: str
    kind: str
    position_m: tuple[float, float, float]
    """From the ground under the body's origin."""
    rotation: tuple[tuple[float, float, float], ...]
    view_deg: tuple[float, float, float, float]
    beams: int
    rate_hz: float


def rig_of(robot: Robot) -> list[Fitting]:
    return [
        Fitting(
            mount.name,
            mount.kind,
            tuple((mount.body_from_sensor[:3, 3] + (0, 0, robot.shape.base_height_m)).tolist()),
            tuple(map(tuple, mount.body_from_sensor[:3, :3].tolist())),
            tuple(np.degrees([*mount.azimuth_rad, *mount.elevation_rad]).tolist()),
            mount.columns * mount.rows,
            mount.rate_hz,
        )
        for mount in robot.mounts
    ]


def difference(then: Sequence[Fitting], now: Sequence[Fitting]) -> str:
    """The first way in which the rig is not what it was, or nothing."""
    old, new = ({f"{each.name} ({each.kind})": each for each in rig} for rig in (then, now))
    if old.keys() != new.keys():
        return f"the sensors are {', '.join(new)}, not {', '.join(old)}"
    for label, was in old.items():
        sensor = new[label]
        moved_m = math.dist(was.position_m, sensor.position_m)
        cosine = (np.vdot(was.rotation, sensor.rotation) - 1) / 2
        turned_deg = math.degrees(math.acos(min(max(cosine, -1.0), 1.0)))
        if moved_m > _APART_M:
            return f"{was.name} has moved by {moved_m:.2f} m"
        if turned_deg > _APART_DEG:
            return f"{was.name} has turned by {turned_deg:.0f} degrees"
        if not np.allclose(was.view_deg, sensor.view_deg, rtol=0, atol=_APART_DEG):
            views = (_VIEW.format(*each.view_deg) for each in (sensor, was))
            return f"{was.name} has another field of view: {', not '.join(views)}"
        if not math.isclose(was.beams, sensor.beams, rel_tol=_SHARE):
            return f"{was.name} has {sensor.beams} beams, not {was.beams}"
        if not math.isclose(was.rate_hz, sensor.rate_hz, rel_tol=_SHARE):
            return f"{was.name} runs at {sensor.rate_hz:g} Hz, not {was.rate_hz:g}"
    return ""


def check_weights(folder: str | None, robot: Robot) -> None:
    """Refuse a folder with a damaged model, or with one that was made for another rig."""
    if folder is None:
        return
    try:
        models = [weights.load(name, folder) for name in weights.names_in(Path(folder))]
    except weights.ModelError as error:
        raise InputError(str(error)) from None
    for model in models:
        if RIG in model.extras and (
            cause := difference(msgspec.convert(model.extras[RIG], list[Fitting]), rig_of(robot))
        ):
            raise InputError(
                f"{model.path} was made for another sensor rig: on {robot.name}, {cause}; "
                "calibrate again, or use the shipped weights"
            )
