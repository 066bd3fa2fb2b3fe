#!/usr/bin/env bash
# Fuzzes each parser with AFL++, guided by coverage, for so many seconds (default: 30).
# The targets are the unit tests with "fuzzed" in their names, or with the second argument. It needs Debian's afl++.
set -euo pipefail
cd "$(dirname "$0")/.."
. .ci/tools.sh
export seconds=${1:-30} work=$tools_cache/fuzz
rm -rf "$work"

# Only our own code is instrumented, so the dependencies are those that the tests have built.
instrumented() {
    cargo rustc --locked --quiet --package "$1" --lib --profile test --message-format json -- \
        --cfg fuzzing -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=3 \
        -C llvm-args=-sanitizer-coverage-trace-pc-guard -C link-arg=/usr/lib/afl/afl-compiler-rt.o |
        jq --raw-output '.executable // (.message.rendered // empty | stderr | empty)'
}

fuzz() {
    local folder=$work/${2##*::}
    mkdir -p "$folder/seeds"
    FUZZ_SEEDS=$folder/seeds "$1" --exact "$2" >/dev/null
    AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 \
        afl-fuzz -V "$seconds" -t 2000 -G 2048 -i "$folder/seeds" -o "$folder" -- \
        "$1" --exact "$2" --test-threads 1 >"$folder/log" 2>&1 || { tail "$folder/log"; return 1; }
    echo "$2: $(awk '/^(execs_done|corpus_found|saved_crashes|saved_hangs) / { printf "%s=%s ", $1, $3 }' \
        "$folder/default/fuzzer_stats")"
}
export -f fuzz

for package in probehost-core probehost; do
    tests=$(instrumented "$package")
    # shellcheck disable=SC2016 # expanded by the inner shell
    "$tests" --list "${2:-fuzzed}" | sed -n 's/: test$//p' | xargs --max-procs "$(nproc)" -I{} bash -c 'fuzz "$0" "$1"' "$tests" {}
done
# Each of these is an input to keep as a test.
! find "$work" -path '*/crashes/id*' -o -path '*/hangs/id*' | grep .
