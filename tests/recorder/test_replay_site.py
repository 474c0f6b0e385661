"""Zones, the site's map and peers reach the Navigator through the worker, and replay."""

import numpy as np

from fleetfoot.link.view import MapImage
from fleetfoot.runtime import journal_records as jr
from fleetfoot.runtime import site_records as site
from fleetfoot.runtime.recorder import recording
from fleetfoot.runtime.recorder.store import rotating_files
from fleetfoot.runtime.worker import Orders, _changes
from fleetfoot.site.map import SiteMap
from fleetfoot.zones import Zone, Zones
from fleetfoot_tools.sim.world import World, room
from recorder.driven import Driver, planar_robot
from recorder.made_up import Recorder

ZONES = Zones(
    schema=1,
    zones=(Zone(name="pit", kind="keep_out", outline=((4, -3), (5, -3), (5, 1), (4, 1))),),
)


def test_a_standing_record_is_given_when_new_and_again_after_a_fresh_start():
    zones, pose, moved = site.SetZones(ZONES), site.SetSitePose(None), site.SetSitePose((1, 0, 0))
    before = Orders(standing=(zones, pose))
    assert _changes(before, before) == ()
    assert _changes(before, Orders(standing=(zones, moved))) == (moved,)
    for fresh in ({"map_from_s": 1.0}, {"robot": jr.SetRobot({})}):
        assert _changes(before, Orders(standing=(zones, pose), **fresh))[-2:] == (zones, pose)


def test_a_file_that_starts_after_the_site_was_set_replays_bit_for_bit(
    tmp_path, fleetfoot, monkeypatch
):
    monkeypatch.setattr(recording, "FILE_PERIOD_S", 5)
    walls = np.pad(np.zeros((118, 58), bool), 1, constant_values=True)
    plan = SiteMap(~walls, walls, 0.1, (-2.0, -3.0, 0.0))
    driver, recorder = Driver(planar_robot(), World(room((-2, 10), (-3, 3)))), Recorder(tmp_path)
    driver.changes = [
        jr.SetSpeedLimit(0.4),
        jr.SetGoal(8.0, 0.0),
        site.SetZones(ZONES),
        site.SetSiteMap(MapImage(plan.image(), plan.cell_m, plan.origin)),
        site.SetSitePose((0.0, 0.0, 0.0), 0.02),
    ]
    recorder.follow(driver, 9)
    driver.changes = [
        site.SetSitePose((0.03, 0.02, 0.005), 0.05),
        site.MoveGoal(8.03, 0.06, None),
        site.SetPeers("b", (("a", 7.0, 2.0, 3.1, 0.4),)),
    ]
    recorder.follow(driver, 5)
    recorder.close()
    assert driver.simulation.placement[1] > 1.0, "it is going round the zone"
    for log, cycles in ((tmp_path, 280), (rotating_files(tmp_path)[1], 80)):
        _, result = fleetfoot("replay", log)
        assert (result["identical"], result["cycles"]) == (True, cycles)
