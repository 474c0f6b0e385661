"""A driving Navigator's forecasts beside the simulator's truth."""

import numpy as np

from fleetfoot.arrays import Doubles
from fleetfoot.inference import InLine, Question, Reply
from fleetfoot.navigator import Navigator
from fleetfoot.uncertainty.caution import MODEL
from fleetfoot.uncertainty.queries import CANDIDATES, TIMES
from fleetfoot_tools.sim.episode import Lockstep
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.truth import true_ranges_m

_CHECKED_CYCLES = 10


class Oracle(InLine):
    """Answers for the predictor with the true ranges."""

    def __init__(self, navigator: Navigator, simulation: Simulation) -> None:
        self._navigator, self._simulation = navigator, simulation

    def reply(self, question: Question) -> Reply:
        if question.model.name != MODEL:
            return super().reply(question)
        robot, rays = self._navigator.robot, self._navigator.caution.queries.rays
        ranges_m = true_ranges_m(robot, self._simulation, rays)[None]
        return {"range_m": ranges_m, "scale_m": np.full_like(ranges_m, 1e-3)}


def checked(lockstep: Lockstep) -> Doubles | None:
    """For the last cycle's forecast: coverage by query and by trajectory, half-width and error."""
    caution, sample = lockstep.navigator.caution, lockstep.trace[-1]
    if caution.forecast is None or caution.beyond or caution.index > caution.calibration.limit:
        return None
    forecast, stratum, then = caution.forecast, caution.stratum, (sample.x, sample.y, sample.yaw)
    robot, rays = lockstep.navigator.robot, forecast.queries.rays
    true_m = true_ranges_m(robot, lockstep.simulation, rays, then).reshape(CANDIDATES, TIMES)
    errors_m, scales_m = (
        np.abs(forecast.ranges_m - true_m),
        forecast.scales_m * caution.hindsight.widening,
    )
    one, whole = caution.calibration.per_query[stratum], caution.calibration.per_trajectory[stratum]
    held = (errors_m <= one * scales_m).mean(), (errors_m <= whole * scales_m).all(axis=1).mean()
    return np.array([*held, one * scales_m.mean(), errors_m.mean()])


class Tally:
    """A hook that checks two forecasts a second."""

    def __init__(self) -> None:
        self.strata: dict[int, Doubles] = {}
        """How many were checked, then the sums of what `checked` gives."""

    def check(self, lockstep: Lockstep) -> None:
        if len(lockstep.trace) % _CHECKED_CYCLES == 0 and (found := checked(lockstep)) is not None:
            stratum = lockstep.navigator.caution.stratum
            self.strata[stratum] = self.strata.get(stratum, 0) + np.append(1, found)
