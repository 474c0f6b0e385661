"""The planner and the weights that an evaluation scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleetfoot.errors import InputError
from fleetfoot.navigator import Navigator
from fleetfoot.robot.derived import Robot
from fleetfoot.settings import Settings
from fleetfoot_models import weights


@dataclass(frozen=True)
class Entrant:
    planner: str = "mppi"
    weights: str | None = None
    checksums: tuple[tuple[str, str], ...] = ()
    """Of the models in `weights`, so that results for other weights are never taken up."""

    @classmethod
    def of(cls, planner: str, folder: Path | None) -> "Entrant":
        if folder is None:
            return cls(planner)
        try:
            found = tuple((n, weights.load(n, folder).checksum) for n in weights.names_in(folder))
        except weights.ModelError as error:
            raise InputError(str(error)) from None
        return cls(planner, str(folder.absolute()), found)

    def settings(self, **others: Any) -> Settings:
        """On the CPU, so that a result does not depend on which worker has a GPU."""
        return Settings(**{"weights": self.weights, "device": "cpu", **others})

    def navigator(self, robot: Robot, seed: int = 0, **others: Any) -> Navigator:
        return Navigator(robot, self.planner, seed, self.settings(**others))


DEFAULT = Entrant()
