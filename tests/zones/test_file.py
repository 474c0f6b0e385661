"""The zones file."""

import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely

from fleetfoot.errors import InputError
from fleetfoot.zones import Zone, Zones, check_zones, load_zones, parse_zones, zones_toml

SAMPLE = Path(__file__).with_name("zones-1.toml")
SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]


def test_a_stored_file_opens_and_is_written_back(tmp_path):
    zones = load_zones(SAMPLE)
    assert [(z.name, z.kind, z.speed) for z in zones.zones] == [
        ("glass wall", "keep_out", None),
        ("lobby", "speed", 0.4),
    ]
    odd = Zone('Küche "2" \\ 🚧', "keep_out", ((0, 0), (1e-7, 1), (1, 1), (0, 0)))
    zones = check_zones(Zones(inside="hold", zones=(*zones.zones, odd)))
    (tmp_path / "z.toml").write_text(zones_toml(zones), encoding="utf-8")
    assert load_zones(tmp_path / "z.toml") == zones


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"kind": "speed"}, "zones[1].speed: missing"),
        ({"speed": 0.5}, "zones[1].speed = 0.5"),
        ({"kind": "speed", "speed": 0}, "zones[1].speed = 0: must be at least"),
        ({"kind": "fence"}, "zones[1].kind"),
        ({"outlien": SQUARE}, "did you mean 'outline'"),
        ({"name": "a"}, "also the name of zones[0]"),
        ({"outline": [[0, 0], [1, 1], [1, 0], [0, 1]]}, "no edges cross"),
        ({"outline": [[0, 0], [1, 1], [2, 2]]}, "must enclose an area"),
        ({"outline": [[1, 1]] * 3}, "must enclose an area"),
        ({"outline": [[0, 0], [1, math.nan], [2, 0]]}, "zones[1].outline[1][1]"),
        ({"outline": SQUARE * 40}, "length must be at most 128"),
    ],
)
def test_a_bad_zone_names_the_field(change, said):
    good = {"name": "a", "kind": "keep_out", "outline": SQUARE}
    with pytest.raises(InputError, match=re.escape(said)):
        parse_zones({"schema": 1, "zones": [good, {**good, "name": "b", **change}]})


def test_a_newer_file_is_refused_and_so_is_an_empty_one():
    with pytest.raises(InputError, match="empty"):
        parse_zones({})
    with pytest.raises(InputError, match="newer than this release"):
        parse_zones({"schema": 2})


def test_outlines_are_judged_as_shapely_judges_them():
    rng = np.random.default_rng(0)
    for _ in range(400):
        outline = rng.integers(0, 4, (rng.integers(3, 7), 2)).tolist()
        zone = {"name": "a", "kind": "keep_out", "outline": outline}
        try:
            accepted = bool(parse_zones({"schema": 1, "zones": [zone]}))
        except InputError:
            accepted = False
        assert accepted == shapely.Polygon([*outline, outline[0]]).is_valid, outline


def test_the_records_load_without_numpy():
    script = "import sys, fleetfoot.zones; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
