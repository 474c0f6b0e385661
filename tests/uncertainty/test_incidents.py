"""Dust, darkness and dropout, met while driving."""

import shutil

import numpy as np
import pytest

from fleetfoot import InputError, Navigator, Settings, load_robot
from fleetfoot.jit import KERNELS
from fleetfoot.mapping.cells import Cell
from fleetfoot_models.weights import SHIPPED
from fleetfoot_tools.evaluate.degraded import fast_body
from fleetfoot_tools.evaluate.forecasts import checked
from fleetfoot_tools.sim.air import Air
from fleetfoot_tools.sim.episode import start_lockstep
from fleetfoot_tools.sim.world import World, box, cylinder, room
from scenarios.common import count, make_robot

BAY = room((-2, 40), (-2.5, 2.5))
POSTS = [cylinder(x, 1.6 * (-1) ** x, 0.15) for x in range(2, 40, 3)]
CAMERA = {
    "kind": "depth",
    "position": (0.35, 0, 0.1),
    "rpy_deg": (0, 15, 0),
    "horizontal_fov_deg": (-43, 43),
    "vertical_fov_deg": (-29, 29),
    "resolution": (80, 48),
    "range": (0.2, 6),
}


def drive(lockstep, duration_s, spoil=None):
    """Each cycle's sample and doubt. `spoil` changes each frame's data."""
    rows = []
    for _ in range(round(duration_s / 0.05)):
        if spoil:
            lockstep.frames = [f._replace(data=spoil(f)) for f in lockstep.frames]
        rows.append((lockstep.cycle(), lockstep.navigator.caution.report(0.0)))
    assert lockstep.simulation.mishap is None
    return rows


def dust(lost, echoing):
    rng = np.random.default_rng(0)

    def spoil(frame):
        points, chance = frame.data.copy(), rng.random(len(frame.data))
        echoes = chance < echoing
        ranges_m = np.linalg.norm(points[echoes], axis=1, keepdims=True)
        points[echoes] *= np.minimum(rng.uniform(0.3, 1.0, ranges_m.shape) / ranges_m, 1)
        return points[chance < 1 - lost]

    return spoil


@pytest.mark.parametrize("planner", ["mppi", "rays"])
def test_at_62_percent_opacity_it_slows_and_clears_a_dark_crate(planner):
    world = World([*BAY, box((6, 6.5), (-0.4, 0.4), 0.8)._replace(albedo=0.04)], 6.0)
    lockstep = start_lockstep(fast_body("anymal_c"), world, planner=planner, air=Air(opacity=0.62))
    compiled = [len(kernel.signatures) for kernel in KERNELS]
    episode = lockstep.drive((11, 0), time_limit_s=25)
    assert episode.outcome == "arrived", episode
    assert lockstep.simulation.least_clearance_m > 0.15
    assert any("dust" in sample.reason for sample in episode.trace)
    assert [len(kernel.signatures) for kernel in KERNELS] == compiled


def test_at_50_lux_the_envelope_widens_and_then_nothing_lingers():
    lockstep = start_lockstep(make_robot(sensor=CAMERA), World([*BAY, *POSTS], 2.4))
    caution = lockstep.navigator.caution
    caution.always = True
    lockstep.navigator.set_goal(35, 0)
    drive(lockstep, 3)
    assert not caution.forecast.half_widths_m.any()
    bright_m = caution.forecast.scales_m[0, :3].mean()
    lockstep.simulation.air = Air(lux=50)
    dark = drive(lockstep, 3)
    assert dark[-1][1].stratum > 0
    assert caution.forecast.scales_m[0, :3].mean() > bright_m
    assert caution.base_margin_m(0.03) > 0.03
    lockstep.simulation.air = Air()
    assert drive(lockstep, 3)[-1][1] == (0, 0, 0, None)
    assert caution.base_margin_m(0.03) == 0.03


def test_through_a_nine_second_dropout_it_moves_only_where_the_camera_sees():
    lockstep = start_lockstep(fast_body("anymal_c"), World([*BAY, *POSTS], 2.4))
    lockstep.navigator.set_goal(38, 0)
    before = drive(lockstep, 2)

    def no_lidar(frame):
        return frame.data[:0] if frame.sensor == "lidar" else frame.data

    during = drive(lockstep, 9, no_lidar)
    assert during[-1][0].x > before[-1][0].x + 4
    assert all(doubt.stratum > 0 for _, doubt in during[12:])
    assert all(sample.vx >= 0 for sample, _ in during)
    view = lockstep.navigator.map
    assert (view.seen_by[view.cells == Cell.GROUND] & 2).mean() > 1.9
    assert drive(lockstep, 3)[-1][1] == (0, 0, 0, None)


@pytest.mark.parametrize("robot", [make_robot(), load_robot("go2")], ids=["ring", "dome"])
def test_s8_dust_slows_smoothly_keeps_the_crate_and_lets_go(robot):
    crate = box((4, 4.5), (-0.3, 0.3), 0.6)
    lockstep = start_lockstep(robot, World([*BAY, crate], 2.4))
    lockstep.wait(0.5)
    lockstep.navigator.set_goal(38, 0)
    dusty = drive(lockstep, 2.5, dust(0.4, 0.05))
    assert count(lockstep.navigator.map, [Cell.OBSTACLE], (3.9, 4.2), (-0.3, 0.3)) >= 3
    dusty += drive(lockstep, 12.5, dust(0.4, 0.05))
    assert dusty[-1][0].x > 6
    assert {sample.state for sample, _ in dusty} == {"driving"}
    assert lockstep.navigator.caution.base_margin_m(0.03) > 0.06
    assert lockstep.simulation.least_clearance_m > 0.1
    top_mps = robot.motion.forward_mps
    assert min(doubt.speed_cap_mps or top_mps for _, doubt in dusty) < 0.95 * top_mps
    assert np.abs(np.diff([sample.vx for sample, _ in dusty])).max() < 0.2
    sample, doubt = drive(lockstep, 3)[-1]
    assert doubt == (0, 0, 0, None)
    assert sample.speed_mps > 0.85 * top_mps


def test_s8_beyond_the_calibration_it_holds_and_says_so():
    lockstep = start_lockstep(make_robot(), World(BAY, 2.4))
    lockstep.navigator.set_goal(38, 0)
    drive(lockstep, 2)
    sample, doubt = drive(lockstep, 3, dust(0.8, 0.15))[-1]
    assert (sample.state, doubt.speed_cap_mps) == ("holding", 0)
    assert "beyond the calibrated range" in sample.reason
    assert sample.speed_mps < 0.02
    assert drive(lockstep, 3)[-1][0].speed_mps > 1


def test_under_dust_unlike_any_in_training_coverage_returns_within_ten_seconds():
    """Returns come back late, as multiple scattering makes them. No training scene has that."""
    slalom = [
        box((x, x + 0.5), (0.6 * side, 2.5 * side))
        for x, side in zip(range(3, 39, 3), [1, -1] * 6, strict=True)
    ]
    world, air = World([*BAY, *slalom], 2.4), Air(opacity=0.4, smear_m=3.0)
    lockstep = start_lockstep(make_robot(), world, air=air, speed_limit_mps=1.5)
    lockstep.navigator.set_goal(38, 0)
    hindsight, adapted, shipped = lockstep.navigator.caution.hindsight, [], []
    for _ in range(400):
        lockstep.cycle()
        adapted.append(checked(lockstep)[0])
        widening, hindsight.widening = hindsight.widening, 1.0
        shipped.append(checked(lockstep)[0])
        hindsight.widening = widening
    assert np.mean(shipped) < 0.9 < np.mean(adapted[200:])
    assert np.mean(adapted[200:]) > np.mean(shipped[200:]) + 0.01
    lockstep.simulation.air = Air()
    widest = hindsight.widening
    lockstep.wait(0.5)
    assert hindsight.widening >= max(widest - 0.11, 1.05)


@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_bad_weights_stop_start_up(tmp_path, damage):
    shutil.copy(SHIPPED / "predictor.onnx", tmp_path)
    if damage == "corrupt":
        shutil.copy(SHIPPED / "predictor.json", tmp_path)
        (tmp_path / "predictor.onnx").write_bytes(b"\0" * 100)
    with pytest.raises(InputError, match=r"predictor\.(json|onnx)"):
        Navigator(make_robot(), settings=Settings(weights=str(tmp_path)))


@pytest.mark.parametrize("name", ["go2", "g1", "rover", "jackal"])
def test_rays_arrives_round_a_crate_with_the_heading_asked_for(name):
    world = World([*room((-2, 7), (-2.5, 2.5)), box((2.5, 3), (-0.5, 0.6))], 2.4)
    episode = start_lockstep(load_robot(name), world, planner="rays").drive(
        (5.5, 0, 1.0), time_limit_s=30
    )
    assert episode.outcome == "arrived", episode
    assert episode.trace[-1].yaw == pytest.approx(1.0, abs=0.1)
