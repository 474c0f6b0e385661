"""The site frame under an outside localiser, and under none."""

import math

import numpy as np
import pytest

from fleetfoot import InputError
from fleetfoot.site.fix import HOLD_M
from fleetfoot.site.localiser import Localiser
from fleetfoot.site.planar import apart, compose, inverse
from fleetfoot_tools.sim.sensors import pose_matrix
from localising.drives import SCANNER

DT_S = 0.1


class Walk:
    """Odometry overstates distance by 1%, and turns 1 degree a minute by itself."""

    def __init__(self):
        self.localiser, self.rng = Localiser(SCANNER), np.random.default_rng(0)
        self.t, self.true, self.odom, self.past = 0.0, (40.0, -7.0, 2.0), (0.0, 0.0, 0.0), []
        self.step(0, 0)

    @property
    def fix(self):
        return self.localiser.fix

    @property
    def error_m(self):
        return apart(self.fix.pose, self.true)[0]

    @property
    def transform(self):
        return compose(self.true, inverse(self.odom))

    def step(self, speed=1.0, turn=0.0, jumped=False):
        self.t += DT_S
        self.true = compose(self.true, (speed * DT_S, 0, turn * DT_S))
        self.odom = compose(
            self.odom, (1.01 * speed * DT_S, 0, (turn + math.radians(1 / 60)) * DT_S)
        )
        self.past.append((self.t, self.true))
        pose = pose_matrix((*self.odom[:2], 0.0), (0, 0, self.odom[2]))
        self.localiser.advance(self.t, pose, (speed, 0, turn), jumped=jumped)

    def corrected(self, steps, speed=1.0, turn=0.0, noise=(0.03, 0.03, 0.017), shift=(0, 0, 0)):
        """Corrections come 0.2 s late. Returns the true errors in metres and radians."""
        errors = []
        for _ in range(steps):
            self.step(speed, turn)
            t, then = self.past[max(-3, -len(self.past))]
            self.localiser.correct(t, tuple(self.rng.normal(then, noise) + shift))
            errors.append(apart(self.fix.pose, self.true))
        return np.array(errors)


def test_late_noisy_corrections_are_placed_at_their_capture_and_averaged():
    errors = Walk().corrected(300, speed=1.5, turn=0.8)[30:]
    # Taken as current they would be 0.3 m and 9 degrees out; taken raw, 0.042 m and 1 degree.
    assert np.sqrt((errors**2).mean(axis=0)) == pytest.approx((0, 0), abs=0.025)
    assert errors[:, 1].max() < math.radians(2)


def test_one_wild_correction_is_ignored_and_a_lasting_jump_holds_until_it_is_confirmed():
    walk = Walk()
    walk.corrected(30)
    assert walk.corrected(1, shift=(3, 0, 0))[0, 0] < 0.05
    assert walk.fix.usable
    walk.corrected(5)
    walk.corrected(2, shift=(3, 0, 0))
    assert walk.fix.state == "uncertain"
    assert "jump" in walk.fix.reason
    assert walk.corrected(8, shift=(3, 0, 0))[-1, 0] == pytest.approx(3, abs=0.1)
    assert walk.fix.usable


def test_a_localiser_that_is_noisier_than_it_says_is_believed_less():
    walk = Walk()
    walk.corrected(300, noise=(0.25, 0.25, 0.05))
    assert walk.corrected(100, noise=(0.25, 0.25, 0.05))[:, 0].max() < walk.fix.uncertainty_m
    assert 0.3 < walk.fix.uncertainty_m < HOLD_M


def test_s6_uncorrected_the_uncertainty_grows_covers_the_error_and_at_last_holds():
    walk = Walk()
    assert (walk.fix.state, walk.fix.usable) == ("none", False)
    walk.localiser.seed(walk.true)
    seen_m = []
    while walk.fix.usable:
        walk.step()
        seen_m.append(walk.fix.uncertainty_m)
        assert walk.error_m < seen_m[-1]
    assert seen_m == sorted(seen_m)
    assert 10 < len(seen_m) * DT_S < 30
    assert "uncertain by 1.0 m" in walk.fix.reason
    walk.corrected(5)
    assert walk.fix.usable
    assert walk.error_m < 0.1


def test_s6_the_uncertainty_also_grows_at_rest():
    walk = Walk()
    walk.localiser.seed(walk.true)
    for _ in range(6000):
        walk.step(0)
    assert walk.fix.uncertainty_m > apart(walk.fix.pose, walk.true)[1] > math.radians(9.9)


def test_a_frozen_transform_is_no_correction_once_the_robot_has_moved():
    walk = Walk()
    frozen = walk.transform
    for _ in range(300):
        walk.step(0)
        walk.localiser.correct_frame(frozen)
    assert walk.fix.uncertainty_m < 0.15
    for _ in range(400):
        walk.step()
        walk.localiser.correct_frame(frozen)
    assert walk.fix.state == "uncertain"


def test_s5_an_odometry_reset_loses_the_fix_and_old_corrections_do_not_restore_it():
    walk = Walk()
    walk.corrected(50)
    walk.localiser.correct_frame(old := walk.transform)
    before = walk.past[-1]
    walk.odom = (0.0, 0.0, 0.0)
    walk.step(0, jumped=True)
    assert not walk.localiser.correct(*before)
    for step in range(30):
        walk.localiser.correct_frame(compose(old, (0.001 * min(step, 3), 0, 0)))
        walk.step(0)
    assert (walk.fix.state, walk.fix.site_from_odom) == ("lost", None)
    walk.localiser.correct_frame(walk.transform)
    assert walk.fix.usable
    assert walk.error_m < 0.01


def test_a_correction_that_cannot_be_placed_or_is_no_pose_changes_nothing():
    walk = Walk()
    walk.corrected(100)
    before = walk.fix
    assert not walk.localiser.correct(walk.t - 6, walk.true)
    assert not walk.localiser.correct(walk.t + 1, walk.true)
    assert not walk.localiser.correct(math.nan, walk.true)
    for bad in ((math.nan, 0, 0), (0, math.inf, 0), (1e300, 0, 0)):
        for call in (walk.localiser.seed, walk.localiser.correct_frame):
            with pytest.raises(InputError, match="finite"):
                call(bad)
    with pytest.raises(InputError, match="sigmas"):
        walk.localiser.correct(walk.t, walk.true, sigma_m=0)
    assert walk.fix == before


def test_s6_with_no_pose_there_is_no_fix_to_set():
    localiser = Localiser(SCANNER)
    localiser.correct_frame((0, 0, 0))
    with pytest.raises(InputError, match="no pose"):
        localiser.seed((0, 0, 0))
    assert not localiser.fix.usable
