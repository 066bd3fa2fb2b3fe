# shellcheck shell=bash

# expect WHAT CONDITION: fails unless the JSON on stdin meets a jq condition.
expect() {
    local json
    json=$(cat)
    if ! jq --exit-status "$2" <<<"${json:-null}" >/dev/null; then
        printf 'FAILED: %s\n%s\n' "$1" "$json" >&2
        return 1
    fi
    echo "ok: $1"
}

# eventually COMMAND...: waits for up to five minutes until it succeeds.
eventually() {
    for _ in {1..300}; do
        "$@" >/dev/null 2>&1 && return
        sleep 1
    done
    echo "FAILED: gave up waiting for $*" >&2
    return 1
}

# from_now WHEN: a time such as "2 hours", for --now.
from_now() {
    date --utc --date "$1" +%FT%TZ
}
