#!/usr/bin/env bash
# Lints the page's script, and uses the page in Chromium.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

script=host/src/serve/page/page.js
npm_install oxlint@1.99.0 typescript@7.1.2
"$modules/.bin/oxlint" --deny-warnings $script
"$modules/.bin/tsc" --noEmit --strict --allowJs --checkJs --target es2024 --lib es2024,dom $script

apt_install chromium
pip_install playwright

put brain/integration-health/health-config.json \
    '{"maintenance": [{"schedule": "* * * * *", "duration": "1h", "subjects": ["fax"]}]}'
put brain/org/integrations/connected-integrations.json '[{"id": "fax"}, {"id": "github"}]'
put brain/org/routines.json "$(jq --null-input '[
    {shortId: "nightly", name: "Nightly", trigger: "@yearly", content: "Reads GitHub"},
    {shortId: "a\"b\\", name: "<img src=x onerror=\"alert(1)\">", trigger: "@yearly", dependsOn: "nightly"},
    (range(60) | {shortId: "job-\(.)", trigger: "@yearly"})]')"
host exec nightly -- /bin/true
host exec nightly -- /bin/sh -c 'echo "<b>no room</b>"; exit 3' >/dev/null || true
host run >/dev/null
host keys >"$work/keys.json"

port=$(free_ports 1)
serve "$port" "${host_command[@]}" serve --listen "127.0.0.1:$port"
env no_proxy=127.0.0.1,localhost "$python_tools/python" tests/peers/page_browser.py "$port" "$work/keys.json"
