# shellcheck shell=bash
# Sourced by the scripts beside it: messages, and installing what is missing.
# Everything here writes to standard error, so a script's output stays its own.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${MPISPEC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/mpispec}

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 2; }
have() { command -v "$1" >/dev/null; }

# apt_install PACKAGE...: never removes a package to make room.
apt_install() {
    # Two tests that each need another library may install at once.
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=240)
    have apt-get || return 1
    if ((EUID != 0)); then
        have sudo || return 1
        apt=(sudo "${apt[@]}")
    fi
    say "Installing from Debian: $*"
    # One dead source fails the update, yet the others may hold the packages.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends --no-remove "$@" >&2
}

# need COMMAND PACKAGE...
need() {
    have "$1" || apt_install "${@:2}" || die "$1 is missing; as root, run: apt-get install ${*:2}"
}

# conda_install PREFIX SPEC
conda_install() {
    have micromamba || return 1
    say "Installing from conda-forge: $2, in $1"
    micromamba create -q -y -p "$1" --override-channels -c conda-forge "$2" >&2
}

need_c_compiler() { need gcc gcc libc6-dev; }

rust_is_at_least() {
    local version
    have cargo && version=$(rustc --version 2>/dev/null) &&
        printf '%s\n' "$1" "${version#rustc }" | sort --version-sort --check=quiet
}

# Leaves a Rust that can build the project on PATH.
need_rust() {
    local oldest bin
    oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
    need_c_compiler
    rust_is_at_least "$oldest" && return
    for bin in "${CARGO_HOME:-$HOME/.cargo}/bin" "$cache/rust/bin"; do
        if PATH=$bin:$PATH rust_is_at_least "$oldest"; then
            PATH=$bin:$PATH
            return
        fi
    done
    if conda_install "$cache/rust" "rust>=$oldest"; then
        PATH=$cache/rust/bin:$PATH
    else
        apt_install cargo-web rustfmt-web rust-web-clippy ca-certificates || true
    fi
    rust_is_at_least "$oldest" || die "Rust $oldest or later is needed, and could not be installed.
Run 'rustup update stable', or get rustup from https://rustup.rs, then try again."
}

has_own_mpi() { [[ -n ${MPICC:-} ]] || have mpicc; }

# Names the library for scripts/with-mpi: the user's, else conda-forge's, else Debian's.
default_library() {
    if has_own_mpi; then
        echo own
    elif have micromamba && "$root/scripts/with-mpi" openmpi-5 true; then
        echo openmpi-5
    else
        need mpicc libopenmpi-dev openmpi-bin
        # Later Debian releases ship a later Open MPI.
        if "$root/scripts/with-mpi" openmpi-4 true 2>/dev/null; then echo openmpi-4; else echo own; fi
    fi
}
