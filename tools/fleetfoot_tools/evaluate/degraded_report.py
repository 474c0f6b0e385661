"""The degraded sweep's figures and plots."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fleetfoot.uncertainty.calibration import ALPHA, STRATA
from fleetfoot_tools.evaluate.degraded import ABLATIONS, BASELINES, MOST_OPACITY, SPEEDS_MPS, Trial
from fleetfoot_tools.evaluate.running import MISHAPS, mean_interval, wilson_interval

Sweep = Mapping[str, Sequence[Trial]]
"""Trials by "planner/method"."""
_OPACITY_BINS = 4
_FEWEST_TRIALS = 5


def summary(trials: Sequence[Trial]) -> dict[str, Any]:
    outcomes = Counter(trial.outcome for trial in trials)
    speeds_mps = [trial.path_m / trial.time_s for trial in trials]
    collisions, km = sum(outcomes[m] for m in MISHAPS), sum(t.path_m for t in trials) / 1e3
    return {
        "trials": len(trials),
        "success": outcomes["arrived"] / len(trials),
        "success_ci95": wilson_interval(outcomes["arrived"], len(trials)),
        "failures": len(trials) - outcomes["arrived"],
        "collisions": collisions,
        "km": km,
        "km_per_collision": km / collisions if collisions else None,
        "speed_mps": statistics.fmean(speeds_mps),
        "speed_mps_ci95": mean_interval(speeds_mps, SPEEDS_MPS[1]),
        "outcomes": dict(outcomes),
    }


def parity(ours: Sequence[Trial], oracle: Sequence[Trial]) -> float | None:
    """Success-weighted mean speed, over that of the nominal planner given true ranges."""
    speeds_mps = [
        sum(t.path_m / t.time_s for t in trials if t.outcome == "arrived")
        for trials in (ours, oracle)
    ]
    return speeds_mps[0] / speeds_mps[1] if speeds_mps[1] else None


def strata(trials: Sequence[Trial]) -> dict[str, dict[str, Any]]:
    """Coverage while driving. A trial's forecasts are alike, so the interval counts trials."""
    rows = {}
    for stratum, name in enumerate(STRATA):
        sums = np.array([trial.strata[stratum] for trial in trials if stratum in trial.strata])
        if len(sums) < _FEWEST_TRIALS:
            continue
        total = float(sums[:, 0].sum())
        one, whole, width_m, error_m = (sums[:, 1:].sum(axis=0) / total).tolist()
        half = 1.96 * float(np.linalg.norm(sums[:, 1] - one * sums[:, 0])) / total
        rows[name] = {
            "forecasts": int(total),
            "coverage": one,
            "coverage_ci95": (one - half, min(one + half, 1.0)),
            "trajectory_coverage": whole,
            "mean_half_width_m": width_m,
            "mean_error_m": error_m,
        }
    return rows


def text(report: Mapping[str, Any]) -> str:
    lines = [f"{'method':<20}trials  {'success (95%)':<22}collisions      km  speed"]
    for name, row in report["methods"].items():
        success = "{:.3f} ({:.3f}-{:.3f})".format(row["success"], *row["success_ci95"])
        figures = f"{row['collisions']:>10}{row['km']:>8.1f}{row['speed_mps']:>7.2f} m/s"
        lines.append(f"{name:<20}{row['trials']:>6}  {success:<22}{figures}")
    for name, value in report["clean_parities"].items():
        lines.append(f"clean parity of {name}: {value or 0:.3f}")
    lines.append(f"{'stratum':<10}{'coverage (95%)':<22}per trajectory  half-width  error")
    for name, row in report["strata"].items():
        one = "{:.3f} ({:.3f}-{:.3f})".format(row["coverage"], *row["coverage_ci95"])
        sizes = f"{row['mean_half_width_m']:>10.2f} m{row['mean_error_m']:>5.2f} m"
        lines.append(f"{name:<10}{one:<22}{row['trajectory_coverage']:>14.3f}{sizes}")
    return "\n".join(lines)


def plot(path: Path, sweep: Sweep, coverage: Mapping[str, Mapping[str, Any]]) -> None:
    from matplotlib.figure import Figure

    planners = list(dict.fromkeys(name.split("/")[0] for name in sweep))
    figure = Figure((4.2 * (len(planners) + 1), 3.6), layout="constrained")
    *panels, bars = figure.subplots(1, len(planners) + 1)
    methods = ("full", *BASELINES, *ABLATIONS)
    for name, trials in sweep.items():
        planner, method = name.split("/")
        bins = [int(trial.opacity / MOST_OPACITY * _OPACITY_BINS) for trial in trials]
        tried = Counter(bins)
        won = Counter(b for b, t in zip(bins, trials, strict=True) if t.outcome == "arrived")
        opacities = [(b + 0.5) * MOST_OPACITY / _OPACITY_BINS for b in sorted(tried)]
        panel, colour = panels[planners.index(planner)], f"C{methods.index(method)}"
        rates, style = (
            [won[b] / tried[b] for b in sorted(tried)],
            ":" if method in ABLATIONS else "-",
        )
        panel.plot(opacities, rates, style, marker=".", color=colour, label=method)
        if method in ("full", "nominal"):
            low, high = zip(
                *(wilson_interval(won[b], tried[b]) for b in sorted(tried)), strict=True
            )
            panel.fill_between(opacities, low, high, color=colour, alpha=0.15, linewidth=0)
    for planner, panel in zip(planners, panels, strict=True):
        panel.set(title=planner, xlabel="opacity", ylabel="success", ylim=(0, 1.02))
        panel.legend(fontsize="small")
    for name, row in coverage.items():
        bars.errorbar(name, row["coverage"], row["coverage"] - row["coverage_ci95"][0], fmt="oC0")
    bars.axhline(1 - ALPHA, color="grey", linestyle="--")
    bars.set(title="coverage by stratum", ylim=(0.8, 1.0))
    figure.savefig(path, dpi=80)
