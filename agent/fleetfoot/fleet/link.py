"""A robot's link to the registry. It has a thread of its own, so control never waits for it."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from fleetfoot.errors import InputError
from fleetfoot.fleet import messages as m
from fleetfoot.fleet.access import FleetKey
from fleetfoot.fleet.catalogue import resolver
from fleetfoot.fleet.client import FIRST_WAIT_S, Registry
from fleetfoot.fleet.health import health_of
from fleetfoot.fleet.kept import Description, Keeper
from fleetfoot.fleet.neighbours import MAX_AGE_S, aged
from fleetfoot.link.channel import UnreachableError
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import Status
from fleetfoot.robot.derived import Robot

log = logging.getLogger(__name__)
HEARTBEAT_S = 1.0
NEIGHBOURLY_S = 0.25
"""The heartbeat while another robot is near."""
SAVE_S = 60.0
"""How often the copy on disk is written for the sake of its age alone."""


class FleetLink:
    """Other threads use `known`, `trouble`, `report` and `neighbours`. Each is replaced whole."""

    def __init__(
        self,
        key: FleetKey,
        state_dir: Path,
        seed: Robot,
        vet: Callable[[Robot], None] = lambda robot: None,
    ) -> None:
        """`seed` is the deployment's descriptor. `vet` raises InputError for one it cannot use."""
        self._keeper = Keeper(state_dir, seed, key.server_public_key)
        self.known = self._saved = self._keeper.load()
        self.health = m.Health(handle=self.known.robot.handle, mode="starting")
        self._reported_s = time.monotonic()
        self._heard: tuple[tuple[m.Neighbour, ...], float] = ((), -math.inf)
        self.trouble = "not reached yet"
        """Why the last exchange failed, or empty."""
        self._name = key.name
        self._vet = vet
        self._registry = Registry(key.routes(), 4.0 + FIRST_WAIT_S * len(key.servers))
        self.resolve = resolver(self._registry.fetch)
        self._saved_s = -math.inf
        self._closed = threading.Event()

    def start(self) -> threading.Thread:
        thread = threading.Thread(target=self._run, name="fleet", daemon=True)
        thread.start()
        return thread

    def close(self) -> None:
        """The thread ends after the exchange that it is in."""
        self._closed.set()

    def report(self, status: Status) -> None:
        """Set what the next heartbeat says."""
        radius_m = self.known.robot.shape.radius_m
        self.health, self._reported_s = health_of(status, radius_m), time.monotonic()

    def neighbours(self, now_s: float) -> list[m.Neighbour]:
        """The robots nearby on the same site, nearest first, whose poses are still recent."""
        near, asked_s = self._heard
        places = ((other.robot, aged(other.place, now_s - asked_s)) for other in near)
        return [m.Neighbour(robot, place) for robot, place in places if place.age_s <= MAX_AGE_S]

    def _run(self) -> None:
        with self._registry:
            while not self._closed.is_set():
                due_s, trouble = time.monotonic() + HEARTBEAT_S, ""
                try:
                    try:
                        self._exchange()
                    finally:
                        self._save()
                    self.trouble = ""
                    if self._heard[0]:
                        due_s = min(due_s, time.monotonic() + NEIGHBOURLY_S)
                    self._registry.await_push(due_s - time.monotonic())
                except (UnreachableError, RefusedError) as error:
                    trouble = str(error)
                except OSError as error:
                    trouble = f"cannot keep the descriptor on disk: {error.strerror}"
                except Exception as error:  # A dead thread would leave the robot stale in silence.
                    trouble = f"the link failed: {error!r}"
                if trouble:
                    if trouble != self.trouble:
                        log.warning("Registry: %s", trouble)
                    self.trouble = trouble
                    self._closed.wait(due_s - time.monotonic())

    def _exchange(self) -> None:
        health, now_s = self.health, time.monotonic()
        place = health.place and aged(health.place, now_s - self._reported_s)
        health = msgspec.structs.replace(health, place=place)
        reply = self._registry.ask(m.Heartbeat(self._name, health))
        self._heard = reply.neighbours, now_s
        known, revisions = self.known, reply.revisions
        if not revisions:
            self._offer(0, "from the robot's own copy")
        elif (latest := revisions[0]).epoch < known.latest_epoch:
            self._offer(latest.epoch, "from the robot, as the database had fallen behind it")
        elif latest.epoch == known.epoch and latest.handle != known.robot.handle:
            self._offer(latest.epoch, "edited on the robot")
        else:
            self._adopt(latest)

    def _offer(self, expected_epoch: int, note: str) -> None:
        try:
            revision, _ = self._registry.register(
                self._name,
                self.known.robot.descriptor,
                note,
                expected_epoch=expected_epoch,
                least_epoch=self.known.latest_epoch + 1,
            )
        except RefusedError as refusal:
            # In a conflict the server's memory was behind its database, and soon will not be.
            if refusal.code != "conflict":
                raise
        else:
            self._adopt(revision)

    def _adopt(self, latest: m.Revision) -> None:
        robot = self.known.robot
        if latest.handle != robot.handle:
            if latest.epoch != self.known.latest_epoch:
                self._doubt(latest, "has not been loaded")
            try:
                robot = self.resolve(latest.handle)
                self._vet(robot)
            except InputError as error:
                self._doubt(latest, f"was refused: {error}")
                return
        self.known = Description(robot, latest.epoch, latest.epoch, "", time.time())

    def _doubt(self, latest: m.Revision, why: str) -> None:
        doubt = f"epoch {latest.epoch} {why}"
        self.known = replace(self.known, latest_epoch=latest.epoch, doubt=doubt)

    def _save(self) -> None:
        known, saved, now_s = self.known, self._saved, time.monotonic()
        if _gist(known) != _gist(saved) or (known is not saved and now_s - self._saved_s > SAVE_S):
            self._keeper.save(known)
            self._saved, self._saved_s = known, now_s


def _gist(known: Description) -> tuple[object, ...]:
    return known.robot.handle, known.epoch, known.latest_epoch, known.doubt
