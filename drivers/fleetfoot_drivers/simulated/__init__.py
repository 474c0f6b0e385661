"""The driver for `fleetfoot sim`, over local sockets."""

import asyncio
import os
import socket
import time
from functools import partial
from typing import Any

import msgspec

from fleetfoot.command import Twist
from fleetfoot.runtime.drivers import BaseDriver, Sink, StopLine
from fleetfoot_drivers.simulated import wire


class SimulatedDriver(BaseDriver):
    class Options(msgspec.Struct, frozen=True):
        socket: str = wire.DEFAULT_SOCKET

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._reports, self._commands = map(str, wire.addresses(options.socket))
        self._out = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)

    async def run(self, sink: Sink) -> None:
        import numpy as np  # Not at the top, since the guard imports this module.

        try:
            reader, writer = await asyncio.open_unix_connection(self._reports, limit=2**22)
        except OSError:
            raise ConnectionError(f"no simulator at {self._reports}; run `fleetfoot sim`") from None
        try:
            while True:
                length = int.from_bytes(await reader.readexactly(wire.LENGTH_BYTES), "little")
                match wire.decode_report(await reader.readexactly(length)):
                    case wire.State(t, pose, twist, mode, remote, driven, battery):
                        sink.state(t, pose, twist, mode, battery)
                        if remote:
                            sink.remote()
                        if driven is not None:
                            sink.driven(driven)
                    case wire.Readings(sensor, t, pose, shape, data, fingerprint):
                        readings = np.frombuffer(data, np.float32).reshape(shape)
                        sink.frame(sensor, t, readings, pose, fingerprint=fingerprint)
                    case wire.Located(site_from_odom):
                        sink.located(site_from_odom)
        except asyncio.IncompleteReadError:
            raise ConnectionError("the simulator has ended") from None
        finally:
            writer.close()

    def send(self, twist: Twist) -> None:
        self._command(twist)

    def stop(self) -> None:
        self._command(None)

    @classmethod
    def open_stop(cls, options: Any) -> StopLine:
        driver = cls(options)
        stop = partial(driver._command, None, from_guard=True)
        return StopLine(stop, partial(os.path.exists, driver._commands))

    def _command(self, twist: Twist | None, *, from_guard: bool = False) -> None:
        command = wire.Command(time.monotonic(), twist, from_guard)
        self._out.sendto(msgspec.msgpack.encode(command), self._commands)
