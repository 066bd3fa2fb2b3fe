#!/usr/bin/env bash
# Builds the built-in components into host/builtin/.
# With --check, changes nothing and fails if the committed ones differ from a fresh build.
set -euo pipefail
cd "$(dirname "$0")/.."
. probes/toolchain.sh

built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT

cargo fetch --locked --quiet
packages=()
for folder in probes/*/; do
    packages+=(--package "probe-$(basename "$folder")")
done
guest_cargo build --locked --profile component --target "$guest_target" "${packages[@]}"
for folder in probes/*/; do
    name=$(basename "$folder")
    cp "$guest_output/component/probe_${name//-/_}.wasm" "$built/$name.wasm"
done

# A plain `cargo test` compares this list with the sources, to catch a stale component.
find wit sdk/Cargo.toml sdk/src probes -type f \( -name '*.rs' -o -name '*.wit' -o -name Cargo.toml \) |
    LC_ALL=C sort | xargs shasum -a 256 >"$built/sources.sha256"

if [ "${1:-}" = --check ]; then
    diff -rq "$built" host/builtin || {
        echo "The committed components are not what the sources build. Run probes/build.sh." >&2
        exit 1
    }
else
    rm -f host/builtin/*
    install -m 644 "$built"/* host/builtin/
fi
