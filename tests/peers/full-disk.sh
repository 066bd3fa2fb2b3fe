#!/usr/bin/env bash
# A disk that is really full, with the temporary folder on it too. Needs the right to mount a tmpfs.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

disk=$work/root
mkdir "$disk"
mount -t tmpfs -o size=2m tmpfs "$disk"
trap 'umount "$disk"; rm -rf "$work"' EXIT
mkdir "$disk/tmp"
host_command=(env -i PATH="$work" XDG_CACHE_HOME="$work" TMPDIR="$disk/tmp" HOST_ROOT="$disk" "$HOST_BINARY")

put brain/integration-health/health-config.json '{}'
put brain/org/routines.json '[{"shortId": "job", "trigger": "0 * * * *"}]'

# cycle HOUR: the job runs, and a minute later the monitor does.
cycle() {
    host exec job --now "2026-05-04T$1:00:00Z" -- /bin/true 2>/dev/null
    host run --json --now "2026-05-04T$1:01:00Z" 2>/dev/null || true
}

cycle 10 | expect "the job is healthy" '.routines.job.status == "healthy"'
cat /dev/zero >"$disk/fill" 2>/dev/null || true
cycle 11 | expect "the full disk is told" '[.alerts[].text | test("disk is full")] == [true]'
for hour in 12 13 14; do
    cycle "$hour" | expect "nothing is repeated, and the job is not blamed" \
        '.alerts == [] and .routines.job.status == "unknown"'
done
rm "$disk/fill"
host run --json --now 2026-05-04T14:30:00Z | expect "nor afterwards" \
    '.routines.job.status == "healthy" and [.alerts[].subjects[]] == ["monitor:disk"]'
host run --json --now 2026-05-04T16:30:00Z | expect "a real miss is told again" '.routines.job.status == "degraded"'
