"""A ring of records in shared memory: one writer that never waits, any number of readers.

Layout, in 64-bit words: [format, slots, slot bytes, records written], then [stamp, length] for
each slot, then the slots. Record n lives in slot n % slots.

    writer                              reader of record n
    1. stamp = 0                        1. stamp must be n + 1
    2. copy in the length and bytes     2. copy out the length and bytes
    3. stamp = n + 1                    3. stamp must still be n + 1
    4. records written = n + 1

Every access to a stamp or the count has a full fence on each side. A reader that copied even
one byte of a later record therefore sees, in its step 3, that record's step 1, and discards
the copy. A writer killed in step 2 leaves a stamp that matches no record.

Readers write and delete nothing. Slots are sparse: only bytes once written take up memory.
"""

import mmap
import os
import struct
from pathlib import Path

import numpy as np

from fleetfoot.arrays import Bytes
from fleetfoot.errors import InputError
from fleetfoot.runtime.fences import fenced_load, fenced_store
from fleetfoot.runtime.shared import Segment

_FORMAT = 1
_HEADER = struct.Struct("=4q")
_WRITTEN = 3
_FIRST_STAMP = 4


class RingFullError(Exception):
    """A record is larger than a slot, or shared memory is exhausted."""


def _table_bytes(slots: int) -> int:
    return _HEADER.size + 16 * slots


class _Ring:
    def __init__(self, segment: Segment) -> None:
        self._segment = segment
        version, self._slots, self._slot_bytes, _ = _HEADER.unpack_from(segment.memory)
        if version != _FORMAT:
            raise InputError(f"{segment.path} is from another release. Restart every unit.")
        self._bytes = np.frombuffer(segment.memory, np.uint8)
        self._words = self._bytes[: _table_bytes(self._slots)].view(np.int64)

    def _place(self, sequence: int) -> tuple[int, int]:
        """The index of a record's stamp, and the offset of its bytes."""
        slot = sequence % self._slots
        return _FIRST_STAMP + 2 * slot, _table_bytes(self._slots) + slot * self._slot_bytes


class RingWriter(_Ring):
    def __init__(self, path: Path, slots: int, slot_bytes: int) -> None:
        header = _HEADER.pack(_FORMAT, slots, slot_bytes, 0).ljust(_table_bytes(slots), b"\0")
        super().__init__(Segment.create(path, len(header) + slots * slot_bytes, header))
        self._backed_bytes = [0] * slots
        self._written = 0

    def write(self, *parts: bytes | bytearray | memoryview | Bytes) -> int:
        """Append the parts as one record, and return its sequence number."""
        arrays = [np.frombuffer(part, np.uint8) for part in parts]
        length = sum(map(len, arrays))
        sequence = self._written
        stamp, offset = self._place(sequence)
        if length > self._backed_bytes[sequence % self._slots]:
            self._back(sequence % self._slots, offset, length)
        fenced_store(self._words, stamp, 0)
        self._words[stamp + 1] = length
        for array in arrays:
            self._bytes[offset : offset + len(array)] = array
            offset += len(array)
        self._written += 1
        fenced_store(self._words, stamp, self._written)
        fenced_store(self._words, _WRITTEN, self._written)
        return sequence

    def _back(self, slot: int, offset: int, length: int) -> None:
        """Reserve memory first: touching a page that a full /dev/shm cannot supply is fatal."""
        if length > self._slot_bytes:
            raise RingFullError(f"{length} bytes do not fit a slot of {self._slot_bytes}")
        backed = min(length + mmap.PAGESIZE, self._slot_bytes)
        try:
            os.posix_fallocate(self._segment.file.fileno(), offset, backed)
        except OSError as error:
            raise RingFullError(f"no room in shared memory for {length} bytes") from error
        self._backed_bytes[slot] = backed


class RingReader(_Ring):
    def __init__(self, path: Path) -> None:
        super().__init__(Segment(path))
        self._next = max(0, self.written() - self._slots)
        self.dropped = 0
        """How many records `drain` has lost to the writer."""

    def written(self) -> int:
        return fenced_load(self._words, _WRITTEN)

    def read(self, sequence: int) -> memoryview | None:
        """A copy of one record, or None if it is unfinished or has been overwritten."""
        stamp, offset = self._place(sequence)
        if sequence < 0 or fenced_load(self._words, stamp) != sequence + 1:
            return None
        copy = self._bytes[offset : offset + int(self._words[stamp + 1])].copy()
        return copy.data if fenced_load(self._words, stamp) == sequence + 1 else None

    def drain(self, newest: int | None = None) -> list[tuple[int, memoryview]]:
        """The records since the last call, oldest first; with `newest`, no more than that many."""
        written = self.written()
        first = max(self._next, written - min(self._slots, newest or self._slots))
        records = [(n, copy) for n in range(first, written) if (copy := self.read(n)) is not None]
        self.dropped += written - self._next - len(records)
        self._next = written
        return records

    def replaced(self) -> bool:
        return self._segment.replaced()
