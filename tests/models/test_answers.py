"""Which answers the Navigator takes up: in line, live, and again in replay."""

import threading
from pathlib import Path

import numpy as np
import pytest

from fleetfoot import snapshot
from fleetfoot.errors import InputError
from fleetfoot.inference import Models
from fleetfoot.runtime import journal_records as jr
from fleetfoot.runtime.answers import Recorded, Threaded
from fleetfoot_models.runner import Runner

SAMPLE = str(Path(__file__).parent / "format-1")
PATIENT_S = 60.0


def line(source=None, **times):
    models = Models(SAMPLE, "cpu")
    models.use("line", **times)
    models.source = source or models.source
    return models


def cycle(models, now_s, x):
    models.advance(now_s)
    models.ask("line", {"x": [x, 0]}, keep={"t": now_s})
    answer = models.answer("line")
    return answer and (float(answer["t"]), float(answer["y"][0])), models.trouble("line")


class Gate:
    """Holds each inference until it is let through, and shifts its result as a GPU might."""

    def __init__(self, patch):
        self.passes, self.entered, self.inputs = threading.Semaphore(0), threading.Semaphore(0), []
        real = Runner.run

        def run(runner, inputs):
            self.inputs.append(inputs["x"][0])
            self.entered.release()
            assert self.passes.acquire(timeout=PATIENT_S)
            return {"y": real(runner, inputs)["y"] + 0.25}

        patch.setattr(Runner, "run", run)

    def finish(self, source):
        self.passes.release()
        source._latest["line"][1].result(PATIENT_S)


def test_alone_every_answer_comes_in_its_own_cycle_and_once():
    models = line()
    assert cycle(models, 1.0, 3) == ((1.0, 7.0), "")
    assert models.answer("line") is None


def test_bad_weights_are_an_input_error(tmp_path):
    with pytest.raises(InputError, match="holds no model"):
        Models(str(tmp_path)).use("line")


@pytest.mark.parametrize("source", [None, Threaded])
def test_p12_an_output_that_is_not_finite_is_dropped_and_reported(source):
    models = line(source and source(), wait_s=PATIENT_S)
    assert cycle(models, 0.0, np.nan) == (None, "the line model failed (its output is not finite)")
    assert cycle(models, 0.05, 1) == ((0.05, 3.0), "")


def test_p12_a_late_answer_is_never_given_to_a_later_question(monkeypatch):
    gate, source = Gate(monkeypatch), Threaded()
    models = line(source, wait_s=0.001)
    assert cycle(models, 0.0, 1) == (None, "the line model is late")
    assert gate.entered.acquire(timeout=PATIENT_S)
    assert cycle(models, 0.05, 2) == (None, "the line model is late")
    models.advance(0.1)
    models.ask("line", {"x": [3, 0]})
    gate.passes.release()
    gate.finish(source)
    assert (models.answer("line")["y"][0], models.trouble("line")) == (7.25, "")
    assert gate.inputs == [1, 3], "the question that was given up was not worked on"


@pytest.fixture
def live():
    """A slow model's run: for each cycle its state before, its arguments, its log and result."""
    cycles = []
    with pytest.MonkeyPatch.context() as patch:
        gate, source = Gate(patch), Threaded()
        models = line(source, life_s=0.3)
        for now_s, x, finished in (
            (0.0, 1, False),
            (0.05, 2, False),
            (0.1, 3, True),
            (0.15, 4, False),
            (0.57, 5, True),
            (0.62, 6, True),
        ):
            if finished:
                gate.finish(source)
            state, result = snapshot.dump(models), cycle(models, now_s, x)
            record = jr.Cycle(now_s, jr.Array.of(np.eye(4)), (0, 0, 0), answers=source.told())
            logged = jr.decode(jr.encode(jr.Step("run", 0, record, None))).cycle.answers
            cycles.append((state, (now_s, x), logged, result))
    return cycles


def test_p12_a_slow_model_delays_no_cycle_and_420_ms_is_too_old(live):
    assert [result for *_, result in live] == [
        (None, ""),
        (None, ""),
        ((0.0, 3.25), ""),
        (None, ""),
        (None, "the line model is late"),
        ((0.57, 11.25), ""),
    ]


@pytest.mark.parametrize("first", range(6))
def test_replay_from_any_snapshot_repeats_the_timing_and_the_other_devices_bits(live, first):
    source = Recorded()
    models = line(source, life_s=0.3)
    snapshot.load(models, live[first][0])
    for _, arguments, logged, result in live[first:]:
        source.expect(logged)
        assert cycle(models, *arguments) == result


def test_a_what_if_keeps_the_timing_but_runs_the_model_on_its_own_inputs(live):
    source, results = Recorded(), []
    models = line(source, life_s=0.3)
    for _, (now_s, x), logged, _ in live[:3]:
        source.expect(logged)
        results.append(cycle(models, now_s, 10 * x)[0])
    assert results == [None, None, (0.0, 21.0)]
