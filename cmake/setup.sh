# shellcheck shell=bash
# Sourced by the project's `run` scripts: installs what they need, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

has_header() {
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
        "${CXX:-c++}" -std=c++20 -E -x c++ -
}

# Whether this machine has what the Debian package $1 brings, wherever it came from.
has() {
    case $1 in
    g++) command -v "${CXX:-c++}" ;;
    g++-mingw-w64-x86-64-posix) command -v x86_64-w64-mingw32-g++-posix ;;
    libclang-rt-dev) compgen -G "$(clang --print-runtime-dir)/libclang_rt.fuzzer*" ;;
    iproute2) PATH=$PATH:/usr/sbin command -v ip ;;
    libasio-dev) has_header asio.hpp ;;
    libboost-dev) has_header boost/version.hpp ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libhiredis-dev) has_header hiredis/hiredis.h ;;
    liblua5.1-0-dev) has_header lua5.1/lua.h ;;
    liblua5.4-dev) has_header lua5.4/lua.h ;;
    librapidcheck-dev) has_header rapidcheck.h ;;
    libssl-dev) has_header openssl/ssl.h ;;
    llvm) command -v llvm-cov ;;
    man-db) command -v mandb ;;
    ninja-build) command -v ninja ;;
    nftables) PATH=$PATH:/usr/sbin command -v nft ;;
    nutcracker) PATH=$PATH:/usr/sbin command -v nutcracker ;;
    python3-redis) /usr/bin/python3 -c 'import redis' ;;
    wine64) [[ -x /usr/lib/wine/wine64 ]] || command -v wine64 ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

# need PACKAGE...: says which are missing, and installs them where there is apt.
need() {
    local package missing=() as_root=()
    for package; do
        has "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Missing (by their Debian names): ${missing[*]}" >&2
    if ! has apt-get; then
        echo "Install them with your package manager, and run this again." >&2
        exit 1
    fi
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing them with apt." >&2
    # One broken source must not stop an install that the others can serve.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_for_tests() {
    need g++ make cmake git pkg-config libhiredis-dev redis-server libgmock-dev libssl-dev openssl \
        libasio-dev libboost-dev libcli11-dev librapidcheck-dev python3-redis faketime nutcracker
}

# fill_once DIRECTORY COMMAND...: runs the command that fills the directory, unless it has succeeded
# before, and prints the directory. Stages that run at the same time take turns, and what an
# interrupted one left is thrown away.
fill_once() (
    local directory=$1
    shift
    mkdir -p "${directory%/*}"
    exec 9>"$directory.lock"
    flock 9
    if [[ ! -e $directory/.complete ]]; then
        rm -rf "$directory"
        "$@" >&2 && touch "$directory/.complete" || exit
    fi
    echo "$directory"
)

# from_conda PACKAGE...: installs them together from conda-forge, and prints their prefix.
from_conda() {
    local name="${*//=/-}"
    name=${name// /+}
    fill_once "$root/build/conda/$name" \
        micromamba create -q -y -p "$root/build/conda/$name" -c conda-forge "$@"
}

unpack() {
    mkdir -p "$2" && tar -xzf "$1" -C "$2" --strip-components=1
}

# Unpacks the release of hiredis whose .tar.gz REDLOCK_HIREDIS_SOURCE names, and prints the
# directory, which is called hiredis. Fails without a word if the variable is not set.
hiredis_source() {
    [[ -n ${REDLOCK_HIREDIS_SOURCE-} ]] || return 1
    local directory
    directory=$root/build/sources/$(basename "$REDLOCK_HIREDIS_SOURCE" .tar.gz)/hiredis
    fill_once "$directory" unpack "$REDLOCK_HIREDIS_SOURCE" "$directory"
}

extract_commit() {
    if ! git -C "$root" cat-file -e "$1^{commit}" 2>/dev/null; then
        echo "The git history lacks a release, commit $1."
        echo "Run this in a full clone. To complete a shallow one: git fetch --unshallow"
        return 1
    fi
    mkdir -p "$2" && git -C "$root" archive "$1" include examples | tar -x -C "$2"
}

# past_release VERSION: takes it from the git history, and prints the directory of its include/ and
# examples/.
past_release() {
    local commit directory=$root/build/releases/$1
    case $1 in
    0.1.0) commit=3c953ce555eaf6a2480dce74f3f9e9e69d13e121 ;;
    0.2.0) commit=24fc6a47bd2b728036e65df161273467cbfc8b28 ;;
    esac
    fill_once "$directory" extract_commit "$commit" "$directory"
}

# build NAME TARGET [CMAKE_ARGUMENT...]: builds TARGET in build/NAME.
build() {
    local directory=$root/build/$1 target=$2
    shift 2
    cmake -S "$root" -B "$directory" --log-level=WARNING "$@" >/dev/null
    cmake --build "$directory" --target "$target" --parallel "$(nproc)" >&2
}
