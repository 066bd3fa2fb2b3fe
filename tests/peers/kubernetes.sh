#!/usr/bin/env bash
# Has a real API server and controller manager run CronJobs, and checks what the host makes of them.
# There is no node, so this script ends each pod itself.
set -euo pipefail
cd "$(dirname "$0")/../.."
. tests/peers/peer.sh

tools=$tools_cache/kubernetes-1.34
[ -x "$tools/bin/kubectl" ] ||
    micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
        kubernetes-server=1.34 kubernetes-client=1.34 etcd
PATH=$tools/bin:$PATH
export KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/kube no_proxy=127.0.0.1 NO_PROXY=127.0.0.1

port=$(free_ports 3)
etcd=http://127.0.0.1:$((port + 1)) peers=http://127.0.0.1:$((port + 2)) api=https://127.0.0.1:$port
serve $((port + 1)) etcd --data-dir "$work/etcd" --listen-client-urls $etcd --advertise-client-urls $etcd \
    --listen-peer-urls $peers --initial-advertise-peer-urls $peers --initial-cluster default=$peers
openssl genrsa -out "$work/key.pem" 2048 2>/dev/null
printf 'admin-key,admin,1,system:masters\nmonitor-key,monitor,2\n' >"$work/tokens"
serve "$port" kube-apiserver --etcd-servers $etcd --bind-address 127.0.0.1 --secure-port "$port" \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir "$work/certs" \
    --token-auth-file "$work/tokens" --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24 \
    --service-account-issuer "$api" --service-account-key-file "$work/key.pem" \
    --service-account-signing-key-file "$work/key.pem" --disable-admission-plugins ServiceAccount
{
    kubectl config set-cluster own --server "$api" --certificate-authority "$work/certs/apiserver.crt"
    kubectl config set-credentials admin --token admin-key
    kubectl config set-context own --cluster own --user admin
    kubectl config use-context own
} >/dev/null
eventually kubectl get namespace default
kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
    --controllers cronjob,job,garbagecollector >"$work/manager.log" 2>&1 &
servers+=($!)

kubectl create namespace example >/dev/null
kubectl label namespace example pod-security.kubernetes.io/warn=restricted >/dev/null
kubectl apply --namespace example --validate=strict --warnings-as-errors --filename examples/deploy/kubernetes.yaml --output json |
    expect "the example deployment is accepted, as a restricted one" \
        '.items | length == 5 and (.[0].spec.replicas == 2)'

# cron_job NAME SCHEDULE MORE
cron_job() {
    jq --null-input "{apiVersion: \"batch/v1\", kind: \"CronJob\", metadata: {name: \"$1\"}, spec: ({
        schedule: \"$2\", concurrencyPolicy: \"Forbid\", jobTemplate: {spec: {backoffLimit: 0, template: {spec: {
            restartPolicy: \"Never\", containers: [{name: \"job\", image: \"none\"}]}}}}} + $3)}"
}

# end_run NAME PHASE: waits for that CronJob's pod, ends it, and waits until the CronJob has seen that.
end_run() {
    pending() {
        kubectl get pods --field-selector status.phase=Pending --output name | grep "^pod/$1-"
    }
    eventually pending "$1"
    local pod job
    pod=$(pending "$1") job=${pod#pod/}
    kubectl patch "$pod" --subresource status --type merge --patch "{\"status\": {\"phase\": \"$2\"}}" >/dev/null
    is_over() {
        kubectl get cronjob "$1" --output json | jq --exit-status "all(.status.active[]?; .name != \"${job%-*}\")"
    }
    eventually is_over "$1"
}

suspend() {
    kubectl patch cronjob backup --patch "{\"spec\": {\"suspend\": $1}}" >/dev/null
}

routines() {
    host run --json | jq '.routines | INDEX(.name)'
}

{
    cron_job backup '* * * * *' '{}'
    cron_job tidy '* * * * *' '{successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 0}'
    # More than two pages of them, which sort before the last.
    for number in {1..210}; do cron_job "c$number" '0 0 29 2 *' '{}'; done
    cron_job zoned '0 9 29 2 *' '{timeZone: "Asia/Tokyo"}'
} | kubectl create --filename - >/dev/null

put secrets/KUBERNETES_TOKEN monitor-key
put brain/integration-health/health-config.json \
    "{\"routine_sources\": [{\"type\": \"kubernetes\", \"base_url\": \"$api\", \"ca_file\": \"$work/certs/apiserver.crt\"}]}"
{ host run --json 2>/dev/null || true; } |
    expect "a key with no role is told what it lacks" '.alerts[0].text | contains("list cronjobs in every namespace")'
kubectl create clusterrole monitor --verb list --resource cronjobs.batch,jobs.batch >/dev/null
kubectl create clusterrolebinding monitor --clusterrole monitor --user monitor >/dev/null

end_run backup Succeeded
end_run tidy Succeeded
found=$(routines)
expect "every page is read" 'length == 213 and (.zoned.nextDueAt | endswith("-02-29T00:00:00Z"))' <<<"$found"
expect "a good run is healthy, even once its Job has gone" \
    '[.backup, .tidy] | all(.status == "healthy" and .executionRecord.lastRunStatus == "ok")' <<<"$found"
suspend true
routines | expect "a suspended CronJob is paused" '.backup == null and .tidy != null'

suspend false
end_run backup Failed
end_run tidy Failed
routines | expect "a failed run is told" '.backup.statusReason | contains("backoff limit")'
kubectl delete cronjob backup >/dev/null
routines | expect "a deleted CronJob is missed" '.backup.status == "broken" and .c1.status == "healthy"'

pod_files=$work/var/run/secrets/kubernetes.io/serviceaccount
install -D "$work/certs/apiserver.crt" "$pod_files/ca.crt"
echo monitor-key >"$pod_files/token"
env -i PATH="$work" XDG_CACHE_HOME="$work" HOST_SYSROOT="$work" KUBERNETES_SERVICE_HOST=127.0.0.1 \
    KUBERNETES_SERVICE_PORT="$port" "$HOST_BINARY" routines --json --root "$work/in-a-pod" |
    expect "in a pod, it needs no settings" 'length == 212'
