#!/usr/bin/env bash
# Unpacks pinned packages from PyPI into vendor/pypi/<part>, for the examples of the same names.
# It installs nothing and needs no root. Parts that are already there are left alone.
#
# usage: scripts/vendor-pypi.sh [triton|mojo|composable-kernel]...     all three by default
set -euo pipefail

vendor=$(cd "$(dirname "$0")/.." && pwd)/vendor/pypi

pip() {
    python3 -m pip --quiet --disable-pip-version-check "$@" --only-binary :all:
}

# Each of these fills the folder $1.
fetch_triton() {
    pip install --no-compile --target "$1" triton==3.9.0 numpy==2.2.6 ml_dtypes==0.5.3
}

fetch_mojo() {
    pip install --no-compile --no-deps --target "$1" \
        mojo-compiler==1.2.0 mojo-compiler-mojo-libs==1.2.0 max-core==26.7.0 max-mojo-libs==26.7.0
}

# Only its headers are kept. The wheel is the one package on PyPI or in Debian that has its Stream-K kernel.
fetch_composable-kernel() {
    pip download --no-deps --dest "$scratch" amd-aiter==0.1.7.post2.dev18
    python3 -m zipfile -e "$scratch"/amd_aiter-*.whl "$scratch/wheel"
    mkdir -p "$1/include"
    mv "$scratch/wheel/aiter_meta/3rdparty/composable_kernel/include/ck_tile" "$1/include"
}

(($#)) || set -- triton mojo composable-kernel
mkdir -p "$vendor"
exec 9<"$vendor"
flock 9
scratch=$(mktemp -d "$vendor/.download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

for part; do
    if ! declare -F "fetch_$part" >/dev/null; then
        echo "usage: scripts/vendor-pypi.sh [triton|mojo|composable-kernel]..." >&2
        exit 2
    fi
    [[ ! -d $vendor/$part ]] || continue
    # The part appears whole or not at all.
    "fetch_$part" "$scratch/$part"
    mv "$scratch/$part" "$vendor/$part"
    echo "vendor: pypi/$part"
done
