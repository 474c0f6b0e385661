"""The robot's end of the operator link: joins the transport, the arbiter and the log reader."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fleetfoot.errors import InputError
from fleetfoot.link import messages as m
from fleetfoot.link.agent import Agent, Content, Office
from fleetfoot.link.arbiter import Arbiter
from fleetfoot.link.codec import Decoder, encode
from fleetfoot.link.keys import KeyStore
from fleetfoot.link.listener import Listener, Peer
from fleetfoot.link.logs import LogReader, Outcome
from fleetfoot.link.places import socket_dir
from fleetfoot.link.rate import Quota
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.settings import LinkSettings, check_name

log = logging.getLogger(__name__)
TICK_S = 0.05
NOISE = ("rate", "malformed", "version", "revoked")


class LinkServer:
    """A context manager, entered on the event loop that runs the agent."""

    def __init__(
        self,
        robot: str,
        agent: Agent,
        settings: LinkSettings,
        *,
        state_dir: Path,
        log_dir: Path | None = None,
        office: Office | None = None,
        on_refusal: Callable[[str], None] = lambda code: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.socket_path = socket_dir() / f"{check_name(robot, 'a robot')}.sock"
        self.port: int | None = None
        self._robot = robot
        self._settings = settings
        self._keys = KeyStore(state_dir / "keys")
        self._log_dir = log_dir
        self._office = office
        self._pending: set[asyncio.Task[None]] = set()
        self._on_refusal = on_refusal
        self._clock = clock
        self._epoch = secrets.token_hex(8)
        self._arbiter = Arbiter(agent, self._epoch)
        self._quota = Quota()
        self._decoder = Decoder(m.Request, m.VERSION)
        self._logs: LogReader | None = None

    def __enter__(self) -> LinkServer:
        self._loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as cleanup:
            self._listener = Listener(self, m.MAX_REQUEST_BYTES, on_jam=self._on_jam)
            cleanup.callback(self._listener.close)
            self._listener.listen_locally(self.socket_path)
            if self._settings.listen:
                self.port = self._listener.listen_remotely(self._settings.listen, self._keys)
            if self._log_dir:
                self._logs = cleanup.enter_context(contextlib.closing(LogReader(self._log_dir)))
            self._cleanup = cleanup.pop_all()
        self._tick()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._cleanup.close()

    def on_request(self, peer: Peer, data: bytes) -> None:
        now_s = self._clock()
        sequence = m.UNKNOWN_SEQUENCE
        try:
            request = self._decoder.decode(data)
            sequence = request.sequence
            self._serve(peer, request, now_s)
        except Exception as error:
            # Whatever went wrong, the link must be there for the stop that follows.
            self._refuse(peer, sequence, _as_refusal(error, peer))

    def on_revoked(self, peer: Peer) -> None:
        self._refuse(peer, m.UNKNOWN_SEQUENCE, RefusedError("revoked", "this key was revoked"))

    def _on_jam(self) -> None:
        """A stop may be stuck in it. Whoever can cause a jam could as well have sent one."""
        if self._arbiter.status().armed:
            self._arbiter.stop("a jam on the operator link", self._clock())

    def _serve(self, peer: Peer, request: m.Request, now_s: float) -> None:
        body = request.body
        if isinstance(body, m.Stop):
            # Ahead of every check: a needless stop costs less than a missed one.
            self._arbiter.stop(peer.name, now_s)
        else:
            self._decoder.check_version(request.version)
            if not self._quota.admits(peer.name, peer.route, now_s):
                raise RefusedError("rate", "too many requests")
        if request.robot != self._robot:
            raise RefusedError("wrong_robot", f"this is {self._robot}, not {request.robot!r}")
        if self._office is not None:
            self._office.heard(peer.name)
        if isinstance(body, m.ListLogs | m.ReadLog):
            if self._logs is None:
                raise RefusedError("no_such_log", "recording is switched off")
            self._logs.submit(body, functools.partial(self._log_ready, peer, request.sequence))
            return
        if not isinstance(body, m.Stop | m.GetStatus | m.Query):
            self._arbiter.command(peer.name, request, now_s)
        content: Content | Awaitable[Content] = {}
        if isinstance(body, m.Change | m.Query):
            if self._office is None:
                raise RefusedError("unavailable", "this robot keeps no missions or site")
            content = self._office.answer(body, request, peer.name)
        if isinstance(content, dict):
            self._reply(peer, request.sequence, status=self._arbiter.status(), **content)
        else:
            task = self._loop.create_task(self._reply_later(peer, request, content))
            self._pending.add(task)
            task.add_done_callback(self._pending.discard)

    async def _reply_later(self, peer: Peer, request: m.Request, work: Awaitable[Content]) -> None:
        try:
            with self._arbiter.answering(peer.name, request):
                content = await work
            self._reply(peer, request.sequence, status=self._arbiter.status(), **content)
        except Exception as error:
            self._refuse(peer, request.sequence, _as_refusal(error, peer))

    def _log_ready(self, peer: Peer, sequence: int, outcome: Outcome) -> None:
        def answer() -> None:
            if isinstance(outcome, RefusedError):
                self._refuse(peer, sequence, outcome)
            elif isinstance(outcome, bytes):
                self._reply(peer, sequence, chunk=outcome)
            else:
                self._reply(peer, sequence, logs=outcome)

        with contextlib.suppress(RuntimeError):  # The loop closed while the disk was busy.
            self._loop.call_soon_threadsafe(answer)

    def _refuse(self, peer: Peer, sequence: int, refusal: RefusedError) -> None:
        self._on_refusal(refusal.code)
        if refusal.code in NOISE and not self._quota.worth_answering(peer.name, self._clock()):
            return
        self._reply(peer, sequence, refusal=m.Refusal(refusal.code, str(refusal)))

    def _reply(self, peer: Peer, sequence: int, **content: Any) -> None:
        reply = m.Reply(
            robot=self._robot,
            sequence=sequence,
            epoch=self._epoch,
            clock_s=self._clock(),
            **content,
        )
        self._listener.send(peer, encode(reply))

    def _tick(self) -> None:
        self._timer = self._loop.call_later(TICK_S, self._tick)
        self._arbiter.tick(self._clock())


def _as_refusal(error: Exception, peer: Peer) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, InputError):
        return RefusedError("invalid", str(error))
    log.error("A request from %s failed", peer.name, exc_info=error)
    return RefusedError("internal", "see the agent's log")
