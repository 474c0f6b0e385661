"""Each driver's work on a frame, from its bytes to the array that the Navigator takes.

The floor is a copy of the bytes that come in and of those that go out. A maker's library that is
not installed is passed over.
"""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fleetfoot.robot.loading import load_robot
from fleetfoot_drivers.dds import codec as cdr
from fleetfoot_drivers.livox.packets import Sweeps as LivoxSweeps
from fleetfoot_drivers.pointcloud import cloud_points, cloud_times
from fleetfoot_drivers.ros.readings import depth_metres
from fleetfoot_drivers.ros1 import codec as ros1
from fleetfoot_tools.bench.table.budgets import Row, against_copy
from fleetfoot_tools.bench.timing import timed_ms
from fleetfoot_tools.sim.wire import messages

Add = Callable[[bytes], object]
_CLOUD, _IMAGE = "sensor_msgs/PointCloud2", "sensor_msgs/Image"
_LIVOX_POINTS = 96
_VELODYNE_TYPES = {
    "VelodynePacket": "builtin_interfaces/Time stamp\nuint8[1206] data",
    "VelodyneScan": "std_msgs/Header header\nVelodynePacket[] packets",
}


def rows(data: Path | None) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for count in (2_000, 200_000):
        points = rng.uniform(0.1, 1, (count, 4)).astype(np.float32)
        cloud = messages.cloud(1.0, "lidar", points)
        wire = cdr.encode(_CLOUD, cloud)
        cloud.header.seq = 0  # All that ROS 1 adds.
        old = ros1.encode(cloud)
        for name, decode in (
            ("ros2 and unitree", partial(cdr.decode, _CLOUD, wire)),
            ("ros1", partial(ros1.decode, cdr.ros_name(_CLOUD), old)),
        ):
            work = partial(_cloud, decode)
            yield against_copy(f"{name} cloud, {count:,} points", work, len(wire) + points.nbytes)
        packets = _livox_packets(count)
        work = partial(_fed, LivoxSweeps(0.1, "").add, packets)
        yield against_copy(f"livox, {count:,} points", work, sum(map(len, packets)) + 24 * count)
    camera = next(mount for mount in load_robot("g1").mounts if mount.kind == "depth")
    for width, height in ((160, 120), (1280, 720)):
        depth_m = rng.uniform(0.5, 5, (height, width)).astype(np.float32)
        wire = cdr.encode(_IMAGE, messages.depth_image(1.0, camera, depth_m))
        work = partial(_depth, wire)
        yield against_copy(f"ros depth, {width} x {height}", work, len(wire) + depth_m.nbytes)
    if data:
        yield from _recorded(data / "recordings")


def _cloud(decode: Callable[[], Any]) -> object:
    cloud = decode()
    return cloud_points(cloud), cloud_times(cloud)


def _depth(wire: bytes) -> object:
    return depth_metres(cdr.decode(_IMAGE, wire))


def _livox_packets(points: int) -> list[bytes]:
    """One sweep, and the first packet of the next."""
    body, count = struct.pack("<3iBx", 1500, -700, 90, 40) * _LIVOX_POINTS, points // _LIVOX_POINTS
    head = struct.Struct("<xHHH3xB17xQ")
    stamps_ns = np.linspace(0, 10**8, count + 1, dtype=np.int64)[:-1].tolist()
    return [
        head.pack(head.size + len(body), 4750, _LIVOX_POINTS, 1, stamp_ns) + body
        for stamp_ns in (*stamps_ns, 10**8)
    ]


def _recorded(folder: Path) -> Iterator[Row]:
    if find_spec("velodyne_decoder"):
        from fleetfoot_drivers.velodyne import Sweeps as VelodyneSweeps

        scans = _messages(folder / "velodyne" / "vlp16_ros2")
        packets = [packet.data.tobytes() for scan in scans for packet in scan.packets]
        yield _beside_maker("velodyne", lambda: VelodyneSweeps().add, _velodynes_own, packets)
    if find_spec("ouster"):
        from fleetfoot_drivers.ouster import Sweeps as OusterSweeps

        found = _messages(folder / "ouster" / "512x10_raw.bag")
        (metadata,) = (message.data for message in found if hasattr(message, "data"))
        packets = [m.buf.tobytes() for m in found if hasattr(m, "buf") and len(m.buf) > 100]
        own = partial(_ousters_own, metadata)
        yield _beside_maker("ouster", lambda: OusterSweeps(metadata).add, own, packets)


def _messages(path: Path) -> list[Any]:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in _VELODYNE_TYPES.items():
        store.register(get_types_from_msg(fields, f"velodyne_msgs/msg/{name}"))
    with AnyReader([path], default_typestore=store) as bag:
        return [bag.deserialize(raw, each.msgtype) for each, _, raw in bag.messages()]


def _fed(add: Add, packets: list[bytes]) -> object:
    return list(map(add, packets))


def _beside_maker(
    name: str, ours: Callable[[], Add], theirs: Callable[[], Add], packets: list[bytes]
) -> Row:
    """Each run has a new decoder, as one may drop packets that it has seen."""
    ours_ms, theirs_ms = (
        median(timed_ms(partial(_fed, start(), packets)) for _ in range(7))
        for start in (ours, theirs)
    )
    return Row(f"{name}, a recording", ours_ms, theirs_ms / 2, "half of its library alone")


def _velodynes_own() -> Add:
    import velodyne_decoder

    decoder = velodyne_decoder.StreamDecoder(velodyne_decoder.Config())
    return lambda packet: decoder.decode(3600.0, bytearray(packet))


def _ousters_own(metadata: str) -> Add:
    from ouster.sdk import core

    info = core.SensorInfo(metadata)
    layout, batcher, frame = core.PacketFormat(info), core.FrameBatcher(info), core.LidarFrame(info)
    to_points = core.XYZLutFloat(info)

    def add(data: bytes) -> object:
        packet = core.LidarPacket(layout)
        packet.buf[:], packet.host_timestamp = np.frombuffer(data, np.uint8), 1
        return to_points(frame) if batcher.batch(packet, frame) else None

    return add
