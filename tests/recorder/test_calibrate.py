"""`train calibrate`, and the weights that it writes in a Navigator, a deployment and a replay."""

import msgspec
import pytest
from msgspec.structs import replace

from fleetfoot import Navigator, Settings, load_robot
from fleetfoot.errors import InputError
from fleetfoot.own_weights import RIG, rig_of
from fleetfoot.robot.loading import build_robot
from fleetfoot.runtime import journal_records as jr
from fleetfoot.runtime.deployment import load_deployment
from fleetfoot.runtime.startup import checked_parts
from fleetfoot_models import weights
from fleetfoot_tools.sim.air import Air
from fleetfoot_tools.sim.world import World, cylinder, room
from recorder.driven import Driver, planar_robot
from recorder.made_up import Recorder
from recorder.test_files import SAMPLE


def drive(folder, settings, air, side=1, duration_s=16):
    posts = [cylinder(1.5 * n, side * 0.9 * (-1) ** n, 0.15, 1) for n in range(1, 12)]
    driver = Driver(planar_robot(), World([*room((-2, 19), (-1.8, 1.8)), *posts]), settings)
    driver.simulation.air = air
    driver.changes = [jr.SetSpeedLimit(1.0), jr.SetGoal(17.0, 0.0)]
    recorder = Recorder(folder)
    recorder.follow(driver, duration_s)
    recorder.close()
    return folder


def scaled(folder, factor, **extras):
    """The shipped predictor, with every envelope this many times as wide."""
    shipped = weights.load("predictor")
    calibration = dict(shipped.extras["calibration"])
    for key in ("per_query", "per_trajectory"):
        calibration[key] = [factor * quantile for quantile in calibration[key]]
    weights.save_extras(folder, shipped, {"calibration": calibration, **extras})
    return folder


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return drive(tmp_path_factory.mktemp("log"), Settings(), Air())


def test_envelopes_that_are_too_tight_are_widened_to_hold_on_another_drive(
    log, tmp_path, fleetfoot
):
    tight, out = scaled(tmp_path / "tight", 0.05), tmp_path / "my wéights"
    clear, *dusty = fleetfoot("train", "calibrate", log, "--weights", tight, "--out", out)[1][
        "strata"
    ]
    assert clear["coverage_before"] < 0.7
    assert [row["widening"] for row in dusty] == [1.0] * len(dusty)
    other = drive(tmp_path / "other", Settings(), Air(), side=-1)
    _, again = fleetfoot("train", "calibrate", other, "--weights", out, "--out", tmp_path / "again")
    assert again["strata"][0]["coverage_before"] == pytest.approx(0.9, abs=0.04)
    with pytest.raises(InputError, match="another sensor rig"):
        Navigator(load_robot("go2"), settings=Settings(weights=str(out)))


def test_no_envelope_is_narrowed_and_no_cycle_counts_twice(log, tmp_path, fleetfoot):
    wide, (file,) = scaled(tmp_path / "wide", 50), log.glob("*.mcap")
    _, result = fleetfoot("train", "calibrate", log, file, "--weights", wide, "--out", tmp_path)
    assert result["strata"][0]["needed"] < 1
    assert result["strata"][0]["places"] <= 160
    before, after = (weights.load("predictor", f).extras["calibration"] for f in (wide, tmp_path))
    assert after == before


def test_what_cannot_be_calibrated_on_is_refused_and_nothing_is_lost(log, tmp_path, fleetfoot):
    def refusal(*args):
        code, line = fleetfoot("train", "calibrate", *args, "--out", tmp_path)
        assert code == 2
        return line

    assert "at least one log" in refusal()
    assert "no such file" in refusal(tmp_path / "absent")
    assert "too little driving" in refusal(SAMPLE)
    assert "another sensor rig" in refusal(SAMPLE, log)
    assert not list(tmp_path.iterdir())
    (tmp_path / "predictor.onnx").write_bytes(b"trained for a week")
    assert "holds another predictor" in refusal(log)


def remounted(robot, **changes):
    sensors = (replace(robot.descriptor.sensors[0], **changes),)
    return build_robot(replace(robot.descriptor, sensors=sensors))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"rpy_deg": (0, 0, 18)}, "scan has turned by 18 degrees"),
        ({"position": (0.1, 0, 0.1)}, "scan has moved by 0.10 m"),
        ({"resolution": (720, 1)}, "720 beams, not 360"),
        ({"horizontal_fov_deg": (-135, 135)}, "another field of view"),
        ({"name": "rear"}, r"the sensors are rear \(scan\), not scan \(scan\)"),
    ],
)
def test_p12_a_recalibration_for_another_rig_is_refused(tmp_path, changes, complaint):
    robot = planar_robot()
    folder = scaled(tmp_path, 1, **{RIG: msgspec.to_builtins(rig_of(robot))})
    twin = remounted(robot, position=(0.11, 0, 0.2), fingerprint="another-serial-number")
    navigator = Navigator(twin, settings=Settings(weights=str(folder)))
    with pytest.raises(InputError, match=complaint):
        navigator.set_robot(remounted(robot, **changes))
    assert navigator.robot is twin


def test_p12_a_deployments_weights_are_checked_before_anything_starts(tmp_path):
    scaled(tmp_path / "mine", 1, **{RIG: msgspec.to_builtins(rig_of(planar_robot()))})
    (config := tmp_path / "agent.toml").write_text(
        'schema = 1\nname = "a"\nrobot = "go2"\n'
        '[base]\ndriver = "simulated"\n[settings]\nweights = "mine"\n'
    )
    with pytest.raises(InputError, match=r"mine/predictor\.json was made for another sensor rig"):
        checked_parts(load_deployment(config), str(config))


def test_replay_knows_a_logs_weights_by_their_checksum(tmp_path, fleetfoot):
    own = scaled(tmp_path / "own", 30)
    log = drive(tmp_path / "log", Settings(weights=str(own)), Air(opacity=0.8), duration_s=3)
    moved = own.rename(tmp_path / "moved")
    (run,) = fleetfoot("log", "info", log)[1]["runs"]
    assert run["weights"]["predictor"] == weights.load("predictor", moved).checksum
    assert "name it with --weights" in fleetfoot("replay", log)[1]
    assert fleetfoot("replay", log, "--weights", moved)[1]["identical"]
    (run,) = fleetfoot("replay", log, "--weights", scaled(tmp_path / "other", 0.1))[1]["runs"]
    assert (run["mode"], run["worst_mps"] > 0.05) == ("what-if", True)
