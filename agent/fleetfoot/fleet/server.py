"""A registry server. All that it knows is in the database, so any number can share one."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from fleetfoot.fleet import messages as m
from fleetfoot.fleet.clerk import carry_out
from fleetfoot.fleet.database import Database, DatabaseError
from fleetfoot.fleet.mirror import Mirror
from fleetfoot.fleet.neighbours import Neighbourhood
from fleetfoot.fleet.store import Store
from fleetfoot.link.codec import Decoder, encode
from fleetfoot.link.keys import LOCAL
from fleetfoot.link.listener import Listener, Peer
from fleetfoot.link.messages import UNKNOWN_SEQUENCE, Refusal
from fleetfoot.link.rate import Quota
from fleetfoot.link.refusal import RefusedError
from fleetfoot.link.server import NOISE

log = logging.getLogger(__name__)
WAITING_PER_KEY, WAITING = 8, 128


class RegistryServer:
    """A context manager, entered on a running event loop."""

    def __init__(self, database: str, socket_path: Path, listen: str = "") -> None:
        self.listen = listen
        """Once entered, with the port that was really taken."""
        self._database = database
        self._socket_path = socket_path
        self._decoder = Decoder(m.Request, m.VERSION)
        self._quota = Quota()
        self._watchers: dict[str, Peer] = {}
        self._neighbourhood = Neighbourhood()
        self._waiting: Counter[str] = Counter()

    def __enter__(self) -> RegistryServer:
        self._loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as cleanup:
            self._store = Store(Database(self._database, create=True))
            mirrored = Store(Database(self._database, create=False))
            cleanup.callback(self._store.database.close)
            cleanup.callback(mirrored.database.close)
            self._store.open(create=True)
            self._mirror = Mirror(
                mirrored, lambda revisions: self._loop.call_soon_threadsafe(self._push, revisions)
            )
            cleanup.callback(self._mirror.close)
            self._clerk = ThreadPoolExecutor(1, "clerk")
            cleanup.callback(self._clerk.shutdown, cancel_futures=True)
            # There is no control loop here to leave time for.
            self._listener = Listener(self, m.MAX_REQUEST_BYTES, rest_s=0.0)
            cleanup.callback(self._listener.close)
            self._listener.listen_locally(self._socket_path)
            if self.listen:
                port = self._listener.listen_remotely(self.listen, self._mirror)
                self.listen = f"{self.listen.rpartition(':')[0]}:{port}"
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def on_request(self, peer: Peer, data: bytes) -> None:
        sequence, now_s = UNKNOWN_SEQUENCE, time.monotonic()
        try:
            request = self._decoder.decode(data)
            sequence = request.sequence
            self._decoder.check_version(request.version)
            if not self._quota.admits(peer.name, peer.route, now_s):
                raise RefusedError("rate", "too many requests")
            _check_right(peer.name, request.body)
            if not self._mirror.is_current(now_s):
                # An answer from memory could confirm an old epoch, or admit a revoked key.
                raise RefusedError("unavailable", "the server has lost its database")
            self._serve(peer, sequence, request.body)
        except Exception as error:
            self._refuse(peer, sequence, error)

    def on_revoked(self, peer: Peer) -> None:
        self._refuse(peer, UNKNOWN_SEQUENCE, RefusedError("revoked", "this key was revoked"))

    def _serve(self, peer: Peer, sequence: int, body: m.RequestBody) -> None:
        mirror = self._mirror
        if isinstance(body, m.Heartbeat):
            self._watchers[body.robot] = peer
            mirror.reports[body.robot] = m.Report(time.time(), body.health)
            latest = mirror.latest.get(body.robot)
            near = self._neighbourhood.meet(body.robot, body.health.place, time.monotonic())
            self._reply(peer, sequence, revisions=(latest,) if latest else (), neighbours=near)
        elif isinstance(body, m.Resolve) and (bundle := mirror.bundles.get(body.handle)):
            self._reply(peer, sequence, bundle=bundle)
        elif self._waiting[peer.name] >= WAITING_PER_KEY or self._waiting.total() >= WAITING:
            raise RefusedError("rate", "the database is busy")
        else:
            self._waiting[peer.name] += 1
            job = self._loop.run_in_executor(
                self._clerk, carry_out, self._store, body, peer.name, time.time()
            )
            job.add_done_callback(functools.partial(self._finish, peer, sequence, body))

    def _finish(
        self, peer: Peer, sequence: int, body: m.RequestBody, job: asyncio.Future[dict[str, Any]]
    ) -> None:
        self._waiting -= Counter([peer.name])
        if job.cancelled():
            return
        if error := job.exception():
            self._refuse(peer, sequence, error)
            return
        content = job.result()
        if isinstance(body, m.Members):
            content.update(
                server_public_key=self._mirror.server_key().public_key, listen=self.listen
            )
        if isinstance(body, m.Register | m.Enrol | m.Revoke):
            self._mirror.wake()
        self._reply(peer, sequence, **content)

    def _push(self, revisions: list[m.Revision]) -> None:
        for revision in revisions:
            peer = self._watchers.get(revision.robot)
            if peer and peer.name in self._mirror.enrolled():
                self._reply(peer, m.PUSH)

    def _refuse(self, peer: Peer, sequence: int, error: BaseException) -> None:
        if isinstance(error, RefusedError):
            refusal = Refusal(error.code, str(error))
        elif isinstance(error, DatabaseError):
            log.error("%s", error)
            refusal = Refusal("unavailable", "the server cannot use its database; see its log")
        else:
            log.error("A request from %s failed", peer.name, exc_info=error)
            refusal = Refusal("internal", "see the registry's log")
        if refusal.code not in NOISE or self._quota.worth_answering(peer.name, time.monotonic()):
            self._reply(peer, sequence, refusal=refusal)

    def _reply(self, peer: Peer, sequence: int, **content: Any) -> None:
        self._listener.send(peer, encode(m.Reply(version=m.VERSION, sequence=sequence, **content)))


def _check_right(sender: str, body: m.RequestBody) -> None:
    """Operators may do all but speak for a robot. A robot reaches only its own record."""
    role, _, name = sender.partition(":")
    if sender == LOCAL or role == "operator":
        if isinstance(body, m.Heartbeat):
            raise RefusedError("forbidden", "a heartbeat needs the robot's own key")
    elif not isinstance(body, m.Resolve) and getattr(body, "robot", None) != name:
        raise RefusedError("forbidden", f"the key of the robot {name} reaches only its own record")
