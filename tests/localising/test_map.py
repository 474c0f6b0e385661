"""ROS map files. What the simulator makes of them is in tests/sim/test_worlds.py."""

import msgspec
import numpy as np
import pytest
from PIL import Image

from fleetfoot import InputError
from fleetfoot.site.map import SiteMap, load_map, map_from_image, save_map

FREE = np.array([[1, 1], [1, 0], [0, 0]], bool)
MAP = SiteMap(FREE, np.array([[0, 0], [0, 1], [0, 0]], bool), 0.05, (-3.0, 2.0, np.pi / 2))


def same(a, b):
    layers = np.array_equal([a.free, a.occupied], [b.free, b.occupied])
    return layers and (a.cell_m, a.origin) == (b.cell_m, b.origin)


def test_a_saved_map_is_what_ros_expects_and_reads_back(tmp_path):
    save_map(MAP, path := tmp_path / "étage 1.yaml")
    spec = msgspec.yaml.decode(path.read_bytes())
    image = (tmp_path / spec["image"]).read_bytes()
    assert image == b"P5\n3 2\n255\n" + bytes([254, 0, 205, 254, 254, 205])
    assert spec["free_thresh"] < (255 - 205) / 255 < spec["occupied_thresh"]
    assert same(load_map(path), MAP)
    assert same(map_from_image(MAP.image(), MAP.cell_m, MAP.origin), MAP)
    assert len(list(tmp_path.iterdir())) == 2


def test_cells_lie_where_a_turned_origin_puts_them():
    assert MAP.centres_m(np.array([[1, 1]])) == pytest.approx(np.array([[-3.075, 2.075]]))
    points_m = np.array([(-3.075, 2.075), (-3.025, 2.025), (-2.99, 2.025), (50, 50)])
    assert MAP.holds(MAP.occupied, points_m).tolist() == [True, False, False, False]
    assert MAP.holds(MAP.free, points_m).tolist() == [False, True, False, False]


def test_a_negated_map_and_a_transparent_pixel(tmp_path):
    save_map(MAP, path := tmp_path / "m.yaml")
    pixels = [[(0, 255), (255, 255), (0, 0)], [(0, 255), (0, 255), (128, 255)]]
    Image.fromarray(np.array(pixels, np.uint8)).save(tmp_path / "m.png")
    path.write_text(path.read_text().replace("negate: 0", "negate: 1").replace(".pgm", ".png"))
    assert same(load_map(path), MAP)


def test_bad_input_names_its_cause(tmp_path):
    save_map(MAP, tmp_path / "m.yaml")
    for attempt, cause in [
        (lambda: load_map(tmp_path / "m.pgm"), ".yaml file"),
        (lambda: map_from_image(MAP.image()[:45], 0.05, (0, 0, 0)), "cannot read the image"),
        (lambda: map_from_image(MAP.image(), 50.0, (0, 0, 0)), "resolution"),
        (lambda: save_map(MAP, tmp_path / "m.pgm"), "must end in .yaml"),
        (lambda: save_map(MAP, tmp_path / "gone" / "m.yaml"), "cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()
