"""The three propositions, and the conformal quantile."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetfoot import InputError
from fleetfoot.planning.model import braking_speed_mps
from fleetfoot.planning.rays import Way, ranked
from fleetfoot.uncertainty.calibration import calibrate, conformal_quantile
from fleetfoot.uncertainty.caution import Forecast
from fleetfoot.uncertainty.modulation import Law
from fleetfoot.uncertainty.queries import CANDIDATES, TIMES, TIMES_S, body_along_m, queries_for
from scenarios.common import make_robot

LAW, NOMINAL = Law(), Law(margin_gain=0, speed_gain_per_m=0)
THRESHOLD_M = LAW.threshold_m + LAW.threshold_mps * TIMES_S
QUERIES = queries_for(make_robot(), 1.5)
SHAPE = CANDIDATES, TIMES
seeded = settings(max_examples=60, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32)


def choice(law, rng_seed, ranges_m, half_widths_m):
    rng = np.random.default_rng(rng_seed)
    forecast = Forecast(QUERIES, ranges_m, half_widths_m, half_widths_m)
    way = Way(rng.random(SHAPE), rng.random(SHAPE), np.full(CANDIDATES, np.inf), math.inf, False)
    return ranked(law, forecast, way, rng.normal(size=3))


def some_ranges(rng):
    return rng.uniform(rng.uniform(0, 0.8), rng.uniform(0.8, 2.4), SHAPE)


@seeded
@given(seeds)
def test_below_the_threshold_the_choice_is_exactly_the_nominal_one(seed):
    rng = np.random.default_rng(seed)
    ranges_m, half_widths_m = some_ranges(rng), rng.uniform(0, 1, SHAPE) * THRESHOLD_M
    ours, nominal = (choice(law, seed, ranges_m, half_widths_m) for law in (LAW, NOMINAL))
    for name in ("order", "excess_m", "spare_m"):
        assert np.array_equal(getattr(ours, name), getattr(nominal, name))


@seeded
@given(st.floats(0, 10), st.floats(0.01, 0.2))
def test_speed_returns_to_exactly_nominal_in_a_finite_time(excess_m, dt_s):
    held_m = LAW.held_m(0.0, excess_m, dt_s)
    for _ in range(math.ceil(held_m / LAW.release_mps / dt_s) + 1):
        held_m = LAW.held_m(held_m, 0.0, dt_s)
    assert LAW.speed_mps(1.7, held_m) == 1.7


@seeded
@given(seeds)
def test_a_feasible_candidate_is_clear_wherever_its_envelope_holds(seed):
    rng = np.random.default_rng(seed)
    half_widths_m = rng.uniform(0, 1, SHAPE) * rng.uniform(0, 0.6, (CANDIDATES, 1))
    ranges_m = QUERIES.body_m[:, None] + rng.uniform(0.1, 0.8, (CANDIDATES, 1)) + 0 * TIMES_S
    feasible = choice(LAW, seed, ranges_m, half_widths_m).spare_m >= 0
    clear = (ranges_m - half_widths_m - QUERIES.body_m[:, None]).min(axis=1) >= 0
    assert clear[feasible].all()
    assert feasible.any()
    assert not clear[choice(NOMINAL, seed, ranges_m, half_widths_m).spare_m >= 0].all()


@seeded
@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 3))
def test_margin_and_speed_are_lipschitz_in_the_excess(one_m, other_m, range_m):
    apart_m, lag_s = abs(one_m - other_m) + 1e-12, 0.2
    margins_m = LAW.margins_m(np.array([one_m, other_m]))
    assert np.ptp(margins_m) <= LAW.margin_gain * apart_m
    speeds = [LAW.speed_mps(2.0, LAW.held_m(0.0, e, 0.05)) for e in (one_m, other_m)]
    assert np.ptp(speeds) <= 2.0 * LAW.speed_gain_per_m * apart_m
    caps = [braking_speed_mps(range_m - margin_m, 1.5, lag_s) for margin_m in margins_m]
    assert np.ptp(caps) <= LAW.margin_gain * apart_m / lag_s


def test_the_braking_cap_stops_in_its_distance():
    speed_mps = braking_speed_mps(1.2, 2.0, 0.25)
    assert speed_mps * 0.25 + speed_mps**2 / 4 == pytest.approx(1.2)


def test_the_body_along_a_ray_is_that_of_a_rectangle():
    bearings = np.linspace(-3, 3, 13)
    outline = np.array([(0.5, 0.2), (-0.3, 0.2), (-0.3, -0.2), (0.5, -0.2)])
    cos, sin = np.cos(bearings), np.abs(np.sin(bearings)) + 1e-12
    expected = np.minimum(np.where(cos > 0, 0.5, -0.3) / cos, 0.2 / sin)
    assert body_along_m(outline, bearings) == pytest.approx(expected)


def test_a_query_lies_on_its_candidates_circle():
    k = int(np.flatnonzero(QUERIES.twists[:, 2] > 0.5)[0])
    vx, _, wz = QUERIES.twists[k]
    x, y, cos, sin, _ = QUERIES.rays[k * TIMES + TIMES - 1]
    turn = 2 * wz
    expected = vx / wz * math.sin(turn), vx / wz * (1 - math.cos(turn))
    assert (x, y, cos, sin) == pytest.approx((*expected, math.cos(turn), math.sin(turn)), abs=1e-5)


def test_the_conformal_quantile_is_the_stated_order_statistic():
    assert conformal_quantile(np.arange(19.0, 0, -1), 0.1) == 18
    assert conformal_quantile(np.arange(9.0), 0.1) == 8
    assert conformal_quantile(np.arange(8.0), 0.1) == math.inf


def test_each_stratum_gets_its_own_quantiles():
    rng = np.random.default_rng(0)
    indices = np.repeat([0.0, 0.1], 500)
    scores = np.abs(rng.normal(size=(1000, 8, TIMES))) * np.repeat([1, 3], 500)[:, None, None]
    calibration = calibrate(scores, indices)
    assert calibration.per_query == pytest.approx((1.645, 3 * 1.645), rel=0.02)
    assert calibration.per_trajectory == pytest.approx((2.56, 3 * 2.56), rel=0.03)
    assert calibration.limit == 0.1
    with pytest.raises(InputError, match="too little data"):
        calibrate(scores[500:], indices[500:])
