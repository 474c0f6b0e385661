"""Which descriptor the agent drives with, and when it takes up a newer one."""

import math
import time
from functools import partial
from pathlib import Path

from fleetfoot.errors import InputError
from fleetfoot.files import problem
from fleetfoot.fleet.access import FleetKey
from fleetfoot.fleet.kept import Description
from fleetfoot.fleet.link import FleetLink
from fleetfoot.fleet.messages import MAX_TEXT_CHARS
from fleetfoot.link.keys import read_key_file
from fleetfoot.link.status import DescriptorStatus, Status
from fleetfoot.own_weights import check_weights
from fleetfoot.robot.derived import Robot
from fleetfoot.runtime.control import Control
from fleetfoot.runtime.deployment import Deployment
from fleetfoot.runtime.journal import robot_change
from fleetfoot.runtime.journal_records import SetCaution


def check_drivable(deployment: Deployment, robot: Robot) -> None:
    if deployment.max_speed <= robot.motion.dead_speed_mps:
        allowed = f"must be above {robot.motion.dead_speed_mps}, the robot's dead zone"
        raise InputError(problem("max_speed", deployment.max_speed, allowed))
    check_weights(deployment.settings.weights, robot)


def open_link(deployment: Deployment, seed: Robot) -> FleetLink | None:
    """Reads the disk and not the network. The robot to boot as is `link.known.robot`."""
    if not deployment.fleet.key:
        return None
    key = read_key_file(Path(deployment.fleet.key), FleetKey)
    if (key.role, key.name) != ("robot", deployment.name):
        raise InputError(
            f"{deployment.fleet.key} is the key of the {key.role} {key.name}; "
            f"make one with `fleetfoot registry enrol {deployment.name}`"
        )
    return FleetLink(key, Path(deployment.state_dir), seed, partial(check_drivable, deployment))


class Binding:
    """Runs on the event loop. The link's thread never touches the control loop itself."""

    def __init__(self, control: Control, link: FleetLink | None) -> None:
        self._control = control
        self._link = link
        self._bound = link.known if link else Description(control.intake.robot)

    def review(self) -> None:
        if self._link is None:
            return
        control, known = self._control, self._link.known
        waiting = known.robot.handle != self._bound.robot.handle
        if waiting and control.at_rest():
            waiting = False
            control.bind(known.robot)
            text = f"took up epoch {known.epoch} of the descriptor, {known.robot.handle[:12]}"
            control.outlet.event("descriptor", text)
        if not waiting:
            self._bound = known
        doubt = known.doubt or (f"epoch {known.epoch} waits for a rest" if waiting else "")
        reason = f"stale descriptor: {doubt}"[:MAX_TEXT_CHARS] if doubt else None
        if reason != control.caution.reason:
            control.caution = SetCaution(reason, robot_change(known.robot) if waiting else None)
            if reason:
                control.outlet.event("stale", reason)

    def status(self) -> DescriptorStatus:
        bound, control = self._bound, self._control
        swaps = (watch.swap for watch in control.intake.watches.values())
        age_s = time.time() - (bound.confirmed_unix_s or math.inf)
        return DescriptorStatus(
            handle=bound.robot.handle,
            epoch=bound.epoch,
            stale="; ".join(filter(None, (control.caution.reason, *swaps))),
            age_s=age_s if age_s >= 0 else None,  # A computer may boot with its clock at 1970.
            registry=None if self._link is None else self._link.trouble or "connected",
        )

    def report(self, status: Status) -> None:
        """Set what the next heartbeat says."""
        if self._link is not None:
            self._link.report(status)

    def meet_peers(self) -> None:
        if self._link is not None:
            near = self._link.neighbours(time.monotonic())
            peers = ((other.robot, *other.place.pose, other.place.radius_m) for other in near)
            self._control.siting.set_peers(peers, self._control.intake.site.fix)
