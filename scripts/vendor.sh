#!/usr/bin/env bash
# Unpacks Debian's ROCm packages into vendor/<release>/<part>, each part a prefix with include/ and lib/.
# It installs nothing and needs no root. Parts that are already there are left alone.
#
# usage: scripts/vendor.sh [tests]     `tests` adds rocRAND's gtest programs
# DEBIAN_MIRROR overrides the mirror of this machine's apt settings.
set -euo pipefail

vendor=$(cd "$(dirname "$0")/.." && pwd)/vendor
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
declare -A suites=([debian-12]=bookworm [debian-13]=trixie [debian-unstable]=sid)

die() {
    echo "vendor: $*" >&2
    exit 1
}

find_mirror() {
    # shellcheck disable=SC2016  # apt expands the field
    apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E '/debian/?$' | sed -n 1p
}

# Runs an apt tool on a private state that knows one release.
apt_in() {
    local release=$1 tool=$2 state=$scratch/$1
    shift 2
    if [[ ! -d $state ]]; then
        local mirror=${DEBIAN_MIRROR:-$(find_mirror)}
        [[ -n $mirror ]] || die "apt's settings name no Debian mirror; set DEBIAN_MIRROR"
        [[ -f $keyring ]] || die "$keyring is missing; install debian-archive-keyring"
        mkdir -p "$state/lists/partial"
        touch "$state/status"
        echo "deb [signed-by=$keyring] $mirror ${suites[$release]} main" >"$state/sources.list"
        cat >"$state/apt.conf" <<CONF
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Cache "$state";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::sourcelist "$state/sources.list";
Dir::Etc::sourceparts "-";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONF
        apt-get -c "$state/apt.conf" -qq --error-on=any update >&2
    fi
    "$tool" -c "$state/apt.conf" -qq "$@"
}

# unpack RELEASE PART PACKAGE...   The part appears whole or not at all; VERSION is its first package's.
unpack() {
    local release=$1 part=$2 work=$scratch/$1-$2 package
    shift 2
    [[ ! -d $vendor/$release/$part ]] || return 0
    mkdir -p "$work/root" "$vendor/$release"
    (cd "$work" && apt_in "$release" apt-get download "$@")
    for package in "$work"/*.deb; do
        dpkg -x "$package" "$work/root"
    done
    local prefix=$work/root/usr
    dpkg-deb -f "$work/$1"_*.deb Version | sed -E 's/^[0-9]+://; s/[-+~].*//' >"$prefix/VERSION"
    arrange "$part" "$prefix"
    mv "$prefix" "$vendor/$release/$part"
    echo "vendor: $release/$part $(cat "$vendor/$release/$part/VERSION")"
}

# Turns Debian's layout into ROCm's, so that `-L PART/lib` and clang's `--rocm-path=PART` work.
arrange() {
    local part=$1 prefix=$2
    find "$prefix" -mindepth 3 -maxdepth 3 -path "$prefix/lib/*-linux-gnu/*" -exec mv -t "$prefix/lib" {} +
    case $part in
    device-libs) ln -sr "$(dirname "$(find "$prefix" -name ockl.bc -print -quit)")" "$prefix/bitcode" ;;
    hip)
        local major minor patch
        IFS=. read -r major minor patch <"$prefix/VERSION"
        mkdir -p "$prefix/share/hip" "$prefix/amdgcn"
        printf 'HIP_VERSION_MAJOR=%s\nHIP_VERSION_MINOR=%s\nHIP_VERSION_PATCH=%s\n' \
            "$major" "$minor" "$patch" >"$prefix/share/hip/version"
        ln -s ../../../debian-unstable/device-libs/bitcode "$prefix/amdgcn/bitcode"
        # These point at AMD's runtime, which is not unpacked.
        find "$prefix/lib" -maxdepth 1 -xtype l -delete
        ;;
    esac
}

[[ $# -eq 0 || $* == tests ]] || die "usage: scripts/vendor.sh [tests]"
command -v apt-get >/dev/null || die "this needs apt-get and dpkg"
mkdir -p "$vendor"
exec 9<"$vendor"
flock 9
scratch=$(mktemp -d "$vendor/.download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# Built by LLVM 21, so any later clang reads them.
unpack debian-unstable device-libs rocm-device-libs-21
unpack debian-unstable hip libamdhip64-dev
unpack debian-unstable rocprim librocprim-dev
unpack debian-13 hip libamdhip64-dev
unpack debian-13 rocprim librocprim-dev
unpack debian-12 rocprim librocprim-dev
unpack debian-12 rocrand librocrand1 librocrand-dev
unpack debian-12 hip-runtime libamdhip64-5 libamdhip64-dev libamd-comgr2 libhsa-runtime64-1 libhsakmt1 \
    libllvm15 libnuma1 libelf1 libdrm-amdgpu1 libdrm2
if [[ $# -eq 1 ]]; then
    unpack debian-13 rocrand librocrand1 librocrand-dev
    unpack debian-13 rocrand-tests librocrand1-tests
    unpack debian-13 libc libc6 libstdc++6 libgcc-s1
fi
