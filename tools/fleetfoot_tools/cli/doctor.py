"""`fleetfoot doctor`: checks a robot without moving it."""

from pathlib import Path

from fleetfoot.errors import InputError
from fleetfoot.runtime.findings import Finding
from fleetfoot_tools.cli.common import parse, report
from fleetfoot_tools.operate.display import printable


def doctor(config: Path, /, seconds: float = 3.0, json: bool = False) -> int:
    """Check the link, the sensors and their mounts. Nothing moves. Exits with 1 on a fault.

    Args:
        config: The deployment file.
        seconds: How long to listen.
        json: Print one JSON object.
    """
    if not 1 <= seconds <= 600:
        raise InputError(f"--seconds is {seconds}; it must be from 1 to 600")
    from fleetfoot.runtime.deployment import load_deployment
    from fleetfoot.runtime.startup import checked_parts
    from fleetfoot_tools.doctor.examination import examine

    deployment = load_deployment(config)
    robot, _, base, sensors = checked_parts(deployment, str(config))
    drivers = [kind(options) for kind, options in (base, *sensors)]
    findings = examine(robot, drivers, seconds)
    faults = sum(finding.level == "fault" for finding in findings)
    verdict = f"Faults: {faults}. Start with the first." if faults else "No fault found."
    result = {
        "name": deployment.name,
        "handle": robot.handle,
        "ok": not faults,
        "findings": [finding._asdict() for finding in findings],
    }
    lines = [f"{deployment.name}: {robot.name} {robot.handle}", *map(_lines, findings), verdict]
    report(result, "\n".join(lines), json=json)
    return 1 if faults else 0


def _lines(finding: Finding) -> str:
    subject, level, detail, next_step = finding
    step = f"\n{'':<21}next: {printable(next_step)}" if next_step else ""
    return f"{level if level == 'ok' else level.upper():<9}{subject:<12}{printable(detail)}{step}"


def main(args: list[str]) -> int:
    return parse(doctor, args, "doctor")
