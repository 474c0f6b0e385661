"""Between torch modules and ONNX. Parameters keep their names, so that one copy serves both."""

import contextlib
import copy
import logging
import pkgutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import torch

from fleetfoot_models.runner import Runner, disagreement
from fleetfoot_models.weights import ModelError, Port, Weights

PACKAGE = "fleetfoot_models."
"""A manifest may name only a torch module from here, so that weights cannot run other code."""
_HALF = ".half"


def to_onnx(
    module: Any, example_inputs: Mapping[str, Any], output_names: Sequence[str], half: bool
) -> tuple[bytes, dict[str, Port]]:
    module = copy.deepcopy(module).cpu().eval()
    examples = {name: torch.as_tensor(value).cpu() for name, value in example_inputs.items()}
    with _quiet():
        program = torch.onnx.export(
            module,
            tuple(examples.values()),
            input_names=list(examples),
            output_names=list(output_names),
            opset_version=18,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
        # The optimiser folds and renames constants, but leaves alone what looks like an input.
        graph, state = program.model.graph, module.state_dict()
        graph.inputs.extend(value for name, value in graph.initializers.items() if name in state)
        program.optimize()
    model = program.model_proto
    del model.graph.input[len(examples) :]
    _strip(model)
    if half:
        _halve(model.graph, set(state))
    ports = {
        name: Port(value.numpy().dtype.name, tuple(value.shape)) for name, value in examples.items()
    }
    return model.SerializeToString(), ports


def to_torch(weights: Weights) -> Any:
    """The module that was exported, on the CPU and ready for inference."""
    name = weights.manifest.module
    try:
        kind = pkgutil.resolve_name(name) if name.startswith(PACKAGE) else None
        if not (isinstance(kind, type) and issubclass(kind, torch.nn.Module)):
            raise TypeError(f"{name} is not a network of this release")
        module = kind(**weights.config).eval().requires_grad_(False)
        state = module.state_dict()
        for stored in onnx.load_model_from_string(weights.network).graph.initializer:
            if (key := stored.name.removesuffix(_HALF)) in state:
                state[key].copy_(torch.tensor(onnx.numpy_helper.to_array(stored)))
    except (AttributeError, ImportError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"{weights.path}: torch cannot rebuild the network: {error}") from error
    return module


def as_tuple(outputs: Any) -> tuple[Any, ...]:
    return tuple(outputs) if isinstance(outputs, tuple | list) else (outputs,)


def verify(weights: Weights, module: Any, example_inputs: Mapping[str, Any], half: bool) -> None:
    examples = [torch.as_tensor(value).cpu() for value in example_inputs.values()]

    def outputs_of(network: Any) -> dict[str, Any]:
        with torch.no_grad():
            values = as_tuple(network(*examples))
        return dict(zip(weights.manifest.outputs, map(np.asarray, values), strict=True))

    exported = Runner(weights, "cpu").run(dict(zip(example_inputs, examples, strict=True)))
    for what, network, tolerance in (
        ("the trained network", copy.deepcopy(module).cpu().eval(), 5e-2 if half else 1e-3),
        ("the network rebuilt from it", to_torch(weights), 1e-3),
    ):
        if complaint := disagreement(outputs_of(network), exported, tolerance):
            raise ModelError(f"{weights.path}: the export differs from {what}: {complaint}")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)


def _strip(model: Any) -> None:
    """Drop the exporter's notes. They hold the trainer's paths, and can outweigh the parameters."""
    graph = model.graph
    del graph.value_info[:]
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for node in graph.node:
        node.ClearField("name")
    model.ir_version = 9  # The newest that the oldest supported ONNX Runtime opens.


def _halve(graph: Any, parameters: set[str]) -> None:
    """ONNX Runtime folds these casts as it loads, so inference is still in 32 bits."""
    single = onnx.TensorProto.FLOAT
    for stored in graph.initializer:
        if (name := stored.name) in parameters and stored.data_type == single:
            values = onnx.numpy_helper.to_array(stored).astype(np.float16)
            stored.CopyFrom(onnx.numpy_helper.from_array(values, name + _HALF))
            graph.node.insert(0, onnx.helper.make_node("Cast", [stored.name], [name], to=single))
