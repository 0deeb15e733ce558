#!/usr/bin/env -S python3 -B
"""Writes a seeded sample of the test data of rocBLAS, hipBLASLt or rocSPARSE, for their programs' `--data`.

Such a file has a head, and then one C structure for each test. The whole of it takes the program minutes to read.
A test is eligible by its category and its sizes alone. Tests of bad arguments launch nothing, and are left out.
"""

import argparse
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from draw import draw


class Test(NamedTuple):
    routine: bytes
    problem: bytes  # what is equal for the same test in two versions of a library
    sizes: tuple[int, ...]
    batch: int


def text(record: bytes, offset: int, size: int) -> bytes:
    return record[offset : offset + size].rstrip(b"\0")


def rocblas(record: bytes, types: int, api: int) -> Test | None:
    if not record.startswith(b"quick\0", 128) or b"bad_arg" in record[:128]:
        return None
    problem = record[:440] + record[types : types + 20] + record[api : api + 4] + record[549:573]
    (batch,) = struct.unpack_from("q", record, 432)
    return Test(text(record, 0, 64), problem, struct.unpack_from("3q", record, 344), batch)


def hipblaslt(record: bytes, target: str) -> Test | None:
    only, never = text(record, 3660, 16), text(record, 3676, 16)
    if text(record, 0, 64) != b"matmul" or text(record, 128, 64) not in (b"smoke", b"quick", b"pre_checkin"):
        return None
    if not re.search(only, target.encode()) or (never and re.search(never, target.encode())):
        return None
    # Each size is a list, with an entry for each product of a group.
    sizes = tuple(max(struct.unpack_from("32q", record, offset)) for offset in (1552, 1808, 2064))
    return Test(text(record, 64, 64), record, sizes, *struct.unpack_from("i", record, 3600))


def rocsparse(record: bytes, _target: str) -> Test | None:
    # A test names the file of its matrix, if any, and Debian ships none.
    if (text(record, 693, 32), text(record, 725, 32), text(record, 437, 128)) != (b"quick", b"all", b"*"):
        return None
    m, n, k, _nonzeros, *blocks = struct.unpack_from("9i", record)
    # A size that the routine does not take is -1.
    sizes = tuple(size * max(1, *blocks) // 2 for size in (m, n, k) if size != -1)
    return Test(text(record, 565, 64), record, sizes, 1)


@dataclass(frozen=True)
class Format:
    name: bytes
    trailer: bytes
    record_bytes: int
    read: Callable[[bytes, str], Test | None]

    @property
    def head_bytes(self) -> int:
        return len(self.name) + self.record_bytes + len(self.trailer)


FORMATS = {
    "rocblas@6.4": Format(b"rocBLAS\0", b"ROCblas\0", 576, lambda record, _: rocblas(record, types=472, api=512)),
    "rocblas@7.2": Format(b"rocBLAS\0", b"ROCblas\0", 576, lambda record, _: rocblas(record, types=480, api=516)),
    "hipblaslt@7.2": Format(b"hipBLASLt\0", b"HIPblaslT\0", 4072, hipblaslt),
    "rocsparse@7.2": Format(b"rocSPARSE\0", b"ROCsparse\0", 800, rocsparse),
}


def head(form: Format, path: Path) -> bytes:
    with path.open("rb") as file:
        found = file.read(form.head_bytes)
    if not (found.startswith(form.name) and found.endswith(form.trailer)):
        raise SystemExit(f"{path} is not the test data of this library and version")
    return found


def eligible(form: Format, path: Path, options: argparse.Namespace) -> Iterator[tuple[Test, bytes]]:
    with path.open("rb", buffering=1 << 20) as file:
        file.seek(len(head(form, path)))
        while record := file.read(form.record_bytes):
            test = form.read(record, options.target)
            if test is None or not test.sizes or b"bad_arg" in test.routine:
                continue
            if min(*test.sizes, test.batch) > 0 and max(test.sizes) <= options.size and test.batch <= options.batch:
                yield test, record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=FORMATS)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--size", type=int, required=True, help="the largest M, N and K")
    parser.add_argument("--batch", type=int, default=5, help="the most problems in a batch")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", default="", help="leaves out the tests that name other processors")
    parser.add_argument(
        "--common",
        nargs=2,
        action="append",
        default=[],
        metavar=("LIBRARY", "DATA"),
        help="takes only tests that this version has too",
    )
    options = parser.parse_args()
    form = FORMATS[options.library]
    tests = {test.problem: (test.routine, record) for test, record in eligible(form, options.data, options)}
    for library, data in options.common:
        if library != options.library:
            theirs = {test.problem for test, _ in eligible(FORMATS[library], Path(data), options)}
            tests = {problem: tests[problem] for problem in theirs & tests.keys()}
    sample = draw({problem: routine for problem, (routine, _) in tests.items()}, options.count, options.seed)
    options.out.write_bytes(head(form, options.data) + b"".join(tests[problem][1] for problem in sample))


if __name__ == "__main__":
    main()
