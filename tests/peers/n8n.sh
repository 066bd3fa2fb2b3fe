#!/usr/bin/env bash
# Has a real n8n run scheduled workflows, and checks what the host makes of them. It runs in a
# network namespace of its own, since it would call its makers.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

if [ $# = 0 ]; then
    apt_install postgresql iproute2
    folder=$tools_cache/n8n-2.8.4
    mkdir -p "$folder"
    # Its own choice of that package is in no registry.
    echo '{"dependencies": {"n8n": "2.8.4"}, "overrides": {"xlsx": "0.18.5"}}' >"$folder/package.json"
    npm install --prefix "$folder" --silent --no-audit --no-fund --prefer-offline --ignore-scripts
    HOST_BINARY=$HOST_BINARY unshare --net --pid --fork --kill-child --mount-proc "$0" "$folder/node_modules"
    exit
fi

ip link set lo up
postgres=(/usr/lib/postgresql/*/bin)
chmod 777 "$work"
runuser --user nobody -- env --chdir / "${postgres[-1]}/initdb" --username postgres --auth trust "$work/database" >/dev/null
serve 5432 runuser --user nobody -- env --chdir / "${postgres[-1]}/postgres" -D "$work/database" -k "$work"
env N8N_USER_FOLDER="$work" N8N_LISTEN_ADDRESS=127.0.0.1 N8N_SECURE_COOKIE=false N8N_DIAGNOSTICS_ENABLED=false \
    DB_TYPE=postgresdb DB_POSTGRESDB_HOST=127.0.0.1 DB_POSTGRESDB_DATABASE=postgres \
    "$1/.bin/n8n" start >"$work/n8n.log" 2>&1 &
url=http://127.0.0.1:5678

# call METHOD PATH [BODY]
call() {
    curl --silent --show-error --fail-with-body --noproxy '*' --cookie "$work/cookies" --cookie-jar "$work/cookies" \
        --header "X-N8N-API-KEY: ${key:-}" --request "$1" "$url/$2" --json "${3:-{\}}"
}
has_owner() {
    call POST rest/owner/setup '{"email": "a@example.com", "firstName": "A", "lastName": "B", "password": "Passw0rd-1"}' |
        jq --exit-status .data.id
}
eventually has_owner || { tail "$work/n8n.log" >&2 && exit 1; }
scopes='["workflow:list", "workflow:create", "workflow:delete", "workflow:activate", "workflow:deactivate", "execution:list"]'
key=$(call POST rest/api-keys "{\"label\": \"test\", \"expiresAt\": null, \"scopes\": $scopes}" | jq --raw-output .data.rawApiKey)

# workflow NAME RULE NODE: makes one, and prints its id.
workflow() {
    call POST api/v1/workflows "$(jq --null-input "{name: \"$1\", settings: {timezone: \"Asia/Tokyo\"},
        connections: {When: {main: [[{node: \"Work\", type: \"main\", index: 0}]]}},
        nodes: [{name: \"When\", type: \"scheduleTrigger\", typeVersion: 1.2, parameters: {rule: {interval: [$2]}}},
                {name: \"Work\", type: \"$3\", typeVersion: 1, parameters: {errorMessage: \"no\"}}]
            | map(.type |= \"n8n-nodes-base.\" + . | .position = [0, 0])}")" | jq --raw-output .id
}
routines() {
    host run --json | jq '.routines | INDEX(.name)'
}

often='{field: "seconds", secondsInterval: 5}'
good=$(workflow good "$often" noOp) failing=$(workflow failing "$often" stopAndError)
for number in {1..25}; do
    workflow "draft $number" '{}' noOp >/dev/null
done
daily=$(workflow daily '{triggerAtHour: 9, triggerAtMinute: 30}' noOp)
for id in "$good" "$failing" "$daily"; do
    call POST "api/v1/workflows/$id/activate" >/dev/null
done

put secrets/N8N_API_KEY "$key"
put brain/integration-health/health-config.json "{\"routine_sources\": [{\"type\": \"n8n\", \"base_url\": \"$url\"}]}"
have_run() {
    routines | jq --exit-status '.good.executionRecord.lastRunStatus and .failing.executionRecord.lastRunStatus'
}
eventually have_run
found=$(routines)
host routines --json | expect "every page is read" 'length == 28'
expect "a good run is healthy" '.good.status == "healthy"' <<<"$found"
expect "a failed run is told" '.failing.statusReason | test("execution [0-9]+: error")' <<<"$found"
expect "a daily rule is due in its zone" '.daily.nextDueAt | endswith("T00:30:00Z")' <<<"$found"

call POST "api/v1/workflows/$good/deactivate" >/dev/null
call DELETE "api/v1/workflows/$daily" >/dev/null
routines | expect "one that is switched off is paused, and a deleted one is missed" '.good == null and .daily.status == "broken"'
