"""`fleetfoot goto`."""

import math

from fleetfoot.errors import InputError
from fleetfoot_tools.cli import operating
from fleetfoot_tools.cli.operating import Options


def main(args: list[str]) -> int:
    options = Options("goto", goto.__doc__, takeover=True)
    options.number("x", "metres, in the odometry frame")
    options.number("y", "metres, in the odometry frame")
    options.number("--yaw-deg", "the heading to end with, anticlockwise from the x axis")
    options.number("--tolerance", "how near counts as arrived, in metres", 0.15)
    options.flag("--relative", "measure from the robot as it stands: x ahead, y to its left")
    options.flag("--site", "in the site frame, so that the goal follows corrections")
    return options.call(goto, args)


def goto(
    x: float,
    y: float,
    yaw_deg: float | None,
    tolerance: float,
    relative: bool,
    site: bool,
    robot: str | None,
    takeover: bool,
    json: bool,
) -> int:
    """Drive to a point. Ctrl-C cancels the goal; if this command dies, the robot holds."""
    if not tolerance > 0:
        raise InputError(f"--tolerance is {tolerance}; it must be above 0")
    if relative and site:
        raise InputError("choose one of --relative and --site")
    yaw_rad = None if yaw_deg is None else math.radians(yaw_deg)
    with operating.session(robot) as client, client.control(takeover) as control:
        if relative:
            pose = control.renew().pose
            if pose is None:
                raise InputError(f"{client.robot} has no pose yet to measure from")
            cos, sin = math.cos(pose[2]), math.sin(pose[2])
            x, y = pose[0] + cos * x - sin * y, pose[1] + sin * x + cos * y
            yaw_rad = None if yaw_rad is None else yaw_rad + pose[2]
        with operating.on_interrupt(control.cancel, "Goal cancelled."):
            control.goto(x, y, yaw_rad, tolerance, frame="site" if site else "odom")
            return operating.follow_goal(client, control, json=json)
