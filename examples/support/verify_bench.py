#!/usr/bin/env python3
"""Runs `rocblas-bench` or `hipblaslt-bench`, which print their error against the CPU but never fail on it."""

import argparse
import subprocess
import sys
from itertools import pairwise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("column", help="the name of the error's column")
    parser.add_argument("limit", type=float)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    done = subprocess.run(options.command, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout, end="")
    rows = [line.split(",") for line in done.stdout.splitlines()]
    errors = [float(row[names.index(options.column)]) for names, row in pairwise(rows) if options.column in names]
    if not errors or not all(error <= options.limit for error in errors):
        sys.exit(f"{options.column} should be at most {options.limit}, and is {errors or 'missing'}")
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
