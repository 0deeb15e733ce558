"""check.py NAME...: launches kernels, and exits with 1 if an answer differs from NumPy's."""

import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import kernels
import ml_dtypes
import numpy as np
from device import ARCH, Array, call, upload
from numpy.typing import ArrayLike, DTypeLike, NDArray

FP8 = ml_dtypes.float8_e4m3fnuz if ARCH == "gfx942" else ml_dtypes.float8_e4m3fn
RANDOM = np.random.default_rng(0)


def normal(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    return RANDOM.standard_normal(shape).astype(dtype)


def exact(values: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(values).astype(np.float64)


def expect(found: Array, wanted: ArrayLike, tolerance: float = 0) -> None:
    np.testing.assert_allclose(exact(found.download()), exact(wanted), rtol=0, atol=tolerance)


def softmax_of(values: NDArray[Any]) -> NDArray[np.float64]:
    weights = np.exp(exact(values) - values.max(-1, keepdims=True))
    return exact(weights / weights.sum(-1, keepdims=True))


def add(**options: bool) -> None:
    x, y, out = normal(3001, "f4"), normal(3001, "f4"), Array(3001, "f4")
    kernels.add[(3,)](upload(x), upload(y), out, 3001, 1024, **options)
    expect(out, x + y)


def softmax() -> None:
    x, out = normal((8, 781), "f4"), Array((8, 781), "f4")
    kernels.softmax[(8,)](upload(x), out, 781, 1024)
    expect(out, softmax_of(x), 1e-6)


def convert(source: DTypeLike, result: DTypeLike) -> None:
    x, out = normal(1024, source), Array(1024, result)
    kernels.convert[(1,)](upload(x), out, 1024)
    expect(out, x.astype(result))


def atomics() -> None:
    for dtype in (np.float32, np.float16, ml_dtypes.bfloat16):
        x, out = RANDOM.integers(0, 4, 1024).astype(dtype), upload(np.zeros(1024, dtype))
        kernels.accumulate[(6,)](upload(x), out, 1024)
        expect(out, 6 * exact(x))


def scan() -> None:
    x = RANDOM.integers(0, 99, 512).astype("f4")
    sums, ordered, noise = (Array(512, "f4") for _ in range(3))
    kernels.scan[(1,)](upload(x), sums, ordered, noise, 512)
    expect(sums, x.cumsum())
    expect(ordered, np.sort(x))
    np.testing.assert_allclose(np.sort(noise.download()), np.linspace(0, 1, 512), atol=0.08)


def device_print() -> None:
    own = os.dup(1)
    with tempfile.TemporaryFile("w+") as printed:
        os.dup2(printed.fileno(), 1)
        kernels.greet[(1,)](num_warps=1)
        call("hipDeviceSynchronize")
        os.dup2(own, 1)
        printed.seek(0)
        np.testing.assert_equal({line.split()[-1] for line in printed}, {"42"})


def matmul(source: DTypeLike, result: DTypeLike, step: int, tolerance: float, **options: int) -> None:
    a, b, c = normal((112, 272), source), normal((272, 96), source), Array((112, 96), result)
    kernels.matmul[(2, 2)](upload(a), upload(b), c, 112, 96, 272, 64, step, **options)
    expect(c, exact(a) @ exact(b), tolerance)


def transposed(size: int, **options: int) -> None:
    a, b, c = normal((size, 2 * size), "f2"), normal((size, 2 * size), "f2"), Array((size, size), "f4")
    kernels.matmul_transposed[(1,)](upload(a), upload(b), c, 2 * size, size, 64, **options)
    expect(c, exact(a) @ exact(b).T, 1e-3)


def split_k() -> None:
    a, b, c = normal((64, 512), "f2"), normal((512, 64), "f2"), upload(np.zeros((64, 64), "f4"))
    kernels.split_k[(8,)](upload(a), upload(b), c, upload(np.zeros(1, "i4")), 512, 64, 32, num_stages=1)
    expect(c, exact(a) @ exact(b), 1e-3)


def attention() -> None:
    q, k, v = (normal((192, 64), "f2") for _ in range(3))
    out = Array((192, 64), "f2")
    kernels.attention[(3,)](upload(q), upload(k), upload(v), out, float(np.log2(np.e)) / 8, 64, 64)
    scores = exact(q) @ exact(k).T / 8
    scores[np.triu_indices(192, 1)] = -np.inf
    expect(out, softmax_of(scores) @ exact(v), 4e-3)


CHECKS: dict[str, Callable[[], None]] = {
    "add": add,
    "cooperative-add": lambda: add(launch_cooperative_grid=True),
    "softmax": softmax,
    "quantize": lambda: convert("f4", FP8),
    "dequantize": lambda: convert(FP8, "f4"),
    "atomics": atomics,
    "scan": scan,
    "print": device_print,
    "matmul-f16": lambda: matmul("f2", "f2", 32, 0.05),
    "matmul-f16-one-stage": lambda: matmul("f2", "f2", 32, 0.05, num_stages=1),
    "matmul-bf16": lambda: matmul(ml_dtypes.bfloat16, ml_dtypes.bfloat16, 32, 0.3),
    # On gfx942, Triton's default for f32 is the matrix unit's TF32, which keeps 10 bits of each factor.
    "matmul-f32": lambda: matmul("f4", "f4", 32, 0.1 if ARCH == "gfx942" else 1e-3),
    "matmul-fp8": lambda: matmul(FP8, "f4", 64, 1e-2),
    "matmul-fp8-one-stage": lambda: matmul(FP8, "f4", 64, 1e-2, num_stages=1),
    "transposed-one-stage": lambda: transposed(128, num_stages=1),
    "transposed-two-stages": lambda: transposed(128, num_stages=2, num_warps=8),
    # On CDNA, these options make two halves of the waves take turns, a barrier apart.
    "ping-pong": lambda: transposed(256, num_stages=2, num_warps=8, matrix_instr_nonkdim=16),
    "split-k": split_k,
    "attention": attention,
}

for name in sys.argv[1:]:
    CHECKS[name]()
    print(f"{name} is right on {ARCH}")
