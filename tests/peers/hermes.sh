#!/usr/bin/env bash
# Has Hermes Agent's own package keep a list of jobs, and checks what the host makes of it.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

pip_install --no-deps hermes-agent==0.19.0 croniter==6.0.0 pyyaml==6.0.3 python-dateutil==2.9.0.post0 \
    pytz==2025.2 six==1.17.0 tzdata==2025.2
export HERMES_HOME=$work/hermes
jobs=$HERMES_HOME/cron/jobs.json
mkdir "$HERMES_HOME"
echo "timezone: Asia/Tokyo" >"$HERMES_HOME/config.yaml"

# hermes STATEMENT: runs it with Hermes's module as `jobs`.
hermes() {
    "$python_tools/python" -I -c "from cron import jobs; $1"
}

# ran NAME ARGUMENTS: has Hermes note the end of a run.
ran() {
    hermes "jobs.mark_job_run(jobs.resolve_job_ref('$1')['id'], $2)"
}

# routines [WHEN]: runs a cycle, now or at a time such as "3 days", and prints its routines by name.
routines() {
    host run --json --now "$(from_now "${1:-now}")" | jq '.routines | INDEX(.name)'
}

for schedule in "30 9 * * *" "0 9 */2 * 1" "15 7 1 * * 20" "0 22 * * */3"; do
    hermes "jobs.create_job('Tidy up.', '$schedule', name='$schedule')"
done
for name in fine lost failing paused removed; do
    hermes "jobs.create_job('Tidy up.', 'every 2h', name='$name')"
done
hermes "jobs.create_job('Tidy up.', 'every 1m', name='counted', repeat=1)"

env -i PATH="$work" XDG_CACHE_HOME="$work" HOST_SYSROOT="$work" HERMES_HOME="$HERMES_HOME" \
    "$HOST_BINARY" init --root "$work/root" </dev/null >/dev/null
expect "init finds the jobs" ".routine_sources == [{type: \"hermes\", path: \"$jobs\"}]" \
    <"$work/root/brain/integration-health/routine-sources.json"

found=$(routines)
while IFS=$'\t' read -r name next; do
    expect "$name is due when Hermes says" \
        ".[\"$name\"].nextDueAt == \"$(date --utc --date "$next" +%FT%TZ)\"" <<<"$found"
done < <(jq --raw-output '.jobs[:4][] | [.name, .next_run_at] | @tsv' "$jobs")

ran fine True
ran lost "True, delivery_error='chat not found'"
ran failing "False, 'the model is gone'"
ran counted True
hermes "jobs.pause_job('paused'); jobs.remove_job(jobs.resolve_job_ref('removed')['id'])"
found=$(routines "2 minutes")
expect "a good run is healthy" '.fine.status == "healthy"' <<<"$found"
expect "a lost result is told" '.lost.statusReason | contains("did not arrive (chat not found)")' <<<"$found"
expect "a failed run is told" '.failing.statusReason | contains("the model is gone")' <<<"$found"
expect "a removed job is missed" '.removed.status == "broken"' <<<"$found"
expect "one that is paused, or has had its runs, is not" '.paused == null and .counted == null' <<<"$found"
routines "5 hours" | expect "a job that stops running is overdue" '.fine.overdueBy != null'
