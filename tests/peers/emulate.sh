#!/usr/bin/env bash
# Runs the GitHub, Slack and Linear probes, and Slack delivery, against `emulate`: an
# implementation of those APIs that this project did not write. It listens on loopback only.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

# The version matters: later ones on npm are an unrelated program.
npm_install emulate@0.12.2
port=$(free_ports 3)
slack=http://127.0.0.1:$((port + 1))

cat >"$work/seed.yaml" <<'YAML'
tokens: { github-peer-key: { login: monitor, scopes: [repo, user] } }
github:
  users: [{ login: monitor }]
  repos: [{ owner: monitor, name: site, auto_init: true }]
slack:
  strict_scopes: true
  users: [{ name: monitor }]
  channels: [{ name: ops }]
  tokens:
    - { token: xoxb-peer-full, user: monitor, scopes: ["chat:write", "channels:read", "channels:history"] }
    - { token: xoxb-peer-narrow, user: monitor, scopes: ["chat:write"] }
linear:
  strict_scopes: true
  users: [{ email: monitor@example.com, name: Monitor }]
  teams: [{ key: OPS, name: Operations }]
  tokens: [{ token: lin_api_peer_key, user: monitor@example.com, scopes: [read] }]
YAML
serve $((port + 2)) "$modules/.bin/emulate" start --service github,slack,linear --port "$port" --seed "$work/seed.yaml"

slack_api() {
    curl --silent --fail --noproxy '*' -H 'Authorization: Bearer xoxb-peer-full' -d "$2" "$slack/api/$1"
}
channel=$(slack_api conversations.list '' | jq -r '.channels[] | select(.name == "ops").id')

put secrets/GITHUB_TOKEN github-peer-key
put secrets/LINEAR_TOKEN lin_api_peer_key
put secrets/SLACK_BOT_TOKEN xoxb-peer-full
put secrets/ALERT_KEY xoxb-peer-full
put brain/integration-health/health-config.json \
    "{\"alert_channel_override\": \"$channel\", \"slack\": {\"base_url\": \"$slack\", \"secret\": \"ALERT_KEY\"}}"
put brain/org/integrations/connected-integrations.json "[
    {\"id\": \"github\", \"base_url\": \"http://127.0.0.1:$port\"},
    {\"id\": \"slack\", \"base_url\": \"$slack\", \"settings\": {\"channel\": \"$channel\"}},
    {\"id\": \"linear\", \"base_url\": \"http://127.0.0.1:$((port + 2))\"}]"

host run --json | expect "all three probes pass five layers" \
    '[.integrations[].layers[].status] == [range(15) | "pass"]'
put secrets/SLACK_BOT_TOKEN xoxb-peer-narrow
host run --json | expect "a missing Slack permission is alerted" \
    '.integrations.slack.status == "degraded" and .alerts[0].delivered'
put secrets/SLACK_BOT_TOKEN xoxb-peer-full
host run --json | expect "the recovery is delivered" '.alerts[0] | .kind == "restored" and .delivered'

first=$(slack_api conversations.history "channel=$channel" | jq -r '.messages[] | select(.text | test("needs attention")).ts')
slack_api conversations.replies "channel=$channel&ts=$first" | expect "the recovery is in the alert's thread" \
    '.messages | length == 2 and (.[1].text | test("working normally"))'
