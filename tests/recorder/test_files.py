import math
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory
from PIL import Image

from fleetfoot import load_robot
from fleetfoot.errors import InputError
from fleetfoot.link.messages import LogFile
from fleetfoot.robot.loading import robot_from_dict
from fleetfoot.runtime import journal_records as jr
from fleetfoot.runtime.journal_ring import JournalReader, JournalWriter
from fleetfoot.runtime.recorder import shapes
from fleetfoot.runtime.recorder.settings import RecorderSettings
from fleetfoot.runtime.recorder.store import rotating_files
from fleetfoot_tools.cli import log as log_command
from fleetfoot_tools.cli.main import main
from recorder.made_up import Agent, Recorder, entries_in, recorded, step_numbers

SAMPLE = Path(__file__).with_name("format-1.mcap")


def three_sensor_robot():
    table = msgspec.to_builtins(load_robot("go2").descriptor)
    common = {"position": [0.3, 0, 0.1], "range": [0.1, 10], "rate": 10}
    flat = common | {"horizontal_fov_deg": [-45, 45]}
    wide = flat | {"vertical_fov_deg": [-30, 30], "resolution": [40, 30]}
    table["sensors"] = [
        wide | {"name": "cloud", "kind": "lidar"},
        wide | {"name": "camera", "kind": "depth"},
        flat | {"name": "plane", "kind": "scan", "resolution": [91, 1]},
    ]
    return robot_from_dict(table)


def frame(sensor, data, pose=None, **extras):
    pose = np.eye(4) if pose is None else pose
    return jr.Frame(sensor, 1.0, jr.Array.of(data, np.float32), jr.Array.of(pose), **extras)


def write_cycle(folder, frames, *extra):
    agent, recorder = Agent(robot=three_sensor_robot()), Recorder(folder)
    agent.cycle(frames)
    agent.event("stop", "stopped by the desk")
    agent.entries += extra
    published = list(agent.entries)
    recorder.recording.take(*agent.drain(), now_s=agent.t)
    recorder.close()
    return published


def decoded(path):
    """Read with the MCAP library alone, through the index and the schemas in the file."""
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_summary().chunk_indexes
        return {c.topic: (s.name, body) for s, c, _, body in reader.iter_decoded_messages()}


def test_every_frame_comes_back_bit_for_bit_even_a_senseless_one(tmp_path):
    odd = np.array([[1, -0.0, math.nan, 0.5], [math.inf, 1e-44, 3, 1]])
    frames = (
        frame("cloud", odd, point_times=jr.Array.of([0.1, 0.2]), fingerprint="é"),
        frame("cloud", np.ones((5, 3))),
        frame("cloud", np.ones((0, 3))),
        frame("cloud", np.ones((2, 7))),
        frame("cloud", odd, pose=np.full((4, 4), math.nan)),
        frame("cloud", odd, pose=np.eye(3)),
        frame("camera", odd, intrinsics=(1.0, 2.0, 3.0, 4.0)),
        frame("camera", np.ones(4), colour=jr.Array.of(np.ones((2, 3), np.uint8))),
        frame("plane", odd.ravel()),
        frame("stranger", odd),
    )
    published = write_cycle(tmp_path, frames)
    assert jr.encode(entries_in(tmp_path)) == jr.encode(published)


def test_viewers_get_foxglove_messages_with_the_right_geometry(tmp_path):
    cells = np.ones((4, 3), np.uint8)
    cells[3, 1] = 3
    view = jr.MapView(1000.0, (10.0, 20.0), 0.1, -0.3, jr.Array.of(cells))
    frames = (
        frame("cloud", [[1, 2, 3]]),
        frame("camera", np.ones((30, 40))),
        frame("plane", [math.inf, 2, 2**0.5]),
    )
    write_cycle(tmp_path, frames, view)
    found = decoded(rotating_files(tmp_path)[0])
    names = {topic: name for topic, (name, _) in found.items() if name.startswith("foxglove.")}
    assert names == {
        "/sensors/cloud": "foxglove.PointCloud",
        "/sensors/camera": "foxglove.RawImage",
        "/cameras/camera": "foxglove.CameraCalibration",
        "/scans/plane": "foxglove.PointCloud",
        "/tf": "foxglove.FrameTransform",
        "/pose": "foxglove.PoseInFrame",
        "/plan": "foxglove.PosesInFrame",
        "/map": "foxglove.Grid",
        "/obstacles": "foxglove.PointCloud",
        "/events": "foxglove.Log",
    }
    body = {topic: message for topic, (_, message) in found.items()}
    assert np.frombuffer(body["/scans/plane"].data, "f4") == pytest.approx([2, 0, 0, 1, 1, 0])
    assert np.frombuffer(body["/obstacles"].data, "f4")[:3] == pytest.approx([10.35, 20.15, -0.3])
    grid = body["/map"]
    assert grid.data[1 * grid.row_stride + 3 * grid.cell_stride + grid.fields[4].offset] == 3
    assert body["/cameras/camera"].K[:3] == pytest.approx([20, 0, 19.5])
    assert (body["/commands"].vx, body["/commands"].source) == (0.5, "autonomy")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(-3, 3), min_size=4, max_size=4).filter(any))
def test_a_rotation_gives_its_quaternion(parts):
    w, *axis = wanted = np.array(parts) / np.linalg.norm(parts)
    skew = np.cross(np.eye(3), axis)
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * w * skew + 2 * skew @ skew
    q = shapes.pose(matrix).orientation
    assert abs(wanted @ [q.w, q.x, q.y, q.z]) == pytest.approx(1)


def test_entries_of_any_size_cross_the_ring_and_a_lapped_one_is_left_out(tmp_path):
    writer = JournalWriter(tmp_path, 1)
    reader = JournalReader(tmp_path)
    sizes = (1, 65_534, 65_535, 65_536, 2 * 65_535, 300_000)
    entries = [np.random.default_rng(size).bytes(size) for size in sizes]
    for entry in entries:
        writer.publish(entry)
    assert reader.drain() == entries
    for entry in (bytes(600_000), b"x" * 600_000, b"last"):
        writer.publish(entry)
    assert reader.drain() == [b"x" * 600_000, b"last"]


def test_d4_the_default_buffer_holds_a_stall_of_4_s_at_5_megabytes_a_second(tmp_path):
    writer = JournalWriter(tmp_path, RecorderSettings().buffer_mb)
    reader = JournalReader(tmp_path)
    snapshot, with_frame, without = bytes(4_000_000), bytes(500_000), bytes(3000)
    for entry in (snapshot, *(with_frame, without) * 40):
        writer.publish(entry)
    assert len(reader.drain()) == 81


def test_d4_a_file_cut_anywhere_opens_and_gives_its_whole_chunks(tmp_path):
    recorded(tmp_path, 3)
    whole = rotating_files(tmp_path)[0].read_bytes()
    cut, counts = tmp_path / "cut.mcap", []
    for length in range(0, len(whole), 397):
        for tail in (b"", bytes(4096)):  # After a power cut, a file may end in zeros.
            cut.write_bytes(whole[:length] + tail)
            try:
                numbers = step_numbers(cut)
            except InputError:
                assert not counts
                continue
            assert numbers == list(range(len(numbers)))
            counts.append(len(numbers))
    assert counts[-1] == 60
    assert max(np.diff(counts)) <= 10


@pytest.mark.parametrize("harm", ["cut", "flipped"])
def test_repair_writes_an_indexed_copy_and_leaves_the_original(tmp_path, fleetfoot, harm):
    recorded(tmp_path, 3, points=2000)
    path = rotating_files(tmp_path)[0].rename(tmp_path / "Zoë's log.MCAP")
    assert fleetfoot("log", "repair", path) == (0, {"repaired": []})
    content = bytearray(path.read_bytes())
    if harm == "cut":
        del content[len(content) // 2 :]
    else:
        content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)
    (file,) = fleetfoot("log", "info", path)[1]["files"]
    assert (file["cut"], file["damaged_chunks"]) == ((True, 0) if harm == "cut" else (False, 1))

    (copy,) = fleetfoot("log", "repair", tmp_path)[1]["repaired"]
    assert "/sensors/lidar" in decoded(Path(copy["file"]))
    assert step_numbers(Path(copy["file"])) == step_numbers(path) == step_numbers(tmp_path)
    assert len(step_numbers(path)) >= (20 if harm == "cut" else 50)
    assert fleetfoot("log", "repair", path, "--out", path)[0] == 2
    assert fleetfoot("log", "repair", path)[0] == 2
    assert path.read_bytes() == content


def test_damage_to_the_chunk_that_defines_the_topics_costs_only_that_chunk(tmp_path):
    recorded(tmp_path, 3)
    (path,) = rotating_files(tmp_path)
    with path.open("r+b") as file:
        chunk = make_reader(file).get_summary().chunk_indexes[1]
        file.seek(chunk.chunk_start_offset + chunk.chunk_length // 2)
        file.write(bytes(16))
    assert step_numbers(path) == list(range(1, 60))


def test_pull_takes_no_name_that_leads_out_of_its_folder(tmp_path, fleetfoot, monkeypatch):
    names = ["../up.mcap", str(tmp_path / "root.mcap"), "clips/../../up.mcap", "clips/fine.mcap"]
    robot = SimpleNamespace(
        logs=lambda: [LogFile(name, 4, 0.0) for name in names],
        read_log=lambda name, offset: iter([b"data"]),
    )
    monkeypatch.setattr(log_command, "session", lambda name: nullcontext(robot))
    assert fleetfoot("log", "pull", "--all", "--out", tmp_path / "desk")[0] == 0
    assert list(tmp_path.rglob("*.mcap")) == [tmp_path / "desk/clips/fine.mcap"]


@pytest.mark.parametrize("verb", ["info", "repair", "plot"])
def test_what_is_not_a_log_is_refused_in_one_line(tmp_path, fleetfoot, verb):
    assert "holds no Fleetfoot log" in fleetfoot("log", verb, tmp_path)[1]
    path = tmp_path / "a.mcap"
    assert "no such file" in fleetfoot("log", verb, path)[1]
    for content in (b"", b"hello", b"\x89MCAP0\r\n\x01" + b"\xff" * 99):
        path.write_bytes(content)
        assert "not a Fleetfoot log" in fleetfoot("log", verb, path)[1]


def test_a_newer_format_is_refused(tmp_path, fleetfoot):
    newer = SAMPLE.read_bytes().replace(b"format\x01\0\0\x001", b"format\x01\0\0\x003")
    (tmp_path / "new.mcap").write_bytes(newer)
    for command in (("log", "info"), ("replay",)):
        assert "Upgrade Fleetfoot" in fleetfoot(*command, tmp_path / "new.mcap")[1]


def test_an_events_text_cannot_steer_the_terminal_or_break_the_plot(tmp_path, capsys):
    agent, recorder = Agent(), Recorder(tmp_path)
    agent.event("$\\x{$", "\x1b[2Jgone", incident=True)
    recorder.follow(agent, 1)
    recorder.close()
    assert main(["log", "info", str(tmp_path)]) == 0
    assert "\\x1b[2Jgone" in capsys.readouterr().out
    assert main(["log", "plot", str(tmp_path), "--out", str(tmp_path / "p.png")]) == 0


def test_the_stored_sample_of_format_1_opens_and_plots(tmp_path, fleetfoot):
    _, summary = fleetfoot("log", "info", SAMPLE)
    (run,) = summary["runs"]
    assert (run["robot"], run["seed"], run["cycles"]) == ("go2", 7, 40)
    assert [event["kind"] for event in run["events"]] == ["stop"]
    _, plotted = fleetfoot("log", "plot", SAMPLE, "--out", tmp_path)
    picture = np.asarray(Image.open(plotted["picture"]).convert("RGB"))
    left_half = picture[:700, :800]
    assert (left_half == (0x1B, 0x1B, 0x1F)).all(axis=2).sum() > 500, "obstacles are drawn"
