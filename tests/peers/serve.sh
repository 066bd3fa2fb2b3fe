#!/usr/bin/env bash
# Checks `host serve`'s API with Healthchecks' client, schemathesis, an OpenAPI validator and promtool.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

apt_install prometheus
pip_install healthchecks-io==0.4.4 schemathesis==4.32.5 openapi-spec-validator ruff==0.17.8
"$python_tools/ruff" check --no-cache tests/peers
"$python_tools/ruff" format --no-cache --check tests/peers

tenant=the-only-tenant
echo 'min_check_interval_seconds = 1' >"$work/policy.toml"
fleet=(--tenants "$work/root" --policy "$work/policy.toml")
put $tenant/brain/org/integrations/connected-integrations.json '[{"id": "fax"}, {"id": "github"}]'
put $tenant/brain/org/routines.json '[{"shortId": "nightly", "trigger": "@daily"}]'
host run "${fleet[@]}" >/dev/null
host keys "${fleet[@]}" --tenant $tenant >"$work/keys.json"
operator=$(host keys "${fleet[@]}" | jq --raw-output .adminKey)

port=$(free_ports 1)
url=http://127.0.0.1:$port
serve "$port" "${host_command[@]}" serve --listen "127.0.0.1:$port" "${fleet[@]}"
env -i "$python_tools/python" tests/peers/healthchecks_client.py "$url" "$work/keys.json"

fetch() {
    curl --silent --fail --noproxy '*' -H "Authorization: Bearer $operator" "$url/$1" "${@:2}"
}

fetch api/v1/openapi.json >"$work/openapi.json"
"$python_tools/openapi-spec-validator" "$work/openapi.json"

fetch "metrics?tenant=$tenant" >"$work/metrics"
grep --quiet probehost_subject_status "$work/metrics"
promtool check metrics <"$work/metrics"
echo "ok: promtool accepts the metrics"

# With real names in their paths, requests get past the 404.
uuid=$(fetch "api/v3/checks/?tenant=$tenant" --data '{"slug": "job"}' | jq --raw-output .uuid)
cat >"$work/schemathesis.toml" <<TOML
headers = { Authorization = "Bearer $operator" }
rate-limit = "18/s"
[parameters]
"query.tenant" = "$tenant"
"path.subject" = "routine:nightly"
"path.check" = "$uuid"
"path.uuid" = "$uuid"
"path.key" = "$(jq --raw-output .pingKey "$work/keys.json")"
"path.slug" = "job"
TOML
checks=not_a_server_error,status_code_conformance,content_type_conformance
checks+=,response_headers_conformance,response_schema_conformance
fuzz() {
    (cd "$work" && env -i "$python_tools/schemathesis" run "$url/api/v1/openapi.json" \
        --checks "$checks" --phases examples,coverage,fuzzing --max-examples 12 --seed 1 "$@")
}
# What removes those names comes last.
fuzz --exclude-method DELETE --exclude-path-regex /tenants
fuzz --include-method DELETE --exclude-path-regex /tenants
fuzz --include-path-regex /tenants
