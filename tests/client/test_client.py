import math
import socket
import subprocess
import sys
import threading

import msgspec
import pytest

from fleetfoot.client import Client, RefusedError, Target, UnreachableError, connect, stop_all
from fleetfoot.errors import InputError
from fleetfoot.link import messages as m
from fleetfoot.link.authority import LEASE_S
from fleetfoot.link.keys import new_keypair, write_key_file
from fleetfoot.link.places import credentials_dir
from link.standin import wait_for


def test_the_client_and_its_commands_import_nothing_heavy():
    names = ("status", "arm", "disarm", "stop", "resume", "goto", "teleop")
    script = f"import sys, {', '.join(f'fleetfoot_tools.cli.{name}' for name in names)}\n"
    script += "print({'numpy', 'numba', 'asyncio', 'rich', 'tyro'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_control_is_held_for_the_block_and_then_released(robot):
    with connect() as client:
        with client.control() as control:
            assert control.arm().owner == "local"
            control.goto(1, 2, yaw=0.5)
        assert client.status().owner is None
    assert robot.agent.orders == [m.Arm(), m.Goto(1, 2, 0.5)]
    assert robot.agent.handovers == [("acquired", "local"), ("released", "local")]


def test_the_lease_is_renewed_while_the_caller_does_nothing(robot):
    with robot.client().control() as control:
        for _ in range(3):
            robot.clock.step_s = 0
            robot.clock.skipped_s += LEASE_S * 0.6
            due_s = robot.clock() + LEASE_S
            wait_for(lambda due_s=due_s: robot.server._arbiter._lease._expires_s >= due_s)
        assert control.renew().owner == "local"


def test_a_lapsed_lease_is_reported_and_not_taken_back(robot):
    with robot.client().control() as control:
        robot.clock.skipped_s += LEASE_S + 1
        with pytest.raises(RefusedError, match="lapsed"):
            control.goto(1, 0)
    assert robot.agent.handovers == [("acquired", "local"), ("lapsed", "local")]
    assert robot.agent.orders == []


def test_a_number_that_is_not_finite_is_refused_before_it_is_sent(robot):
    with robot.client().control() as control, pytest.raises(InputError, match="vx"):
        control.teleop(math.nan, 0, 0)
    assert robot.refusals == []


def test_a_server_with_another_key_gets_no_command(robot):
    route = msgspec.structs.replace(robot.route("alice"), server_public_key=new_keypair()[0])
    with Client(Target("rover", route), timeout_s=0.3) as client, pytest.raises(UnreachableError):
        client.disarm()
    assert robot.agent.orders == []


def test_with_two_robots_one_must_be_named(start_robot, monkeypatch):
    start_robot("a"), start_robot("b")
    with pytest.raises(InputError, match="Choose from: a, b"):
        connect()
    monkeypatch.setenv("FLEETFOOT_ROBOT", "b")
    with connect() as client:
        assert client.status().robot == "b"


def test_a_name_that_is_slow_to_look_up_holds_up_no_other_stop(robot, monkeypatch):
    released = threading.Event()

    def never_found(host):
        released.wait()
        raise OSError

    monkeypatch.setattr(socket, "gethostbyname", never_found)
    credentials_dir().mkdir(parents=True)
    route = msgspec.structs.replace(
        robot.route("alice"), server="away", address="away.invalid:7440"
    )
    write_key_file(credentials_dir() / "away.key", route)
    outcome = stop_all(timeout_s=1.0)
    released.set()
    assert outcome["away"] == "not confirmed"
    wait_for(lambda: robot.agent.stops)
