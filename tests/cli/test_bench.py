"""`bench all`'s report. How fast anything is, is no matter for a test."""

import json

from fleetfoot_tools.cli.main import main


def test_the_table_leads_with_the_row_furthest_over_its_budget(capsys):
    assert main(["bench", "all", "--part", "drivers", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    ratios = [row["ms"] / row["budget_ms"] for row in report["rows"]]
    assert len(ratios) == 8
    assert ratios == sorted(ratios, reverse=True)
    assert report["worst_ratio_to_budget"] == ratios[0]
    assert report["rows_over_budget"] == sum(ratio > 1 for ratio in ratios)


def test_an_unknown_part_is_refused_with_the_choices(capsys):
    assert main(["bench", "all", "--part", "driver"]) == 2
    assert "drivers" in capsys.readouterr().err
