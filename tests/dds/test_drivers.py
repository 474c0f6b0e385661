"""The drivers against the emulators, in one process."""

import asyncio
import contextlib
import subprocess

import numpy as np
import pytest

from dds.running import running, until
from fleetfoot import load_robot
from fleetfoot.runtime.drivers import resolve_base
from fleetfoot_drivers.dds import codec
from fleetfoot_drivers.unitree.service import Call
from fleetfoot_tools.sim.course import COURSE
from fleetfoot_tools.sim.faults import NO_FAULTS, REALISTIC
from fleetfoot_tools.sim.localiser import SimulatedLocaliser
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.wire import emulate, find_deployment, messages
from fleetfoot_tools.sim.wire.messages import message

pytestmark = pytest.mark.usefixtures("private_network")
AHEAD = (0.4, 0.0, 0.0)


@contextlib.asynccontextmanager
async def emulating(name, start=(0.0, 0.0, 0.0), faults=NO_FAULTS, **changes):
    deployment = find_deployment(name)
    robot = load_robot(deployment.robot)
    simulation = Simulation(robot, COURSE, start, faults=faults)
    emulator = emulate(simulation, robot, deployment.base | changes)
    emulator.step_s, finished = 0.01, asyncio.Event()
    task = asyncio.create_task(emulator.serve(finished.is_set))
    try:
        await until(lambda: emulator.listening.is_set() or task.done())
        yield emulator
    finally:
        finished.set()
        await task


async def faults(driver):
    found = [finding for finding in await driver.check() if finding.level == "fault"]
    assert all(finding.next_step for finding in found)
    return {finding.subject: f"{finding.detail}; {finding.next_step}" for finding in found}


@pytest.mark.parametrize("name", ["go2", "b2", "g1", "rover", "jackal"])
async def test_each_shipped_deployment_senses_and_moves(name):
    robot = load_robot(name)
    async with emulating(name) as base, running(robot, base.base) as (driver, sink):
        await until(lambda: len(sink.frames) == len(robot.mounts))
        assert await faults(driver) == {}
        assert not base.commands
        await until(lambda: sink.stance.twist[0] > 0.2, lambda: driver.send(AHEAD))
        assert base.commands[-1].twist == AHEAD
        await until(lambda: base.commands[-1].twist is None, driver.stop)
        assert not [key for key in sink.health.dropped if key[1] == "malformed"]


@pytest.mark.parametrize("name", ["jackal", "go2", "anymal_c"])
async def test_map_to_odom_on_tf_gives_a_site_fix(name):
    """Over ROS 2, Unitree's DDS and ROS 1."""
    robot, start = load_robot(name), (0.5, -1.0, 0.7)
    async with (
        emulating(name, start, faults=REALISTIC) as base,
        running(robot, base.base) as (_, sink),
    ):
        await until(lambda: sink.stance)
        assert sink.site.fix.state == "none"
        base.localiser = SimulatedLocaliser(base.simulation)
        await until(lambda: sink.site.fix.usable)
        assert sink.stance.position_m[:2] == pytest.approx((0, 0), abs=0.01)
        assert sink.site.fix.pose == pytest.approx(start, abs=0.12)


async def test_r4_no_network_no_state_no_service_and_wrong_mode_are_told_apart():
    async def diagnosis(base, ready, **changes):
        async with running(load_robot("g1"), base.base | changes) as (driver, sink):
            await until(lambda: ready(driver, sink))
            return await faults(driver)

    def hearing(driver, sink):
        return sink.temperature_c

    async with emulating("g1", service="loco") as base:
        assert list(await diagnosis(base, lambda *_: True, interface="absent0")) == ["network"]
        alone = await diagnosis(base, lambda driver, _: driver.listening, domain=5)
        assert "nobody else" in alone["network"]
        lost = await diagnosis(base, lambda driver, _: driver.listening, odometry="/renamed")
        assert list(lost) == ["state"]
        assert list(await diagnosis(base, hearing, service="sport")) == ["service"]
        base.mode = 802
        assert "802" in (await diagnosis(base, hearing))["mode"]
        assert await diagnosis(base, hearing, walking_modes=[802]) == {}
        assert set(base.requests) == {1, 7001}


async def test_the_wrong_kind_of_twist_is_an_error_and_not_a_silence():
    async with (
        emulating("jackal") as base,
        running(load_robot("jackal"), base.base | {"stamped": False}) as (driver, sink),
    ):
        await until(lambda: sink.stance)
        assert "stamped = true" in (await faults(driver))["service"]
        with pytest.raises(ConnectionError, match="nothing subscribes"):
            driver.send(AHEAD)


async def test_r2_when_the_service_vanishes_commands_fail_and_none_is_kept_for_later():
    async with contextlib.AsyncExitStack() as stack:
        async with emulating("go2") as base:
            driver, _ = await stack.enter_async_context(running(load_robot("go2"), base.base))
            await until(lambda: base.commands, lambda: driver.send(AHEAD))
        await until(lambda: not driver._connected().heard)
        for command in (lambda: driver.send(AHEAD), driver.stop):
            with pytest.raises(ConnectionError, match="no motion service"):
                command()
        async with emulating("go2") as back:
            await until(lambda: back.commands, driver.stop)
            assert {command.twist for command in back.commands} == {None}


async def test_r7_the_driver_waits_for_its_own_interface_and_tries_no_other():
    def set_link(state):
        subprocess.run(["ip", "link", "set", "lo", state], check=True)

    robot, table = load_robot("go2"), find_deployment("go2").base | {"domain": 97}
    set_link("down")
    try:
        async with (
            running(robot, table | {"interface": "lo"}) as (late, late_sink),
            running(robot, table) as (unplugged, unplugged_sink),
        ):
            assert "lo is down" in (await faults(late))["network"]
            set_link("up")
            async with emulating("go2") as base:
                await until(lambda: late_sink.frames)
                with pytest.raises(ConnectionError):
                    unplugged.send(AHEAD)
                with pytest.raises(OSError, match="no network interface eth0"):
                    unplugged.open_stop(unplugged.options)
                assert (unplugged_sink.stance, len(base.commands)) == (None, 0)
    finally:
        set_link("up")


async def test_r1_the_guards_line_knows_when_the_base_has_gone():
    async with emulating("jackal") as base:
        kind, options = resolve_base(base.base, "test")
        line = await asyncio.to_thread(kind.open_stop, options)
        await until(line.connected)
    await until(lambda: not line.connected())


async def test_r7_a_command_for_one_robot_never_moves_its_twin():
    async with emulating("go2") as ours, running(load_robot("go2"), ours.base) as (driver, sink):
        async with emulating("go2", domain=97) as elsewhere:
            await until(lambda: len(ours.commands) > 5, lambda: driver.send(AHEAD))
            assert not elsewhere.commands
        async with emulating("go2", (0.0, 1.0, 0.0)) as alongside:
            await until(lambda: ("base", "contested") in sink.health.dropped)
            with pytest.raises(ConnectionError, match="two sources"):
                driver.send(AHEAD)
            assert not alongside.commands


@pytest.mark.parametrize(("name", "api_id"), [("go2", 1001), ("b2", 1036), ("g1", 7101)])
async def test_an_id_that_could_drop_the_robot_cannot_be_sent(name, api_id):
    async with emulating(name) as base:
        async with running(load_robot(name), base.base) as (driver, _):
            service = driver.command_over(base.bus, driver.options)
        with pytest.raises(PermissionError):
            service.call(Call(api_id))


async def test_truncated_clouds_are_counted_and_the_rest_still_arrive():
    async with emulating("go2") as base, running(load_robot("go2"), base.base) as (_, sink):
        cloud = messages.cloud(0.0, "lidar", np.ones((9, 3), np.float32))
        cloud.data = cloud.data[:-40]
        topic, dropped = base.options.clouds["lidar"], sink.health.dropped
        await until(lambda: dropped["lidar", "malformed"], lambda: base.send(topic, cloud))
        sink.frames.clear()
        await until(lambda: sink.frames)


async def test_a_goal_is_placed_by_a_static_transform_from_before_the_start():
    shift = message("geometry_msgs/Transform", rotation=message("geometry_msgs/Quaternion", w=1.0))
    shift.translation = message("geometry_msgs/Vector3", x=10.0)
    link = message(
        "geometry_msgs/TransformStamped",
        header=messages.header(0.0, "map"),
        child_frame_id="odom",
        transform=shift,
    )
    goal = message("geometry_msgs/PoseStamped", header=messages.header(0.0, "map"))
    async with emulating("rover", goal="/goal_pose") as base:
        latched = base.bus.writer("/tf_static", "tf2_msgs/TFMessage", latched=True)
        tf = message("tf2_msgs/TFMessage", transforms=[link])
        latched.write(codec.encode("tf2_msgs/TFMessage", tf))
        async with running(load_robot("rover"), base.base) as (_, sink):
            await until(lambda: sink.routes, lambda: base.send("/goal_pose", goal))
            assert list(sink.routes.values()) == [([(-10.0, 0.0)], None)]
