"""One digest of the installed code, presets and weights: all that a result depends on here."""

import hashlib
from functools import cache
from pathlib import Path

import fleetfoot
import fleetfoot_models
import fleetfoot_tools


@cache
def code_digest() -> str:
    digest = hashlib.sha256()
    for package in (fleetfoot, fleetfoot_models, fleetfoot_tools):
        root = Path(package.__path__[0])
        for pattern in ("**/*.py", "configs/robots/*.toml", "shipped/*.json"):
            for path in sorted(root.glob(pattern)):
                digest.update(path.read_bytes())
    return digest.hexdigest()
