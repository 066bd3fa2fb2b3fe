#!/usr/bin/env bash
# Checks that the recorded OnCalendar cases are what systemd itself says.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

apt_install systemd tzdata
pip_install mypy==2.5.0 ruff==0.17.8
"$python_tools/mypy" --strict --cache-dir "$work/mypy" tests/peers/calendar_cases.py
python3 tests/peers/calendar_cases.py | diff - tests/cases/calendar.tsv
echo "ok: systemd-analyze gives the recorded times"
