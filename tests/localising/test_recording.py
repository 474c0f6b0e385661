"""The Freiburg building 079 recording: a real scanner, and odometry that ends 15 m out.

It has no ground truth. The map is taught from the even scans, and the odd ones are localised on
it. The reference for an odd scan is a direct fit of its raw ranges to those of a taught scan,
by a general optimiser that shares nothing with the matcher.
"""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import cKDTree

from fleetfoot.site.localiser import Localiser
from fleetfoot.site.map import load_map, moved, save_map
from fleetfoot.site.matcher import ScanMatcher
from fleetfoot.site.planar import apart, compose, inverse, relative
from fleetfoot.site.scans import planar
from fleetfoot_tools.logs.bag import open_bag
from fleetfoot_tools.logs.foreign import Recording
from replay.real import refitted, returns_m


def follow(localiser, frames, begin):
    fixes = []
    for frame in frames:
        localiser.advance(frame.time_s, frame.odom_from_body, (0, 0, 0))
        if not fixes:
            begin()
        localiser.observe(frame.sensor, frame.time_s, frame.data, frame.odom_from_body)
        localiser.step(frame.time_s)
        fixes.append(localiser.fix)
    return fixes


def fitted(robot, anchor, frame):
    """`frame`'s pose as seen from `anchor`'s, starting from odometry alone."""
    (a, fixed), (b, moving) = (
        (pose := planar(f.odom_from_body), moved(inverse(pose), returns_m(robot, f)[:, :2]))
        for f in (anchor, frame)
    )
    tree, start = cKDTree(fixed), np.array(relative(a, b))
    simplex = start + np.vstack([np.zeros(3), -0.08 * np.eye(3)])
    return minimize(
        lambda pose: np.minimum(tree.query(moved(pose, moving[::2]))[0], 0.15).mean(),
        start,
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "xatol": 2e-3, "fatol": 1.0},
    ).x


def test_scan_matching_holds_its_fix_on_a_real_recording(data_dir, tmp_path):
    with open_bag(data_dir / "recordings/ros/fr079_180s.mcap") as bag:
        recording = Recording(bag, refitted("jackal", 0.3, position=(-0.04, 0, 0.24)), {}, None)
        frames = [frame for frame in recording if frame]
    robot, even, odd = recording.robot, frames[0::2], frames[1::2]
    mapper = Localiser(robot)
    fixes = follow(mapper, even, lambda: mapper.start_mapping(0.0))
    taught, _ = mapper.stop_mapping()()
    anchors = [taught.moved(f.time_s, fix.pose) for f, fix in zip(even, fixes, strict=True)]
    save_map(taught.map, tmp_path / "079.yaml")

    localiser = Localiser(robot)
    localiser.use(ScanMatcher(load_map(tmp_path / "079.yaml")))
    fixes = follow(localiser, odd, lambda: localiser.seed((0.7, -0.5, 0.3)))
    assert all(fix.usable for fix in fixes[3:])
    errors = np.array(
        [
            apart(fixes[i].pose, compose(anchors[i], fitted(robot, even[i], odd[i])))
            for i in range(3, len(odd))
        ]
    ) * (1, 180 / math.pi)
    print("median, p95 and worst error in m and degrees:", np.percentile(errors, (50, 95, 100), 0))
    assert (np.median(errors, axis=0) < (0.03, 0.5)).all()
    assert (np.percentile(errors, 95, axis=0) < (0.08, 1.5)).all()
    # The worst come where the robot reverses, which its odometry reports as going forward.
    assert (errors.max(axis=0) < (0.3, 10)).all()
    by_odometry = relative(planar(odd[0].odom_from_body), planar(odd[-1].odom_from_body))
    assert apart(by_odometry, fixes[-1].pose)[0] > 5

    # A fact of the building that no part of the method knows: its 34 m corridor is straight.
    walls_m = taught.map.centres_m(np.argwhere(taught.map.occupied))
    ends = [min(anchors), max(anchors)]
    axis = (*ends[0][:2], math.atan2(ends[1][1] - ends[0][1], ends[1][0] - ends[0][0]))
    along, across = moved(inverse(axis), walls_m).T
    south = (along > 1) & (along < 33) & (across < 0) & (across > -2)
    pieces = [0, 1, 2, 3, 5, 6, 7]  # Of 4 m each. A partition juts into the one left out.
    faces = [np.median(across[south & (along // 4 == piece)]) for piece in pieces]
    bow = faces - np.polyval(np.polyfit(pieces, faces, 1), pieces)
    print("the corridor bows by", abs(bow).max())
    assert abs(bow).max() < 0.1
