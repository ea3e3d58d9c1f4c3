# A daemon in each pod, and one rules file for them all. It needs Kubernetes 1.29 or later, the image
# of the Dockerfile beside this file, and a token. See ../containers.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: snag-rules
data:
  rules.ini: |
    [slow-cache]
    node = cache
    delay = 50ms
---
# Its name resolves to every pod's daemon.
apiVersion: v1
kind: Service
metadata:
  name: snag
spec:
  clusterIP: None
  selector: {snag: enabled}
  ports:
    - {name: snag, port: 7624}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop, snag: enabled}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        supplementalGroups: [7624]
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: programs, emptyDir: {}}
        - {name: socket, emptyDir: {}}
        - {name: rules, configMap: {name: snag-rules}}
      initContainers:
        - name: copy-snag
          image: snag
          imagePullPolicy: IfNotPresent
          command: [cp, -R, /opt/snag/bin, /opt/snag/lib, /opt/programs]
          securityContext: {capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: programs, mountPath: /opt/programs}
        # A sidecar: it starts before the containers, and ends after them.
        - name: snag
          image: snag
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          command:
            [/opt/snag/bin/snag, daemon, --socket, /run/snag/snag.sock, --socket-group, "7624",
             --dashboard, "0.0.0.0:7624", -c, /opt/rules/rules.ini, --watch]
          env:
            - {name: SNAG_TOKEN, valueFrom: {secretKeyRef: {name: snag, key: token}}}
          ports:
            - {name: snag, containerPort: 7624}
          startupProbe:
            exec: {command: [/opt/snag/bin/snag, rules, --socket, /run/snag/snag.sock]}
            periodSeconds: 1
            failureThreshold: 30
          securityContext: {capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: socket, mountPath: /run/snag}
            # With subPath, the kubelet would never update the file.
            - {name: rules, mountPath: /opt/rules, readOnly: true}
      containers:
        - name: cache
          image: redis:7-bookworm
          command: [redis-server, --save, "", --protected-mode, "no"]
          env:
            - {name: LD_PRELOAD, value: /opt/snag/lib/libsnag.so}
            - {name: SNAG_SOCKET, value: /run/snag/snag.sock}
            - {name: SNAG_NAME, value: cache}
          securityContext: {runAsUser: 999, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: programs, mountPath: /opt/snag, readOnly: true}
            - {name: socket, mountPath: /run/snag}
        # The runtime's seccomp profile allows the relay's system calls only with SYS_PTRACE.
        - name: worker
          image: your-go-worker
          command:
            [/opt/snag/bin/snag, run, --attach, --relay, --name, worker, --, /opt/worker/worker,
             "0.0.0.0:8080"]
          env:
            - {name: SNAG_SOCKET, value: /run/snag/snag.sock}
          securityContext: {capabilities: {drop: [ALL], add: [SYS_PTRACE]}}
          volumeMounts:
            - {name: programs, mountPath: /opt/snag, readOnly: true}
            - {name: socket, mountPath: /run/snag}
