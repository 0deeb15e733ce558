"""The kernels under test."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def add(x: tensor, y: tensor, out: tensor, count: int, BLOCK: constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def softmax(x: tensor, out: tensor, width: int, BLOCK: constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    values = tl.load(x + at, column < width, -float("inf"))
    weights = tl.exp(values - tl.max(values, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), column < width)


@triton.jit
def convert(x: tensor, out: tensor, BLOCK: constexpr) -> None:
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


@triton.jit
def accumulate(x: tensor, out: tensor, BLOCK: constexpr) -> None:
    at = tl.arange(0, BLOCK)
    tl.atomic_add(out + at, tl.load(x + at), sem="relaxed")


@triton.jit
def scan(x: tensor, sums: tensor, ordered: tensor, noise: tensor, BLOCK: constexpr) -> None:
    at = tl.arange(0, BLOCK)
    values = tl.load(x + at)
    tl.store(sums + at, tl.cumsum(values, 0))
    tl.store(ordered + at, tl.sort(values))
    tl.store(noise + at, tl.rand(1, at))


@triton.jit
def greet() -> None:
    tl.device_print("answer", tl.program_id(0) + 42)


@triton.jit
def matmul(a: tensor, b: tensor, c: tensor, M: int, N: int, K: int, TILE: constexpr, STEP: constexpr) -> None:
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    k = tl.arange(0, STEP)
    left, right = a + m * K + k[None, :], b + k[:, None] * N + n
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(tl.cdiv(K, STEP)):
        inside = k < K - step * STEP
        x = tl.load(left, (m < M) & inside[None, :], 0.0)
        y = tl.load(right, (n < N) & inside[:, None], 0.0)
        total = tl.dot(x, y, total)
        left += STEP
        right += STEP * N
    tl.store(c + m * N + n, total.to(c.dtype.element_ty), (m < M) & (n < N))


@triton.jit
def matmul_transposed(a: tensor, b: tensor, c: tensor, K: int, TILE: constexpr, STEP: constexpr) -> None:
    m, k = tl.arange(0, TILE), tl.arange(0, STEP)
    left, right = a + m[:, None] * K + k[None, :], b + m[None, :] * K + k[:, None]
    total = tl.zeros((TILE, TILE), tl.float32)
    for _ in range(0, K, STEP):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += STEP
        right += STEP
    tl.store(c + m[:, None] * TILE + m[None, :], total)


@triton.jit
def split_k(a: tensor, b: tensor, c: tensor, lock: tensor, K: int, TILE: constexpr, STEP: constexpr) -> None:
    """Each program multiplies its share of K, and adds that to `c` under a lock."""
    share = K // tl.num_programs(0)
    m, k = tl.arange(0, TILE), tl.program_id(0) * share + tl.arange(0, STEP)
    total = tl.zeros((TILE, TILE), tl.float32)
    for done in range(0, share, STEP):
        x = tl.load(a + m[:, None] * K + (k + done)[None, :])
        y = tl.load(b + (k + done)[:, None] * TILE + m[None, :])
        total = tl.dot(x, y, total)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    out = c + m[:, None] * TILE + m[None, :]
    tl.store(out, tl.load(out) + total)
    # Every wave must have stored before one of them gives up the lock.
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def attention(q: tensor, k: tensor, v: tensor, out: tensor, scale: float, D: constexpr, TILE: constexpr) -> None:
    """Causal attention with a running softmax. `scale` includes log2(e)."""
    m, d = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, D)
    queries = tl.load(q + m[:, None] * D + d[None, :])
    highest = tl.full((TILE,), -float("inf"), tl.float32)
    weight = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, D), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        n = start + tl.arange(0, TILE)
        scores = tl.dot(queries, tl.load(k + n[None, :] * D + d[:, None])) * scale
        scores = tl.where(m[:, None] >= n[None, :], scores, -float("inf"))
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(highest - higher)
        weight = weight * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(v + n[:, None] * D + d[None, :]), total * decay[:, None])
        highest = higher
    tl.store(out + m[:, None] * D + d[None, :], (total / weight[:, None]).to(tl.float16))
