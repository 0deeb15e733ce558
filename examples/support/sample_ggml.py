#!/usr/bin/env -S python3 -B
"""Runs a seeded sample of ggml's `test-backend-ops`, and writes its results as JUnit.

A test is eligible if the HIP back end says that it supports it, and if the product of its whole-number parameters
is small enough.
"""

import argparse
import csv
import math
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from draw import draw

# The product counts the work of a matrix product rather than its data, and in attention both head sizes.
LARGEST_PRODUCTS = {"MUL_MAT": 1 << 20, "FLASH_ATTN_EXT": 1 << 25, "": 1 << 16}


def is_small(op: str, parameters: str) -> bool:
    values = re.findall(r"(\w+)=(\[[\d,]+\]|\d+)(?=,|$)", parameters)
    numbers = (number for name, value in values if not name.startswith("per") for number in re.findall(r"\d+", value))
    largest = next(product for start, product in LARGEST_PRODUCTS.items() if op.startswith(start))
    return math.prod(max(1, int(number)) for number in numbers) <= largest


def call(program: list[str], *arguments: str) -> tuple[int, dict[str, dict[str, str]]]:
    """Gives the exit code, and the row of each test."""
    command = [*program, *arguments, "-b", "ROCm0", "--output", "csv"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    rows = list(csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"')))
    # Variants of a test can share a name, and then a failure among them counts.
    rows.sort(key=lambda row: row["supported"] == "1" and row["error_message"] != "")
    return done.returncode, {f"{row['op_name']}({row['op_params']})": row for row in rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--junit", type=Path, required=True)
    parser.add_argument("program", nargs="+")
    options = parser.parse_args()
    code, listed = call(options.program, "support")
    if code != 0:
        return code
    ops = {
        name.encode(): row["op_name"].encode()
        for name, row in listed.items()
        if row["supported"] == "1" and is_small(row["op_name"], row["op_params"])
    }
    names = [name.decode() for name in draw(ops, options.count, options.seed)]
    if not names:
        sys.exit("the HIP back end lists no test")
    code, results = call(options.program, "test", "-o", ",".join(names))
    suite = ElementTree.Element("testsuite")
    for name in names:
        test = ElementTree.SubElement(suite, "testcase", name=name)
        if problem := results.get(name, {"error_message": "the program did not run this test"})["error_message"]:
            ElementTree.SubElement(test, "failure", message=problem)
    ElementTree.ElementTree(suite).write(options.junit)
    return code


if __name__ == "__main__":
    sys.exit(main())
