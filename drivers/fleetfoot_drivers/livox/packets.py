"""The Mid-360's packets: commands with their answers, and points."""

import binascii
import struct

import numpy as np

from fleetfoot_drivers.direct import Capture

SET, GET = 0x0100, 0x0101
DATA_TYPE, POINTS_HOST, WORK_MODE, SERIAL = 0x0000, 0x0006, 0x001A, 0x8000

_COMMAND = struct.Struct("<BBHIHBB6x")
_CHECKS = struct.Struct("<HI")
_PAIR = struct.Struct("<HH")
_START, _ANSWER = 0xAA, 1
_POINTS = struct.Struct("<BHHHHBBB12xIQ")
_LAYOUTS = {
    1: (np.dtype([("xyz", "<i4", 3), ("reflectivity", "u1"), ("tag", "u1")]), 0.001),
    2: (np.dtype([("xyz", "<i2", 3), ("reflectivity", "u1"), ("tag", "u1")]), 0.01),
}
"""Each data type's point, and the metres in its unit."""
_MOST_PACKETS = 4096


def encode_command(sequence: int, command: int, payload: bytes) -> bytes:
    length = _COMMAND.size + _CHECKS.size + len(payload)
    head = _COMMAND.pack(_START, 0, length, sequence, command, 0, 0)
    return head + _checks(head, payload) + payload


def decode_answer(packet: bytes) -> tuple[int, int, bytes]:
    """The command, its return code, and the rest. Raises ValueError."""
    head, payload = packet[: _COMMAND.size], packet[_COMMAND.size + _CHECKS.size :]
    if not payload or packet != head + _checks(head, payload) + payload:
        raise ValueError("an answer is cut short or fails its checksum")
    start, _, length, _, command, kind, _ = _COMMAND.unpack(head)
    if (start, length, kind) != (_START, len(packet), _ANSWER):
        raise ValueError("a packet is no answer to a command")
    return command, payload[0], payload[1:]


def settings(values: dict[int, bytes]) -> bytes:
    """The payload of SET."""
    pairs = (_PAIR.pack(key, len(value)) + value for key, value in values.items())
    return _PAIR.pack(len(values), 0) + b"".join(pairs)


def query(key: int) -> bytes:
    """The payload of GET."""
    return struct.pack("<3H", 1, 0, key)


def queried_text(answer: bytes) -> str:
    """The one value in an answer to GET, which follows a count, the key and a length."""
    return answer[6:].partition(b"\0")[0].decode(errors="replace")


def _checks(head: bytes, payload: bytes) -> bytes:
    return _CHECKS.pack(binascii.crc_hqx(head, 0xFFFF), binascii.crc32(payload))


class Sweeps:
    """Gathers packets into frames of one period, since the scan pattern has no start or end."""

    def __init__(self, period_s: float, serial: str) -> None:
        self._period_ns, self._serial = period_s * 1e9, serial
        self._batches: list[tuple[int, int, int, bytes]] = []
        """Each packet's stamp and span in nanoseconds, its number of points, and the points."""
        self._type = 0

    def add(self, packet: bytes) -> Capture | None:
        if len(packet) <= _POINTS.size:
            raise ValueError(f"a packet of {len(packet)} bytes holds no points")
        _, length, span, count, _, _, kind, _, _, stamp_ns = _POINTS.unpack_from(packet)
        if kind not in _LAYOUTS:
            raise ValueError(f"the data type {kind} is not Cartesian points")
        if not length == len(packet) == _POINTS.size + count * _LAYOUTS[kind][0].itemsize:
            raise ValueError(f"a packet of {len(packet)} bytes claims {length}, and {count} points")
        sweep = None
        if self._batches and (
            abs(stamp_ns - self._batches[0][0]) >= self._period_ns
            or kind != self._type
            or len(self._batches) == _MOST_PACKETS
        ):
            sweep, self._batches = self._sweep(), []
        self._type = kind
        self._batches.append((stamp_ns, span * 100, count, packet[_POINTS.size :]))
        return sweep

    def _sweep(self) -> Capture:
        layout, unit_m = _LAYOUTS[self._type]
        stamps_ns, spans_ns, counts, parts = zip(*self._batches, strict=True)
        raw = np.frombuffer(b"".join(parts), layout)
        points = np.empty((len(raw), 4), np.float32)
        # Column by column, as NumPy is slow over a last axis of three.
        x, y, z = (raw["xyz"][:, axis].astype(np.float32) for axis in range(3))
        scale = np.where((x == 0) & (y == 0) & (z == 0), np.float32("nan"), np.float32(unit_m))
        for axis, column in enumerate((x, y, z)):
            np.multiply(column, scale, out=points[:, axis])
        np.divide(raw["reflectivity"], np.float32(255), out=points[:, 3])
        sizes = np.array(counts)
        starts_s = np.array([stamp_ns - stamps_ns[0] for stamp_ns in stamps_ns]) / 1e9
        steps_s = np.array(spans_ns) / 1e9 / np.maximum(sizes - 1, 1)
        times_s = np.arange(len(raw), dtype=np.float64)
        times_s -= np.repeat(np.cumsum(sizes, dtype=np.float64) - sizes, sizes)
        times_s *= np.repeat(steps_s, sizes)
        times_s += np.repeat(starts_s, sizes)
        return Capture(stamps_ns[0] / 1e9, points, ("livox", self._serial), times_s)
