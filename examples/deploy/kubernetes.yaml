# Two hosts that share a folder of tenants and a PostgreSQL database: see docs/production.md.
# Build the image from the Containerfile, name it below, and then:
#   kubectl create secret generic probehost --from-literal HOST_DATABASE_URL=… --from-literal ADMIN_KEY=…
#   kubectl apply --filename examples/deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: probehost
spec:
  replicas: 2
  selector:
    matchLabels: {app: probehost}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: probehost}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: probehost}
      containers:
        - name: host
          image: registry.example.com/probehost
          args: [serve, --listen, "0.0.0.0:8787", --tenants, /tenants, --policy, /policy/policy.toml]
          envFrom:
            - secretRef: {name: probehost}
          ports:
            - {name: http, containerPort: 8787}
          # Not /readyz: while the database is away, pings must still arrive, or their jobs are blamed.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          lifecycle:
            # So that the Service has stopped sending it pings.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tenants, mountPath: /tenants}
            - {name: policy, mountPath: /policy}
      volumes:
        - name: tenants
          persistentVolumeClaim: {claimName: probehost-tenants}
        - name: policy
          configMap: {name: probehost-policy}
---
apiVersion: v1
kind: Service
metadata:
  name: probehost
spec:
  selector: {app: probehost}
  
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: probehost
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: probehost}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: probehost-tenants
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: probehost-policy
data:
  policy.toml: |
    # Add [[notifiers]] and a heartbeat_url here, so that you hear of the hosts' own troubles.
    instance_name = "probehost"
