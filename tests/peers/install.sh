#!/usr/bin/env bash
# Installs the last commit from its git URL and from its package, and runs the demo with each.
# That takes minutes, so `.ci/run` leaves it out: run it before a release. Any arguments, such as
# `--debug`, go to `cargo install`.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

cargo package --quiet --no-verify --workspace --target-dir "$work"
for crate in "$work"/package/probehost-{,core-}[0-9]*.crate; do
    tar -xzf "$crate" -C "$work"
done
cargo install "$@" --locked --quiet --git "file://$PWD" --root "$work/from-git" probehost
# A registry would have the core too. Here it comes from its own package.
cargo install "$@" --quiet --path "$work"/probehost-[0-9]*/ --root "$work/from-package" \
    --config "patch.crates-io.probehost-core.path='$(echo "$work"/probehost-core-*)'"
rm -rf "$work"/probehost-*

for installed in from-git from-package; do
    HOST_BINARY=$work/$installed/bin/host cargo run --quiet --example demo | grep -c '8/8 healthy'
    "$work/$installed/bin/host" probes new "$work/$installed/acme" >/dev/null
    diff -r sdk/src "$work/$installed/acme/sdk/src"
    echo "ok: $installed"
done
