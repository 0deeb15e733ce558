#!/usr/bin/env bash
# Unpacks Debian's ROCm packages into vendor/<release>/<part>, each part a prefix with include/ and lib/.
# It installs nothing and needs no root. Parts that are already there are left alone.
#
# usage: scripts/vendor.sh [tests|rocblas|hipblaslt|ggml|rocsparse]...
# Without a word it fetches HIP, rocPRIM and rocRAND, and leaves out what Debian no longer has. `tests` fetches rocRAND's
# gtest programs. The other words each fetch a library with its own tests, and fail if Debian no longer has that version.
# DEBIAN_MIRROR overrides the mirror of this machine's apt settings.
set -euo pipefail

vendor=$(cd "$(dirname "$0")/.." && pwd)/vendor
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
# A version moves from experimental through unstable to testing, so it is also sought where it goes next.
declare -A suites=([debian-12]=bookworm [debian-13]=trixie [debian-unstable]="sid testing"
    [debian-experimental]="experimental sid testing")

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
    local release=$1 tool=$2 state=$scratch/$1 suite
    shift 2
    if [[ ! -d $state ]]; then
        local mirror=${DEBIAN_MIRROR:-$(find_mirror)}
        [[ -n $mirror ]] || die "apt's settings name no Debian mirror; set DEBIAN_MIRROR"
        [[ -f $keyring ]] || die "$keyring is missing; install debian-archive-keyring"
        mkdir -p "$state/lists/partial"
        touch "$state/status"
        for suite in ${suites[$release]}; do
            echo "deb [signed-by=$keyring] $mirror $suite main"
        done >"$state/sources.list"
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
        apt-get -c "$state/apt.conf" -qq --error-on=any update >&2 || die "cannot read the package lists of $release"
    fi
    "$tool" -c "$state/apt.conf" -qq "$@"
}

# Debian drops a version from unstable and experimental once the next has arrived.
gone() {
    ((${#words[@]} == 0)) || die "$*"
    echo "vendor: $*; what needs it is skipped" >&2
}

# unpack RELEASE PART VERSION PACKAGE...   Takes each package's newest version that matches the glob VERSION.
# The part appears whole or not at all, and its VERSION file is its first package's.
unpack() {
    local release=$1 part=$2 pattern=$3 work=$scratch/$1-$2 package offers version pinned=()
    shift 3
    [[ ! -d $vendor/$release/$part ]] || return 0
    flock 9
    [[ ! -d $vendor/$release/$part ]] || return 0
    for package; do
        offers=$(apt_in "$release" apt-cache madison "$package")
        while read -r _ _ version _; do
            # shellcheck disable=SC2053  # the pattern is a glob
            [[ -n $version && $version == $pattern ]] && pinned+=("$package=$version") && continue 2
        done <<<"$offers"
        gone "$release/$part: Debian no longer has $package $pattern"
        return
    done
    mkdir -p "$work/root" "$vendor/$release"
    (cd "$work" && apt_in "$release" apt-get download "${pinned[@]}")
    for package in "$work"/*.deb; do
        dpkg -x "$package" "$work/root"
    done
    local prefix=$work/root/usr
    dpkg-deb -f "$work/$1"_*.deb Version | sed -E 's/^[0-9]+://; s/[-+~].*//' >"$prefix/VERSION"
    arrange "$part" "$prefix"
    mv "$prefix" "$vendor/$release/$part"
    rm -r "$work"
    echo "vendor: $release/$part $(cat "$vendor/$release/$part/VERSION")"
}

# Turns Debian's layout into ROCm's, so that `-L PART/lib` and clang's `--rocm-path=PART` work.
arrange() {
    local part=$1 prefix=$2
    find "$prefix" -mindepth 3 -maxdepth 3 -path "$prefix/lib/*-linux-gnu/*" -exec mv -t "$prefix/lib" {} +
    case $part in
    device-libs) ln -sr "$(dirname "$(find "$prefix" -name ockl.bc -print -quit)")" "$prefix/bitcode" ;;
    rocblas | hipblaslt | rocsparse | ggml)
        mkdir "$prefix/bin"
        find "$prefix"/{libexec,share} -type f \( -name '*-test' -o -name '*-bench' -o -name 'test-*' -o -name '*.data' \) \
            -not -path '*/lintian/*' -exec mv -t "$prefix/bin" {} +
        ;;
    hip)
        local major minor patch
        IFS=. read -r major minor patch <"$prefix/VERSION"
        mkdir -p "$prefix/share/hip" "$prefix/amdgcn"
        printf 'HIP_VERSION_MAJOR=%s\nHIP_VERSION_MINOR=%s\nHIP_VERSION_PATCH=%s\n' \
            "$major" "$minor" "$patch" >"$prefix/share/hip/version"
        # These point at AMD's runtime, which is not unpacked.
        find "$prefix/lib" -maxdepth 1 -xtype l -delete
        ;;
    esac
}

# unpack_hip RELEASE VERSION OWNER   HIP's headers, which are of no use without the device library of the release OWNER.
unpack_hip() {
    [[ -d $vendor/$3/device-libs ]] || return 0
    unpack "$1" hip "$2" libamdhip64-dev
    local link=$vendor/$1/hip/amdgcn/bitcode
    [[ ! -d $vendor/$1/hip || -L $link ]] || ln -s "../../../$3/device-libs/bitcode" "$link"
}

fetch_base() {
    # Built by LLVM 21, so any later clang reads them.
    unpack debian-unstable device-libs '*' rocm-device-libs-21
    unpack_hip debian-unstable '6.4.*' debian-unstable
    unpack debian-unstable rocprim '6.4.*' librocprim-dev
    unpack debian-experimental device-libs '7.2.*' rocm-device-libs-22
    unpack_hip debian-experimental '7.2.4*' debian-experimental
    unpack debian-experimental hip-runtime '7.2.4*' libamdhip64-7 libhiprtc7
    unpack_hip debian-13 '*' debian-unstable
    unpack debian-13 rocprim '*' librocprim-dev
    unpack debian-12 rocprim '*' librocprim-dev
    unpack debian-12 rocrand '*' librocrand1 librocrand-dev
    unpack debian-12 hip-runtime '*' libamdhip64-5 libamdhip64-dev libamd-comgr2 libhsa-runtime64-1 libhsakmt1 \
        libllvm15 libnuma1 libelf1 libdrm-amdgpu1 libdrm2
}

fetch_tests() {
    unpack debian-13 rocrand '*' librocrand1 librocrand-dev
    unpack debian-13 rocrand-tests '*' librocrand1-tests
    unpack debian-13 libc '*' libc6 libstdc++6 libgcc-s1
}

# The loader and the host libraries for the programs of unstable and experimental.
fetch_system() {
    unpack debian-unstable system '*' libc6 libstdc++6 libgcc-s1 libgomp1 libomp5 libgfortran5 libquadmath0 libblas3
}

fetch_rocblas_6() {
    fetch_system
    unpack debian-unstable rocblas '6.4.*' librocblas4{,-tests,-tests-data,-bench} libroctx64-4
}

fetch_rocblas() {
    fetch_rocblas_6
    unpack debian-experimental rocblas '7.2.*' librocblas5{,-tests,-tests-data,-bench} libroctx64-4
}

fetch_hipblaslt() {
    fetch_system
    unpack debian-experimental hipblaslt '7.2.*' libhipblaslt1{,-tests,-tests-data,-bench}
}

fetch_ggml() {
    fetch_rocblas_6
    unpack debian-unstable hipblas '6.4.*' libhipblas2
    unpack debian-unstable ggml '0.27.*' libggml0 libggml0-backend-hip
}

fetch_rocsparse() {
    fetch_system
    unpack debian-experimental rocsparse '7.2.*' librocsparse1{,-tests,-tests-data} libroctx64-4
}

words=("$@")
for word; do
    [[ $word =~ ^(tests|rocblas|hipblaslt|ggml|rocsparse)$ ]] ||
        die "usage: scripts/vendor.sh [tests|rocblas|hipblaslt|ggml|rocsparse]..."
done
command -v apt-get >/dev/null || die "this needs apt-get and dpkg"
mkdir -p "$vendor"
exec 9<"$vendor"
scratch=$(mktemp -d "$vendor/.download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

for word in "${@:-base}"; do
    "fetch_$word"
done
