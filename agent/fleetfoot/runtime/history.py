"""What has happened on missions, on disk: numbered events and reports, and the run in progress."""

import logging
import re
import time
from bisect import bisect_right
from collections import deque
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from fleetfoot.errors import InputError
from fleetfoot.link.refusal import RefusedError
from fleetfoot.missions.progress import FORMAT, Progress
from fleetfoot.missions.report import Event, Report
from fleetfoot.runtime.disk import Disk, remove, sync, write_whole

log = logging.getLogger(__name__)
KEPT_EVENTS, KEPT_REPORTS = 5000, 2000
PAGE = 100
_RESTART_GAP = 100_000
"""Numbers skip this far at each start, past any that were told to a client but never written."""
_HEAD = b'{"format":1}\n'


class EventLog:
    def __init__(self, state_dir: Path, disk: Disk) -> None:
        self._path, self._disk = state_dir / "events.jsonl", disk
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        head, *lines = self._path.read_bytes().split(b"\n") if self._path.exists() else [b""]
        if (found := re.fullmatch(rb'{"format":(\d+)}', head)) and int(found[1]) > 1:
            raise InputError(f"{self._path} was written by a newer Fleetfoot; upgrade, or move it")
        for line in lines:
            with suppress(msgspec.DecodeError, UnicodeError):  # A power cut may tear the last.
                self._events.append(msgspec.json.decode(line, type=Event))
        self.last = self._events[-1].number + _RESTART_GAP if self._events else 0
        self._note(Event(kind="ready", text="the agent has started"))
        self._appended = 0
        try:
            self._rewrite(tuple(self._events))
        except OSError as error:  # A full disk must not keep an operator from driving it away.
            log.error("Events cannot be saved: %s", error)

    def add(self, event: Event) -> None:
        self._note(event)
        self._appended += 1
        if self._appended % KEPT_EVENTS:
            self._disk.later(partial(self._append, self._events[-1]))
        else:
            self._disk.later(partial(self._rewrite, tuple(self._events)))

    def after(self, number: int) -> list[Event]:
        events = self._events
        if number > self.last:
            raise RefusedError("conflict", f"this robot's events only go up to {self.last}")
        if 0 < number < events[0].number and len(events) == KEPT_EVENTS:
            raise RefusedError("not_found", f"events before {events[0].number} are no longer kept")
        if number == self.last:
            return []
        first = bisect_right(events, number, key=lambda event: event.number)
        return list(islice(events, first, first + PAGE))

    def _note(self, event: Event) -> None:
        self.last += 1
        self._events.append(msgspec.structs.replace(event, number=self.last, unix_s=time.time()))

    def _append(self, event: Event) -> None:
        with self._path.open("ab") as file:
            file.write(b"" if file.tell() else _HEAD)
            file.write(msgspec.json.encode(event) + b"\n")
        sync(self._path)

    def _rewrite(self, events: tuple[Event, ...]) -> None:
        write_whole(self._path, _HEAD + msgspec.json.Encoder().encode_lines(events))


class Reports:
    def __init__(self, state_dir: Path, disk: Disk) -> None:
        self._folder, self._disk = state_dir / "reports", disk
        stems = (path.stem for path in self._folder.glob("*.json"))
        self.numbers = sorted(int(stem) for stem in stems if stem.isascii() and stem.isdigit())

    def add(self, report: Report) -> int:
        number = max(self.numbers, default=0) + 1
        report = msgspec.structs.replace(report, number=number, unix_s=time.time())
        self.numbers.append(number)
        self._disk.later(lambda: write_whole(self._path(number), msgspec.json.encode(report)))
        if len(self.numbers) > KEPT_REPORTS:
            self._disk.later(partial(remove, self._path(self.numbers.pop(0))))
        return number

    def path_of(self, name: str) -> Path:
        """By its number, or else the latest."""
        if not self.numbers:
            raise RefusedError("not_found", "no mission has ended yet, so there is no report")
        if name and not (name.isascii() and name.isdigit() and int(name) in self.numbers):
            kept = f"{self.numbers[0]} to {self.numbers[-1]}"
            raise RefusedError("not_found", f"there is no report {name!r}; it has {kept}")
        return self._path(int(name or self.numbers[-1]))

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.json"


class SavedRun:
    def __init__(self, state_dir: Path, disk: Disk) -> None:
        self._path, self._disk = state_dir / "run.json", disk

    def read(self) -> Progress | None:
        """Losing it moves nothing, so the agent starts whatever is wrong with it."""
        try:
            progress = msgspec.json.decode(self._path.read_bytes(), type=Progress)
            if progress.format > FORMAT:
                raise ValueError("it was written by a newer Fleetfoot")
            if not 0 <= progress.index < len(progress.mission.stops):
                raise ValueError("it is damaged")
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.DecodeError) as error:
            log.error("The mission in %s cannot be resumed: %s", self._path, error)
            return None
        return progress

    def store(self, progress: Progress | None) -> None:
        if progress is None:
            self._disk.later(partial(remove, self._path))
        else:
            self._disk.later(lambda: write_whole(self._path, msgspec.json.encode(progress)))
