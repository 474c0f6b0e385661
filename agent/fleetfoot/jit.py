"""Numba decorators with the project's options and a cache that cannot go stale."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import UserProvidedCacheLocator

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything but "nnan" and "ninf": kernels must still be able to tell a lost return.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}

KERNELS: list[Any] = []
"""Every kernel defined so far, so that a check can see whether one compiled late."""


class ByContent(UserProvidedCacheLocator):  # type: ignore[misc]
    """The cache folder is named after the source, so kernels outlive a move or a reinstall."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return ""

    def get_source_stamp(self) -> int:
        return 0


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL, and keep the result on disk where possible."""
    root = _cache_root()
    config = numba.config
    theirs = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
    if root is not None:
        config.CACHE_DIR = str(root / _source_digest(function.__module__))
        config.CACHE_LOCATOR_CLASSES = f"{__name__}.{ByContent.__name__}"
    try:
        compiled = numba.njit(cache=root is not None, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = theirs
    KERNELS.append(compiled)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Scalar maths that is pasted into each kernel that calls it, so loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


@cache
def _cache_root() -> Path | None:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = Path(os.environ.get("FLEETFOOT_CACHE") or Path(user_cache, "fleetfoot"))
    if root.parts[0] == "~":  # No home.
        return None
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return None
    return root


@cache
def _source_digest(module: str) -> str:
    """A digest of a module and of what it imports from this project.

    Numba only watches a kernel's own file, and would keep code inlined from an older neighbour.
    """
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None)
        if file is not None and name not in sources:
            sources[name] = Path(file).read_bytes()
            imports = re.findall(rb"^from (fleetfoot[\w.]*) import", sources[name], re.MULTILINE)
            waiting += [found.decode() for found in imports]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]
