#!/usr/bin/env bash
# Sends an incident through a real SMTP server (aiosmtpd) and a real Alertmanager.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

apt_install prometheus-alertmanager openssl
pip_install aiosmtpd==1.4.6
port=$(free_ports 4)
manager=http://127.0.0.1:$port

printf '%s\n' 'route: {receiver: nobody}' 'receivers: [{name: nobody}]' >"$work/alertmanager.yml"
serve "$port" prometheus-alertmanager --config.file "$work/alertmanager.yml" --storage.path "$work/data" \
    --web.listen-address "127.0.0.1:$port" --cluster.listen-address=

mkdir -p "$work/root"
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 \
    -addext basicConstraints=CA:FALSE -keyout "$work/key.pem" -out "$work/root/ca.pem" 2>/dev/null
smtp() {
    serve "$1" "$python_tools/python" -m aiosmtpd --nosetuid --listen "127.0.0.1:$1" "${@:2}" \
        --class aiosmtpd.handlers.Mailbox "$work/mail-$1"
}
smtp $((port + 1))
smtp $((port + 2)) --tlscert "$work/root/ca.pem" --tlskey "$work/key.pem"
smtp $((port + 3)) --smtpscert "$work/root/ca.pem" --smtpskey "$work/key.pem"

email='"type": "email", "host": "127.0.0.1", "from": "monitor@example.com", "to": ["ops@example.com"]'
put brain/integration-health/health-config.json '{"ca_file": "ca.pem", "notifiers": [
    {"type": "alertmanager", "url": "'"$manager"'"},
    {'"$email"', "port": '$((port + 1))'},
    {'"$email"', "port": '$((port + 2))', "tls": "starttls"},
    {'"$email"', "port": '$((port + 3))', "tls": "tls"}]}'
firing() {
    curl --silent --fail --noproxy '*' "$manager/api/v2/alerts"
}
job='{"shortId": "r1", "name": "Sync\r\nBcc: x@example.com", "trigger": "@daily"}'

put brain/org/routines.json "[$job]"
host run >/dev/null
firing | expect "an incident fires in Alertmanager" 'map(.labels | [.subject, .severity]) == [["routine:r1", "warning"]]'
put brain/org/routines.json '[]'
host run >/dev/null
firing | expect "a worse status replaces it" 'map(.labels.severity) == ["critical"]'
# Ending it by hand leaves Alertmanager as a restart does.
firing | jq 'map({labels, startsAt, endsAt: .startsAt})' |
    curl --silent --fail --noproxy '*' --json @- "$manager/api/v2/alerts"
firing | expect "Alertmanager has lost the alert" '. == []'
sleep 2
host run >/dev/null
firing | expect "the next cycle raises it again" 'map(.labels.severity) == ["critical"]'
put brain/org/routines.json "[$job]"
host record r1
host run >/dev/null
host alerts test >/dev/null
firing | expect "recovery and a test leave nothing firing" '. == []'

for each in 1 2 3; do
    cat "$work/mail-$((port + each))"/new/* | jq --raw-input --slurp . |
        expect "mail server $each got four messages, for one recipient" \
            '[scan("X-RcptTo: .*")] == ([range(4)] | map("X-RcptTo: ops@example.com")) and (test("\nBcc:") | not)'
done
