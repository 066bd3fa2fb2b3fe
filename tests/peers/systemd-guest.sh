#!/usr/bin/env bash
# The part of systemd.sh that runs in the emulated machine, as root.
set -euo pipefail
exec >/dev/ttyS1 2>&1
# shellcheck source=tests/peers/expect.sh
. /opt/expect.sh
export HOME=/root TERM=dumb
rm -f /run/nologin
systemctl start basic.target timers.target systemd-logind systemd-user-sessions rsyslog cron

# timer NAME TIMER_LINES SERVICE_LINES [FOLDER]
timer() {
    local units=${4:-/etc/systemd/system}
    printf '[Timer]\nAccuracySec=1s\n%b\n[Install]\nWantedBy=timers.target\n' "$2" >"$units/$1.timer"
    printf '[Service]\nType=oneshot\n%b\n' "$3" >"$units/$1.service"
}

# routines [WHEN]: runs a cycle, and prints its routines by name, and the text of its alerts.
routines() {
    host run --json --now "$(from_now "${1:-now}")" | jq '(.routines | INDEX(.name)) + {alerts: [.alerts[].text] | join(" ")}'
}

timer good 'OnCalendar=daily\nOnCalendar=Mon..Fri 12:30 Europe/Berlin\nRandomizedDelaySec=90m\nPersistent=true' 'ExecStart=/bin/true'
timer failing 'OnActiveSec=1\nOnUnitActiveSec=1d' 'ExecStart=/bin/sh -c "exit 3"'
timer flaky 'OnCalendar=weekly' 'ExecStart=/usr/bin/test -e /tmp/mended'
timer hanging 'OnActiveSec=1\nOnCalendar=hourly' 'ExecStart=/bin/sleep infinity'
timer slow 'OnActiveSec=1\nOnUnitInactiveSec=2h 30min' 'ExecStart=/bin/sleep 60\nTimeoutStartSec=1'
timer skipped 'OnActiveSec=1\nOnCalendar=daily' 'ExecStart=/bin/false\n[Unit]\nConditionPathExists=/nowhere'
timer stopped 'OnCalendar=daily' 'ExecStart=/bin/true'
timer disabled 'OnCalendar=daily' 'ExecStart=/bin/true'
echo '* * * * * root /bin/echo "é	a" 100\% %input' >/etc/cron.d/mine
systemctl --quiet enable stopped.timer
systemctl --quiet enable --now {good,failing,flaky,hanging,slow,skipped}.timer
systemctl start good.service
eventually systemctl is-failed slow.service

found=$(routines)
expect "a good run is healthy" '.good.status == "healthy" and .good.definedIn == "/etc/systemd/system/good.timer"' <<<"$found"
expect "it is due when systemd says" '.good.nextDueAt == "2026-05-04T10:30:00Z"' <<<"$found"
expect "a failure has its status" '.failing.statusReason | contains("failed (exit status 3)")' <<<"$found"
expect "so has a time-out" '.slow.statusReason | contains("ran out of time")' <<<"$found"
expect "a run that its condition skips is none" '.skipped.status == "healthy"' <<<"$found"
expect "a stopped timer is told, and a disabled one is not" '.stopped.status == "broken" and .disabled == null' <<<"$found"
expect "the system's own jobs are listed, and raise nothing" \
    '.fstrim and .["cron.daily"] and (.alerts | test("fstrim|cron\\.|scrub") | not)' <<<"$found"

systemctl start flaky.service 2>/dev/null || touch /tmp/mended
systemctl start flaky.service
eventually sh -c 'journalctl -t CRON | grep -q "CMD (/bin/echo"'

# From here on, what systemd says is kept.
mkdir /tmp/shims /tmp/recorded
for program in systemctl journalctl; do
    cat >/tmp/shims/$program <<'SH'
#!/bin/bash
set -o pipefail
case "$*" in
*--user*) name=unused ;;
*list-units*) name=units ;;
*list-unit-files*) name=unit-files ;;
*TimersCalendar*) name=timers ;;
*InvocationID*) name=services ;;
*MESSAGE_ID*) name=failures ;;
*--identifier*) name=cron-journal ;;
*) name=unused ;;
esac
"/usr/bin/${0##*/}" "$@" | tee "/tmp/recorded/$name.txt"
SH
    chmod +x /tmp/shims/$program
done
found=$(PATH=/tmp/shims:$PATH routines)
grep CRON /var/log/syslog >/tmp/recorded/cron-syslog.txt
tar --create --gzip --directory /tmp/recorded --exclude unused.txt . | base64 >/dev/ttyS2
expect "a failure between two cycles is told" '.flaky.status == "healthy" and (.alerts | contains("flaky"))' <<<"$found"
expect "cron's journal shows a fire" '.echo.lastFiredAt != null' <<<"$found"

rm /etc/systemd/system/{,timers.target.wants/}stopped.timer
systemctl daemon-reload
found=$(routines "3 hours")
expect "a run that hangs is stuck" '.hanging.statusReason | contains("has not finished")' <<<"$found"
expect "a job that cron no longer runs is overdue" '.echo.overdueBy != null' <<<"$found"
expect "a timer that has gone is missed" '.stopped.statusReason | contains("disappeared")' <<<"$found"

useradd --create-home ann
loginctl enable-linger ann
eventually test -S "/run/user/$(id -u ann)/bus"
as_ann() {
    runuser --user ann -- env --chdir=/home/ann XDG_RUNTIME_DIR="/run/user/$(id -u ann)" "$@"
}
as_ann mkdir -p .config/systemd/user
timer own 'OnActiveSec=1\nOnCalendar=daily' 'ExecStart=/bin/false' /home/ann/.config/systemd/user
as_ann systemctl --user start own.timer
eventually as_ann systemctl --user is-failed own.service
echo '* * * * * /bin/true' | as_ann crontab -
# Without polkit, only root may ask for lingering.
ln -s /bin/true /usr/local/bin/loginctl
as_ann host init --install systemd </dev/null | tail --lines=2
is_judged() {
    as_ann host status --json | jq --exit-status '.routines["user-own.timer"].status == "degraded"'
}
eventually is_judged
echo "ok: the installed user unit finds that a user's timer has failed"
as_ann host status --json | expect "a log that cannot be read is no evidence" \
    '.routines | INDEX(.name).true | .lastFiredAt == null and .status == "unverifiable"'
echo "ok: all"
