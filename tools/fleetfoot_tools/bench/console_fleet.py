"""Many stand-in robots behind one port. Each has a key file, and so a connection of its own."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

import msgspec

from fleetfoot.link import messages as m
from fleetfoot.link.codec import encode
from fleetfoot.link.keys import Credentials, KeyStore, new_keypair, write_key_file
from fleetfoot.link.listener import Listener, Peer
from fleetfoot.link.status import Status

_decode = msgspec.msgpack.Decoder(m.Request).decode


class StandIns:
    """They answer any request with a status that has changed since the last, and obey a stop."""

    def __init__(self, folder: Path, count: int) -> None:
        self.names = [f"robot-{number}" for number in range(1, count + 1)]
        self.stopped: set[str] = set()
        self.deaf: set[str] = set()
        self.environment = os.environ | {
            "XDG_CONFIG_HOME": str(folder),
            "FLEETFOOT_RUN_DIR": str(folder / "run"),
            "FLEETFOOT_REGISTRY_KEY": "",
        }
        """In which a console finds these robots and no others."""
        self._folder = folder
        self._keys = KeyStore(folder / "keys")

    @contextlib.contextmanager
    def running(self) -> Iterator["StandIns"]:
        public_key, secret_key = new_keypair()
        self._keys.enrol("operator", public_key)
        port: Future[int] = Future()
        finished = threading.Event()
        thread = threading.Thread(target=asyncio.run, args=(self._serve(port, finished),))
        thread.start()
        try:
            (imported := self._folder / "fleetfoot" / "robots").mkdir(parents=True)
            for name in self.names:
                key = Credentials(
                    server=name,
                    address=f"127.0.0.1:{port.result(60)}",
                    server_public_key=self._keys.server_key().public_key,
                    name="operator",
                    secret_key=secret_key,
                )
                write_key_file(imported / f"{name}.key", key)
            yield self
        finally:
            finished.set()
            thread.join()

    def on_request(self, peer: Peer, data: bytes) -> None:
        request, now_s = _decode(data), time.monotonic()
        if (robot := request.robot) in self.deaf:
            return
        if isinstance(request.body, m.Stop):
            self.stopped.add(robot)
        stopped = robot in self.stopped
        status = Status(
            robot=robot,
            mode="stopped" if stopped else "teleop",
            armed=not stopped,
            stopped=stopped,
            reason=f"clearance {now_s % 1:.3f} m, under 1.00 m",
            battery=1 - now_s % 50 / 50,
        )
        reply = m.Reply(
            robot=robot, sequence=request.sequence, epoch="0", clock_s=now_s, status=status
        )
        self._listener.send(peer, encode(reply))

    def on_revoked(self, peer: Peer) -> None:
        """No key is ever revoked here."""

    async def _serve(self, port: Future[int], finished: threading.Event) -> None:
        self._listener = Listener(self, m.MAX_REQUEST_BYTES, rest_s=0.0)
        with contextlib.closing(self._listener):
            port.set_result(self._listener.listen_remotely("127.0.0.1:0", self._keys))
            await asyncio.to_thread(finished.wait)
