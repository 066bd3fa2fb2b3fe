#!/usr/bin/env bash
# Boots Debian in an emulator with no network, and runs systemd-guest.sh there, against a real
# systemd, journal and cron. With --record, also renews tests/cases/systemd/ from what they said.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

apt_install qemu-system-x86 mmdebstrap cpio binutils
image=$tools_cache/debian-vm
if [ ! -e "$image/initrd" ]; then
    mkdir -p "$image"
    packages=systemd-sysv,dbus-user-session,libpam-systemd,cron,rsyslog,jq,tzdata
    mmdebstrap --quiet --variant=essential --include=$packages bookworm "$work/system" /etc/apt/sources.list.d/debian.sources
    kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2; exit }')
    (cd "$work" && apt-get download --quiet "$kernel" && dpkg-deb --extract ./*.deb kernel)
    cp "$work"/kernel/boot/vmlinuz-* "$image/kernel"
    (cd "$work/system" && find . | cpio --quiet --create --format=newc) >"$image/initrd"
fi

install -D --strip "$HOST_BINARY" "$work/more/usr/local/bin/host"
install -D -t "$work/more/opt" tests/peers/systemd-guest.sh tests/peers/expect.sh
(cd "$work/more" && find . | cpio --quiet --create --format=newc) | cat "$image/initrd" - >"$work/initrd"
timeout 1800 qemu-system-x86_64 -cpu max -smp 2 -m 3G -nic none -display none -no-reboot \
    -rtc base=2026-05-04T08:00:00 -kernel "$image/kernel" -initrd "$work/initrd" \
    -serial "file:$work/console" -serial stdio -serial "file:$work/recorded" \
    -append 'console=ttyS0 panic=1 rdinit=/lib/systemd/systemd systemd.run=/opt/systemd-guest.sh
        systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force' \
    </dev/null | tr -d '\r' | tee "$work/said"
grep --quiet '^ok: all$' "$work/said" || { tail --lines=30 "$work/console" >&2 && exit 1; }

if [ "${1:-}" = --record ]; then
    mkdir -p tests/cases/systemd
    base64 --decode --ignore-garbage "$work/recorded" | tar --extract --gzip --directory tests/cases/systemd
fi
