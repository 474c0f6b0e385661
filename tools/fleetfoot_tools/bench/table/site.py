"""Scan matching against a taught map, with a small rig and a large one."""

from collections.abc import Iterator
from pathlib import Path

from fleetfoot_tools.bench.site import measure_preset
from fleetfoot_tools.bench.table.budgets import MATCHING_CORES, Row


def rows(data: Path | None) -> Iterator[Row]:
    for name in ("jackal", "anymal_d"):
        took_ms, basis = (
            1e3 * measure_preset(name)["matching_cores"],
            f"{MATCHING_CORES:.0%} of a core",
        )
        yield Row(f"a second of scan matching, {name}", took_ms, 1e3 * MATCHING_CORES, basis)
