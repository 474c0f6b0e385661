import numpy as np
import pytest
import torch

from fleetfoot_tools.train import loop, shards
from fleetfoot_tools.train.loop import Schedule, fit

X = np.random.default_rng(0).normal(size=(256, 4)).astype(np.float32)
DATA = {"x": X, "y": 2 * X[:, :1] - 1}
SCHEDULE = Schedule(steps=200, batch=32, rate=0.1, weight_decay=0.0, average=0.8)


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(loop, "best_device", lambda: "cpu")


def trained(checkpoint, data=DATA, schedule=SCHEDULE, interrupt_at=None):
    """The parameters, and how many steps it took."""
    steps = []

    def loss(model, batch):
        if len(steps) == interrupt_at:
            raise KeyboardInterrupt
        steps.append(None)
        return (model(batch["x"] + 0.01 * torch.randn(32, 4)) - batch["y"]).square().mean()

    model = fit(lambda: torch.nn.Linear(4, 1), loss, data, schedule, checkpoint)
    return [*model.weight.tolist()[0], *model.bias.tolist()], len(steps)


def test_a_line_is_learnt_and_an_interrupted_run_ends_on_the_same_bits(tmp_path, monkeypatch):
    whole, _ = trained(tmp_path / "whole.npz")
    assert whole == pytest.approx([2, 0, 0, 0, -1], abs=0.01)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "REPORT_S", 0.0)
        patch.setattr(loop, "CHECKPOINT_S", 0.0)
        with pytest.raises(KeyboardInterrupt):
            trained(tmp_path / "cut.npz", interrupt_at=30)
    assert trained(tmp_path / "cut.npz") == (whole, 170)
    assert trained(tmp_path / "cut.npz") == (whole, 0)


def test_a_checkpoint_of_other_data_or_a_damaged_one_is_not_taken_up(tmp_path):
    path = tmp_path / "checkpoint.npz"
    trained(path)
    other = DATA | {"y": -DATA["y"]}
    parameters, steps = trained(path, other)
    assert (parameters[0], steps) == (pytest.approx(-2, abs=0.01), 200)
    path.write_bytes(path.read_bytes()[:500])
    assert trained(path, other) == (parameters, 200)


def test_divergence_is_not_saved(tmp_path):
    with pytest.raises(FloatingPointError):
        trained(tmp_path / "checkpoint.npz", DATA | {"y": DATA["y"] * np.nan})
    assert not list(tmp_path.iterdir())


def test_only_missing_shards_are_made_and_the_order_is_the_jobs(tmp_path):
    made = []

    def make(job):
        made.append(job)
        return {"value": np.full(job, job)}

    shards.generate(make, [2], tmp_path, workers=1)
    data = shards.generate(make, [3, 2, 1], tmp_path, workers=1)
    assert (data["value"].tolist(), made) == ([3, 3, 3, 2, 2, 1], [2, 3, 1])
