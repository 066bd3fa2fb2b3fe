#!/usr/bin/env bash
# Runs the `mcp` probe against servers made with three releases of MCP's official Python package,
# and checks that it leaves them working and holding no session.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

server=tests/peers/mcp_server.py
pip_install mypy==2.5.0 ruff==0.17.8
linters=$python_tools
"$linters/ruff" check --no-cache "$server"
"$linters/ruff" format --no-cache --check "$server"

# use_release MYPY_FLAG PACKAGE...: installs a release, and checks the server's types against it.
use_release() {
    release=$2
    pip_install "${@:2}" starlette==1.11.2 sse-starlette==5.0.0 uvicorn==0.58.0
    "$linters/mypy" --strict "$1" --python-executable "$python_tools/python" \
        --cache-dir "$python_tools/../mypy" "$server"
}

# start MODE: starts the release's servers, and sets $url.
start() {
    local port
    port=$(free_ports 1)
    url=http://127.0.0.1:$port
    serve "$port" "$python_tools/python" "$server" "$port" "$1"
}

# request PATH CURL_ARGUMENT...
request() {
    curl --silent --show-error --max-time 10 --noproxy '*' -H 'Content-Type: application/json' \
        -H 'Accept: application/json, text/event-stream' "$url$1" "${@:2}"
}

# list_tools PATH: what another client gets from a handshake and tools/list.
list_tools() {
    local session
    session=$(request "$1" --output /dev/null --write-out 'Mcp-Session-Id: %header{mcp-session-id}' \
        --data '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {},
            "protocolVersion": "2025-03-26", "clientInfo": {"name": "other", "version": "1"}}}')
    request "$1" -H "$session" --data '{"jsonrpc": "2.0", "method": "notifications/initialized"}'
    request "$1" -H "$session" --data '{"jsonrpc": "2.0", "id": 2, "method": "tools/list"}' |
        sed '/^event:/d; s/^data://'
}

# probe PATH REDIRECTED_PATH: runs the probe on every case, and prints the results.
probe() {
    put brain/org/integrations/connected-integrations.json "$(
        jq --null-input --arg url "$url" --arg path "$1" --arg redirected "$2" '{
            working: {$path, expected_tools: ["whoami"], call: {tool: "whoami"}},
            failing: {$path, call: {tool: "upstream"}},
            redirected: {path: $redirected, expected_tools: ["whoami"], call: {tool: "whoami"}},
            resources: {path: "/library"},
            header: {$path, call: {tool: "locate", arguments: {region: "eu-west"}}},
            encoded: {$path, call: {tool: "locate", arguments: {region: "Zürich"}}}
        } | to_entries | map({id: .key, type: "mcp", base_url: $url, settings: .value})'
    )"
    host run --json | jq .integrations
}

# check MODE PATH REDIRECTED_PATH
check() {
    local name="$release, $1" called='.status == "healthy" and .layers[4].status == "pass"' results
    start "$1"
    request "$3" --data '{}' --write-out '%{http_code}' | expect "$name: $3 redirects" '. == 307'
    results=$(probe "$2" "$3")

    if [ "$name" = "mcp==1.9.3, stateful" ]; then
        # Ending one would stop this server, so each of the six entries keeps its own.
        results=$(probe "$2" "$3")
        request /sessions | expect "$name: further checks open no session" '.live == 6'
    else
        request /sessions | expect "$name: no session is left" '.live == 0'
    fi
    if [ "$1" = modern ]; then
        list_tools "$2" | jq --slurp . | expect "$name: the handshake is refused" 'last.error'
    else
        list_tools "$2" | expect "$name: another client is still served" '.result.tools | length == 3'
        list_tools /library | expect "$name: also where there are no tools" '.error.code == -32601'
    fi
    expect "$name: a working tool is healthy, and a failing one broken" "(.working | $called)
        and (.failing | .status == \"broken\" and .layers[4].status == \"fail\")" <<<"$results"
    expect "$name: the redirect is followed" ".redirected | $called" <<<"$results"
    expect "$name: resources alone are healthy" '.resources.status == "healthy"' <<<"$results"
    expect "$name: a tool with x-mcp-header is called" "all(.header, .encoded; $called)" <<<"$results"
}

# The old releases import a private name that later releases of pydantic lack.
use_release --always-false=V2 mcp==1.9.3 pydantic==2.11.7 anyio==4.16.0
for mode in stateful stateless; do check "$mode" /mcp/ /mcp; done
use_release --always-false=V2 mcp==1.20.0 pydantic==2.11.7 anyio==4.16.0
for mode in stateful stateless; do check "$mode" /mcp /mcp/; done
use_release --always-true=V2 mcp==2.4.1 pydantic==2.14.4 anyio==4.16.0
for mode in stateful stateless modern; do check "$mode" /mcp /mcp/; done
