#!/usr/bin/env bash
# Runs `host project` on small Rust, Node and Python projects with their real tools.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

pip_install pytest==9.2.0
python3 -m venv --without-pip "$work/bare"
mkdir "$work/no-tools"
ln -s "$(command -v git)" "$work/no-tools/git"
full_path=$python_tools:$PATH

# start NAME: begins a project. file PATH CONTENT: writes one of its files.
start() {
    project=$work/$1
    git init --quiet "$project"
}
file() {
    mkdir -p "$(dirname "$project/$1")"
    printf '%s\n' "$2" >"$project/$1"
}

# dashboard CASE PATH OVERALL TESTS: checks the verdict and the tests' row, and that nothing tracked changed.
dashboard() {
    git -C "$project" add --all
    local status=0
    env -u CARGO_TARGET_DIR PATH="$2" HOST_ROOT="$work/root" "$HOST_BINARY" project "$project" --json >"$work/out" || status=$?
    expect "${project##*/}, $1: $3" "
        .overall == \"$3\" and (.progression == \"ALLOWED\") == ($status == 0) and ($status == 0) == (.overall == \"HEALTHY\")
            and (.checks[] | select(.domain == \"tests\") | [.status, .tests.passed, .tests.failed, .tests.skipped]) == $4" <"$work/out"
    git -C "$project" diff --exit-code
}

# all_cases TEST_FILE PASSING FAILING PATH_WITHOUT_THE_TOOL
all_cases() {
    file "$1" "$2"
    dashboard healthy "$full_path" HEALTHY '["PASS", 1, 0, 1]'
    dashboard "tool missing" "$4" "NEEDS ATTENTION" '["UNVERIFIED", null, null, null]'
    rm "$project/$1"
    dashboard "no tests" "$full_path" "NEEDS ATTENTION" '["UNVERIFIED", 0, 0, 0]'
    file "$1" "$2"$'\n'"$3"
    dashboard failing "$full_path" UNHEALTHY '["FAIL", 1, 1, 1]'
}

start rust
file .gitignore target
file Cargo.toml $'[package]\nname = "sums"\nedition = "2021"'
file src/lib.rs 'pub fn add(a: u8, b: u8) -> u8 { a + b }'
cargo generate-lockfile --quiet --offline --manifest-path "$project/Cargo.toml"
all_cases tests/add.rs '#[test] fn adds() { assert_eq!(sums::add(1, 2), 3) } #[test] #[ignore] fn later() {}' \
    '#[test] fn wrong() { assert_eq!(sums::add(1, 2), 4) }' "$work/no-tools"

start node
file package.json '{"scripts": {"build": "node --check index.js", "test": "node --test"}}'
file index.js 'exports.add = (a, b) => a + b;'
all_cases add.test.js "const test = require('node:test'), assert = require('assert'), {add} = require('.');
    test('adds', () => assert.equal(add(1, 2), 3)); test.skip('later');" \
    "test('wrong', () => assert.equal(add(1, 2), 4));" "$work/no-tools"

start python
file pyproject.toml '[tool.pytest.ini_options]'
file sums.py 'def add(a: int, b: int) -> int: return a + b'
all_cases test_add.py $'import pytest, sums\ndef test_adds(): assert sums.add(1, 2) == 3\ndef test_later(): pytest.skip()' \
    'def test_wrong(): assert sums.add(1, 2) == 4' "$work/bare/bin:$work/no-tools"

"$HOST_BINARY" project . --root "$work/root" --only debt,docs --json |
    expect "this repository's own manual holds" '.overall == "HEALTHY"'
