"""Loads and stores of one aligned 64-bit word that no other memory access may pass.

Python's own stores carry no ordering, and an ARM core may show them to another in any order. The
fence is compiled by LLVM directly, because Numba would more than double the recorder's memory.
"""

import ctypes

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

Words = NDArray[np.int64]
SOURCE = "define void @fence() { fence seq_cst ret void }"

binding.initialize_native_target()
binding.initialize_native_asmprinter()
_engine = binding.create_mcjit_compiler(
    binding.parse_assembly(SOURCE), binding.Target.from_default_triple().create_target_machine()
)
_engine.finalize_object()
# This kind of call keeps the GIL. Winning it back could take far longer than the fence.
_fence = ctypes.PYFUNCTYPE(None)(_engine.get_function_address("fence"))


def fenced_load(words: Words, index: int) -> int:
    _fence()
    value = words.item(index)
    _fence()
    return value


def fenced_store(words: Words, index: int, value: int) -> None:
    _fence()
    words[index] = value
    _fence()
