"""Numbers requests, stamps them with the robot's clock and matches them to replies."""

from __future__ import annotations

import math
import os
import threading
import time
from typing import TypeVar

import msgspec

from fleetfoot.client.targets import Target
from fleetfoot.errors import InputError
from fleetfoot.link import messages as m
from fleetfoot.link.channel import Channel, UnreachableError
from fleetfoot.link.codec import Decoder, encode
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.status import Status
from fleetfoot.link.transfer import chunks

RESEND_S = 0.5
BACK_OFF_S = 0.01
STAMP_LIFE_S = 0.08
_REPLIES = Decoder(m.Reply, m.VERSION)
DISK_TIMEOUT_S = 15.0

Body = TypeVar("Body", bound=m.Body)


class Session:
    """One connection. Threads take turns."""

    def __init__(self, target: Target) -> None:
        self._robot = target.robot
        self._channel = Channel(target.route)
        self._lock = threading.RLock()
        self._token = os.urandom(16).hex()
        self._sequence = 0
        self._epoch, self._heard_s, self._stamped_s = "", 0.0, -math.inf

    def ask(self, body: m.RequestBody, timeout_s: float) -> m.Reply:
        """For a request that is harmless to repeat: sent again in case the connection broke."""
        with self._lock:
            return self._exchange(body, time.monotonic() + timeout_s, RESEND_S)

    def command(self, body: m.RequestBody, timeout_s: float) -> m.Reply:
        """For a request that is sent once, with a fresh stamp, or not at all."""
        deadline_s = time.monotonic() + timeout_s
        with self._lock:
            streaming = time.monotonic() - self._stamped_s < STAMP_LIFE_S
            if not (streaming and isinstance(body, m.Teleop)):
                self._exchange(m.GetStatus(), deadline_s, RESEND_S)
            return self._exchange(body, deadline_s, math.inf)

    def upload(self, content: bytes, timeout_s: float) -> None:
        """Follow with a `SaveFile`."""
        for chunk in chunks(content):
            self.ask(chunk, timeout_s)

    def close(self) -> None:
        with self._lock:
            self._channel.close()

    def _exchange(self, body: m.RequestBody, deadline_s: float, resend_s: float) -> m.Reply:
        first = self._sequence + 1
        while (now_s := time.monotonic()) < deadline_s:
            self._sequence += 1
            request = m.Request(
                robot=self._robot,
                session=self._token,
                sequence=self._sequence,
                epoch=self._epoch,
                heard_s=self._heard_s,
                body=body,
            )
            self._channel.send(encode(request))
            reply = self._await_reply(first, min(deadline_s, now_s + resend_s))
            if reply is None:
                continue
            if reply.refusal is None:
                return reply
            if reply.refusal.code != "rate":
                raise RefusedError(reply.refusal.code, reply.refusal.reason)
            time.sleep(BACK_OFF_S)
        raise UnreachableError("no answer")

    def _await_reply(self, first: int, until_s: float) -> m.Reply | None:
        while (left_s := until_s - time.monotonic()) > 0:
            if data := self._channel.receive(left_s):
                reply = _REPLIES.decode(data)
                if reply.sequence >= first or reply.sequence == m.UNKNOWN_SEQUENCE:
                    self._epoch, self._heard_s = reply.epoch, reply.clock_s
                    self._stamped_s = time.monotonic()
                    return reply
        return None


def status_in(reply: m.Reply) -> Status:
    if reply.status is None:
        raise RefusedError("malformed", "the reply carries no status")
    return reply.status


def checked(body: Body) -> Body:
    try:
        return msgspec.convert(msgspec.to_builtins(body), type(body))
    except msgspec.ValidationError as error:
        raise InputError(f"Cannot send {body}: {error}") from None
