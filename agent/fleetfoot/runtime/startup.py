"""A deployment's robot and drivers, checked against each other before anything starts."""

from typing import NamedTuple

import msgspec

from fleetfoot.errors import InputError
from fleetfoot.fleet.link import FleetLink
from fleetfoot.robot.derived import Robot
from fleetfoot.robot.loading import load_robot
from fleetfoot.runtime.binding import check_drivable, open_link
from fleetfoot.runtime.deployment import Deployment
from fleetfoot.runtime.drivers import BaseDriver, Driver, mount_of, resolve_all


class Parts(NamedTuple):
    robot: Robot
    link: FleetLink | None
    base: tuple[type[BaseDriver], msgspec.Struct]
    sensors: list[tuple[type[Driver], msgspec.Struct]]


def checked_parts(deployment: Deployment, source: str) -> Parts:
    """Reads the disk, and connects to nothing."""
    robot = seed = load_robot(deployment.robot)
    if link := open_link(deployment, seed):
        robot = link.known.robot
    base, sensors = resolve_all(deployment, source)
    known = {mount.name for mount in robot.mounts}
    try:
        check_drivable(deployment, robot)
        for kind, options in (base, *sensors):
            for sensor, kinds in kind.sensors(options):
                # One that only the local descriptor has may be on its way from the registry.
                mount_of(robot if sensor in known else seed, sensor, *kinds)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return Parts(robot, link, base, sensors)
