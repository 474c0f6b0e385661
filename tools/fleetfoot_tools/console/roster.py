"""Every robot that the console knows, and when each was last heard."""

import contextlib
import itertools
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec
import zmq

from fleetfoot.client import RefusedError, Target
from fleetfoot.client.session import Session, status_in
from fleetfoot.errors import InputError
from fleetfoot.fleet.client import Registry
from fleetfoot.fleet.health import health_of
from fleetfoot.fleet.messages import Health, Record
from fleetfoot.link import messages as m
from fleetfoot.link.channel import resolved
from fleetfoot.link.keys import Credentials

POLL_S = 0.5
TIMEOUT_S = 3.0
SURVEY_S = 2.0
FAILURES = (InputError, RefusedError, OSError, zmq.ZMQError)
"""Running out of sockets is among them, and must not end the thread that would try again."""

Locate = Callable[[], Target]
"""Raises one of `FAILURES` if the robot's key cannot be read, or its address found."""
Survey = Callable[[], dict[str, Locate]]


class Row(msgspec.Struct, frozen=True):
    name: str
    health: Health | None
    """The latest, however old."""
    age_s: float | None
    trouble: str
    """Why the console cannot reach it, or empty."""
    relayed: bool
    """Whether `health` came through the registry."""


class Watch:
    """Asks one robot for its status, on a thread of its own so that no other waits for it."""

    def __init__(self, locate: Locate) -> None:
        self.locate = locate
        self.heard: tuple[Health | None, float] = (None, -math.inf)
        self.trouble = ""
        self.errands: queue.SimpleQueue[Callable[[Session], None]] = queue.SimpleQueue()
        """Each is given the open connection as soon as that is free."""
        self.closed = threading.Event()
        threading.Thread(target=self._run, name="watch", daemon=True).start()

    def _run(self) -> None:
        while not self.closed.is_set():
            try:
                # Afresh after each failure: an old connection would back off and hoard requests.
                with contextlib.closing(Session(self.locate())) as session:
                    while not self.closed.is_set():
                        asked_s = time.monotonic()
                        status = status_in(session.ask(m.GetStatus(), TIMEOUT_S))
                        self.heard, self.trouble = (health_of(status), asked_s), ""
                        with contextlib.suppress(queue.Empty):
                            self.errands.get(timeout=POLL_S)(session)
            except FAILURES as error:
                self.trouble = str(error)
                self.closed.wait(2 * POLL_S)


class Roster:
    """A context manager. A robot that goes away stays listed, so that its going is seen."""

    def __init__(self, survey: Survey, registry: Sequence[Path | Credentials] = ()) -> None:
        self.watches: dict[str, Watch] = {}
        self.registry_trouble = ""
        self._survey = survey
        self._routes = registry
        self._relayed: dict[str, tuple[Health | None, float]] = {}
        self._closed = threading.Event()
        self._surveying = threading.Lock()

    @classmethod
    def of(cls, targets: Sequence[Target]) -> "Roster":
        """These robots and no others, whatever keys this computer has."""
        by_name = {target.robot: target for target in targets}
        return cls(lambda: {name: partial(by_name.__getitem__, name) for name in by_name})

    def __enter__(self) -> "Roster":
        self._look_round()
        for job in (self._keep_surveying, *[self._read_registry] * bool(self._routes)):
            threading.Thread(target=job, name="roster", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._surveying:
            self._closed.set()
        for watch in self.watches.values():
            watch.closed.set()

    def _look_round(self) -> None:
        with self._surveying:
            found = {} if self._closed.is_set() else self._survey()
            new = {name: Watch(found[name]) for name in found.keys() - self.watches.keys()}
            self.watches = self.watches | new

    def everyone(self) -> list[str]:
        """Including any robot that has appeared only this instant."""
        self._look_round()
        return self._names()

    def locate(self, robot: str) -> Target:
        if robot not in self.watches:
            raise InputError(_no_key(robot))
        return self.watches[robot].locate()

    def rows(self, now_s: float) -> list[Row]:
        return [self._row(name, now_s) for name in self._names()]

    def _names(self) -> list[str]:
        return sorted(self.watches.keys() | self._relayed.keys())

    def _row(self, name: str, now_s: float) -> Row:
        watch = self.watches.get(name)
        health, heard_s = watch.heard if watch else (None, -math.inf)
        trouble = watch.trouble if watch else _no_key(name)
        relay, relayed_s = self._relayed.get(name, (None, -math.inf))
        if relayed := bool(trouble) and relayed_s > heard_s:
            health, heard_s = relay, relayed_s
        return Row(name, health, round(now_s - heard_s, 1) if health else None, trouble, relayed)

    def _keep_surveying(self) -> None:
        while not self._closed.wait(SURVEY_S):
            self._look_round()

    def _read_registry(self) -> None:
        for route in itertools.cycle(self._routes):
            try:
                with Registry([resolved(route)], TIMEOUT_S) as registry:
                    while not self._closed.is_set():
                        self._relay(*registry.records())
                        self._closed.wait(2 * POLL_S)
            except FAILURES as error:
                self.registry_trouble = str(error)
            if self._closed.wait(POLL_S):
                return

    def _relay(self, records: list[Record], unix_s: float) -> None:
        offset_s, self.registry_trouble = time.monotonic() - unix_s, ""
        self._relayed = {
            record.latest.robot: (report.health, report.unix_s + offset_s)
            if (report := record.report)
            else (None, -math.inf)
            for record in records
        }


def _no_key(robot: str) -> str:
    return f"this computer has no key for {robot}; see `fleetfoot keys import`"
