"""Training the predictor, and calibrating it on scenes that it never saw."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from fleetfoot.arrays import Floats
from fleetfoot.own_weights import RIG, rig_of
from fleetfoot.uncertainty import polar
from fleetfoot.uncertainty.calibration import calibrate
from fleetfoot.uncertainty.caution import MODEL
from fleetfoot.uncertainty.queries import CANDIDATES, TIMES
from fleetfoot_models import predictor, weights
from fleetfoot_tools.evaluate.coverage import coverage
from fleetfoot_tools.evaluate.running import find_robot
from fleetfoot_tools.train.archives import Arrays
from fleetfoot_tools.train.loop import Schedule, best_device, fit
from fleetfoot_tools.train.predictor_data import EXAMPLES, Shard, make
from fleetfoot_tools.train.shards import generate

CONFIG = {
    "channels": len(polar.CHANNELS),
    "features": polar.FEATURES,
    "taps": len(polar.TAPS_M),
    "width": 16,
    "hidden": 32,
}
_BODIES_FROM = 1_000_000_000 - 1_000_000
"""Generated bodies that no suite uses."""
_HELD_OUT = 0.12
_MIRRORED = 7
"""The one feature of a ray that a mirror negates."""


@dataclass(frozen=True)
class Recipe:
    robot: str | None
    """None draws a new body and rig for each shard."""
    examples: int
    steps: int
    batch: int
    seed: int


def train(recipe: Recipe, out: Path, workers: int, scheduler: str | None) -> dict[str, Any]:
    """Returns the coverage and width in each stratum, on a third set of scenes and rigs."""
    training = max(recipe.examples // EXAMPLES, 1)
    held_out = max(round(_HELD_OUT * training), 2)
    numbers = range(training + 2 * held_out)
    shards = [
        Shard(recipe.robot or f"random-{_BODIES_FROM + n}", (recipe.seed + 1 << 32) + n)
        for n in numbers
    ]
    data = generate(make, shards, out / "data", workers, scheduler)
    cuts = training * EXAMPLES, (training + held_out) * EXAMPLES
    parts = {name: np.split(values, cuts) for name, values in data.items()}
    seen, calibrating, unseen = ({name: parts[name][i] for name in parts} for i in range(3))

    schedule = Schedule(recipe.steps, recipe.batch, rate=5e-3, seed=recipe.seed)
    checkpoint = out / "data" / "checkpoint.npz"
    model = fit(lambda: predictor.Predictor(**CONFIG), _loss, seen, schedule, checkpoint, amp=False)
    errors_m, scales_m = _errors(model, calibrating)
    calibration = calibrate(errors_m / scales_m, calibrating["index"])
    scores = coverage(calibration, *_errors(model, unseen), unseen["index"])

    example = _inputs({name: torch.as_tensor(values[:1]) for name, values in seen.items()})
    repeats = CANDIDATES * TIMES // example["rays"].shape[1]
    example |= {name: example[name].repeat(1, repeats, 1) for name in ("rays", "taps")}
    extras = {"calibration": msgspec.to_builtins(calibration), "recipe": vars(recipe)}
    if recipe.robot is not None:
        extras[RIG] = msgspec.to_builtins(rig_of(find_robot(recipe.robot)))
    weights.save(out, MODEL, model.cpu(), example, ("range_m", "scale_m"), CONFIG, extras)
    return scores


def _inputs(batch: dict[str, Any]) -> dict[str, Any]:
    return {
        "image": batch["image"].float(),
        "rays": batch["rays"].float(),
        "taps": batch["taps"].long(),
    }


def _loss(model: Any, batch: dict[str, Any]) -> Any:
    image, rays, taps = _inputs(batch).values()
    mirrored = torch.rand(len(image), 1, 1, device=image.device) < 0.5
    image = torch.where(mirrored[..., None], image.flip(2), image)
    rays[..., _MIRRORED] *= 1 - 2 * mirrored[..., 0].float()
    opposite = (polar.BEARINGS - 1 - taps // polar.RINGS) * polar.RINGS + taps % polar.RINGS
    range_m, scale_m = model(image, rays, torch.where(mirrored, opposite, taps))
    return predictor.loss(range_m, scale_m, batch["true_m"].float())


def _errors(model: Any, data: Arrays) -> tuple[Floats, Floats]:
    """(examples, candidates, TIMES): the size of each error, and the scale that came with it."""
    answers = []
    with torch.no_grad():
        for first in range(0, len(data["index"]), 500):
            batch = {
                k: torch.as_tensor(v[first : first + 500]).to(best_device())
                for k, v in data.items()
            }
            answers.append(torch.stack(model(**_inputs(batch))).cpu().numpy())
    ranges_m, scales_m = np.concatenate(answers, axis=1)
    shape = len(ranges_m), -1, TIMES
    return np.abs(ranges_m - data["true_m"]).reshape(shape), scales_m.reshape(shape)
