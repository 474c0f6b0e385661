"""The keys that say which ROS topics carry what. The guard imports this, so it needs no NumPy."""

from typing import Annotated

import msgspec

from fleetfoot.errors import InputError

CLOUD_KINDS = ("lidar", "depth")
_NAME = r"/?[A-Za-z][A-Za-z0-9_]*(/[A-Za-z0-9_]+)*"
Topic = Annotated[str, msgspec.Meta(pattern=rf"\A{_NAME}\Z", description="a topic, such as /odom")]
OptionalTopic = Annotated[
    str, msgspec.Meta(pattern=rf"\A({_NAME})?\Z", description='a topic, or "" for none')
]


class Topics(msgspec.Struct, frozen=True, kw_only=True):
    """Each table maps a sensor of the descriptor to its topic."""

    odometry: Topic = "/odom"
    clouds: dict[str, Topic] = {}
    scans: dict[str, Topic] = {}
    depth_images: dict[str, Topic] = {}
    camera_infos: dict[str, Topic] = {}
    """By default, `camera_info` beside the depth image."""
    colour_images: dict[str, Topic] = {}
    """Registered to the depth image of the same sensor."""
    goal: OptionalTopic = ""
    path: OptionalTopic = ""
    manual: OptionalTopic = ""
    """The twists that a person commands, which shadow mode records."""
    manual_stamped: bool = False
    tf: OptionalTopic = "/tf"
    tf_static: OptionalTopic = "/tf_static"
    site_frame: str = "map"
    """The frame in which a localiser places odometry on `tf`. Empty ignores any localiser."""

    def __post_init__(self) -> None:
        for name in {*self.camera_infos, *self.colour_images} - set(self.depth_images):
            raise InputError(f"the camera {name!r} also needs a topic under depth_images")

    def sensors(self) -> list[tuple[str, tuple[str, ...]]]:
        tables = (
            (self.clouds, CLOUD_KINDS),
            (self.scans, ("scan",)),
            (self.depth_images, ("depth",)),
        )
        return [(name, kinds) for table, kinds in tables for name in table]


def absolute(topic: str) -> str:
    return "/" + topic.removeprefix("/")
