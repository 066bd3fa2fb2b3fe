#!/usr/bin/env bash
# Installs the last commit in each way that the manual offers, and runs the demo with each in a bare Debian root,
# which has no Rust. That takes two release builds, so `.ci/run` leaves it out: run it as root before a
# release. Any arguments, such as `--debug`, go to `cargo install`.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

debian=$work/debian
apt_install debootstrap
debootstrap --variant=minbase --include=pipx,man-db bookworm "$debian" >"$work/debootstrap.log"
# The stand-ins are on loopback, so the root needs no network but its own.
inside() {
    unshare --mount --pid --fork chroot "$debian" env -i HOME=/root PATH=/root/.local/bin:/usr/local/bin:/usr/bin:/bin \
        sh -ec "mount -t proc proc /proc; $1"
}

packaging/release.sh "$debian/dist"
inside 'tar -xzf /dist/*.tar.gz --strip-components=1 -C /usr/local; man -w probehost-run host-run'
inside 'pipx install --pip-args=--no-index /dist/*.whl'
pip_install uv
cp "$python_tools"/{uv,uvx} "$debian/usr/local/bin"
inside 'export UV_OFFLINE=1; UV_TOOL_BIN_DIR=/from-uv/bin uv tool install /dist/*.whl; uvx --from /dist/*.whl probehost --version'

cargo package --quiet --no-verify --workspace --target-dir "$work"
for crate in "$work"/package/probehost-{,core-}[0-9]*.crate; do
    tar -xzf "$crate" -C "$work"
done
cargo install "$@" --locked --quiet --git "file://$PWD" --root "$debian/from-git" probehost
# A registry would have the core too. Here it comes from its own package.
cargo install "$@" --quiet --path "$work"/probehost-[0-9]*/ --root "$debian/from-package" \
    --config "patch.crates-io.probehost-core.path='$(echo "$work"/probehost-core-*)'"

cp "$CARGO_TARGET_DIR/debug/examples/demo" "$debian/demo"
for installed in /usr/local /root/.local /from-uv /from-git /from-package; do
    inside "HOST_BINARY=$installed/bin/host /demo" | grep --count 'Slack received'
    inside "$installed/bin/host probes new $installed/acme" >/dev/null
    diff -r sdk/src "$debian$installed/acme/sdk/src"
    echo "ok: $installed"
done
for installed in /usr/local /root/.local; do
    inside "$installed/bin/probehost --help" | grep 'Usage: probehost'
done
