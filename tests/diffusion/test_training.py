"""The data set, and the stages of training at their smallest."""

import json

import numpy as np
import pytest
import torch

import fleetfoot
from fleetfoot_models import weights
from fleetfoot_models.diffusion import layout
from fleetfoot_models.diffusion.critic import Teachers
from fleetfoot_models.diffusion.sampling import read
from fleetfoot_tools.cli.main import main
from fleetfoot_tools.train.diffusion import experts, stages
from fleetfoot_tools.train.diffusion.batches import prepared
from fleetfoot_tools.train.diffusion.samples import Job, samples_of
from fleetfoot_tools.train.loop import Schedule


@pytest.fixture(scope="module")
def data():
    return samples_of(Job(0, 1, ()))


def test_the_expert_takes_the_middle_of_the_only_door():
    xs, ys = np.indices((120, 120)) * experts.CELL_M
    distance_m = np.hypot(xs - 3, np.maximum(0.4 - np.abs(ys - 4), 0))  # A door from 3.6 to 4.4.
    tolls = np.pad(experts.tolls_for(distance_m - 0.2, 0.4)[2:-2, 2:-2], 2, constant_values=np.inf)
    by_a_star, flooded = (experts.search(tolls, (100, 60), s, 99.0) for s in ((30, 60), (-1, -1)))
    assert by_a_star[0][30, 60] == pytest.approx(flooded[0][30, 60], abs=0.01)
    path = experts.window(experts.follow(by_a_star[1], 1.5, 3.0, 20.0))
    assert path[0] == pytest.approx((1.5, 3.0), abs=1e-3)
    assert np.hypot(*np.diff(path, axis=0).T) == pytest.approx(0.1, abs=0.015)
    assert np.interp(3.0, *path.T) == pytest.approx(4.0, abs=0.06)


def test_a_negative_shares_its_ends_with_the_expert_and_keeps_less_clear(data):
    assert data["negative_m"][:, -1] == pytest.approx(data["paths_m"][:, 0, -1], abs=0.01)
    expert_m, negative_m = stages.pairs_of(data)["clearance_m"].amin(-1).mean(0)
    assert expert_m > 1.1 * negative_m


def test_turning_a_sample_keeps_view_field_path_and_goal_together(data):
    torch.manual_seed(0)
    batch = prepared({name: torch.from_numpy(rows) for name, rows in data.items()})
    assert (batch.goal[:, 0] >= batch.goal[:, 1].abs()).all()
    assert batch.field_m[:, 0][batch.view[:, layout.NEAR] == layout.OBSTACLE].abs().median() < 0.05
    distances_m = read(batch.field_m, batch.path_m)[..., 0]
    assert (distances_m > batch.body[:, layout.HALF_WIDTH, None]).float().mean() > 0.99
    short = (batch.path_m.diff(dim=1).norm(dim=-1).sum(1) < 2.0) & (batch.goal[:, 2] > 0)
    assert batch.path_m[short, -1].numpy() == pytest.approx(batch.goal[short, :2].numpy(), abs=0.01)


def test_the_generator_and_the_selector_learn(data, tmp_path):
    def figures(generator):
        torch.manual_seed(0)
        batch = prepared({name: torch.from_numpy(rows[::10]) for name, rows in data.items()})
        with torch.no_grad():
            return float(generator.cpu().loss(*batch, 2)["loss"])

    first = stages.train_generator(data, Schedule(1, 2, 1e-6), tmp_path / "first")
    generator = stages.train_generator(data, Schedule(25, 4, 2e-3), tmp_path)
    assert figures(generator) < 0.8 * figures(first)
    policy = stages.train_selector(data, Schedule(8, 2, 3e-3), tmp_path, generator, Teachers())
    _, scores = policy.cpu()(**stages._example(4))
    assert scores.shape == (1, 4, len(layout.CRITICS))
    assert (scores < -0.3).all()  # It starts near zero, and no teacher's score is above that.


def test_a_trained_critic_is_what_the_navigator_then_uses(tmp_path, capsys):
    options = ["--out", str(tmp_path), "--scenes", "1", "--steps", "3", "--workers", "1", "--json"]
    assert main(["train", "critic", *options]) == 0
    trained = weights.load("critic", tmp_path)
    assert json.loads(capsys.readouterr().out)["checksum"] == trained.checksum
    settings = fleetfoot.Settings(weights=str(tmp_path))
    pilot = fleetfoot.Navigator(fleetfoot.load_robot("jackal"), settings=settings).pilot
    assert pilot._preferred.margin_m(1.0, 1.6) == trained.extras["margins_m"][-1][-1]
