"""Turns the agent's records into a log's messages, and the messages back into records.

A cloud or depth image is stored once, in the message that viewers draw. Its step follows it in
the file with the same sequence number, and holds the frame with its data left empty.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from foxglove_schemas_protobuf.Log_pb2 import Log
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from foxglove_schemas_protobuf.PoseInFrame_pb2 import PoseInFrame
from foxglove_schemas_protobuf.PosesInFrame_pb2 import PosesInFrame
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from msgspec.structs import replace

from fleetfoot.robot.loading import robot_from_dict
from fleetfoot.runtime.journal_records import (
    Answer,
    Entry,
    Frame,
    MapView,
    SetGoal,
    Setup,
    Snapshot,
    Step,
    decode,
    encode,
)
from fleetfoot.runtime.recorder import shapes, topics
from fleetfoot.runtime.recorder.container import Message
from fleetfoot.runtime.records import Event, Sent

_PLAN_POSES = 20
_DRAWN = {kind.DESCRIPTOR.full_name: kind for kind in (PointCloud, RawImage)}

Bodies = Iterator[tuple[str, Any]]
"""Topics, each with a protobuf message."""


class Item(NamedTuple):
    """A record and its place in its ring."""

    sequence: int
    record: Entry | Sent | Event


def note(time_ns: int, event: Event) -> Message:
    """An event that the recorder itself noticed."""
    return _stamped(topics.NOTES, time_ns, 0, _log_line(event))


def _log_line(event: Event) -> Log:
    return Log(name=event.kind, message=event.text, level=Log.ERROR if event.incident else Log.INFO)


def _stamped(topic: str, time_ns: int, sequence: int, body: Any) -> Message:
    if hasattr(body, "timestamp"):
        body.timestamp.FromNanoseconds(time_ns)
    return topics.message(topic, time_ns, sequence, body)


class Translator:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._robot = robot_from_dict(setup.descriptor)

    def messages(self, item: Item) -> list[Message]:
        time_ns = self.setup.unix_ns(item.record.t)
        return [
            _stamped(topic, time_ns, item.sequence, body)
            for topic, body in self._bodies(item.record)
        ]

    def _bodies(self, record: Entry | Sent | Event) -> Bodies:
        match record:
            case Snapshot():
                yield topics.SNAPSHOTS, topics.Packed(msgpack=encode(record))
            case Step():
                yield from self._step(record)
            case MapView():
                yield topics.MAP, shapes.grid(record)
                yield "/obstacles", shapes.obstacles(record)
            case Sent(twist=(vx, vy, wz), action=action, source=source, reason=reason):
                words = {"action": action, "source": source, "reason": reason}
                yield topics.COMMANDS, topics.SentCommand(vx=vx, vy=vy, wz=wz, **words)
            case Event():
                yield topics.EVENTS, _log_line(record)

    def _step(self, step: Step) -> Bodies:
        frames = []
        for frame in step.cycle.frames:
            bodies = dict(self._frame(frame))
            yield from bodies.items()
            moved = topics.SENSORS + frame.sensor in bodies
            frames.append(_with_data(frame, b"") if moved else frame)
        slim = replace(step, cycle=replace(step.cycle, frames=tuple(frames)))
        yield topics.STEPS, topics.Packed(msgpack=encode(slim))
        yield from self._motion(step)

    def _frame(self, frame: Frame) -> Bodies:
        """Nothing for a frame that makes no sense. It stays whole in its step."""
        mount = next((mount for mount in self._robot.mounts if mount.name == frame.sensor), None)
        if mount is None or frame.pose.shape != (4, 4) or not frame.data.data:
            return
        frame_id = f"sensors/{mount.name}"
        odom_from_sensor = frame.pose.numpy() @ mount.body_from_sensor
        match mount.kind, frame.data.shape:
            case "lidar", (_, 3 | 4):
                yield topics.SENSORS + mount.name, shapes.cloud(frame_id, frame.data.numpy())
            case "scan", (_,):
                yield f"/scans/{mount.name}", shapes.scan_cloud(frame_id, frame.data.numpy(), mount)
            case "depth", (_, _):
                image = shapes.depth_image(frame_id, frame.data.numpy())
                yield topics.SENSORS + mount.name, image
                yield f"/cameras/{mount.name}", shapes.calibration(image, mount, frame.intrinsics)
                odom_from_sensor = odom_from_sensor @ shapes.SENSOR_FROM_OPTICAL
        yield "/tf", shapes.transform(frame_id, shapes.pose(odom_from_sensor))

    def _motion(self, step: Step) -> Bodies:
        cycle, outcome = step.cycle, step.outcome
        if outcome is None:
            yield topics.CYCLES, topics.CycleSummary(state="failed")
            return
        pose = shapes.pose(cycle.pose.numpy())
        floor_m = pose.position.z - self._robot.shape.base_height_m
        yield "/tf", shapes.transform("body", pose)
        yield topics.POSE, PoseInFrame(frame_id=shapes.ODOM, pose=pose)
        for goal in cycle.changes:
            if isinstance(goal, SetGoal):
                target = shapes.level_pose(goal.x, goal.y, floor_m, goal.yaw or 0.0)
                yield topics.GOAL, PoseInFrame(frame_id=shapes.ODOM, pose=target)
        path = outcome.path_odom.numpy()
        thinned = path[:: len(path) // _PLAN_POSES + 1].tolist()
        poses = [shapes.level_pose(x, y, floor_m, yaw) for x, y, yaw in thinned]
        yield "/plan", PosesInFrame(frame_id=shapes.ODOM, poses=poses)
        summary = topics.CycleSummary(
            state=outcome.state,
            reason=outcome.reason,
            samples=cycle.samples,
            models=", ".join(map(_answer_text, cycle.answers)),
            **(outcome.doubt._asdict() if outcome.doubt else {}),
        )
        summary.vx, summary.vy, summary.wz = outcome.twist
        summary.measured_vx, summary.measured_vy, summary.measured_wz = cycle.twist
        yield topics.CYCLES, summary


def _answer_text(answer: Answer) -> str:
    outcome = f"on {answer.device}" if answer.outputs else answer.failure or "not ready"
    return f"{answer.model} {outcome}"


def _with_data(frame: Frame, data: bytes) -> Frame:
    return replace(frame, data=replace(frame.data, data=bytearray(data)))


def unpack(message: Message) -> Any:
    """The Snapshot or Step in a message of a replay topic."""
    return decode(topics.Packed.FromString(message.data).msgpack)


def replayable(messages: Iterable[Message]) -> Iterator[Snapshot | Step]:
    """A run's snapshots and steps as the agent published them, less any step that lost a frame."""
    held: list[Message] = []
    for message in messages:
        topic = message.channel.topic
        if topic.startswith(topics.SENSORS):
            held.append(message)
        elif topic == topics.SNAPSHOTS:
            yield unpack(message)
        elif topic == topics.STEPS:
            own = [sensed for sensed in held if sensed.sequence == message.sequence]
            held = []
            if step := _refilled(unpack(message), own):
                yield step


def _refilled(step: Step, sensed: list[Message]) -> Step | None:
    frames = list(step.cycle.frames)
    empty = [i for i, f in enumerate(frames) if not f.data.data and all(f.data.shape)]
    if len(empty) != len(sensed):
        return None
    for i, message in zip(empty, sensed, strict=True):
        drawn = _DRAWN[message.channel.schema_name].FromString(message.data)
        frames[i] = _with_data(frames[i], drawn.data)
    return replace(step, cycle=replace(step.cycle, frames=tuple(frames)))
