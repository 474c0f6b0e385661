"""`fleetfoot eval rounds`, on rounds cut short to one stop and no people."""

import json
import math

import pytest

from fleetfoot_tools.cli.main import main
from fleetfoot_tools.evaluate import rounds, stops
from fleetfoot_tools.sim import localiser
from fleetfoot_tools.sim.people import Contact, Crowd


@pytest.fixture
def evaluate(monkeypatch, tmp_path, capsys):
    for module in (stops, rounds):
        monkeypatch.setattr(module, "STOPS", 1)
    monkeypatch.setattr(rounds, "PEOPLE", 0)
    monkeypatch.setattr(rounds, "draw", lambda *_: "picture")

    def run(*options):
        common = ["--robot", "jackal", "--workers", "1", "--out", str(tmp_path), "--json"]
        assert main(["eval", "rounds", *common, *options]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_a_stop_is_reached_under_each_kind_of_fix(evaluate):
    report = evaluate("--quick")
    assert (report["stops_reached"], report["collisions"]) == (1.0, 0)
    counts = {name: row["rounds"] for name, row in report["fixings"].items()}
    assert counts == {"localiser": 2, "map": 1, "taught": 1}


def test_stops_and_contacts_are_judged_by_the_truth(evaluate, monkeypatch):
    poll = localiser.SimulatedLocaliser.poll

    def biased(self):
        moves = ((each, *each.site_from_odom) for each in poll(self))
        return [each._replace(site_from_odom=(x + 0.25, y, yaw)) for each, x, y, yaw in moves]

    monkeypatch.setattr(localiser.SimulatedLocaliser, "poll", biased)
    touches = [Contact(1.0, 0.0, 0.0), Contact(3.0, 0.4, -0.1), Contact(5.0, 0.4, 0.3)]
    monkeypatch.setattr(Crowd, "advance", lambda self: setattr(self, "contacts", touches))
    report = evaluate("--rounds", "1")
    assert (report["stops_reached"], report["outcomes"]) == (0.0, {"off": 1})
    assert math.isclose(report["worst_fix_m"], 0.25, abs_tol=0.1)
    assert [report[key] for key in ("collisions", "drove_into", "walked_into")] == [2, 1, 1]
