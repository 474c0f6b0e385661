"""How often the predictor's envelopes hold the true range, and how wide they are."""

from typing import Any

import numpy as np

from fleetfoot.arrays import Floats
from fleetfoot.uncertainty.calibration import EDGES, STRATA, Calibration


def coverage(
    calibration: Calibration, errors_m: Floats, scales_m: Floats, indices: Floats
) -> dict[str, dict[str, Any]]:
    """By stratum. The errors and scales are (frames, candidates, times), with an index a frame."""
    strata, rows = np.searchsorted(EDGES, indices, side="right"), {}
    quantiles = zip(STRATA, calibration.per_query, calibration.per_trajectory, strict=False)
    for stratum, (name, one, whole) in enumerate(quantiles):
        own = (strata == stratum) & (indices <= calibration.limit)
        if own.any():
            scores = errors_m[own] / scales_m[own]
            rows[name] = {
                "frames": int(own.sum()),
                "coverage": float((scores <= one).mean()),
                "trajectory_coverage": float((scores.max(axis=2) <= whole).mean()),
                "median_half_width_m": one * float(np.median(scales_m[own])),
                "mean_half_width_m": one * float(scales_m[own].mean()),
                "mean_error_m": float(errors_m[own].mean()),
            }
    return rows


def table(rows: dict[str, dict[str, Any]]) -> str:
    heading = "stratum    frames  coverage  per trajectory  half-width (median, mean)  mean error"
    line = (
        "{:<10}{frames:>7}{coverage:>10.3f}{trajectory_coverage:>16.3f}"
        "{median_half_width_m:>18.2f} m{mean_half_width_m:>5.2f} m{mean_error_m:>10.2f} m"
    )
    return "\n".join([heading, *(line.format(name, **row) for name, row in rows.items())])
