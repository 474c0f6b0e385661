"""Named arrays in one file, for checkpoints and data. No pickles, and never half a file."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def write(path: Path, arrays: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    with draft.open("wb") as file:
        np.savez(file, **arrays)
    draft.replace(path)


def read(path: Path) -> Arrays | None:
    """None if the file is absent or damaged. What it held can be made again."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile, zlib.error):
        return None
