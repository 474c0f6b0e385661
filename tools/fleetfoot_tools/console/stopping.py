"""Stops, each repeated until its robot confirms it or the operator gives up."""

import asyncio
import contextlib
import math
import threading
import time
from collections.abc import Awaitable

from fleetfoot.client.session import Session, status_in
from fleetfoot.link import messages as m
from fleetfoot_tools.console.roster import FAILURES, Roster

WARM_S = 0.1
TRY_S = 3.0
REPORT_S = 0.5
"""How long a stop may go unconfirmed before the operator is told."""


class Stopper:
    """A stop goes first by the connection that watches the robot, which needs no handshake.

    That one may be busy or dead, so after `WARM_S` it gets a thread and connections of its own.
    """

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._asked_s: dict[str, float] = {}
        self._pending: dict[str, _Stop] = {}

    def stop(self, robots: list[str]) -> Awaitable[dict[str, int]]:
        """Begins whether or not the count is awaited: the page may close on the same instant."""
        now_s = time.monotonic()
        self._asked_s.update(dict.fromkeys(robots, now_s))
        stops = {robot: _Stop(robot, now_s) for robot in robots}
        for robot, stop in stops.items():
            if watch := self._roster.watches.get(robot):
                watch.errands.put(stop.send)
            if earlier := self._pending.get(robot):
                earlier.over.set()
                stop.since_s = now_s if earlier.confirmed else earlier.since_s
        self._pending |= stops
        begun = list(stops.values())
        threading.Thread(target=_follow_up, args=(begun, self._roster), daemon=True).start()
        return _count(begun, now_s + TRY_S)

    def asked_s(self, robot: str) -> float:
        return self._asked_s.get(robot, -math.inf)

    def unconfirmed(self, now_s: float) -> dict[str, str]:
        """Each robot, and why."""
        self._pending = {robot: stop for robot, stop in self._pending.items() if not stop.confirmed}
        pending = sorted(self._pending.items())
        return {robot: stop.why for robot, stop in pending if now_s - stop.since_s >= REPORT_S}

    def give_up(self) -> None:
        while self._pending:
            self._pending.popitem()[1].over.set()


class _Stop:
    def __init__(self, robot: str, now_s: float) -> None:
        self.robot = robot
        self.since_s = now_s
        self.why = "no answer yet"
        self.confirmed = False
        self.over = threading.Event()
        """Confirmed, replaced or given up."""

    def send(self, session: Session) -> None:
        if not self.over.is_set() and status_in(session.ask(m.Stop(), TRY_S)).stopped:
            self.confirmed = True
            self.over.set()

    def insist(self, roster: Roster) -> None:
        while not self.over.is_set():
            try:
                with contextlib.closing(Session(roster.locate(self.robot))) as session:
                    self.send(session)
            except FAILURES as error:
                self.why = str(error)
            self.over.wait(REPORT_S)


def _follow_up(stops: list[_Stop], roster: Roster) -> None:
    time.sleep(WARM_S)
    for stop in stops:
        if not stop.over.is_set():
            threading.Thread(target=stop.insist, args=(roster,), name="stop", daemon=True).start()


async def _count(stops: list[_Stop], until_s: float) -> dict[str, int]:
    while not all(stop.confirmed for stop in stops) and time.monotonic() < until_s:
        await asyncio.sleep(0.01)
    return {"asked": len(stops), "confirmed": sum(stop.confirmed for stop in stops)}
