#!/usr/bin/env bash
# Follows the guide to writing probes outside the checkout, in Rust and in Python.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh
. probes/toolchain.sh
top=$PWD

# passes FILE REPLIES: the component is healthy against the replies, and can be installed.
passes() {
    host probes test "$1" --replies "$2"
    host probes add "$1" --yes
}

host probes new "$work/acme"
(
    cd "$work/acme"
    cp "$top/Cargo.lock" .
    guest_cargo test --quiet
    guest_cargo build --quiet --release --target "$guest_target"
    passes "$guest_output/release/probe_acme.wasm" replies.json
)

host probes new --source "$work/timetable"
(
    cd "$work/timetable"
    cp "$top/Cargo.lock" .
    guest_cargo test --quiet
    guest_cargo build --quiet --release --target "$guest_target"
    passes "$guest_output/release/probe_timetable.wasm" replies.json
)

pip_install componentize-py==0.25.1 mypy==2.5.0 ruff==0.17.8
example=examples/probes/huggingface
"$python_tools/ruff" check --no-cache
"$python_tools/ruff" format --no-cache --check "$example"
componentize=("$python_tools/componentize-py" -d wit -w integration-probe)
"${componentize[@]}" bindings "$work/bindings"
MYPYPATH=$work/bindings "$python_tools/mypy" --strict --follow-imports=silent --cache-dir "$work/mypy" "$example/probe.py"
cp "$example/probe.py" "$work"
"${componentize[@]}" componentize probe --python-path "$work" --output "$work/huggingface.wasm"
passes "$work/huggingface.wasm" "$example/replies.json"

echo '[{"request": "GET /api/whoami-v2", "status": 401, "body": {}}]' >"$work/refusal.json"
{ host probes test "$work/huggingface.wasm" --replies "$work/refusal.json" || true; } | grep 'Hugging Face: broken'
