#!/usr/bin/env bash
# Runs the tests that `cargo test` leaves out. Most start a PostgreSQL server of their own.
# Any arguments choose among them.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

apt_install postgresql libfaketime curl
PATH=$(find /usr/lib/postgresql -maxdepth 2 -name bin | sort --version-sort | tail -1):$PATH
LIBFAKETIME=$(dpkg --listfiles libfaketime | grep 'libfaketimeMT\.so\.1$')
export LIBFAKETIME

cargo test --locked --no-fail-fast --lib --tests -- --ignored --show-output --test-threads 4 "$@"
