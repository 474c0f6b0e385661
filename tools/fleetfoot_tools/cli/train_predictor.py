"""`fleetfoot train predictor`."""

from pathlib import Path

from fleetfoot_tools.cli.common import report, require
from fleetfoot_tools.cli.suite import LOCAL, PoolOptions, check_range
from fleetfoot_tools.evaluate.running import find_robot


def predictor(
    robot: str | None = None,
    out: Path = Path("out/weights"),
    examples: int = 40_000,
    steps: int = 24_000,
    batch: int = 48,
    seed: int = 0,
    pool: PoolOptions = LOCAL,
    json: bool = False,
) -> int:
    """The range predictor and its calibration. Run it again to carry on.

    Args:
        robot: Train for this preset or descriptor alone. Default: for generated bodies and rigs.
        out: The weights folder. Its data/ holds examples and a checkpoint, and can be deleted.
        examples: To train on. A quarter as many again are made to calibrate and to check.
        steps: Of the optimiser.
        batch: Examples in each step.
        seed: For the scenes and the training.
        json: Print the coverage as JSON.
    """
    for module in ("torch", "onnx", "onnxscript"):
        require(module, "train")
    from fleetfoot_tools.evaluate.coverage import table
    from fleetfoot_tools.train.predictor import Recipe, train

    check_range("--examples", examples, 200, 1_000_000)
    check_range("--steps", steps, 1, 10_000_000)
    check_range("--batch", batch, 1, 8192)
    check_range("--seed", seed, 0, 99_999)
    check_range("--workers", pool.workers, 1, 1024)
    if robot is not None:
        find_robot(robot)
    strata = train(Recipe(robot, examples, steps, batch, seed), out, pool.workers, pool.scheduler)
    report({"weights": out, "strata": strata}, f"{table(strata)}\nSaved in {out}", json=json)
    return 0
