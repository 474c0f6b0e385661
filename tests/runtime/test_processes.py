"""Starting, crashing and ending the real processes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from fleetfoot.client import RefusedError, UnreachableError
from fleetfoot.runtime.records import Sent
from fleetfoot.runtime.shared import shared_dir
from fleetfoot_tools.bench import kills, loop
from fleetfoot_tools.bench.rig import Rig, moving
from fleetfoot_tools.logs.summary import summarise
from fleetfoot_tools.sim.world import World, box

# Counts compiled signatures at ready and at exit.
CENSUS = """
import atexit, fleetfoot.jit, fleetfoot.runtime.notify
def census(*_):
    print("compiled", sum(len(kernel.signatures) for kernel in fleetfoot.jit.KERNELS), flush=True)
fleetfoot.runtime.notify.Notifier.ready = census
atexit.register(census)
"""


def children(rig):
    """The living guard and recorder of this rig, by module."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            if bytes(rig.config) in words and b"--child" in words:
                found[words[2].decode().rpartition(".")[2]] = int(process.name)
    return found


def test_r1_o4_a_crash_stops_the_robot_leaks_nothing_and_keeps_the_latch(tmp_path):
    with Rig(tmp_path) as rig:
        assert set(children(rig)) == {"guard", "recorder"}
        with rig.client.control() as control:
            rig.set_off(control)
            rig.wait_for(lambda: list(tmp_path.glob("logs/[!.]*.mcap")), "a log")
            rig.agent.kill()
            rig.wait_for(lambda: not children(rig), "the guard and the recorder to finish")
        assert rig.commands()[-1].from_guard
        assert not shared_dir(rig.name).exists()
        assert summarise(tmp_path / "logs").runs[0].cycles > 0

        restarted_s = time.monotonic()
        rig.start("agent")
        rig.wait_until_ready()
        rig.client.stop()
        rig.wait_for((tmp_path / "stop.json").exists, "the latch")
        rig.agent.kill()
        rig.agent.wait()
        rig.start("agent")
        rig.wait_until_ready()
        status = rig.client.status()
        assert (status.stopped, status.armed, status.goal) == (True, False, None)
        with rig.client.control() as control:
            with pytest.raises(RefusedError, match="stopped by"):
                control.arm()
            assert not control.clear_stop().armed
        assert not any(map(moving, rig.commands(restarted_s)))
    assert not (tmp_path / "stop.json").exists()


def test_the_agent_does_not_drive_without_its_guard_and_ends_with_a_stop(tmp_path):
    with Rig(tmp_path) as rig, rig.client.control() as control:
        second = subprocess.run(
            [sys.executable, "-m", "fleetfoot_tools", "run", rig.config],
            env=rig.environment,
            capture_output=True,
            text=True,
        )
        assert (second.returncode, len(second.stderr.splitlines())) == (2, 1)
        assert "already running" in second.stderr

        rig.set_off(control)
        guard = children(rig)["guard"]
        os.kill(guard, signal.SIGSTOP)
        try:
            rig.wait_for(
                lambda: "guard_silent" in rig.client.status().faults, "the guard's absence"
            )
            rig.wait_for(lambda: not rig.in_motion(), "a stop")
            with pytest.raises(RefusedError, match="guard"):
                control.arm()
        finally:
            os.kill(guard, signal.SIGKILL)
        rig.wait_for(rig.in_motion, "a new guard")

        assert rig.end("agent") == 0
        assert rig.commands()[-1].twist is None
        assert rig.simulation.twist == pytest.approx((0, 0, 0), abs=0.1)
        assert children(rig) == {}
        assert not shared_dir(rig.name).exists()


def test_d2_o2_nothing_compiles_after_ready_and_teleop_stops_short_of_a_wall(tmp_path):
    with Rig(tmp_path, world=World([box((1.5, 1.7), (-4, 4))]), prelude=CENSUS) as rig:
        with rig.client.control() as control:
            rig.arm(control)

            def refused_by_the_wall():
                with suppress(RefusedError, UnreachableError):  # Late, on a busy computer.
                    status = control.teleop(0.5, 0.0, 0.0)
                    time.sleep(0.04)
                    near = rig.simulation.placement[0] > 0.5
                    return (
                        near
                        and status.mode == "teleop"
                        and not any(status.commanded + status.measured)
                    )

            rig.wait_for(refused_by_the_wall, "the collision guard")
            assert rig.simulation.mishap is None
            control.goto(rig.simulation.placement[0] - 0.4, 0.0)
            rig.wait_for(lambda: rig.client.status().goal.state == "arrived", "the goal")
        rig.end("agent")
    counts = [line for line in rig.output.read_text().splitlines() if line.startswith("compiled")]
    assert len(counts) == 2
    assert counts[0] == counts[1] != "compiled 0"


def test_d2_kernels_run_with_no_home_and_no_cache(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "own.py").write_text(
        "from fleetfoot.jit import kernel\n@kernel\ndef two(): return 2\nprint(two())"
    )
    environment = {"FLEETFOOT_CACHE": str(tmp_path / "file" / "cache")}
    assert subprocess.check_output([sys.executable, tmp_path / "own.py"], env=environment) == b"2\n"


def test_the_recorder_does_without_numba():
    script = "import sys, fleetfoot.runtime.recorder.__main__; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_process_can_be_killed_or_frozen():
    result = kills.measure(trials=6, seed=1)
    assert [result[f"{unit}_{how}"] for unit in kills.UNITS for how in ("kills", "freezes")] == [
        1
    ] * 6
    assert (result["unasked_moves"], result["leaked_segments"]) == (0, 0)
    assert result["logs_opened"] >= 2


def test_the_demo_reaches_its_goal_and_leaves_only_its_results(tmp_path):
    out = tmp_path / "my demo"
    command = [sys.executable, "-m", "fleetfoot_tools", "demo", "--out", out, "--json"]
    result = json.loads(subprocess.check_output(command))
    assert (result["outcome"], result["collisions"]) == ("arrived", 0)
    assert result["travelled_m"] > 6.1  # Round the crate.
    assert result["goal_error_m"] < 0.3
    assert Path(result["picture"]).read_bytes().startswith(b"\x89PNG")
    assert sorted(path.name for path in out.iterdir()) == ["demo.png", "logs"]


def test_loop_timings_against_a_known_record():
    def sent(t, periodic, plan_s, arrived_s=None):
        return Sent(t, (0.0, 0.0, 0.0), "move", "autonomy", "", periodic, plan_s, arrived_s)

    beats = [sent(t, True, 1.0) for t in (1.0, 1.02, 1.043, 1.063)]
    plans = [sent(1.054, False, 1.05, 1.04), sent(1.204, False, 1.2, 1.19)]
    result = loop.timings(beats + plans)
    assert result["command_jitter_worst_ms"] == pytest.approx(3.0)
    assert result["missed_plans"] == 2
    assert result["frame_to_command_p99_ms"] == pytest.approx(14.0)
