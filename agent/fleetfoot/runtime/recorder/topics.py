"""The topics of a log and their schemas. Everything is protobuf, which both viewers decode."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from mcap_protobuf.schema import build_file_descriptor_set

from fleetfoot.runtime.recorder.container import Channel, Message

SNAPSHOTS = "/replay/snapshots"
STEPS = "/replay/steps"
SENSORS = "/sensors/"
CYCLES = "/cycles"
COMMANDS = "/commands"
EVENTS = "/events"
NOTES = "/recorder"
POSE = "/pose"
GOAL = "/goal"
MAP = "/map"

TEXTS = (EVENTS, NOTES)
COUNTED = {SNAPSHOTS: "cycles", STEPS: "cycles", COMMANDS: "commands", EVENTS: "events"}
"""Topics whose sequence numbers run without a gap unless records were dropped."""

_Field = descriptor_pb2.FieldDescriptorProto
_TYPES = {
    float: _Field.TYPE_DOUBLE,
    int: _Field.TYPE_UINT32,
    str: _Field.TYPE_STRING,
    bytes: _Field.TYPE_BYTES,
}


def _define(name: str, **fields: type) -> Any:
    """A protobuf message class. Fields are numbered in order, so add new ones only at the end."""
    file = descriptor_pb2.FileDescriptorProto(name=f"fleetfoot/{name}.proto", package="fleetfoot")
    message = file.message_type.add(name=name)
    for number, (field, kind) in enumerate(fields.items(), 1):
        # Proto2, so that a zero is stored and a viewer plots it.
        message.field.add(name=field, number=number, type=_TYPES[kind], label=_Field.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"fleetfoot.{name}"))


Packed = _define("Packed", msgpack=bytes)
SentCommand = _define("Command", vx=float, vy=float, wz=float, action=str, source=str, reason=str)
CycleSummary = _define(
    "Cycle",
    vx=float,
    vy=float,
    wz=float,
    measured_vx=float,
    measured_vy=float,
    measured_wz=float,
    state=str,
    reason=str,
    samples=int,
    stratum=int,
    excess_m=float,
    margin_m=float,
    speed_cap_mps=float,
    models=str,
)


@cache
def _channel(topic: str, kind: Any) -> Channel:
    schema = build_file_descriptor_set(kind).SerializeToString()
    return Channel(topic, kind.DESCRIPTOR.full_name, schema)


def message(topic: str, time_ns: int, sequence: int, body: Any) -> Message:
    return Message(_channel(topic, body.__class__), time_ns, sequence, body.SerializeToString())


class Losses:
    """Counts the records that are missing from a run's messages."""

    def __init__(self) -> None:
        self._next: dict[str, int] = {}
        self.counts = dict.fromkeys(COUNTED.values(), 0)

    def before(self, message: Message) -> int:
        """How many records of its kind are missing just before this message."""
        topic = message.channel.topic
        if topic not in COUNTED:
            return 0
        kind = COUNTED[topic]
        missing = max(0, message.sequence - self._next.get(kind, message.sequence))
        # A snapshot bears the number of the cycle that follows it.
        self._next[kind] = message.sequence + (topic != SNAPSHOTS)
        self.counts[kind] += missing
        return missing
