"""Decides each request and passes it to the agent. Time is an argument, with no I/O."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from fleetfoot.link import messages as m
from fleetfoot.link.agent import Agent
from fleetfoot.link.authority import Freshness, Lease, Session
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import Status


class Arbiter:
    def __init__(self, agent: Agent, epoch: str) -> None:
        self._agent = agent
        self._freshness = Freshness(epoch)
        self._lease = Lease()
        self._kept_waiting: list[Session] = []

    def status(self) -> Status:
        owner = self._lease.owner
        return msgspec.structs.replace(self._agent.status(), owner=owner and owner.operator)

    def tick(self, now_s: float) -> None:
        if self._lease.owner in self._kept_waiting:
            self._lease.renew(now_s)
        if lost := self._lease.lapse(now_s):
            self._agent.handover("lapsed", lost.operator)

    @contextmanager
    def answering(self, operator: str, request: m.Request) -> Iterator[None]:
        """An owner who waits for a change to be saved, with the robot at rest, is not silent."""
        changing = isinstance(request.body, m.Change) and _needs_lease(request.body)
        session = Session(operator, request.session)
        self._kept_waiting += [session] * changing
        try:
            yield
        finally:
            if changing:
                self._kept_waiting.remove(session)

    def stop(self, operator: str, now_s: float) -> None:
        self._agent.stop(operator)
        self._freshness.note_stop(now_s)
        self._lease.end(f"{operator} stopped the robot")

    def command(self, operator: str, request: m.Request, now_s: float) -> None:
        """Raises RefusedError, in which case the robot's motion is unchanged.

        A `Change` is only admitted here, and left for the office to carry out.
        """
        self.tick(now_s)
        session, body = Session(operator, request.session), request.body
        leased = _needs_lease(body)
        if leased:
            self._lease.require(session, now_s)
        self._freshness.admit(session, request, now_s)
        if leased:
            self._lease.renew(now_s)
        if isinstance(body, m.Acquire):
            if self._lease.owner is None and not body.takeover:
                self._spare_mission()
            if how := self._lease.acquire(session, body.takeover, now_s):
                self._agent.handover(how, operator)
        elif isinstance(body, m.Release):
            self._lease.end("the lease was released")
            self._agent.handover("released", operator)
        elif isinstance(body, m.Order):
            self._agent.obey(body, operator)
        elif not isinstance(body, m.Renew | m.Change):
            raise RefusedError("malformed", f"{type(body).__name__} is not a command")

    def _spare_mission(self) -> None:
        """Taking control pauses a mission, so one that runs by itself counts as an owner."""
        run = self._agent.status().mission
        if run is not None and run.under_way and run.when_link_lost == "continue":
            raise RefusedError("owned", f"the mission {run.name} has control")


def _needs_lease(body: m.RequestBody) -> bool:
    if isinstance(body, m.SaveFile | m.DeleteFile):
        # A run drives its own copy, so a stored mission bears on no motion.
        return body.kind != "mission"
    return not isinstance(body, m.Acquire | m.Disarm | m.Pause | m.Correct | m.MarkStop)
