"""The stop latch on disk. The file's presence is the latch; what it holds is only the reason."""

import logging
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from fleetfoot.errors import InputError
from fleetfoot.runtime.disk import sync

log = logging.getLogger(__name__)
_PATIENCE_S = 0.02


class _Stored(msgspec.Struct):
    reason: str
    schema: int = 1


class Latch:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "stop.json"
        self._writer = ThreadPoolExecutor(1, "latch")
        try:
            state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=state_dir).close()
        except OSError as error:
            raise InputError(
                f"{state_dir}: {error.strerror}, so a stop could not be latched; set `state_dir`"
            ) from None

    def read(self) -> str | None:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_Stored).reason
        except FileNotFoundError:
            return None
        except (OSError, ValueError, msgspec.DecodeError):
            return "stopped before this start"

    def store(self, reason: str | None) -> None:
        """Set the latch, or with None lift it.

        This waits a moment for the file to exist, so that a stop that was confirmed outlives a
        crash right after it, but never for a stalled disk. The robot is stopped either way.
        """
        visible = threading.Event()
        self._writer.submit(self._write, reason, visible)
        visible.wait(_PATIENCE_S)

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, reason: str | None, visible: threading.Event) -> None:
        try:
            if reason is None:
                self._path.unlink(missing_ok=True)
            else:
                self._path.write_bytes(msgspec.json.encode(_Stored(reason)))
            visible.set()
            sync(self._path.parent)
        except OSError as error:
            log.error("The stop latch could not be saved: %s", error)
