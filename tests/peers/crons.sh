#!/usr/bin/env bash
# Has Debian's cron and busybox's crond run a crontab, bare and after `host fix --all --apply`.
# Each has namespaces of its own, with its own crontabs and log, so the machine's are not touched.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The rest is run again as the first process of each namespace.
if [ $$ != 1 ] || [ $# = 0 ]; then
    . tests/peers/peer.sh
    apt_install rsyslog
    # Unpacked, and not installed, since that would start them.
    mkdir -p "$tools_cache/crons"
    if [ ! -e "$tools_cache/crons/bin/busybox" ]; then
        apt-get update --quiet
        (cd "$work" && apt-get download --quiet cron busybox-static)
        for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$tools_cache/crons"; done
    fi
    for cron in debian busybox; do
        unshare --mount --net --pid --fork --kill-child --mount-proc \
            "$0" $cron "$work/$cron" "$tools_cache/crons" "$HOST_BINARY" > >(sed "s/^ok:/ok ($cron):/") &
        checks+=($!)
    done
    for check in "${checks[@]}"; do wait "$check"; done
    exit
fi

. tests/peers/expect.sh
cron=$1 work=$2 unpacked=$3 binary=$4
mkdir -p "$work"/{bin,dev,machine/{etc,usr/sbin,var/log}}
cd "$work"
for folder in /var/spool /run; do mount -t tmpfs none $folder; done
cp -a /etc /run/etc
mount --bind /run/etc /etc
rm -rf /etc/cron* && mkdir -p /etc/cron.d /var/spool/cron/crontabs
cp -a /dev/{null,zero,urandom} dev/
mount --bind dev /dev
ln -s /proc/self/fd /dev/fd

if [ "$cron" = debian ]; then
    touch machine/etc/debian_version machine/usr/sbin/cron
    ln -s "$unpacked/usr/bin/crontab" bin/
    echo 'session required pam_permit.so' >/etc/pam.d/cron
    printf 'module(load="imuxsock")\n*.* %s\n' "$work/machine/var/log/syslog" >rsyslog.conf
    logger=(/usr/sbin/rsyslogd -n -f rsyslog.conf -i "$work/rsyslog.pid")
    daemon=("$unpacked/usr/sbin/cron" -f)
else
    ln -s "$unpacked/bin/busybox" machine/usr/sbin/crond
    ln -s "$unpacked/bin/busybox" bin/crontab
    logger=("$unpacked/bin/busybox" syslogd -n -O "$work/machine/var/log/messages")
    daemon=("$unpacked/bin/busybox" crond -f)
fi

host() {
    env -i PATH="$work/bin" XDG_CACHE_HOME="$work" HOST_SYSROOT="$work/machine" HOST_ROOT="$work/root" "$binary" "$@"
}
routines() {
    host run --json --now "$(from_now "${1:-now}")" | jq '.routines | INDEX(.name)'
}

printf '#!/bin/sh\necho no space left >&2\n: >%s/failed\nexit 3\n' "$work" >backup.sh
chmod +x backup.sh
# Both crons ignore CRON_TZ, so the third job is due in the machine's hours and not in those.
bin/crontab - <<TAB
# Jobs
* * * * * $work/backup.sh >/dev/null 2>&1
* * * * * cd $work && echo "it's	é" '100\\%' | tee -a said >/dev/null
CRON_TZ=Pacific/Kiritimati
* $(date +%-H),$(date --date "1 hour" +%-H) * * * touch $work/zoned
TAB
"${logger[@]}" &
eventually test -S /dev/log
"${daemon[@]}" &
has_run() {
    [ -e failed ] && [ -e zoned ] && [ -s said ]
}
eventually has_run
is_logged() {
    routines | jq --exit-status 'length == 3 and all(.lastFiredAt != null)'
}
eventually is_logged
routines | expect "bare jobs are seen to fire, and no more" 'all(.status == "unverifiable")'
routines | expect "CRON_TZ is ignored" '.touch.timezone != "Pacific/Kiritimati"'
host run --dry-run --json --now "$(from_now "10 minutes")" |
    expect "they are overdue if the log falls silent" '.routines | all(.overdueBy != null)'

before=$(bin/crontab -l)
host fix --all >changes
[ "$(bin/crontab -l)" = "$before" ]
host fix --all --apply >applied
[ "$(cat root/brain/integration-health/crontab-backups/*)" = "$before" ]
has_reported() {
    routines | jq --exit-status 'all(.executionRecord.lastRunStatus != null)'
}
eventually has_reported
routines | expect "wrapped, the failure is told and the others are healthy" \
    '(.["backup.sh"].statusReason | contains("exit status 3")) and .tee.status == "healthy" and .touch.status == "healthy"'
[ "$(wc --lines <said)" -ge 2 ] && [ "$(sort --unique said | wc --lines)" = 1 ]
echo "ok: a job does the same wrapped as bare"
