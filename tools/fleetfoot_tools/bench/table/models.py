"""Each shipped model through the runner, beside the same network in eager torch."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fleetfoot_models import weights
from fleetfoot_models.runner import Runner
from fleetfoot_tools.bench.table.budgets import Row, against_peer
from fleetfoot_tools.cli.common import require


def rows(data: Path | None) -> Iterator[Row]:
    require("onnx", "train")
    import torch

    from fleetfoot_models.export import to_torch

    torch.set_num_threads(1)
    for name in weights.names_in(weights.SHIPPED):
        model = weights.load(name)
        runner = Runner(model, "cpu")
        inputs = runner.probe()
        peer = partial(to_torch(model), *map(torch.from_numpy, inputs.values()))
        yield against_peer(f"model {name}", partial(runner.run, inputs), peer, "eager torch")
