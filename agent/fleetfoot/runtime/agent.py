"""The agent process: builds every part, and runs them on one event loop."""

import asyncio
import gc
import logging
import signal
import sys
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import uvloop

from fleetfoot.link.server import LinkServer
from fleetfoot.navigator import Navigator
from fleetfoot.robot.derived import Robot
from fleetfoot.runtime.archive import Archive
from fleetfoot.runtime.backoff import keep_running
from fleetfoot.runtime.binding import Binding
from fleetfoot.runtime.children import Child
from fleetfoot.runtime.control import PLANNER_SILENT_S, Control
from fleetfoot.runtime.deployment import Deployment, load_deployment
from fleetfoot.runtime.desk import Desk
from fleetfoot.runtime.disk import Disk
from fleetfoot.runtime.drivers import BaseDriver, Driver
from fleetfoot.runtime.heat import processor_temperature_c
from fleetfoot.runtime.intake import Intake
from fleetfoot.runtime.journal import Journal, describe
from fleetfoot.runtime.journal_ring import JournalWriter
from fleetfoot.runtime.latch import Latch
from fleetfoot.runtime.metrics import Metrics
from fleetfoot.runtime.notify import Notifier
from fleetfoot.runtime.office import Office
from fleetfoot.runtime.outlet import Outlet
from fleetfoot.runtime.rounds import Rounds
from fleetfoot.runtime.scheduling import COMMAND_PERIOD_S, beats, prefer_this_thread
from fleetfoot.runtime.shadow import ShadowOutlet
from fleetfoot.runtime.shared import claim
from fleetfoot.runtime.siting import Siting
from fleetfoot.runtime.startup import checked_parts
from fleetfoot.runtime.watch import Watch
from fleetfoot.runtime.worker import Planned, Worker

log = logging.getLogger(__name__)
_SWITCH_INTERVAL_S = 0.0002
"""How long the worker's Python may keep the GIL from the loop. The default is 5 ms."""
_BRAKING_S = 3.0


def run(config: Path, *, children: bool = True, shadow: bool = False) -> None:
    """Run until SIGINT, SIGTERM or SIGHUP. With `children`, also run the guard and the recorder.

    With `shadow`, nothing is sent to the base.
    """
    deployment = load_deployment(config)
    robot, link, (base_kind, base_options), resolved = checked_parts(deployment, str(config))
    with ExitStack() as stack:
        state_dir = Path(deployment.state_dir)
        latch = stack.enter_context(closing(Latch(state_dir)))
        archive = Archive(state_dir)
        folder = stack.enter_context(claim(deployment.name))
        for module, needed in (("guard", not shadow), ("recorder", deployment.recorder.enabled)):
            if children and needed:
                child = Child(f"fleetfoot.runtime.{module}", str(config.absolute()))
                stack.callback(child.close)
        intake = Intake(robot, folder)
        worker = _build_worker(deployment, robot, folder)
        base, metrics = base_kind(base_options), Metrics()
        sensors = [kind(options) for kind, options in resolved]
        outlet = (ShadowOutlet if shadow else Outlet)(base, folder, metrics)
        if isinstance(outlet, ShadowOutlet):
            intake.on_driven = outlet.driven
        siting, samples = Siting(deployment.name), deployment.settings.samples
        control = Control(intake, worker, outlet, latch, siting, deployment.max_speed, samples)
        disk, watch = stack.enter_context(closing(Disk())), Watch(deployment.max_speed)
        worker.after_cycle = watch.after_cycle
        office = Office(control, Rounds(control, state_dir, disk), archive, disk, watch)
        desk = Desk(deployment.name, control, Binding(control, link), office)
        if link:
            link.start()
            stack.callback(link.close)
        stack.enter_context(metrics.serve(deployment.metrics))
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        gc.freeze()  # Otherwise a full collection walks all of Numba, for tens of milliseconds.
        uvloop.run(_serve(deployment, control, desk, worker, base, sensors, metrics))
        outlet.event("shutdown", "shut down")


def _build_worker(deployment: Deployment, robot: Robot, folder: Path) -> Worker:
    log.info("Preparing %s; the first start compiles, which takes a while", deployment.name)
    planner, seed, settings = deployment.planner, deployment.seed, deployment.settings
    navigator = Navigator(robot, planner=planner, seed=seed, settings=settings)
    journal = None
    if deployment.recorder.enabled:
        setup = describe(robot, planner, seed, settings, time.time_ns() - time.monotonic_ns())
        writer = JournalWriter(folder, deployment.recorder.buffer_mb)
        journal = Journal(navigator, setup, writer.publish, time.monotonic())
    return Worker(navigator, journal, folder, len(robot.mounts))


async def _serve(
    deployment: Deployment,
    control: Control,
    desk: Desk,
    worker: Worker,
    base: BaseDriver,
    sensors: list[Driver],
    metrics: Metrics,
) -> None:
    loop, notifier = asyncio.get_running_loop(), Notifier()
    leave = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            loop.add_signal_handler(number, leave.set)

    def accept(planned: Planned) -> None:
        control.accept(planned)
        try:
            desk.office.planned()
            desk.binding.meet_peers()
        except Exception as error:  # Otherwise the robot would drive on with no rules watching.
            if control.gate.armed:
                log.exception("The mission failed")
            control.planner_failed(f"the mission failed: {error!r}")

    def hand_over(planned: Planned) -> None:
        loop.call_soon_threadsafe(accept, planned)
        metrics.planning.observe(planned.duration_s)

    def failed(why: str) -> None:
        loop.call_soon_threadsafe(control.planner_failed, why)

    planning = threading.Thread(target=worker.run, args=(hand_over, failed), daemon=True)
    state_dir = Path(deployment.state_dir)
    with LinkServer(
        deployment.name,
        desk,
        deployment.link,
        state_dir=state_dir,
        log_dir=deployment.recorder.log_dir(state_dir),
        office=desk.office,
        on_refusal=metrics.count_refusal,
    ):
        jobs = [
            _leave_when_asked(leave, desk, control, notifier),
            _command(control, desk.binding, worker, notifier, metrics),
            _report(control, desk, notifier, metrics),
            _run_drivers(control, base, sensors),
            desk.office.premises.matching.run(),
        ]
        tasks = [loop.create_task(job) for job in jobs]
        planning.start()
        prefer_this_thread(40)
        notifier.ready()
        control.outlet.event("ready", f"{deployment.name} is ready, and disarmed")
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            worker.close()
            desk.close()
            planning.join(PLANNER_SILENT_S)


async def _run_drivers(control: Control, base: BaseDriver, sensors: list[Driver]) -> None:
    """Drivers read the rig as they start, so a new one starts them again."""
    intake, new_rig = control.intake, asyncio.Event()
    intake.on_new_rig = new_rig.set
    base_down = partial(setattr, control, "base_failure")
    while True:
        jobs = [
            keep_running(type(base).__name__, partial(base.run, intake), base_down),
            *(keep_running(type(each).__name__, partial(each.run, intake)) for each in sensors),
        ]
        tasks = list(map(asyncio.create_task, jobs))
        await new_rig.wait()
        new_rig.clear()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _command(
    control: Control, binding: Binding, worker: Worker, notifier: Notifier, metrics: Metrics
) -> None:
    last_s = None
    async for _ in beats(COMMAND_PERIOD_S):
        now_s = time.monotonic()
        binding.review()
        control.step(periodic=True)
        if now_s - worker.alive_s < PLANNER_SILENT_S:
            notifier.feed(now_s)
        if last_s is not None:
            metrics.jitter.observe(abs(now_s - last_s - COMMAND_PERIOD_S))
        last_s = now_s


async def _report(control: Control, desk: Desk, notifier: Notifier, metrics: Metrics) -> None:
    while True:
        metrics.status = status = desk.status()
        desk.binding.report(status)
        notifier.status(f"{status.mode}: {status.reason}")
        control.temperature_c = await asyncio.to_thread(processor_temperature_c)
        await asyncio.sleep(0.25)


async def _leave_when_asked(
    leave: asyncio.Event, desk: Desk, control: Control, notifier: Notifier
) -> None:
    await leave.wait()
    notifier.stopping()
    desk.close()
    deadline_s = time.monotonic() + _BRAKING_S
    while control.gate.commanding and not control.base_failure and time.monotonic() < deadline_s:
        await asyncio.sleep(COMMAND_PERIOD_S)
