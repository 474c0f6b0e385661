import os
import signal
import subprocess
import sys
import time
import uuid

import numpy as np
import pytest
from llvmlite import binding

from fleetfoot.runtime import fences
from fleetfoot.runtime.pulse import Pulse
from fleetfoot.runtime.records import Frame, decode_frame, encode_frame
from fleetfoot.runtime.ring import RingFullError, RingReader, RingWriter
from fleetfoot.runtime.shared import NameTakenError, claim, shared_dir

# Record n is a megabyte of the byte n % 251, so a mixture of two records is plain to see.
FLOOD = """
import sys
from fleetfoot.runtime.ring import RingWriter
from fleetfoot.runtime.shared import claim
with claim(sys.argv[1]) as folder:
    ring = RingWriter(folder / "flood", 2, 1 << 20)
    records = [bytes([value]) * (1 << 20) for value in range(251)]
    print(flush=True)
    while True:
        for record in records:
            ring.write(record)
"""


@pytest.fixture
def name():
    name = f"test-{uuid.uuid4().hex[:8]}"
    yield name
    with claim(name):
        pass


@pytest.fixture
def flood(name):
    with subprocess.Popen([sys.executable, "-c", FLOOD, name], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        yield writer
        writer.kill()


def whole(sequence, record):
    return bytes(record) == bytes([sequence % 251]) * (1 << 20)


def test_records_come_back_once_and_in_order(tmp_path):
    writer = RingWriter(tmp_path / "ring", 4, 16)
    reader = RingReader(tmp_path / "ring")
    assert [writer.write(b"ab", b"c"), writer.write(b""), writer.write(b"d")] == [0, 1, 2]
    assert [(n, bytes(r)) for n, r in reader.drain()] == [(0, b"abc"), (1, b""), (2, b"d")]
    assert reader.drain() == []
    assert reader.read(3) is None
    assert reader.read(-1) is None


def test_an_oversized_record_is_refused_and_harms_nothing(tmp_path):
    writer = RingWriter(tmp_path / "ring", 1, 4)
    writer.write(b"kept")
    with pytest.raises(RingFullError):
        writer.write(b"large")
    assert bytes(RingReader(tmp_path / "ring").read(0)) == b"kept"


def test_d3_a_lapped_reader_counts_what_it_lost(tmp_path):
    writer = RingWriter(tmp_path / "ring", 4, 8)
    reader = RingReader(tmp_path / "ring")
    for value in range(10):
        writer.write(bytes([value]))
    assert [record[0] for _, record in reader.drain()] == [6, 7, 8, 9]
    assert reader.dropped == 6
    assert reader.read(5) is None


def test_d3_a_record_overwritten_during_the_copy_is_dropped(tmp_path, monkeypatch):
    writer = RingWriter(tmp_path / "ring", 1, 8)
    writer.write(b"first")
    reader = RingReader(tmp_path / "ring")

    def load_then_overtake(words, index):
        value = fences.fenced_load(words, index)
        writer.write(b"later")
        return value

    monkeypatch.setattr("fleetfoot.runtime.ring.fenced_load", load_then_overtake)
    assert reader.read(0) is None


def test_d3_a_racing_writer_never_yields_a_torn_record(name, flood):
    reader = RingReader(shared_dir(name) / "flood")
    seen = 0
    while seen < 100 or not reader.dropped:
        for sequence, record in reader.drain():
            assert whole(sequence, record)
            seen += 1


def test_d3_a_writer_stopped_in_mid_record_leaves_nothing_readable(name, flood):
    reader = RingReader(shared_dir(name) / "flood")
    unfinished = 0
    while unfinished < 5:
        flood.send_signal(signal.SIGCONT)
        time.sleep(0.003)
        flood.send_signal(signal.SIGSTOP)
        os.waitpid(flood.pid, os.WUNTRACED)
        written = reader.written()
        held = {n: reader.read(n) for n in range(written - 2, written + 1)}
        assert all(whole(n, record) for n, record in held.items() if record is not None)
        unfinished += written > 2 and held[written - 2] is None and held[written] is None


def test_d3_a_viewer_that_exits_deletes_nothing(name):
    view = (
        "import sys, pathlib, fleetfoot.runtime.ring as r; r.RingReader(pathlib.Path(sys.argv[1]))"
    )
    with claim(name) as folder:
        RingWriter(folder / "ring", 2, 8).write(b"kept")
        subprocess.run([sys.executable, "-c", view, folder / "ring"], check=True)
        assert bytes(RingReader(folder / "ring").read(0)) == b"kept"


def test_d3_a_restart_reclaims_leftovers_and_starts_empty(name, flood):
    old = RingReader(shared_dir(name) / "flood")
    Pulse.create(shared_dir(name)).beat_as_guard(time.monotonic())
    flood.kill()
    flood.wait()
    with claim(name) as folder:
        assert list(folder.iterdir()) == []
        assert Pulse.find(folder) is None
        RingWriter(folder / "flood", 2, 8)
        assert RingReader(folder / "flood").drain() == []
        assert old.replaced()
    assert not shared_dir(name).exists()


def test_a_second_agent_of_the_same_name_is_refused(name, flood):
    with pytest.raises(NameTakenError, match="already running"), claim(name, patience_s=0):
        pass
    assert (shared_dir(name) / "flood").exists()


def test_d3_each_access_to_a_word_lies_between_two_fences(monkeypatch):
    words, seen = np.zeros(1, np.int64), []

    def fence():
        seen.append(int(words[0]))
        words[0] += 1

    monkeypatch.setattr(fences, "_fence", fence)
    fences.fenced_store(words, 0, 10)
    assert (fences.fenced_load(words, 0), seen) == (12, [0, 10, 11, 12])


def test_d3_the_fence_becomes_a_barrier_on_arm():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    arm = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(
        codemodel="small"
    )
    assert arm.emit_assembly(binding.parse_assembly(fences.SOURCE)).count("dmb\tish\n") == 1


def test_a_frame_survives_a_ring_whatever_its_layout(tmp_path):
    points = np.arange(30.0).reshape(3, 10).T
    colour = np.arange(9, dtype=np.uint8).reshape(1, 3, 3)
    frame = Frame("lidar é", 1.5, 1.6, points, np.eye(4), colour, np.arange(10) / 7, (1, 2, 3, 4))
    RingWriter(tmp_path / "ring", 1, 1024).write(*encode_frame(frame))
    back = decode_frame(RingReader(tmp_path / "ring").read(0))
    for field in (
        "sensor",
        "t",
        "arrived_s",
        "data",
        "pose",
        "colour",
        "point_times",
        "intrinsics",
    ):
        np.testing.assert_array_equal(getattr(back, field), getattr(frame, field))
    assert back.data.dtype == np.float32
    assert back.data.flags.aligned
