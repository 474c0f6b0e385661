"""Each of the critic's terms, against a case small enough to work out by hand."""

import math

import numpy as np
import pytest
import torch

from fleetfoot_models import weights
from fleetfoot_models.diffusion import critic
from fleetfoot_models.diffusion.generator import signal_share, snr_weight
from fleetfoot_models.diffusion.layout import CRITICS, NEAR_CELL_M, SIDE
from fleetfoot_models.export import to_torch

# Three metres along x and then four along y, so the chord is five.
POINTS = torch.tensor([[0.0, 0.0], [3.0, 0.0], [3.0, 4.0]])
CLEARANCE = torch.tensor([0.53, 0.13, 0.23])
MARGIN = torch.tensor([0.2, 0.2, 0.2])
GATE = sum(1 / (1 + math.exp(-20 * spare)) for spare in (0.33, -0.07, 0.03)) / 3
COUNT, RESIDUAL, ROUGH, DETOUR = 1, 0.9 * 0.5 - 0.1, 5.0, GATE * (7 / 5 - 1)
IMBALANCE = 0.33**2 + 0.07**2 + 0.03**2


def test_each_term():
    assert critic.unsafe_count(CLEARANCE, MARGIN, smooth=False) == COUNT
    smoothed = sum(1 / (1 + math.exp(30 * spare)) for spare in (0.33, -0.07, 0.03))
    assert critic.unsafe_count(CLEARANCE, MARGIN, smooth=True) == pytest.approx(smoothed, rel=1e-4)
    assert critic.barrier_residual(CLEARANCE) == pytest.approx(RESIDUAL)
    assert critic.roughness(POINTS) == pytest.approx(ROUGH)
    assert critic.gated_detour(POINTS, CLEARANCE, MARGIN) == pytest.approx(DETOUR, rel=1e-3)
    assert critic.imbalance(CLEARANCE, MARGIN) == pytest.approx(IMBALANCE)


def plain(kind):
    """Weights of 1, 2, 3 and 4, and a margin of 0.2 m everywhere."""
    teacher = critic.Critic(kind).eval().requires_grad_(False)
    teacher.raw_weights.copy_(torch.tensor([1.0, 2.0, 3.0, 4.0]).expm1().log())
    teacher.margin.layers[2].weight.zero_()
    teacher.margin.layers[2].bias.fill_(2 + math.log(math.expm1(0.17)))
    return teacher


def test_the_value_is_the_weighted_sum_and_an_ablation_lacks_its_term():
    safety, efficiency, balance = COUNT + RESIDUAL, 2 * ROUGH + 3 * DETOUR, 4 * IMBALANCE
    whole = safety + efficiency + balance
    path = critic.Measured(POINTS, CLEARANCE, torch.zeros(3), torch.ones(3))
    lacking = {"full": 0, "no_safety": safety, "no_efficiency": efficiency, "no_balance": balance}
    for kind, term in lacking.items():
        assert plain(kind)(path) == pytest.approx(term - whole, rel=1e-4)


def test_the_discriminator_loss():
    teacher = plain("no_efficiency")
    teacher.raw_scale.fill_(math.log(math.expm1(0.5)))
    teacher.bias.fill_(1.0)
    clearances = torch.stack([MARGIN + 0.1, CLEARANCE])[None]
    pair = critic.Measured(POINTS.expand(1, 2, 3, 2), clearances, 0 * clearances, 0 * clearances)
    costs = 4 * 3 * 0.1**2, COUNT + RESIDUAL + 4 * IMBALANCE
    expert, other = (1 / (1 + math.exp(0.5 * cost - 1)) for cost in costs)
    assert teacher.loss(pair) == pytest.approx(-math.log(expert) - math.log(1 - other), rel=1e-4)


def test_clearance_is_the_bodys_and_the_passage_is_the_corridors():
    ys = (torch.arange(SIDE) + 0.5 - SIDE / 2) * NEAR_CELL_M
    field = (0.5 - (ys - 0.2).abs()).expand(1, 1, SIDE, SIDE)  # Walls at y = -0.3 and 0.7.
    path = torch.stack([torch.linspace(0.1, 2.0, 24), torch.zeros(24)], -1)[None, None]
    body = torch.tensor([[0.4, -0.4, 0.2, 0.5, 0.1, 1.0, 0.4, 0.3, 0.25]])
    measured = critic.measure(field, path, body)
    assert measured.clearance_m.numpy() == pytest.approx(0.1, abs=1e-4)
    assert measured.passage_m.numpy() == pytest.approx(0.3, abs=1e-4)


def test_the_schedule_and_its_weights():
    times = torch.tensor([0.0, 0.328, 0.496, 1.0])  # Angles of nearly 0, 30, 45 and 90 degrees.
    assert signal_share(times).numpy() == pytest.approx([1, 0.75, 0.5, 0], abs=1e-3)
    assert snr_weight(times).numpy() == pytest.approx([5, 3, 1, 1], abs=1e-3)


def test_the_shipped_margin_follows_the_passage_and_speed_and_is_not_the_clearance():
    shipped = weights.load("critic")
    head = to_torch(shipped).critics[CRITICS.index("full")].margin
    table = np.array(shipped.extras["margins_m"])
    passages = torch.tensor(shipped.extras["passages_m"])
    assert head(passages, torch.full_like(passages, 1.6)).numpy() == pytest.approx(
        table[-1], abs=1e-4
    )
    assert (table >= 0.03).all()
    assert (np.diff(table, axis=1) >= 0).all()
    assert table[:, 6].max() < 0.07  # In a gap with 6 cm to spare on each side.
    assert table[:, -1].min() > 0.25
    assert (table[-1] > table[0]).all()
