"""A driver that runs into a sink which keeps the latest of everything."""

import asyncio
import contextlib
import tempfile
import time
from pathlib import Path

from fleetfoot.runtime.drivers import resolve_base
from fleetfoot.runtime.intake import Intake
from fleetfoot_drivers.dds.driver import DdsDriver


class Keeper(Intake):
    def __init__(self, robot, folder):
        super().__init__(robot, folder)
        self.frames, self.routes = {}, {}
        self.on_route = lambda path, yaw, source: self.routes.update({source: (path, yaw)})

    def frame(self, sensor, t, data, pose, **extras):
        self.frames[sensor] = {"data": data, **extras}


async def until(found, each_time=lambda: None):
    deadline_s = time.monotonic() + 60
    while not found():
        assert time.monotonic() < deadline_s, "gave up waiting"
        with contextlib.suppress(ConnectionError):
            each_time()
        await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def running(robot, table):
    """Runs it again when it cannot connect, as the agent does."""
    kind, options = resolve_base(table, "test")
    driver = kind(options)

    async def keep_running():
        while True:
            with contextlib.suppress(ConnectionError):
                await driver.run(sink)
            await asyncio.sleep(0.02)

    with tempfile.TemporaryDirectory() as folder:
        sink = Keeper(robot, Path(folder))
        task = asyncio.create_task(keep_running())
        try:
            yield driver, sink
        finally:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
            if isinstance(driver, DdsDriver):
                driver.close()
