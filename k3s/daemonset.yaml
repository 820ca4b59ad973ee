# Written by `make deploy-files`, from tools/vedette/deploy. See docs/deploy.md.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: vedette}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vedette}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 1}
  minReadySeconds: 10
  revisionHistoryLimit: 10
  template:
    metadata:
      labels: {app.kubernetes.io/name: vedette}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: vedette/node, operator: Exists}
      priorityClassName: system-node-critical
      hostNetwork: true
      dnsPolicy: Default
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 3
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: consensus-peer
        image: localhost/vedette/consensus-peer:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, consensus-peer, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7500']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7500, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7500, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7500, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 512Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: keys, mountPath: /site/keys, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      - name: sensor-ingest
        image: localhost/vedette/sensor-ingest:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, sensor-ingest, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7501']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7501, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7501, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7501, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 2048Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: sensors, mountPath: /site/sensors, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      - name: estimator
        image: localhost/vedette/estimator:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, estimator, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7502']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7502, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7502, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7502, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 1024Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      - name: threat-assessor
        image: localhost/vedette/threat-assessor:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, threat-assessor, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7503']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7503, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7503, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7503, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 512Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      - name: alert-broker
        image: localhost/vedette/alert-broker:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, alert-broker, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7504']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7504, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7504, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7504, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 512Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: secrets, mountPath: /site/secrets, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      - name: console
        image: localhost/vedette/console:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, console, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7505']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7505, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7505, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7505, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 512Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: console, mountPath: /site/console, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      - name: risk-map-aggregator
        image: localhost/vedette/risk-map-aggregator:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, risk-map-aggregator, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7506']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7506, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7506, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7506, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 512Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      - name: twin-controller
        image: localhost/vedette/twin-controller:0.3.0
        imagePullPolicy: IfNotPresent
        command: [vedette, service, twin-controller, /site/site.yaml, $(VEDETTE_NODE), --data, /data/$(VEDETTE_NODE),
          --port, '7507']
        env:
        - name: VEDETTE_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        startupProbe:
          httpGet: {host: 127.0.0.1, port: 7507, path: /ready}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 60
        readinessProbe:
          httpGet: {host: 127.0.0.1, port: 7507, path: /ready}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {host: 127.0.0.1, port: 7507, path: /health}
          periodSeconds: 5
          timeoutSeconds: 3
          failureThreshold: 3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 512Mi}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: site, mountPath: /site/site.yaml, subPath: site.yaml, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - name: site
        configMap: {name: vedette-site}
      - name: keys
        secret: {secretName: vedette-keys, defaultMode: 288, optional: false}
      - name: secrets
        secret: {secretName: vedette-secrets, defaultMode: 288, optional: true}
      - name: sensors
        secret: {secretName: vedette-sensors, defaultMode: 288, optional: true}
      - name: console
        secret: {secretName: vedette-console, defaultMode: 288, optional: true}
      - name: data
        hostPath: {path: /var/lib/vedette, type: Directory}
      - name: tmp
        emptyDir: {medium: Memory, sizeLimit: 64Mi}
