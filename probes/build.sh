#!/usr/bin/env bash
# Builds the built-in components into host/builtin/, and those that tests use into
# tests/components/built/. With --check, changes nothing, and fails if the committed ones differ
# from a fresh build.
set -euo pipefail
cd "$(dirname "$0")/.."
. probes/toolchain.sh
cargo fetch --locked --quiet

mode=${1:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# build DESTINATION MANIFEST...
build() {
    local destination=$1 built manifest name packages=() folders=()
    built=$(mktemp -d -p "$scratch")
    for manifest in "${@:2}"; do
        folders+=("$(dirname "$manifest")")
        packages+=(--package "probe-$(basename "${folders[-1]}")")
    done
    guest_cargo build --locked --profile component --target "$guest_target" "${packages[@]}" \
        --features "${guest_features:-}"
    for name in "${folders[@]##*/}"; do
        cp "$guest_output/component/probe_${name//-/_}.wasm" "$built/$name.wasm"
    done

    # A plain `cargo test` compares this list with the sources, to catch a stale component.
    find wit sdk/Cargo.toml sdk/src "${folders[@]}" -type f \
        \( -name '*.rs' -o -name '*.wit' -o -name Cargo.toml \) |
        LC_ALL=C sort | xargs shasum -a 256 >"$built/sources.sha256"

    if [ "$mode" = --check ]; then
        diff -rq "$built" "$destination" || {
            echo "The committed components are not what the sources build. Run probes/build.sh." >&2
            exit 1
        }
    else
        rm -rf "$destination"
        install -D -m 644 -t "$destination" "$built"/*
    fi
}

# A built-in component's memory is cleared for every run, and the usual stack is 1 MiB of it. This
# one holds the deepest JSON that the SDK parses, and shares one page with most probes' data. The
# heap is enough for a usual check, which then never has to grow its memory.
guest_flags="-Clink-arg=-zstack-size=40960 -Clink-arg=--initial-heap=131072" \
    guest_features=probehost-sdk/initial-heap build host/builtin probes/*/Cargo.toml
build tests/components/built tests/components/*/Cargo.toml examples/probes/*/Cargo.toml
