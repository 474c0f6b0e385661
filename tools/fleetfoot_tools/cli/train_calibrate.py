"""`fleetfoot train calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from fleetfoot.errors import InputError
from fleetfoot_tools.cli.common import report
from fleetfoot_tools.cli.replay import Assignments, topics_of

if TYPE_CHECKING:
    from fleetfoot_tools.train.recalibration import Finding


def calibrate(
    logs: tuple[Path, ...],
    /,
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")] = Path("out/calibrated"),
    weights: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None,
    robot: Annotated[str | None, tyro.conf.arg(metavar="R")] = None,
    topic: Annotated[Assignments, tyro.conf.arg(metavar="SENSOR=TOPIC")] = (),
    odometry: Annotated[str | None, tyro.conf.arg(metavar="TOPIC")] = None,
    json: bool = False,
) -> int:
    """The predictor's calibration, from your own recordings. It needs no torch.

    Args:
        logs: Fleetfoot's logs or ROS recordings, all of one sensor rig.
        out: The weights folder to write.
        weights: Start from this folder's predictor, not the shipped one.
        robot: A preset or a descriptor file. A ROS recording needs one.
        topic: Feed a sensor from this topic of a ROS recording.
        odometry: The topic that holds the body's pose.
        json: Print one JSON object.
    """
    if not logs:
        raise InputError("name at least one log; see fleetfoot train calibrate --help")
    from fleetfoot_tools.train.from_logs import calibrate_from

    findings = calibrate_from(logs, out, weights, robot, topics_of(topic), odometry)
    heading = "stratum    places   ranges  coverage before  envelope"
    lines = [heading, *map(_row, findings), f"Saved in {out}, for this sensor rig only"]
    report({"weights": out, "strata": findings}, "\n".join(lines), json=json)
    return 0


def _row(finding: "Finding") -> str:
    coverage = "" if finding.coverage_before is None else f"{finding.coverage_before:.3f}"
    verdict = f"widened {finding.widening:.2f} times" if finding.widening > 1 else "kept"
    if finding.needed is None:
        verdict = "kept: too little data"
    return f"{finding.stratum:<10}{finding.places:>7}{finding.ranges:>9}{coverage:>17}  {verdict}"
