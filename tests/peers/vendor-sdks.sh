#!/usr/bin/env bash
# Points vendors' own SDKs at the stand-ins, which must answer as those expect.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

pip_install anthropic==2.25.0 cloudflare==5.11.0 google-genai==3.12.0 openai==3.76.1 \
    openrouter==1.3.277 slack_sdk==3.53.0 stripe==17.2.0 mypy==2.5.0
# The SDKs' own types are many thousands of files, and are left unread.
"$python_tools/mypy" --strict --follow-imports=skip --cache-dir "$work/mypy" tests/peers/vendor_sdks.py
env -i "$python_tools/python" tests/peers/vendor_sdks.py "$CARGO_TARGET_DIR/debug/examples/serve"

npm_install @atlassian/jira@0.1.0 @googleapis/drive@26.0.1 @linear/sdk@104.2.0 @microsoft/microsoft-graph-client@3.0.7 \
    @notionhq/client@5.26.0 @octokit/rest@22.0.1 @sentry/api@0.1.0 dropbox@10.66.0 launchdarkly-api-typescript@17.2.0 \
    @types/node@24 oxlint@1.99.0 typescript@7.1.2
"$modules/.bin/oxlint" --deny-warnings tests/peers/vendor-sdks.ts
# Imports are found from where the file is.
cp tests/peers/vendor-sdks.ts "$modules/../vendor-sdks.mts"
(cd "$modules/.." && "$modules/.bin/tsc" --strict --skipLibCheck --module nodenext --types node vendor-sdks.mts)
env -i "$(command -v node)" "$modules/../vendor-sdks.mjs" "$CARGO_TARGET_DIR/debug/examples/serve"
