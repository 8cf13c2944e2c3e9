# docs/how-to/kubernetes.md says how to install this. The chart names Secrets, and never holds their values.

# Build it from deploy/Dockerfile, and push it to your own registry.
image:
  repository: sayso
  tag: ""  # the chart's appVersion by default
  pullPolicy: IfNotPresent
  pullSecrets: []

# The Secret with SAYSO_DATABASE_URL, SAYSO_BROKER_URL and SAYSO_SECRET_KEY. Its other keys reach no pod.
sharedSecret: sayso

# The ConfigMap with sayso.yaml, mounted at /site. Make it "" if your image has that folder.
siteConfigMap: sayso-site

# Where people reach the server, through your Ingress or Gateway.
publicUrl: http://localhost:8000

# Variables that are not secret, for every pod. Example: {SAYSO_LOG_LEVEL: debug}
env: {}

# Ends every pod, so that the next upgrade may migrate the database.
stopped: false

# These go to every pod as they are. Volumes are for a CA's certificate, say.
# For a file that is one part's secret, put `volumes` and `volumeMounts` under that part instead.
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []

web:
  secret: sayso-web  # each of its keys becomes a variable; "" for none
  serviceAccountName: ""
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    limits: {cpu: "2", memory: 1Gi}

steps:
  secret: sayso-steps
  serviceAccountName: ""
  replicas: 2  # with autoscaling, the fewest
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    limits: {cpu: "2", memory: 1Gi}
  # It needs a metrics adapter that serves sayso_queue_depth as an external metric.
  autoscaling: {enabled: false, maxReplicas: 8, waitingPerPod: 20}

tools:
  secret: sayso-tools
  serviceAccountName: ""
  replicas: 2
  resources:  # MCP servers that a worker starts count against these
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: "2", memory: 2Gi}
  autoscaling: {enabled: false, maxReplicas: 8, waitingPerPod: 20}

# A CronJob that moves old runs to files. It is off until you name a claim.
archive:
  claim: ""  # your own PersistentVolumeClaim, with ReadWriteMany, as the web pods read it too
  schedule: "0 3 * * *"  # in UTC; "" moves no more runs, and keeps the files readable
  olderThan: 90d
  serviceAccountName: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: "1", memory: 1Gi}

migrate:
  serviceAccountName: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: "1", memory: 512Mi}
