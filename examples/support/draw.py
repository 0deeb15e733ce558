"""Draws a seeded sample that leaves out no routine for being rare."""

import hashlib
from collections import Counter


def draw(routines: dict[bytes, bytes], count: int, seed: int) -> list[bytes]:
    """Takes half of `count` evenly from all tests, and the rest from the routines that have been met least.

    `routines` gives each test's routine. The sample is sorted, and does not depend on the order of the tests.
    """
    shuffled = sorted(routines, key=lambda test: hashlib.sha256(b"%d " % seed + test).digest())
    even, rest = shuffled[: count // 2], shuffled[count // 2 :]
    met = Counter(routines[test] for test in even)
    turns = {}
    for test in rest:
        turns[test] = met[routines[test]]
        met[routines[test]] += 1
    sample = sorted(even + sorted(rest, key=turns.__getitem__)[: count - len(even)])
    print(f"{len(sample)} of {len(routines)} eligible tests, in {len({routines[test] for test in sample})} routines")
    return sample
