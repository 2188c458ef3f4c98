---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: >-
          Runs a SoftwareConfig on a server, and again whenever the config or its inputs
          change.
        properties:
          spec:
            description: Which config runs on which server, and with which inputs.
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
              managedBy:
                description: >-
                  Set by Hotplate on the view of a Stack's own deployment, or of a group's
                  member. Editing or deleting a view runs nothing.
                nullable: true
                properties:
                  kind:
                    description: "Default: Stack."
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
              server:
                description: >-
                  Where to run it. A change runs CREATE on the new server, and then DELETE on the
                  old.
                nullable: true
                properties:
                  address:
                    description: The host name or IP address of a server that Hotplate did not make.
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
            type: object
            x-kubernetes-validations:
            - message: configRef and server are required
              rule: has(self.managedBy) || (has(self.configRef) && has(self.server))
            - message: managedBy cannot be added or removed
              rule: has(self.managedBy) == has(oldSelf.managedBy)
            - message: server.address needs ssh
              rule: "!has(self.server) || !has(self.server.address) || has(self.ssh)"
          status:
            description: The latest run, and what came of it.
            nullable: true
            properties:
              agentVersion:
                description: >-
                  The version of Hotplate's agent on the server. Absent for another agent, and
                  for one that is too old for run control.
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
                description: >-
                  Whether spec.inputValues holds a null, or an integer beyond 2^53. An Argo CD
                  action would change such a value, and refuses to run.
                type: boolean
              observedGeneration:
                description: >-
                  The generation that this status is about; -1 until the operator has seen the
                  object.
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
                    description: Counts this deployment's runs on this server, from 1.
                    format: int64
                    type: integer
                  phase:
                    description: Published until the guest takes it up, and Fetched while it runs.
                    enum:
                    - Published
                    - Fetched
                    - Succeeded
                    - Failed
                    - Cancelled
                    type: string
                  retryAt:
                    description: When it is repeated, if it has failed and spec.retry has attempts left.
                    nullable: true
                    type: string
                  unconfirmed:
                    description: >-
                      It was cancelled or superseded after it had begun, and the server has not said
                      that it has ended.
                    type: boolean
                required:
                - action
                - id
                - number
                - phase
                type: object
              sensitive:
                description: >-
                  Whether the config or an input is sensitive, so that logs and outputs are only
                  in Secrets.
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
                description: The end of the run's standard output. `hotplate logs` prints more.
                nullable: true
                type: string
              transport:
                description: "How the latest run got to the server: Endpoint, TempURL or SSH."
                nullable: true
                type: string
              withheldOutputs:
                description: >-
                  The outputs that are not shown here because they are sensitive or large.
                  `hotplate logs -o json` prints them.
                items:
                  type: string
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: SoftwareDeployment
        type: object
    served: true
    storage: true
    subresources:
      status: {}
