"""The emulator for the `simulated` driver, behind its local sockets."""

import asyncio
import math
import socket
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, suppress

import msgspec

from fleetfoot.errors import InputError
from fleetfoot_drivers.simulated import wire
from fleetfoot_tools.sim.emulator import Emulator
from fleetfoot_tools.sim.localiser import SimulatedLocaliser
from fleetfoot_tools.sim.simulation import Frame, Simulation
from fleetfoot_tools.sim.world import Placement

_BACKLOG_BYTES = 2**22


class Server(Emulator):
    """The base holds its last command, so only a stop stops it."""

    def __init__(
        self,
        simulation: Simulation,
        socket_name: str = wire.DEFAULT_SOCKET,
        *,
        localiser: bool = False,
    ) -> None:
        super().__init__(simulation)
        self.localiser = SimulatedLocaliser(simulation) if localiser else None
        self.base = {"driver": "simulated", "socket": socket_name}
        self.tamper: Callable[[wire.Report], wire.Report | None] = lambda report: report
        """Changes or drops what goes to the agent, to inject a fault."""
        self._reports, self._commands = wire.addresses(socket_name)
        self._clients: list[asyncio.StreamWriter] = []

    async def connect(self, stack: AsyncExitStack) -> None:
        self._inbox = self._bind(stack)
        server = await asyncio.start_unix_server(
            lambda _, writer: self._clients.append(writer), self._reports
        )
        stack.callback(self._reports.unlink, missing_ok=True)
        stack.callback(server.close)
        stack.callback(self._hang_up)

    def _hang_up(self) -> None:
        for client in self._clients:
            client.transport.abort()

    def _bind(self, stack: AsyncExitStack) -> socket.socket:
        self._commands.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
            if probe.connect_ex(str(self._commands)) == 0:
                raise InputError(f"A simulator is already at {self._commands}; use --socket NAME")
        self._commands.unlink(missing_ok=True)
        inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        stack.enter_context(inbox).bind(str(self._commands))
        stack.callback(self._commands.unlink, missing_ok=True)
        return inbox

    def receive(self) -> Iterator[wire.Command]:
        with suppress(BlockingIOError, msgspec.DecodeError):
            while True:
                command = wire.decode_command(self._inbox.recv(256))
                if all(map(math.isfinite, command.twist or ())):
                    yield command

    def publish(self, now_s: float, frames: list[Frame]) -> None:
        simulation = self.simulation
        self._report(wire.State(now_s, simulation.odometry_pose.tolist(), simulation.twist))
        for frame in frames:
            self._report(self._readings(frame))

    def publish_site(self, now_s: float, site_from_odom: Placement) -> None:
        self._report(wire.Located(site_from_odom))

    def _readings(self, frame: Frame) -> wire.Readings:
        t, data = self.zero_s + frame.t_s, frame.data
        return wire.Readings(frame.sensor, t, frame.pose.tolist(), data.shape, data.tobytes())

    def _report(self, report: wire.Report) -> None:
        self._clients = [client for client in self._clients if not client.is_closing()]
        if (tampered := self.tamper(report)) is not None:
            message = wire.encode_report(tampered)
            for client in self._clients:
                # A robot does not wait for a frozen listener.
                if client.transport.get_write_buffer_size() < _BACKLOG_BYTES:
                    client.write(message)
