"""A ROS 1 robot with its own master, which keeps its last command for ever."""

import asyncio
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from typing import Any

from fleetfoot.errors import InputError
from fleetfoot.robot.derived import Robot
from fleetfoot_drivers.dds import codec as cdr_codec
from fleetfoot_drivers.ros.topics import absolute
from fleetfoot_drivers.ros1 import codec, rpc
from fleetfoot_drivers.ros1.node import Node
from fleetfoot_drivers.ros1.tcpros import MalformedError
from fleetfoot_drivers.ros1.topics import Publisher, Subscriber
from fleetfoot_drivers.simulated.wire import Command
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.wire.ros1_master import Master
from fleetfoot_tools.sim.wire.topics import TopicEmulator

PORT = 11397
"""Not ROS's own, so that an agent meant for the emulator cannot find a real master."""
_KINDS = {"clouds": "PointCloud2", "scans": "LaserScan", "depth_images": "Image"}


class Ros1Emulator(TopicEmulator):
    def __init__(self, simulation: Simulation, robot: Robot, base: dict[str, Any]) -> None:
        super().__init__(simulation, robot, {**base, "master": f"http://127.0.0.1:{PORT}"})
        self._kind = f"geometry_msgs/msg/Twist{'Stamped' if self.options.stamped else ''}"
        self._twists: deque[tuple[threading.Thread, bytes]] = deque()
        kinds = {
            self.options.odometry: "nav_msgs/msg/Odometry",
            self.options.tf: "tf2_msgs/msg/TFMessage",
        }
        for table, name in _KINDS.items():
            kinds |= dict.fromkeys(getattr(self.options, table).values(), f"sensor_msgs/msg/{name}")
        self._publishers = {
            topic: Publisher(absolute(topic), codec.message_type(kind))
            for topic, kind in kinds.items()
        }

    async def connect(self, stack: AsyncExitStack) -> None:
        try:
            stack.enter_context(rpc.serving(Master().server(), "lo", PORT))
        except OSError as error:
            raise InputError(f"cannot start a ROS master on port {PORT}: {error}") from None
        mux = Subscriber(absolute(self.options.command), codec.message_type(self._kind), self._keep)
        node = Node("emulator", "lo", self.options.master, [*self._publishers.values()], [mux])
        stack.callback(node.close, rpc.TIMEOUT_S)
        await asyncio.to_thread(node.registered.wait, rpc.TIMEOUT_S)

    def _keep(self, data: bytes | MalformedError) -> None:
        if isinstance(data, bytes):  # Each publisher has a thread, which therefore names it.
            self._twists.append((threading.current_thread(), data))

    def receive(self) -> Iterator[Command]:
        while self._twists:
            sender, data = self._twists.popleft()
            with suppress(ValueError):
                yield from self.twist_command(sender, codec.decode(self._kind, data))

    def write(self, topic: str, kind: str, cdr: bytes) -> None:
        message = cdr_codec.store().cdr_to_ros1(cdr, cdr_codec.ros_name(kind))
        self._publishers[topic].send(bytes(message))
