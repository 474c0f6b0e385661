"""The console's fleet table in a browser. It is passed over without Playwright and Chromium."""

import shutil
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from fleetfoot_tools.bench.table.budgets import TABLE_UPDATE_MS, Row


def rows(data: Path | None) -> Iterator[Row]:
    if find_spec("playwright") is None:
        return
    from fleetfoot_tools.bench.browser import NAMES, chromium
    from fleetfoot_tools.bench.console import time_table

    if not any(map(shutil.which, NAMES)):
        return
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for robots in (5, 200):
            took_ms = time_table(browser, Path(folder, str(robots)), robots)[
                "table_update_median_ms"
            ]
            yield Row(f"console table, {robots} robots", took_ms, TABLE_UPDATE_MS, "a page update")
