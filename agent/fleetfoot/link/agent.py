"""What the link asks of the process that drives the robot."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import Any, Literal, Protocol

from fleetfoot.link.messages import Change, Order, Query, Request
from fleetfoot.link.status import Status

Handover = Literal["acquired", "takeover", "released", "lapsed"]


class Agent(Protocol):
    """Every method is called on the event loop, and must not wait on a disk or a thread."""

    def status(self) -> Status:
        """The state now, already showing the effect of every order obeyed so far."""

    def stop(self, operator: str) -> None:
        """Send zero to the base before returning, disarm and latch. Cheap when already latched."""

    def obey(self, order: Order, operator: str) -> None:
        """Carry out the order, or raise `RefusedError("not_now", why)`."""

    def handover(self, how: Handover, operator: str) -> None:
        """Log that `operator` gained or lost the lease, end teleop, and pause any goal."""


Content = dict[str, Any]
"""Fields of a reply."""


class Office(Protocol):
    """Serves all that is not motion: the live view, events, files, teaching and the site fix."""

    def heard(self, operator: str) -> None:
        """Called for each request, as a sign that the link to this operator is up."""

    def answer(
        self, body: Change | Query, request: Request, operator: str
    ) -> Content | Awaitable[Content]:
        """Called on the event loop. It, or what it returns, raises RefusedError or InputError."""
