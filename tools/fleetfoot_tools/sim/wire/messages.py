"""ROS 2 and Unitree messages, made from what the simulation knows."""

import math
from functools import cache
from typing import Any

import numpy as np

from fleetfoot.arrays import Doubles, Floats
from fleetfoot.command import Twist
from fleetfoot.robot.derived import Mount
from fleetfoot_drivers.dds import codec
from fleetfoot_drivers.dds.definitions import DEFINITIONS, members

_POINT = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "ring", "time"],
        "formats": ["f4", "f4", "f4", "f4", "u2", "f4"],
        "offsets": [0, 4, 8, 16, 20, 24],
        "itemsize": 32,
    }
)
"""As a Go2 sends it."""
_DATATYPES = {"float32": 7, "uint16": 4}


def message(kind: str, /, **fields: Any) -> Any:
    """Members that are not given are zero or empty."""
    return codec.store().types[codec.ros_name(kind)](**{**_blank(kind), **fields})


@cache
def _blank(kind: str) -> dict[str, Any]:
    blank: dict[str, Any] = {}
    for name, inner, length in members(kind):
        if inner in DEFINITIONS:
            blank[name] = message(inner) if length is None else [message(inner)] * length
        elif length is None:
            blank[name] = "" if inner == "string" else 0
        else:
            blank[name] = np.zeros(length, inner)
    return blank


def stamp(stamp_s: float, kind: str = "builtin_interfaces/Time") -> Any:
    sec, nanosec = divmod(round(stamp_s * 1e9), 10**9)
    return message(kind, sec=sec, nanosec=nanosec)


def header(stamp_s: float, frame: str) -> Any:
    return message("std_msgs/Header", stamp=stamp(stamp_s), frame_id=frame)


def quaternion(pose: Doubles) -> tuple[float, float, float, float]:
    """x, y, z and w, for a body that is not pointing straight up or down."""
    roll, pitch = math.atan2(pose[2, 1], pose[2, 2]), -math.asin(pose[2, 0])
    halves = roll / 2, pitch / 2, math.atan2(pose[1, 0], pose[0, 0]) / 2
    (cr, cp, cy), (sr, sp, sy) = map(math.cos, halves), map(math.sin, halves)
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def placed(pose: Doubles) -> Any:
    x, y, z, w = quaternion(pose)
    return message(
        "geometry_msgs/Pose",
        position=message("geometry_msgs/Point", x=pose[0, 3], y=pose[1, 3], z=pose[2, 3]),
        orientation=message("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w),
    )


def odometry(stamp_s: float, pose: Doubles, twist: Twist) -> Any:
    moving = message(
        "geometry_msgs/Twist",
        linear=message("geometry_msgs/Vector3", x=twist[0], y=twist[1]),
        angular=message("geometry_msgs/Vector3", z=twist[2]),
    )
    return message(
        "nav_msgs/Odometry",
        header=header(stamp_s, "odom"),
        child_frame_id="base_link",
        pose=message("geometry_msgs/PoseWithCovariance", pose=placed(pose)),
        twist=message("geometry_msgs/TwistWithCovariance", twist=moving),
    )


def transform(stamp_s: float, parent: str, child: str, place: tuple[float, float, float]) -> Any:
    x, y, yaw = place
    move = message(
        "geometry_msgs/Transform",
        translation=message("geometry_msgs/Vector3", x=x, y=y),
        rotation=message("geometry_msgs/Quaternion", z=math.sin(yaw / 2), w=math.cos(yaw / 2)),
    )
    link = message(
        "geometry_msgs/TransformStamped",
        header=header(stamp_s, parent),
        child_frame_id=child,
        transform=move,
    )
    return message("tf2_msgs/TFMessage", transforms=[link])


def cloud(stamp_s: float, frame: str, points: Floats) -> Any:
    packed = np.zeros(len(points), _POINT)
    for name, column in zip(("x", "y", "z", "intensity"), points.T, strict=False):
        packed[name] = column
    packed["intensity"] *= 255
    fields = [
        message(
            "sensor_msgs/PointField", name=name, offset=at, datatype=_DATATYPES[kind.name], count=1
        )
        for name, (kind, at, *_) in (_POINT.fields or {}).items()
    ]
    return message(
        "sensor_msgs/PointCloud2",
        header=header(stamp_s, frame),
        height=1,
        width=len(packed),
        fields=fields,
        point_step=_POINT.itemsize,
        row_step=packed.nbytes,
        data=packed.view(np.uint8),
    )


def scan(stamp_s: float, mount: Mount, ranges: Floats) -> Any:
    right, left = mount.azimuth_rad
    return message(
        "sensor_msgs/LaserScan",
        header=header(stamp_s, mount.name),
        angle_min=right,
        angle_max=left,
        angle_increment=(left - right) / (len(ranges) - 1),
        range_min=mount.range_m[0],
        range_max=mount.range_m[1],
        ranges=ranges,
    )


def depth_image(stamp_s: float, mount: Mount, depth_m: Floats) -> Any:
    millimetres = np.rint(np.nan_to_num(depth_m, posinf=0) * 1000).clip(0, 65535).astype("<u2")
    return message(
        "sensor_msgs/Image",
        header=header(stamp_s, f"{mount.name}_optical_frame"),
        height=depth_m.shape[0],
        width=depth_m.shape[1],
        encoding="16UC1",
        step=2 * depth_m.shape[1],
        data=millimetres.ravel().view(np.uint8),
    )
