"""The same results from local processes, a Dask cluster, and a run that was cut short."""

import json
import math
import socket
from typing import NamedTuple

import pytest

from fleetfoot.errors import InputError
from fleetfoot_tools.cli.main import main
from fleetfoot_tools.cli.suite import Pool
from fleetfoot_tools.evaluate import cluster, resuming


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local.scheduler_address


def test_a_cluster_gives_the_report_of_a_local_run(scheduler, tmp_path, capsys):
    reports = []
    for where in (["--workers", "1"], ["--scheduler", scheduler]):
        options = ["--robot", "jackal", "--trips", "2", "--json", "--out", str(tmp_path), *where]
        assert main(["eval", "buildings", *options]) == 0
        reports.append(json.loads(capsys.readouterr().out))
    assert reports[0] == reports[1]
    assert reports[0]["episodes"] == 2


def test_a_worker_with_other_code_is_refused(scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "code_digest", lambda: "other")
    with pytest.raises(InputError, match="another version"):
        list(cluster.run_on_cluster(abs, [1], scheduler))


def test_an_absent_scheduler_is_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        assert main(["eval", "buildings", "--scheduler", address, "--out", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "no Dask scheduler answers" in line


class Share(NamedTuple):
    value: float
    clearance_m: float


def test_resuming_runs_only_what_this_code_has_not_finished(tmp_path, monkeypatch):
    ran, cut_at = [], [3]

    def run(job: int) -> Share:
        if job in cut_at:
            raise KeyboardInterrupt
        ran.append(job)
        return Share(job / 3, math.inf)

    with pytest.raises(KeyboardInterrupt):
        Pool(1).run(run, [1, 2, 3, 4], tmp_path)
    with (tmp_path / "finished.jsonl").open("a") as file:
        file.write('\n["half a li')
    cut_at.clear()
    results = Pool(1, resume=True).run(run, [1, 2, 3, 4], tmp_path)
    assert (results, ran) == ([Share(n / 3, math.inf) for n in (1, 2, 3, 4)], [1, 2, 3, 4])
    assert Pool(1, resume=True).run(run, [3], tmp_path)[0].value == 1
    Pool(1).run(run, [1], tmp_path)
    monkeypatch.setattr(resuming, "code_digest", lambda: "changed")
    Pool(1, resume=True).run(run, [2], tmp_path)
    assert ran[4:] == [1, 2]


@pytest.mark.parametrize(
    ("option", "complaint"),
    [(["--weights", "."], "holds no model"), (["--planner", "astar"], "No planner named")],
)
def test_a_wrong_entrant_is_one_line(tmp_path, capsys, monkeypatch, option, complaint):
    monkeypatch.chdir(tmp_path)
    assert main(["eval", "buildings", "--workers", "1", *option]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line
