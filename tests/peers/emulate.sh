#!/usr/bin/env bash
# Runs the GitHub, Slack, Linear, Google and Microsoft probes, and Slack delivery, against `emulate`:
# an implementation of those APIs that this project did not write. It listens on loopback only.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

# The version matters: later ones on npm are an unrelated program.
npm_install emulate@0.12.2
port=$(free_ports 5)
slack=http://127.0.0.1:$((port + 1))
google=http://127.0.0.1:$((port + 3))
microsoft=http://127.0.0.1:$((port + 4))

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
google: &oauth
  users: [{ email: monitor@example.com, name: Monitor }]
  oauth_clients: [{ client_id: peer-client, client_secret: peer-secret, name: Monitor, redirect_uris: ["http://127.0.0.1/"] }]
microsoft: *oauth
YAML
serve $((port + 4)) "$modules/.bin/emulate" start --service github,slack,linear,google,microsoft \
    --port "$port" --seed "$work/seed.yaml"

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

# consent CALLBACK TOKEN_ROUTE: signs the user in, and prints the refresh token.
consent() {
    local ask=(curl --silent --fail --noproxy '*' -d 'client_id=peer-client&redirect_uri=http://127.0.0.1/') back
    back=$("${ask[@]}" -d 'email=monitor@example.com&scope=openid' -w '%{redirect_url}' -o /dev/null "$1")
    "${ask[@]}" -d "grant_type=authorization_code&client_secret=peer-secret&${back#*\?}" "$2" | jq -r .refresh_token
}
google_token=$google/oauth2/token
microsoft_token=$microsoft/oauth2/v2.0/token
put secrets/GOOGLE_WORKSPACE_REFRESH_TOKEN "$(consent "$google/o/oauth2/v2/auth/callback" "$google_token")"
put secrets/MICROSOFT_GRAPH_REFRESH_TOKEN "$(consent "$microsoft/oauth2/v2.0/authorize/callback" "$microsoft_token")"
for owner in GOOGLE_WORKSPACE MICROSOFT_GRAPH APP; do
    put "secrets/${owner}_CLIENT_ID" peer-client
    put "secrets/${owner}_CLIENT_SECRET" peer-secret
done
graph="\"type\": \"microsoft_graph\", \"base_url\": \"$microsoft\", \"oauth\": {\"token_url\": \"$microsoft_token\"}"
put brain/org/integrations/connected-integrations.json "[
    {\"id\": \"google_workspace\", \"base_url\": \"$google\", \"oauth\": {\"token_url\": \"$google_token\"}},
    {\"id\": \"user\", $graph}, {\"id\": \"app\", \"secret\": \"APP_TOKEN\", $graph}]"

host run --json | expect "Google's token is renewed, and reads all three services" \
    '.integrations.google_workspace | .status == "healthy" and (.availableCapabilities | length == 3)'
host run --json | expect "Microsoft takes a user's successor token, and an app's own" \
    '.integrations | [.user, .app] | map(.layers[1].detail) == ["signed in as monitor@example.com", "it is an app\u0027s own key"]'
put secrets/GOOGLE_WORKSPACE_REFRESH_TOKEN was-revoked
put secrets/MICROSOFT_GRAPH_REFRESH_TOKEN was-revoked-too
put secrets/APP_CLIENT_SECRET has-expired
host run --json | expect "dead grants and a dead client secret are broken" \
    '[.integrations[].status] == ["broken", "broken", "broken"]'
