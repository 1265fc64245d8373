"""Has kiln, llvmlite, jaxlib and PyTorch, if that is installed, each work in one process.

All but the last hold an LLVM of their own. The argument says who loads first: `kiln` or `others`.
Symbols are loaded globally, so that any which one of them exports can capture another's calls.
"""

import ctypes
import importlib.util
import os
import sys

import numpy as np

X = np.arange(8, dtype=np.float32)


def use_kiln(op, expected):
    import kiln

    ctypes.CDLL(os.path.join(kiln.__path__[0], "libkiln.so"), os.RTLD_GLOBAL)  # noqa: PTH118
    program = f"""func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {{
      %y = stablehlo.{op} %x, %x : tensor<8xf32>
      return %y : tensor<8xf32>
    }}"""
    (result,) = kiln.Context(no_cache=True).compile(program)(X)
    np.testing.assert_array_equal(result, expected)


def use_llvmlite():
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly("define i32 @f(i32 %x) { %y = mul i32 %x, 6  ret i32 %y }")
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(engine.get_function_address("f"))(7) == 42


def use_others():
    import jax

    use_llvmlite()
    np.testing.assert_array_equal(jax.jit(lambda x: x + 1)(X), X + 1)
    if importlib.util.find_spec("torch"):
        import torch

        assert torch.from_numpy(X).sum() == 28


if {"kiln": True, "others": False}[sys.argv[1]]:
    use_kiln("add", X + X)
use_others()
use_kiln("multiply", X * X)
