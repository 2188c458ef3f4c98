---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: softwaredeploymentgroups.hotplate.dev
spec:
  group: hotplate.dev
  names:
    categories:
    - hotplate
    kind: SoftwareDeploymentGroup
    plural: softwaredeploymentgroups
    singular: softwaredeploymentgroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.totals.servers
      name: Servers
      type: integer
    - jsonPath: .status.totals.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.totals.failed
      name: Failed
      type: integer
    - jsonPath: .status.totals.running
      name: Running
      type: integer
    - jsonPath: .status.totals.pending
      name: Pending
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Rolls a SoftwareConfig out to many servers, and again whenever the config or
          its inputs change.
        properties:
          spec:
            description: Which config runs on which servers, and on how many at a time.
            properties:
              actions:
                description: "When it runs: first (CREATE), after each change (UPDATE), and before it or its server goes (DELETE). Default: CREATE and UPDATE."
                items:
                  enum:
                  - CREATE
                  - UPDATE
                  - DELETE
                  type: string
                nullable: true
                type: array
              configRef:
                description: The SoftwareConfig to run.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              inputValues:
                description: Input values. They win over inputValuesFrom.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              inputValuesFrom:
                description: Input values from other objects. A later one wins.
                items:
                  description: >-
                    Values from a Secret, a ConfigMap or the outputs of a Stack in the same
                    namespace.
                  properties:
                    as:
                      description: The name to give the value, if not that of the key.
                      nullable: true
                      type: string
                    key:
                      description: >-
                        The one key or output to take. Without it, all whose names are declared are
                        taken.
                      nullable: true
                      type: string
                    kind:
                      description: The kind of the source. Values from a Secret are sensitive.
                      enum:
                      - Secret
                      - ConfigMap
                      - Stack
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    optional:
                      description: >-
                        Go on without the values if the source or the key does not exist. Otherwise a
                        value that it gave and no longer gives is an error.
                      nullable: true
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: "`as` needs `key`"
                    rule: "!has(self.__as__) || has(self.key)"
                type: array
              killAfter:
                description: "Ends a run that takes longer, with all its processes. The run has then failed. Default: never."
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: >-
                    self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$') &&
                    self.matches('[1-9]')
              onSupersede:
                description: "What a newer run does to one that is running. Wait lets it go on until its timeout, and Cancel ends it at once. Default: Wait."
                enum:
                - Wait
                - Cancel
                - null
                nullable: true
                type: string
              rebootExitCode:
                description: >-
                  After a run exits with this status, the server reboots and the config runs
                  again, five times at most.
                format: int32
                maximum: 255.0
                minimum: 1.0
                nullable: true
                type: integer
              retry:
                description: "Repeats a run that has failed. Default: never."
                nullable: true
                properties:
                  attempts:
                    description: How many runs there may be, the first included.
                    format: int32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  backoff:
                    description: "The pause before the second run. It doubles each time, up to an hour. Default: 30s."
                    maxLength: 24
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 10m or 1h30m
                      rule: >-
                        self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$') &&
                        self.matches('[1-9]')
                required:
                - attempts
                type: object
              servers:
                description: Where to run it. Of two entries that select one server, the first counts.
                items:
                  properties:
                    address:
                      description: The host name or IP address of a server that Hotplate did not make.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      pattern: ^[-A-Za-z0-9._:]+$
                      type: string
                    resources:
                      description: "The servers at or below these paths of the Stacks. `*` stands for any text and `?` for one character; brackets and braces are refused. Default: all."
                      items:
                        maxLength: 1024
                        pattern: ^[^/\[\]{}\\]+(/[^/\[\]{}\\]+)*$
                        type: string
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    ssh:
                      description: Pushes to these servers over SSH. It wins over spec.ssh.
                      nullable: true
                      properties:
                        addressType:
                          description: "Which address of a Stack's server to use. Default: Public."
                          enum:
                          - Public
                          - Private
                          - null
                          nullable: true
                          type: string
                        hostKey:
                          description: "The server's public key, or its SHA256: fingerprint. Without it, the key first seen is pinned."
                          nullable: true
                          type: string
                        ignoreCIDRs:
                          description: Ranges in which no address is used.
                          items:
                            type: string
                          type: array
                        port:
                          description: "Default: 22."
                          format: int32
                          maximum: 65535.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        secretRef:
                          description: The Secret with the private key.
                          properties:
                            key:
                              description: "Its key. Default: ssh-privatekey, or else private_key."
                              nullable: true
                              type: string
                            name:
                              description: The Secret.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        user:
                          description: "Who logs in: root, or a user who may sudo without a password."
                          minLength: 1
                          type: string
                      required:
                      - secretRef
                      - user
                      type: object
                    stackRef:
                      description: One Stack of this namespace.
                      nullable: true
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    stackSelector:
                      description: The Stacks of this namespace that have these labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give one of stackSelector, stackRef and address
                    rule: "[has(self.stackSelector), has(self.stackRef), has(self.address)].exists_one(it, it)"
                  - message: resources needs stackSelector or stackRef
                    rule: "!has(self.address) || !has(self.resources)"
                maxItems: 1000
                type: array
              ssh:
                description: Pushes each run over SSH. Without it, the server's agent fetches the run.
                nullable: true
                properties:
                  addressType:
                    description: "Which address of a Stack's server to use. Default: Public."
                    enum:
                    - Public
                    - Private
                    - null
                    nullable: true
                    type: string
                  hostKey:
                    description: "The server's public key, or its SHA256: fingerprint. Without it, the key first seen is pinned."
                    nullable: true
                    type: string
                  ignoreCIDRs:
                    description: Ranges in which no address is used.
                    items:
                      type: string
                    type: array
                  port:
                    description: "Default: 22."
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  secretRef:
                    description: The Secret with the private key.
                    properties:
                      key:
                        description: "Its key. Default: ssh-privatekey, or else private_key."
                        nullable: true
                        type: string
                      name:
                        description: The Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  user:
                    description: "Who logs in: root, or a user who may sudo without a password."
                    minLength: 1
                    type: string
                required:
                - secretRef
                - user
                type: object
              strategy:
                description: "How fast a change spreads. Default: one canary, then a quarter of the servers at a time, and a halt at the first failure."
                nullable: true
                properties:
                  canary:
                    description: "How many servers must succeed before the others begin. A percentage is rounded up. Default: 1."
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9][0-9]|[0-9])%$')"
                  maxFailures:
                    description: "How many servers may fail without halting the rollout. A percentage is rounded down. Default: 0."
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9][0-9]|[0-9])%$')"
                  maxParallel:
                    description: "How many servers may run at once. A percentage is rounded down, to one at least. Default: 25%."
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1, or a percentage from 1% to 100%
                      rule: "type(self) == int ? self >= 1 && self <= 1000000 : self.matches('^(100|[1-9][0-9]|[1-9])%$')"
                  pause:
                    description: "How long after a server has succeeded the next one takes its place. Default: 0s."
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 0s, 90s or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                type: object
              suspend:
                description: Begin no run on any further server. Those that have begun go on.
                type: boolean
              timeout:
                description: "How long a run may take before it is reported as overdue. Default: 30m."
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: >-
                    self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$') &&
                    self.matches('[1-9]')
            required:
            - servers
            type: object
            x-kubernetes-validations:
            - message: configRef is required
              rule: has(self.configRef)
            - message: an address needs ssh
              rule: has(self.ssh) || self.servers.all(it, !has(it.address) || has(it.ssh))
          status:
            description: How far the rollout is.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or Drifted.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hasNullOrBigInteger:
                description: >-
                  Whether spec.inputValues holds a null, or an integer beyond 2^53. An Argo CD
                  action would change such a value, and refuses to run.
                type: boolean
              lastHandledReconcile:
                description: The value of the hotplate.dev/reconcile annotation that this status is about.
                nullable: true
                type: string
              members:
                description: "Up to 200 servers: failed ones first, then those that are running."
                items:
                  properties:
                    agentVersion:
                      description: The version of Hotplate's agent on the server.
                      nullable: true
                      type: string
                    message:
                      description: What it waits for, or why it failed.
                      nullable: true
                      type: string
                    name:
                      description: STACK/PATH, or the address.
                      type: string
                    run:
                      description: The number of its latest run.
                      format: int64
                      nullable: true
                      type: integer
                    state:
                      description: >-
                        An Unreachable one has got no run, and halts nothing. A Leaving one is no
                        longer selected.
                      enum:
                      - Failed
                      - Unreachable
                      - Running
                      - Leaving
                      - Pending
                      - Succeeded
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              observedGeneration:
                description: >-
                  The generation that this status is about; -1 until the operator has seen the
                  object.
                format: int64
                nullable: true
                type: integer
              totals:
                description: How the servers stand with the config and inputs as they are now.
                nullable: true
                properties:
                  failed:
                    description: >-
                      Those whose run has failed, was cancelled or is overdue, and those that cannot
                      be reached.
                    format: int64
                    type: integer
                  pending:
                    description: Those that wait for their turn, or for their server.
                    format: int64
                    type: integer
                  running:
                    description: Those whose run has begun.
                    format: int64
                    type: integer
                  servers:
                    description: All that are selected.
                    format: int64
                    type: integer
                  succeeded:
                    description: Those that have the config.
                    format: int64
                    type: integer
                required:
                - failed
                - pending
                - running
                - servers
                - succeeded
                type: object
              warnings:
                description: The entries of spec.servers that select nothing.
                items:
                  type: string
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: SoftwareDeploymentGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
