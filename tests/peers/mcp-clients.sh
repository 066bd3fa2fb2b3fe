#!/usr/bin/env bash
# Calls each of our MCP tools with the reference clients, over standard input and over HTTP.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

put brain/integration-health/health-config.json '{}'
put brain/org/integrations/connected-integrations.json '[{"id": "github"}]'
port=$(free_ports 1)
serve "$port" "${host_command[@]}" serve --listen "127.0.0.1:$port"
arguments=("http://127.0.0.1:$port/mcp" "$(host keys | jq --raw-output .accessKey)" "${host_command[@]}" mcp)

npm_install @modelcontextprotocol/{sdk@1.32.3,client@2.6.0} zod@4 @types/node@24 oxlint@1.99.0 typescript@7.1.2
"$modules/.bin/oxlint" --deny-warnings tests/peers/mcp-client.ts
# Node looks for packages beside the script.
cp tests/peers/mcp-client.ts "$modules/../mcp-client.mts"
(cd "$modules/.." && "$modules/.bin/tsc" --strict --skipLibCheck --module nodenext --types node mcp-client.mts)
env -i PATH=/usr/bin "$(command -v node)" "$modules/../mcp-client.mjs" "${arguments[@]}"

pip_install mcp==2.4.1 mypy==2.5.0
"$python_tools/mypy" --strict --cache-dir "$python_tools/../mypy" tests/peers/mcp_client.py
env -i PATH=/usr/bin "$python_tools/python" tests/peers/mcp_client.py "${arguments[@]}"
