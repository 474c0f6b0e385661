"""`bench console`: what a live view costs, and how the page copes with a large fleet."""

import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser

from fleetfoot_tools.bench import view
from fleetfoot_tools.bench.browser import chromium, launched
from fleetfoot_tools.bench.console_fleet import StandIns
from fleetfoot_tools.bench.loop import shuttle
from fleetfoot_tools.bench.rig import Rig
from fleetfoot_tools.sim.course import COURSE
from fleetfoot_tools.sim.faults import REALISTIC

SPELL_S = 10
_TIME_TABLE = """async (seconds) => {
  const { app } = await import("./main.js");
  const [render, times] = [app.table.render.bind(app.table), []];
  app.table.render = () => {
    const startedMs = performance.now();
    render();
    document.body.getBoundingClientRect();
    times.push(performance.now() - startedMs);
  };
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  return times;
}"""
_TIME_STOP = """async () => {
  const { app } = await import("./main.js");
  const startedMs = performance.now();
  const { confirmed } = await app.control.ask({ type: "stop" });
  return [performance.now() - startedMs, confirmed];
}"""


def measure(seconds: int = 60, robots: int = 200) -> dict[str, float]:
    # First with no browser, which on a real site is not on the robot's computer.
    on_robot = view.measure(seconds)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        return (
            on_robot
            | _page_traffic(browser, Path(scratch))
            | time_table(browser, Path(scratch, "fleet"), robots)
        )


def _page_traffic(browser: Browser, folder: Path) -> dict[str, float]:
    """Every message that the page receives, before the WebSocket's compression."""
    sizes: list[int] = []
    alone = {"XDG_CONFIG_HOME": str(folder / "none"), "FLEETFOOT_REGISTRY_KEY": ""}
    with (
        Rig(folder, "go2", COURSE, faults=REALISTIC, max_speed=1.0) as rig,
        launched(["console"], rig.environment | alone) as url,
        browser.new_page() as page,
    ):
        page.on("websocket", lambda ws: ws.on("framereceived", lambda f: sizes.append(len(f))))
        page.goto(url)
        page.get_by_text("Odometry frame").wait_for()
        sizes.clear()
        started_s = time.monotonic()
        shuttle(rig, SPELL_S)
        page.evaluate("0")  # The frames are handed over only during a call.
        return {"page_kb_per_s": sum(sizes) / (time.monotonic() - started_s) / 1000}


def time_table(browser: Browser, folder: Path, robots: int) -> dict[str, float]:
    with (
        StandIns(folder, robots).running() as fleet,
        launched(["console"], fleet.environment) as url,
        browser.new_page() as page,
    ):
        page.goto(url)
        page.get_by_text(f"{robots} at work").wait_for()
        updates_ms = page.evaluate(_TIME_TABLE, SPELL_S)
        stop_ms, confirmed = page.evaluate(_TIME_STOP)
    return {
        "table_robots": robots,
        "table_update_median_ms": float(np.median(updates_ms)),
        "table_update_worst_ms": max(updates_ms),
        "stop_all_ms": stop_ms,
        "stop_all_confirmed": confirmed,
    }
