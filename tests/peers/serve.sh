#!/usr/bin/env bash
# Checks `host serve` with a Healthchecks client, Chromium, promtool and an OpenAPI validator.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

apt_install chromium prometheus
pip_install healthchecks-io==0.4.4 playwright openapi-spec-validator ruff==0.17.8
"$python_tools/ruff" check --no-cache tests/peers
"$python_tools/ruff" format --no-cache --check tests/peers

put secrets/ADMIN_KEY admin-key
put secrets/PING_KEY ping-key
put brain/org/integrations/connected-integrations.json '[{"id": "fax"}]'
put brain/org/routines.json '[
    {"shortId": "nightly", "trigger": "@daily", "uuid": "31365bce-8da9-4729-8ff3-aaa71d56b712"},
    {"shortId": "a\"b\\", "name": "<img src=x onerror=\"alert(1)\">", "trigger": "@daily", "dependsOn": "nightly"}]'
host run >/dev/null

port=$(free_ports 1)
url=http://127.0.0.1:$port
serve "$port" "${host_command[@]}" serve --listen "127.0.0.1:$port"
env no_proxy=127.0.0.1 "$python_tools/python" tests/peers/serve_clients.py "$url" "$work/root"

fetch() {
    curl --silent --fail --noproxy '*' -H 'Authorization: Bearer admin-key' "$url/$1"
}

fetch api/v1/openapi.json >"$work/openapi.json"
"$python_tools/openapi-spec-validator" "$work/openapi.json"

fetch metrics >"$work/metrics"
grep --quiet probehost_subject_status "$work/metrics"
promtool check metrics <"$work/metrics"
echo "ok: promtool accepts the metrics"
