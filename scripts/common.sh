# shellcheck shell=bash
# Shared by the scripts in this folder.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

# Debian's Python is the one that sees Debian's packages.
# shellcheck disable=SC2034  # Used by the scripts that source this one.
python=${SNAG_PYTHON:-/usr/bin/python3}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}

# configure FOLDER [CMAKE-OPTION...]: a folder that plain CMake made keeps its generator.
configure() {
    CMAKE_GENERATOR=Ninja quietly cmake -S "$root" -B "$1" "${@:2}"
}

# compile FOLDER [TARGET...]
compile() {
    local targets=("${@:2}")
    quietly cmake --build "$1" --parallel "$(nproc)" --target "${targets[@]:-all}"
}
