"""The time for the encoder, sampling and selection together, against the number of candidates."""

import tempfile
from functools import partial
from pathlib import Path

from fleetfoot_models import devices, weights
from fleetfoot_models.export import to_torch
from fleetfoot_models.runner import Runner
from fleetfoot_tools.bench.timing import median_ms
from fleetfoot_tools.train.diffusion.stages import save_policy

COUNTS = (4, 16, 64)


def measure(folder: Path | None) -> dict[str, dict[int, float]]:
    """Medians in milliseconds, on one core and on any GPU. Each count is exported afresh."""
    policy = to_torch(weights.load("diffusion", folder))
    with tempfile.TemporaryDirectory() as scratch:
        exports = {count: save_policy(Path(scratch), policy, {}, count) for count in COUNTS}
    times_ms: dict[str, dict[int, float]] = {}
    for device in ("cpu", "cuda") if devices.has_cuda() else ("cpu",):
        runners = {count: Runner(export, device) for count, export in exports.items()}
        times_ms[device] = {
            count: median_ms(partial(runner.run, runner.probe()), 50)
            for count, runner in runners.items()
        }
    return times_ms
