"""`fleetfoot train critic|generator|selector`: the three stages of the diffusion planner."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro

from fleetfoot.errors import InputError
from fleetfoot_models import weights
from fleetfoot_tools.cli.common import report, require
from fleetfoot_tools.cli.suite import check_range

if TYPE_CHECKING:
    from fleetfoot_tools.train.archives import Arrays
    from fleetfoot_tools.train.loop import Schedule


@dataclass(frozen=True)
class Source:
    """Where the samples come from, and where the results go."""

    data: Path | None = None
    """A folder of ROS maps to add to the generated scenes. Held-out ones are left out."""
    out: Path = Path("out/weights")
    """For the weights, the samples and checkpoints. The same command carries on from them."""
    seed: int = 0
    """For the scenes and the training."""
    workers: int = 2
    """Processes that make samples."""
    scheduler: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Make samples on this Dask cluster instead."""


SourceOptions = Annotated[Source, tyro.conf.arg(name="")]
_USUAL = Source()


def critic(
    source: SourceOptions = _USUAL,
    scenes: int = 48,
    steps: int = 1200,
    batch: int = 128,
    json: bool = False,
) -> int:
    """The teacher critics and the margin head.

    Args:
        source: Where the samples come from.
        scenes: Each gives 160 samples, of 18 kB each.
        steps: Of training.
        batch: Samples in a step.
        json: Print the report as JSON.
    """
    schedule = _schedule(source, steps, batch, rate=0.03, weight_decay=0.0)
    from fleetfoot_tools.train.diffusion import stages

    data, made = _samples(source, scenes, schedule)
    teachers = stages.train_critics(data, schedule, source.out)
    return _done(stages.save_critics(source.out, teachers, made), made, json)


def generator(
    source: SourceOptions = _USUAL,
    scenes: int = 400,
    steps: int = 14_000,
    batch: int = 48,
    rate: float = 1.2e-3,
    start_from: Path | None = None,
    json: bool = False,
) -> int:
    """The diffusion model that proposes paths. Robots use it once a selector is trained for it.

    Args:
        source: Where the samples come from.
        scenes: Each gives 160 samples, of 18 kB each.
        steps: Of training.
        batch: Samples in a step.
        rate: The peak learning rate.
        start_from: A folder of weights whose generator is trained further.
        json: Print the report as JSON.
    """
    check_range("--rate", rate, 1e-6, 0.01)
    schedule = _schedule(source, steps, batch, rate=rate, weight_decay=0.05)
    from fleetfoot_tools.train.diffusion import stages

    if start_from is not None and not any(start_from.glob("*.onnx")):
        raise InputError(f"--start-from {start_from}: holds no weights")
    start = None if start_from is None else _generator_in(start_from)
    data, made = _samples(source, scenes, schedule)
    trained = stages.train_generator(data, schedule, source.out, start)
    return _done(stages.save_generator(source.out, trained, made), made, json)


def selector(
    source: SourceOptions = _USUAL,
    scenes: int = 400,
    steps: int = 2500,
    batch: int = 24,
    json: bool = False,
) -> int:
    """The student that scores paths, for the generator and critic in --out or the shipped ones.

    Args:
        source: Where the samples come from.
        scenes: Each gives 160 samples, of 18 kB each.
        steps: Of training.
        batch: Views in a step, with nine paths each.
        json: Print the report as JSON.
    """
    schedule = _schedule(source, steps, batch, rate=3e-3, weight_decay=0.01)
    from fleetfoot_tools.train.diffusion import stages

    trained, teachers = _generator_in(source.out), _network("critic", source.out)
    data, made = _samples(source, scenes, schedule)
    policy = stages.train_selector(data, schedule, source.out, trained, teachers)
    return _done(stages.save_policy(source.out, policy, made), made, json)


def _schedule(source: Source, steps: int, batch: int, **rates: Any) -> Schedule:
    check_range("--seed", source.seed, 0, 99_999)
    check_range("--workers", source.workers, 1, 1024)
    check_range("--steps", steps, 1, 10_000_000)
    check_range("--batch", batch, 1, 16_384)
    for module in ("torch", "onnxscript"):
        require(module, "train")
    from fleetfoot_tools.train.loop import Schedule

    return Schedule(steps, batch, seed=source.seed, **rates)


def _samples(source: Source, scenes: int, schedule: Schedule) -> tuple[Arrays, dict[str, Any]]:
    from fleetfoot_tools.evaluate.pointgoal import find_plans
    from fleetfoot_tools.train.diffusion.samples import Job, samples_of
    from fleetfoot_tools.train.shards import generate

    check_range("--scenes", scenes, 1, 20_000)
    plans = () if source.data is None else find_plans(source.data, for_training=True)
    jobs = [Job(source.seed, number, plans) for number in range(scenes)]
    data = generate(samples_of, jobs, source.out / "scenes", source.workers, source.scheduler)
    made = {"scenes": scenes, "samples": len(data["view"]), "plans": [p.stem for p in plans]}
    return data, {**made, "steps": schedule.steps, "batch": schedule.batch, "seed": source.seed}


def _generator_in(folder: Path) -> Any:
    if (folder / "generator.json").exists():
        return _network("generator", folder)
    return _network("diffusion", folder).generator


def _network(name: str, folder: Path) -> Any:
    from fleetfoot_models.export import to_torch

    try:
        return to_torch(weights.load(name, folder if (folder / f"{name}.json").exists() else None))
    except weights.ModelError as error:
        raise InputError(str(error)) from None


def _done(saved: weights.Weights, made: dict[str, Any], json: bool) -> int:
    text = f"{saved.path}: {made['steps']} steps on {made['samples']} samples"
    report({"path": saved.path, "checksum": saved.checksum, **made}, text, json=json)
    return 0
