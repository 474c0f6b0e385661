"""From a user's recordings to a weights folder with a new calibration."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from fleetfoot.errors import InputError
from fleetfoot.own_weights import RIG, rig_of
from fleetfoot.robot.derived import Robot
from fleetfoot.robot.loading import load_robot
from fleetfoot.runtime.journal import robot_of
from fleetfoot.runtime.recorder.container import joined
from fleetfoot.runtime.recorder.translate import replayable
from fleetfoot.uncertainty.caution import MODEL
from fleetfoot_models import weights as stored
from fleetfoot_tools.cli.common import progress
from fleetfoot_tools.logs.bag import open_bag
from fleetfoot_tools.logs.foreign import Recording
from fleetfoot_tools.logs.own import is_own_log, open_runs, understood
from fleetfoot_tools.train.recalibration import Evidence, Finding, recalibrate


def calibrate_from(
    logs: tuple[Path, ...],
    out: Path,
    weights: Path | None,
    robot: str | None,
    topics: dict[str, str],
    odometry: str | None,
) -> list[Finding]:
    own = {log.resolve(): is_own_log(log) for log in logs}
    described = _robot(robot, own)
    evidence = Evidence(described, None if weights is None else str(weights))
    base = stored.load(MODEL, weights)
    _check_destination(out, base)
    for log, ours in own.items():
        if ours:
            with understood(log), _named(log):
                for run in open_runs(log):
                    evidence.add_run(progress(replayable(joined(run)), log.name))
        else:
            with open_bag(log) as bag:
                recording = Recording(bag, described, topics, odometry)
                with _named(log):
                    evidence.require_rig_of(recording.robot)
                evidence.add_frames(progress(recording, log.name))
    calibration, findings = recalibrate(evidence.before, evidence.scores)
    changes = {"calibration": calibration, RIG: rig_of(described)}
    stored.save_extras(out, base, base.extras | msgspec.to_builtins(changes))
    return findings


def _robot(name: str | None, own: dict[Path, bool]) -> Robot:
    if name is not None:
        return load_robot(name)
    for log, ours in own.items():
        if not ours:
            raise InputError(f"{log} is not one of Fleetfoot's logs, so it needs --robot")
    return robot_of(open_runs(next(iter(own)))[0][0].header.setup)


def _check_destination(out: Path, base: stored.Weights) -> None:
    """A network that someone trained must not be lost under a copy of another."""
    out.mkdir(parents=True, exist_ok=True)
    network = out / f"{MODEL}.onnx"
    if network.exists() and network.read_bytes() != base.network:
        raise InputError(
            f"{out} holds another predictor; add --weights {out} to recalibrate that one, or "
            "choose another --out"
        )


@contextmanager
def _named(log: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{log}: {error}") from None
