#!/usr/bin/env bash
# Checks the replies that stand in for GitHub Actions against GitHub's own OpenAPI description.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

npm_install @octokit/openapi@24.0.0
pip_install openapi-schema-validator==0.6.3 mypy==2.5.0
"$python_tools/mypy" --strict --cache-dir "$work/mypy" tests/peers/github_schema.py
"$python_tools/python" tests/peers/github_schema.py \
    "$modules/@octokit/openapi/generated/api.github.com.json" tests/cases/github-actions.json
