"""A Navigator in dust whose predictor runs on a thread, as in the agent, and sometimes stalls."""

import dataclasses
import threading
from pathlib import Path

from fleetfoot.runtime import journal_records as jr
from fleetfoot.runtime.answers import Threaded
from fleetfoot_models.runner import Runner
from fleetfoot_tools.sim.air import Air
from fleetfoot_tools.sim.world import World, room
from recorder.driven import Driver, planar_robot
from recorder.made_up import Recorder, entries_in

SAMPLE = Path(__file__).parent / "format-2.mcap"


def test_p12_a_stalled_predictor_is_done_without_and_replay_does_without_it_too(
    tmp_path, fleetfoot, monkeypatch
):
    driver, recorder = Driver(planar_robot(), World(room((-2, 9), (-2, 2)))), Recorder(tmp_path)
    driver.simulation.air = Air(opacity=0.6)
    driver.changes = [jr.SetGoal(7.0, 0.0)]
    models, running, real = driver.navigator.models, threading.Event(), Runner.run
    models.source = Threaded()

    def follow(duration_s, wait_s):
        models.in_use["predictor"] = dataclasses.replace(models.in_use["predictor"], wait_s=wait_s)
        recorder.follow(driver, duration_s)
        return driver.command

    def as_on_a_gpu(runner, inputs):
        running.wait()
        return {name: values * 1.001 for name, values in real(runner, inputs).items()}

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "run", as_on_a_gpu)
        running.set()
        before = follow(1.5, wait_s=60.0)
        running.clear()
        during = follow(0.4, wait_s=0.001)
        running.set()
        after = follow(0.3, wait_s=60.0)
    recorder.close()
    late = ["predictor model is late" in command.reason for command in (before, during, after)]
    assert late == [False, True, False]
    assert during.vx > 0
    assert during.doubt.excess_m >= before.doubt.excess_m
    assert fleetfoot("replay", tmp_path)[1]["identical"]


def test_the_stored_sample_of_format_2_opens_plots_and_replays(tmp_path, fleetfoot):
    (run,) = fleetfoot("log", "info", SAMPLE)[1]["runs"]
    assert (run["cycles"], len(run["weights"]["predictor"])) == (12, 64)
    last = entries_in(SAMPLE)[-1]
    assert last.cycle.answers[0].outputs["range_m"].numpy().size == 960
    assert last.outcome.doubt.stratum > 0
    assert fleetfoot("log", "plot", SAMPLE, "--out", tmp_path)[0] == 0
    code, result = fleetfoot("replay", SAMPLE)
    assert (code, result["cycles"]) == (0, 12)
