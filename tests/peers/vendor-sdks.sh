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
