# Generated from charts/hotplate by `make generate`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hotplate
  namespace: "hotplate"
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hotplate
      app.kubernetes.io/instance: "hotplate"
      app.kubernetes.io/component: operator

---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hotplate
  namespace: "hotplate"
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  name: softwareconfigs.hotplate.dev
spec:
  group: hotplate.dev
  names:
    categories:
    - hotplate
    kind: SoftwareConfig
    plural: softwareconfigs
    singular: softwareconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.group
      name: Group
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A script, playbook or manifest for SoftwareDeployments to run.
          Editing it reruns each of them.
        properties:
          spec:
            description: What to run, and what goes in and comes out.
            properties:
              config:
                description: The text for the tool.
                nullable: true
                type: string
              group:
                default: script
                description: 'The tool that runs it: script, ansible, puppet, salt,
                  chef, cfn-init, or a heat-config hook of the image.'
                minLength: 1
                type: string
              inputs:
                description: The inputs. A script gets each as an environment variable.
                items:
                  properties:
                    default:
                      description: Its value when a deployment gives none. Without
                        one, that is the empty string.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      description: What it is for.
                      nullable: true
                      type: string
                    name:
                      description: Its name.
                      minLength: 1
                      type: string
                    replaceOnChange:
                      description: Whether a new value runs CREATE, and then DELETE
                        with the old values, in place of UPDATE.
                      nullable: true
                      type: boolean
                    type:
                      description: 'Its type. Default: String.'
                      enum:
                      - String
                      - Number
                      - CommaDelimitedList
                      - Json
                      - Boolean
                      - null
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              options:
                description: Settings of the tool.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              outputs:
                description: The outputs. A script writes each to the file $heat_outputs_path.NAME.
                items:
                  properties:
                    description:
                      description: What it is for.
                      nullable: true
                      type: string
                    errorOutput:
                      description: Whether a run that gives this output has failed.
                      nullable: true
                      type: boolean
                    name:
                      description: Its name.
                      minLength: 1
                      type: string
                    sensitive:
                      description: 'With false it is shown in status even if the run
                        is sensitive, and with true never. Default: as the run.'
                      nullable: true
                      type: boolean
                    type:
                      description: 'Its type. Default: String.'
                      enum:
                      - String
                      - Number
                      - CommaDelimitedList
                      - Json
                      - Boolean
                      - null
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              structuredConfig:
                description: 'A map for the tool, in which each {get_input: NAME}
                  stands for that input''s value.'
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - message: give either config or structuredConfig
              rule: has(self.config) != has(self.structuredConfig)
        required:
        - spec
        title: SoftwareConfig
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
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
        description: Rolls a SoftwareConfig out to many servers, and again whenever
          the config or its inputs change.
        properties:
          spec:
            description: Which config runs on which servers, and on how many at a
              time.
            properties:
              actions:
                description: 'When it runs: first (CREATE), after each change (UPDATE),
                  and before it or its server goes (DELETE). Default: CREATE and UPDATE.'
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
                  description: Values from a Secret, a ConfigMap or the outputs of
                    a Stack in the same namespace.
                  properties:
                    as:
                      description: The name to give the value, if not that of the
                        key.
                      nullable: true
                      type: string
                    key:
                      description: The one key or output to take. Without it, all
                        whose names are declared are taken.
                      nullable: true
                      type: string
                    kind:
                      description: The kind of the source. Values from a Secret are
                        sensitive.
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
                      description: Go on without the values if the source or the key
                        does not exist. Otherwise a value that it gave and no longer
                        gives is an error.
                      nullable: true
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: '`as` needs `key`'
                    rule: '!has(self.__as__) || has(self.key)'
                type: array
              killAfter:
                description: 'Ends a run that takes longer, with all its processes.
                  The run has then failed. Default: never.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                    && self.matches('[1-9]')
              onSupersede:
                description: 'What a newer run does to one that is running. Wait lets
                  it go on until its timeout, and Cancel ends it at once. Default:
                  Wait.'
                enum:
                - Wait
                - Cancel
                - null
                nullable: true
                type: string
              rebootExitCode:
                description: After a run exits with this status, the server reboots
                  and the config runs again, five times at most.
                format: int32
                maximum: 255
                minimum: 1
                nullable: true
                type: integer
              retry:
                description: 'Repeats a run that has failed. Default: never.'
                nullable: true
                properties:
                  attempts:
                    description: How many runs there may be, the first included.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  backoff:
                    description: 'The pause before the second run. It doubles each
                      time, up to an hour. Default: 30s.'
                    maxLength: 24
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                        && self.matches('[1-9]')
                required:
                - attempts
                type: object
              servers:
                description: Where to run it. Of two entries that select one server,
                  the first counts.
                items:
                  properties:
                    address:
                      description: The host name or IP address of a server that Hotplate
                        did not make.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      pattern: ^[-A-Za-z0-9._:]+$
                      type: string
                    resources:
                      description: 'The servers at or below these paths of the Stacks.
                        `*` stands for any text and `?` for one character; brackets
                        and braces are refused. Default: all.'
                      items:
                        maxLength: 1024
                        pattern: ^[^/\[\]{}\\]+(/[^/\[\]{}\\]+)*$
                        type: string
                      maxItems: 100
                      minItems: 1
                      nullable: true
                      type: array
                    ssh:
                      description: Pushes to these servers over SSH. It wins over
                        spec.ssh.
                      nullable: true
                      properties:
                        addressType:
                          description: 'Which address of a Stack''s server to use.
                            Default: Public.'
                          enum:
                          - Public
                          - Private
                          - null
                          nullable: true
                          type: string
                        hostKey:
                          description: 'The server''s public key, or its SHA256: fingerprint.
                            Without it, the key first seen is pinned.'
                          nullable: true
                          type: string
                        ignoreCIDRs:
                          description: Ranges in which no address is used.
                          items:
                            type: string
                          type: array
                        port:
                          description: 'Default: 22.'
                          format: int32
                          maximum: 65535
                          minimum: 1
                          nullable: true
                          type: integer
                        secretRef:
                          description: The Secret with the private key.
                          properties:
                            key:
                              description: 'Its key. Default: ssh-privatekey, or else
                                private_key.'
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
                          description: 'Who logs in: root, or a user who may sudo
                            without a password.'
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
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector
                              that contains values, a key, and an operator that relates
                              the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: operator represents a key's relationship
                                  to a set of values. Valid operators are In, NotIn,
                                  Exists and DoesNotExist.
                                type: string
                              values:
                                description: values is an array of string values.
                                  If the operator is In or NotIn, the values array
                                  must be non-empty. If the operator is Exists or
                                  DoesNotExist, the values array must be empty. This
                                  array is replaced during a strategic merge patch.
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
                          description: matchLabels is a map of {key,value} pairs.
                            A single {key,value} in the matchLabels map is equivalent
                            to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains
                            only "value". The requirements are ANDed.
                          type: object
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give one of stackSelector, stackRef and address
                    rule: '[has(self.stackSelector), has(self.stackRef), has(self.address)].exists_one(it,
                      it)'
                  - message: resources needs stackSelector or stackRef
                    rule: '!has(self.address) || !has(self.resources)'
                maxItems: 1000
                type: array
              ssh:
                description: Pushes each run over SSH. Without it, the server's agent
                  fetches the run.
                nullable: true
                properties:
                  addressType:
                    description: 'Which address of a Stack''s server to use. Default:
                      Public.'
                    enum:
                    - Public
                    - Private
                    - null
                    nullable: true
                    type: string
                  hostKey:
                    description: 'The server''s public key, or its SHA256: fingerprint.
                      Without it, the key first seen is pinned.'
                    nullable: true
                    type: string
                  ignoreCIDRs:
                    description: Ranges in which no address is used.
                    items:
                      type: string
                    type: array
                  port:
                    description: 'Default: 22.'
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  secretRef:
                    description: The Secret with the private key.
                    properties:
                      key:
                        description: 'Its key. Default: ssh-privatekey, or else private_key.'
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
                    description: 'Who logs in: root, or a user who may sudo without
                      a password.'
                    minLength: 1
                    type: string
                required:
                - secretRef
                - user
                type: object
              strategy:
                description: 'How fast a change spreads. Default: one canary, then
                  a quarter of the servers at a time, and a halt at the first failure.'
                nullable: true
                properties:
                  canary:
                    description: 'How many servers must succeed before the others
                      begin. A percentage is rounded up. Default: 1.'
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, or a percentage from 0% to
                        100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]|[0-9])%$'')'
                  maxFailures:
                    description: 'How many servers may fail without halting the rollout.
                      A percentage is rounded down. Default: 0.'
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, or a percentage from 0% to
                        100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]|[0-9])%$'')'
                  maxParallel:
                    description: 'How many servers may run at once. A percentage is
                      rounded down, to one at least. Default: 25%.'
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1, or a percentage from 1% to
                        100%
                      rule: 'type(self) == int ? self >= 1 && self <= 1000000 : self.matches(''^(100|[1-9][0-9]|[1-9])%$'')'
                  pause:
                    description: 'How long after a server has succeeded the next one
                      takes its place. Default: 0s.'
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 0s, 90s or 1h30m
                      rule: self != '' && self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                type: object
              suspend:
                description: Begin no run on any further server. Those that have begun
                  go on.
                type: boolean
              timeout:
                description: 'How long a run may take before it is reported as overdue.
                  Default: 30m.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                    && self.matches('[1-9]')
            required:
            - servers
            type: object
            x-kubernetes-validations:
            - message: configRef is required
              rule: has(self.configRef)
            - message: an address needs ssh
              rule: has(self.ssh) || self.servers.all(it, !has(it.address) || has(it.ssh))
          status:
            default:
              observedGeneration: -1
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
                description: Whether spec.inputValues holds a null, or an integer
                  beyond 2^53. An Argo CD action would change such a value, and refuses
                  to run.
                type: boolean
              lastHandledReconcile:
                description: The value of the hotplate.dev/reconcile annotation that
                  this status is about.
                nullable: true
                type: string
              members:
                description: 'Up to 200 servers: failed ones first, then those that
                  are running.'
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
                      description: An Unreachable one has got no run, and halts nothing.
                        A Leaving one is no longer selected.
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
                description: The generation that this status is about; -1 until the
                  operator has seen the object.
                format: int64
                nullable: true
                type: integer
              totals:
                description: How the servers stand with the config and inputs as they
                  are now.
                nullable: true
                properties:
                  failed:
                    description: Those whose run has failed, was cancelled or is overdue,
                      and those that cannot be reached.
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
        required:
        - spec
        title: SoftwareDeploymentGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  name: softwaredeployments.hotplate.dev
spec:
  group: hotplate.dev
  names:
    categories:
    - hotplate
    kind: SoftwareDeployment
    plural: softwaredeployments
    singular: softwaredeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.run.number
      name: Run
      type: integer
    - jsonPath: .status.run.phase
      name: Phase
      type: string
    - jsonPath: .spec.managedBy.name
      name: Managed by
      type: string
    - jsonPath: .status.serverId
      name: Server
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Runs a SoftwareConfig on a server, and again whenever the config
          or its inputs change.
        properties:
          spec:
            description: Which config runs on which server, and with which inputs.
            properties:
              actions:
                description: 'When it runs: first (CREATE), after each change (UPDATE),
                  and before it or its server goes (DELETE). Default: CREATE and UPDATE.'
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
                  description: Values from a Secret, a ConfigMap or the outputs of
                    a Stack in the same namespace.
                  properties:
                    as:
                      description: The name to give the value, if not that of the
                        key.
                      nullable: true
                      type: string
                    key:
                      description: The one key or output to take. Without it, all
                        whose names are declared are taken.
                      nullable: true
                      type: string
                    kind:
                      description: The kind of the source. Values from a Secret are
                        sensitive.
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
                      description: Go on without the values if the source or the key
                        does not exist. Otherwise a value that it gave and no longer
                        gives is an error.
                      nullable: true
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: '`as` needs `key`'
                    rule: '!has(self.__as__) || has(self.key)'
                type: array
              killAfter:
                description: 'Ends a run that takes longer, with all its processes.
                  The run has then failed. Default: never.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                    && self.matches('[1-9]')
              managedBy:
                description: Set by Hotplate on the view of a Stack's own deployment,
                  or of a group's member. Editing or deleting a view runs nothing.
                nullable: true
                properties:
                  kind:
                    description: 'Default: Stack.'
                    enum:
                    - Stack
                    - SoftwareDeploymentGroup
                    - null
                    nullable: true
                    type: string
                  name:
                    description: The Stack or the group.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  resource:
                    description: The name under which that object's status lists it.
                    minLength: 1
                    type: string
                required:
                - name
                - resource
                type: object
              onSupersede:
                description: 'What a newer run does to one that is running. Wait lets
                  it go on until its timeout, and Cancel ends it at once. Default:
                  Wait.'
                enum:
                - Wait
                - Cancel
                - null
                nullable: true
                type: string
              rebootExitCode:
                description: After a run exits with this status, the server reboots
                  and the config runs again, five times at most.
                format: int32
                maximum: 255
                minimum: 1
                nullable: true
                type: integer
              retry:
                description: 'Repeats a run that has failed. Default: never.'
                nullable: true
                properties:
                  attempts:
                    description: How many runs there may be, the first included.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  backoff:
                    description: 'The pause before the second run. It doubles each
                      time, up to an hour. Default: 30s.'
                    maxLength: 24
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above zero, such as 90s, 10m or
                        1h30m
                      rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                        && self.matches('[1-9]')
                required:
                - attempts
                type: object
              server:
                description: Where to run it. A change runs CREATE on the new server,
                  and then DELETE on the old.
                nullable: true
                properties:
                  address:
                    description: The host name or IP address of a server that Hotplate
                      did not make.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  stackRef:
                    description: A server of a Stack in the same namespace.
                    nullable: true
                    properties:
                      name:
                        description: The Stack.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      resource:
                        description: The resource's path, as in the Stack's status.resources.
                        minLength: 1
                        type: string
                    required:
                    - name
                    - resource
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either stackRef or address
                  rule: has(self.stackRef) != has(self.address)
              ssh:
                description: Pushes each run over SSH. Without it, the server's agent
                  fetches the run.
                nullable: true
                properties:
                  addressType:
                    description: 'Which address of a Stack''s server to use. Default:
                      Public.'
                    enum:
                    - Public
                    - Private
                    - null
                    nullable: true
                    type: string
                  hostKey:
                    description: 'The server''s public key, or its SHA256: fingerprint.
                      Without it, the key first seen is pinned.'
                    nullable: true
                    type: string
                  ignoreCIDRs:
                    description: Ranges in which no address is used.
                    items:
                      type: string
                    type: array
                  port:
                    description: 'Default: 22.'
                    format: int32
                    maximum: 65535
                    minimum: 1
                    nullable: true
                    type: integer
                  secretRef:
                    description: The Secret with the private key.
                    properties:
                      key:
                        description: 'Its key. Default: ssh-privatekey, or else private_key.'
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
                    description: 'Who logs in: root, or a user who may sudo without
                      a password.'
                    minLength: 1
                    type: string
                required:
                - secretRef
                - user
                type: object
              timeout:
                description: 'How long a run may take before it is reported as overdue.
                  Default: 30m.'
                maxLength: 24
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                    && self.matches('[1-9]')
            type: object
            x-kubernetes-validations:
            - message: configRef and server are required
              rule: has(self.managedBy) || (has(self.configRef) && has(self.server))
            - message: managedBy cannot be added or removed
              rule: has(self.managedBy) == has(oldSelf.managedBy)
            - message: server.address needs ssh
              rule: '!has(self.server) || !has(self.server.address) || has(self.ssh)'
          status:
            default:
              observedGeneration: -1
            description: The latest run, and what came of it.
            nullable: true
            properties:
              agentVersion:
                description: The version of Hotplate's agent on the server. Absent
                  for another agent, and for one that is too old for run control.
                nullable: true
                type: string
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
                description: Whether spec.inputValues holds a null, or an integer
                  beyond 2^53. An Argo CD action would change such a value, and refuses
                  to run.
                type: boolean
              observedGeneration:
                description: The generation that this status is about; -1 until the
                  operator has seen the object.
                format: int64
                nullable: true
                type: integer
              outputs:
                description: The outputs that are not sensitive.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              run:
                description: The latest run.
                nullable: true
                properties:
                  action:
                    description: What the config sees as deploy_action.
                    enum:
                    - CREATE
                    - UPDATE
                    - DELETE
                    type: string
                  id:
                    description: The id that the guest knows it by.
                    type: string
                  number:
                    description: Counts this deployment's runs on this server, from
                      1.
                    format: int64
                    type: integer
                  phase:
                    description: Published until the guest takes it up, and Fetched
                      while it runs.
                    enum:
                    - Published
                    - Fetched
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                  retryAt:
                    description: When it is repeated, if it has failed and spec.retry
                      has attempts left.
                    nullable: true
                    type: string
                  unconfirmed:
                    description: It was cancelled or superseded after it had begun,
                      and the server has not said that it has ended.
                    type: boolean
                required:
                - action
                - id
                - number
                - phase
                type: object
              sensitive:
                description: Whether the config or an input is sensitive, so that
                  logs and outputs are only in Secrets.
                type: boolean
              serverId:
                description: The server's id in Nova, or its address.
                nullable: true
                type: string
              statusCode:
                description: The run's exit status.
                format: int64
                nullable: true
                type: integer
              stderr:
                description: The end of the run's standard error.
                nullable: true
                type: string
              stdout:
                description: The end of the run's standard output. `hotplate logs`
                  prints more.
                nullable: true
                type: string
              transport:
                description: 'How the latest run got to the server: Endpoint, TempURL
                  or SSH.'
                nullable: true
                type: string
              withheldOutputs:
                description: The outputs that are not shown here because they are
                  sensitive or large. `hotplate logs -o json` prints them.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: SoftwareDeployment
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
  name: stacks.hotplate.dev
spec:
  group: hotplate.dev
  names:
    categories:
    - hotplate
    kind: Stack
    plural: stacks
    singular: stack
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.totals.summary
      name: Resources
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drifted")].status
      name: Drifted
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The OpenStack resources and software deployments of one Heat
          (HOT) template.
        properties:
          spec:
            description: A Heat (HOT) template, and the values and cloud to run it
              with.
            properties:
              approval:
                default: Destructive
                description: Which plans wait for approvedPlan. Destructive holds
                  one that would replace, rebuild or delete something irreplaceable,
                  such as a server, volume, floating IP or generated secret.
                enum:
                - Never
                - Destructive
                - Always
                type: string
              approvedPlan:
                description: The status.plan.id to let through.
                nullable: true
                type: string
              cloud:
                description: The cloud to build on. May be left out when the template
                  makes nothing in a cloud.
                nullable: true
                properties:
                  cloudName:
                    description: The entry of clouds.yaml. May be left out when there
                      is only one.
                    nullable: true
                    type: string
                  region:
                    description: Overrides the region of clouds.yaml.
                    nullable: true
                    type: string
                  secretRef:
                    description: A Secret with the key clouds.yaml, and optionally
                      secure.yaml, clouds-public.yaml, cacert, cert and key.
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
                required:
                - secretRef
                type: object
              deletionPolicy:
                default: Delete
                description: Whether deleting the Stack deletes its resources. Retain
                  keeps them and the record, for a later Stack of this name.
                enum:
                - Delete
                - Retain
                type: string
              deletionProtection:
                description: While it is set, deleting the Stack touches nothing.
                  With the chart's admission policy, the delete is refused.
                type: boolean
              drift:
                default:
                  mode: Repair
                description: What to do about changes made outside Hotplate.
                properties:
                  ignore:
                    description: 'What may drift: RESOURCE, with all below it, or
                      RESOURCE.PROPERTY. `*` stands for any text.'
                    items:
                      type: string
                    type: array
                  mode:
                    default: Repair
                    description: Repair undoes drift, Report only shows it, and Ignore
                      does not look for it.
                    enum:
                    - Repair
                    - Report
                    - Ignore
                    type: string
                type: object
              environments:
                description: Heat environments, merged in order.
                items:
                  description: A Heat environment.
                  properties:
                    inline:
                      description: The environment's text. Paths in it resolve against
                        the root of the tree.
                      nullable: true
                      type: string
                    path:
                      description: A file of the tree.
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give either path or inline
                    rule: has(self.path) != has(self.inline)
                type: array
              files:
                additionalProperties:
                  type: string
                description: The files that the template and environments name, by
                  path or by URL.
                type: object
              filesFrom:
                description: More files, from ConfigMaps and Secrets. A later one
                  wins, and `files` wins over all.
                items:
                  description: Files from a ConfigMap or Secret in the same namespace.
                  properties:
                    items:
                      description: The keys to take, and their paths. Without it,
                        every key is a file of that name.
                      items:
                        properties:
                          key:
                            description: The key in the source.
                            type: string
                          path:
                            description: The file's path below the prefix, or its
                              URL.
                            type: string
                        required:
                        - key
                        - path
                        type: object
                      type: array
                    kind:
                      description: The kind of the source. Files from a Secret are
                        sensitive.
                      enum:
                      - ConfigMap
                      - Secret
                      type: string
                    name:
                      description: Its name.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    prefix:
                      description: The directory to put the files in.
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              guest:
                default:
                  transport: Auto
                description: How servers fetch their deployments and send their signals.
                properties:
                  transport:
                    default: Auto
                    description: Endpoint is the operator's guest endpoint, and TempURL
                      is Swift. Auto goes by the template and by what there is.
                    enum:
                    - Auto
                    - Endpoint
                    - TempURL
                    type: string
                  url:
                    description: Where this Stack's servers reach the guest endpoint,
                      if not at the operator's --guest-url.
                    nullable: true
                    pattern: ^https?://[^\s?#]+$
                    type: string
                type: object
              imports:
                additionalProperties:
                  description: 'A resource that exists: one in the cloud by its id,
                    or one of another Stack in this namespace.'
                  properties:
                    fromStack:
                      description: The Stack that has it, and that names it in spec.releases.
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    id:
                      description: Its id in the cloud.
                      maxLength: 1024
                      minLength: 1
                      nullable: true
                      type: string
                    resource:
                      description: Its path in that Stack.
                      maxLength: 1024
                      minLength: 1
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give either id, or fromStack and resource
                    rule: has(self.id) != has(self.fromStack) && has(self.fromStack)
                      == has(self.resource)
                description: Resource path to the existing resource that is managed
                  there, in place of a new one. An entry does nothing once the Stack
                  has its path.
                maxProperties: 1000
                type: object
              interval:
                default: 10m
                description: The time between drift checks.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                    && self.matches('[1-9]')
              onFailure:
                description: What follows an apply that fails or times out. Retry,
                  the default, tries it again; Rollback restores the last applied
                  revision.
                enum:
                - Retry
                - Rollback
                - null
                nullable: true
                type: string
              outputsSecretName:
                description: 'The Secret that gets every output, strings raw and the
                  rest as JSON. Default: NAME-outputs.'
                maxLength: 253
                minLength: 1
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              parameters:
                description: Parameter values. They win over all others.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              parametersFrom:
                description: Parameter values from other objects. A later one wins,
                  and all win over the environments.
                items:
                  description: Values from a Secret, a ConfigMap or the outputs of
                    a Stack in the same namespace.
                  properties:
                    as:
                      description: The name to give the value, if not that of the
                        key.
                      nullable: true
                      type: string
                    key:
                      description: The one key or output to take. Without it, all
                        whose names are declared are taken.
                      nullable: true
                      type: string
                    kind:
                      description: The kind of the source. Values from a Secret are
                        sensitive.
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
                      description: Go on without the values if the source or the key
                        does not exist. Otherwise a value that it gave and no longer
                        gives is an error.
                      nullable: true
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: '`as` needs `key`'
                    rule: '!has(self.__as__) || has(self.key)'
                type: array
              releases:
                additionalProperties:
                  properties:
                    toStack:
                      description: The Stack in this namespace that names the resource
                        in spec.imports.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - toStack
                  type: object
                description: Resource path to the Stack that imports it. The resource
                  leaves this template and is not deleted.
                maxProperties: 1000
                type: object
              renames:
                additionalProperties:
                  type: string
                description: Old resource path to new. Moves a resource in the record
                  without touching it.
                type: object
              replace:
                additionalProperties:
                  maxLength: 253
                  minLength: 1
                  type: string
                description: Resource path to token. A token that is new for its path
                  replaces that resource once, or all below that path.
                maxProperties: 200
                type: object
              rerun:
                additionalProperties:
                  maxLength: 253
                  minLength: 1
                  type: string
                description: Resource path to token. A token that is new for its path
                  runs that deployment once more, or all below that path.
                maxProperties: 200
                type: object
              stackName:
                description: 'OS::stack_name, and the name that the resources are
                  marked with. Immutable. Default: NAMESPACE-NAME.'
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              suspend:
                default: false
                description: Stops all work on the Stack, but not its deletion.
                type: boolean
              template:
                description: The text of the file at templatePath. May be left out
                  when files or filesFrom holds that file.
                nullable: true
                type: string
              templatePath:
                default: template.yaml
                description: Where the template is in the file tree. A path resolves
                  against the file that names it.
                type: string
              timeout:
                default: 60m
                description: How long applying a change may take. Waits for approval
                  do not count.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$')
                    && self.matches('[1-9]')
            type: object
            x-kubernetes-validations:
            - message: stackName cannot be added, changed or removed
              rule: has(self.stackName) == has(oldSelf.stackName) && (!has(self.stackName)
                || self.stackName == oldSelf.stackName)
          status:
            default:
              observedGeneration: -1
            description: What Hotplate last saw and did.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them;
                  and Drifted.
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
                description: Whether spec.parameters holds a null, or an integer beyond
                  2^53. An Argo CD action would change such a value, and refuses to
                  run.
                type: boolean
              hasTransfers:
                description: Whether the Stack has ever imported or released a resource.
                type: boolean
              history:
                description: The last ten applies, drift repairs included, newest
                  first.
                items:
                  properties:
                    approval:
                      description: The id of the plan that was approved for it.
                      nullable: true
                      type: string
                    changes:
                      description: Up to 20 steps of its plan, those that needed approval
                        first.
                      items:
                        description: One step of an apply.
                        properties:
                          action:
                            description: The action, as in a plan.
                            type: string
                          name:
                            description: The resource's path, such as group/0/server.
                            type: string
                          reason:
                            description: Why.
                            type: string
                          type:
                            description: The resource type.
                            type: string
                        required:
                        - action
                        - name
                        - reason
                        - type
                        type: object
                      type: array
                    finishedAt:
                      description: When it ended. Unset while it goes on.
                      nullable: true
                      type: string
                    message:
                      description: The first error.
                      nullable: true
                      type: string
                    outcome:
                      description: How it ended. Superseded means that a newer revision
                        took over, and Repaired that only drift called for it.
                      enum:
                      - Succeeded
                      - Failed
                      - RolledBack
                      - Superseded
                      - Repaired
                      - null
                      nullable: true
                      type: string
                    revision:
                      description: The revision that was applied.
                      type: string
                    startedAt:
                      description: When it began.
                      type: string
                    total:
                      default: 0
                      description: How many steps there were, listed or not.
                      format: int64
                      type: integer
                  required:
                  - revision
                  - startedAt
                  type: object
                type: array
              largeOutputs:
                description: The outputs that are only in the outputs Secret because
                  of their size.
                items:
                  type: string
                type: array
              lastAppliedRevision:
                description: The revision that was last applied in full.
                nullable: true
                type: string
              lastAttemptedRevision:
                description: A digest of the inputs last worked on, ConfigMaps, Secrets
                  and other Stacks' outputs included.
                nullable: true
                type: string
              lastHandledReconcile:
                description: The value of the hotplate.dev/reconcile annotation at
                  the last check that ran to its end.
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status is about; -1 until the
                  operator has seen the Stack.
                format: int64
                nullable: true
                type: integer
              outputs:
                description: The outputs that are not sensitive.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              plan:
                description: The plan that waits for approval, or else the last one
                  that changed anything.
                nullable: true
                properties:
                  changes:
                    description: Up to 100 steps, those that need approval first.
                    items:
                      description: One step of a plan.
                      properties:
                        action:
                          description: What is done. Use takes up an existing resource,
                            Import takes one under management, Release hands one to
                            another Stack, Forget leaves one in the cloud, and Restore
                            goes back to one whose replacement or deletion is unfinished.
                          enum:
                          - Create
                          - Use
                          - Move
                          - Update
                          - Rebuild
                          - Replace
                          - Delete
                          - Forget
                          - Restore
                          - Import
                          - Release
                          type: string
                        certain:
                          description: False when it hangs on a value that only the
                            apply will show.
                          type: boolean
                        dataLoss:
                          default: false
                          description: The step destroys a disk or a volume.
                          type: boolean
                        gated:
                          default: false
                          description: The step needs approval.
                          type: boolean
                        name:
                          description: The resource's path, such as group/0/server.
                          type: string
                        properties:
                          description: The properties that change.
                          items:
                            description: A property's value before and after, as JSON,
                              shortened, and masked if sensitive.
                            properties:
                              name:
                                description: The property.
                                type: string
                              new:
                                description: The value after.
                                type: string
                              old:
                                description: The value before.
                                type: string
                            required:
                            - name
                            - new
                            - old
                            type: object
                          type: array
                        reason:
                          description: Why.
                          type: string
                        type:
                          description: The resource type.
                          type: string
                      required:
                      - action
                      - certain
                      - name
                      - reason
                      - type
                      type: object
                    type: array
                  deferred:
                    description: The groups and provider templates whose members are
                      not known yet.
                    items:
                      type: string
                    type: array
                  id:
                    description: What to put in spec.approvedPlan. Set only when a
                      step needs approval.
                    nullable: true
                    type: string
                  total:
                    default: 0
                    description: How many steps there are, listed or not.
                    format: int64
                    type: integer
                type: object
              resources:
                description: 'Up to 200 resources: failed ones first, then those in
                  progress. Up to 50 groups and provider templates follow.'
                items:
                  properties:
                    id:
                      description: Its id in the cloud.
                      nullable: true
                      type: string
                    message:
                      description: What it waits for, or why it failed.
                      nullable: true
                      type: string
                    name:
                      description: Its path, such as group/0/server.
                      type: string
                    physicalName:
                      description: Its name in the cloud.
                      nullable: true
                      type: string
                    resources:
                      description: For a group or a provider template, how many resources
                        lie below it. Its state is the most urgent of theirs.
                      format: int64
                      nullable: true
                      type: integer
                    state:
                      description: Pending ones wait for what they depend on.
                      enum:
                      - Failed
                      - AwaitingApproval
                      - Deleting
                      - Creating
                      - Updating
                      - Pending
                      - Ready
                      type: string
                    transport:
                      description: How a server's guest is reached.
                      nullable: true
                      type: string
                    type:
                      description: The resource type.
                      type: string
                  required:
                  - name
                  - state
                  - type
                  type: object
                type: array
              sensitiveOutputs:
                description: The outputs that are only in the outputs Secret because
                  they are sensitive.
                items:
                  type: string
                type: array
              totals:
                description: How many resources there are, listed or not. Groups and
                  provider templates do not count.
                nullable: true
                properties:
                  failed:
                    description: Those that are Failed.
                    format: int64
                    type: integer
                  ready:
                    description: Those that are Ready.
                    format: int64
                    type: integer
                  summary:
                    description: READY/TOTAL.
                    type: string
                  total:
                    description: All resources.
                    format: int64
                    type: integer
                required:
                - failed
                - ready
                - summary
                - total
                type: object
              warnings:
                description: What is doubtful in the template, and outputs that could
                  not be computed.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: Stack
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: hotplate
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/version: 0.2.0
  name: hotplate
rules:
  - apiGroups: [hotplate.dev]
    resources: [stacks, softwareconfigs, softwaredeployments, softwaredeploymentgroups]
    verbs: [get, list, watch, patch, update]
  # A Stack's own deployments and a group's members are shown as objects.
  - apiGroups: [hotplate.dev]
    resources: [softwaredeployments]
    verbs: [create, delete, deletecollection]
  - apiGroups: [hotplate.dev]
    resources: [stacks/status, softwareconfigs/status, softwaredeployments/status, softwaredeploymentgroups/status]
    verbs: [get, patch, update]
  - apiGroups: [hotplate.dev]
    resources: [stacks/finalizers, softwareconfigs/finalizers, softwaredeployments/finalizers, softwaredeploymentgroups/finalizers]
    verbs: [update]
  # Credentials and inputs are read; records, mailboxes and outputs are written.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, update, delete, deletecollection]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hotplate-edit
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [hotplate.dev]
    resources: [stacks, softwareconfigs, softwaredeployments, softwaredeploymentgroups]
    verbs: [create, patch, update, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hotplate-view
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [hotplate.dev]
    resources: [stacks, softwareconfigs, softwaredeployments, softwaredeploymentgroups]
    verbs: [get, list, watch]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: hotplate
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/version: 0.2.0
  name: hotplate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hotplate}
subjects:
  - {kind: ServiceAccount, name: hotplate, namespace: "hotplate"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hotplate-leases
  namespace: "hotplate"
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hotplate-leases
  namespace: "hotplate"
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hotplate-leases}
subjects:
  - {kind: ServiceAccount, name: hotplate, namespace: "hotplate"}

---
apiVersion: v1
kind: Service
metadata:
  name: hotplate-guest
  namespace: "hotplate"
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
  ports:
    - {name: guest, port: 8080, targetPort: guest}

---
apiVersion: v1
kind: Service
metadata:
  name: hotplate-metrics
  namespace: "hotplate"
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hotplate
  namespace: "hotplate"
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/name: hotplate
      app.kubernetes.io/instance: "hotplate"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: hotplate
        app.kubernetes.io/name: hotplate
    spec:
      serviceAccountName: hotplate
      # Their variables, such as HOTPLATE_PORT, could be taken for settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "hotplate:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - operator
            - --lease-namespace=$(POD_NAMESPACE)
            - --log-format=json
            - --metrics-listen=0.0.0.0:9090
            - --guest-listen=0.0.0.0:8080
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: guest
              containerPort: 8080
            - name: metrics
              containerPort: 9090
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hotplate
              app.kubernetes.io/instance: "hotplate"
              app.kubernetes.io/component: operator
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: deletion-protection.hotplate.hotplate
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [hotplate.dev]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [stacks]
  validations:
    - expression: "!has(oldObject.spec.deletionProtection) || !oldObject.spec.deletionProtection"
      messageExpression: "'the Stack ' + oldObject.metadata.name + ' has spec.deletionProtection; unset that first'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: deletion-protection.hotplate.hotplate
  labels:
    app.kubernetes.io/name: hotplate
    app.kubernetes.io/instance: "hotplate"
    app.kubernetes.io/version: "0.2.0"
spec:
  policyName: deletion-protection.hotplate.hotplate
  validationActions: [Deny]
