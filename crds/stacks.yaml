---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
        description: The OpenStack resources and software deployments of one Heat (HOT) template.
        properties:
          spec:
            description: A Heat (HOT) template, and the values and cloud to run it with.
            properties:
              approval:
                default: Destructive
                description: >-
                  Which plans wait for approvedPlan. Destructive holds one that would replace,
                  rebuild or delete something irreplaceable, such as a server, volume, floating IP or
                  generated secret.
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
                description: >-
                  The cloud to build on. May be left out when the template makes nothing in a
                  cloud.
                nullable: true
                properties:
                  cloudName:
                    description: The entry of clouds.yaml. May be left out when there is only one.
                    nullable: true
                    type: string
                  region:
                    description: Overrides the region of clouds.yaml.
                    nullable: true
                    type: string
                  secretRef:
                    description: >-
                      A Secret with the key clouds.yaml, and optionally secure.yaml,
                      clouds-public.yaml, cacert, cert and key.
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
                description: >-
                  Whether deleting the Stack deletes its resources. Retain keeps them and the
                  record, for a later Stack of this name.
                enum:
                - Delete
                - Retain
                type: string
              deletionProtection:
                description: >-
                  While it is set, deleting the Stack touches nothing. With the chart's admission
                  policy, the delete is refused.
                type: boolean
              drift:
                default:
                  mode: Repair
                description: What to do about changes made outside Hotplate.
                properties:
                  ignore:
                    description: "What may drift: RESOURCE, with all below it, or RESOURCE.PROPERTY. `*` stands for any text."
                    items:
                      type: string
                    type: array
                  mode:
                    default: Repair
                    description: Repair undoes drift, Report only shows it, and Ignore does not look for it.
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
                      description: The environment's text. Paths in it resolve against the root of the tree.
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
                description: The files that the template and environments name, by path or by URL.
                type: object
              filesFrom:
                description: >-
                  More files, from ConfigMaps and Secrets. A later one wins, and `files` wins
                  over all.
                items:
                  description: Files from a ConfigMap or Secret in the same namespace.
                  properties:
                    items:
                      description: The keys to take, and their paths. Without it, every key is a file of that name.
                      items:
                        properties:
                          key:
                            description: The key in the source.
                            type: string
                          path:
                            description: The file's path below the prefix, or its URL.
                            type: string
                        required:
                        - key
                        - path
                        type: object
                      type: array
                    kind:
                      description: The kind of the source. Files from a Secret are sensitive.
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
                    description: >-
                      Endpoint is the operator's guest endpoint, and TempURL is Swift. Auto goes by
                      the template and by what there is.
                    enum:
                    - Auto
                    - Endpoint
                    - TempURL
                    type: string
                  url:
                    description: >-
                      Where this Stack's servers reach the guest endpoint, if not at the operator's
                      --guest-url.
                    nullable: true
                    pattern: ^https?://[^\s?#]+$
                    type: string
                type: object
              imports:
                additionalProperties:
                  description: "A resource that exists: one in the cloud by its id, or one of another Stack in this namespace."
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
                    rule: has(self.id) != has(self.fromStack) && has(self.fromStack) == has(self.resource)
                description: >-
                  Resource path to the existing resource that is managed there, in place of a new
                  one. An entry does nothing once the Stack has its path.
                maxProperties: 1000
                type: object
              interval:
                default: 10m
                description: The time between drift checks.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: >-
                    self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$') &&
                    self.matches('[1-9]')
              onFailure:
                description: >-
                  What follows an apply that fails or times out. Retry, the default, tries it
                  again; Rollback restores the last applied revision.
                enum:
                - Retry
                - Rollback
                - null
                nullable: true
                type: string
              outputsSecretName:
                description: "The Secret that gets every output, strings raw and the rest as JSON. Default: NAME-outputs."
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
                description: >-
                  Parameter values from other objects. A later one wins, and all win over the
                  environments.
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
              releases:
                additionalProperties:
                  properties:
                    toStack:
                      description: The Stack in this namespace that names the resource in spec.imports.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - toStack
                  type: object
                description: >-
                  Resource path to the Stack that imports it. The resource leaves this template
                  and is not deleted.
                maxProperties: 1000
                type: object
              renames:
                additionalProperties:
                  type: string
                description: Old resource path to new. Moves a resource in the record without touching it.
                type: object
              replace:
                additionalProperties:
                  maxLength: 253
                  minLength: 1
                  type: string
                description: >-
                  Resource path to token. A token that is new for its path replaces that resource
                  once, or all below that path.
                maxProperties: 200
                type: object
              rerun:
                additionalProperties:
                  maxLength: 253
                  minLength: 1
                  type: string
                description: >-
                  Resource path to token. A token that is new for its path runs that deployment
                  once more, or all below that path.
                maxProperties: 200
                type: object
              stackName:
                description: "OS::stack_name, and the name that the resources are marked with. Immutable. Default: NAMESPACE-NAME."
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              suspend:
                default: false
                description: Stops all work on the Stack, but not its deletion.
                type: boolean
              template:
                description: >-
                  The text of the file at templatePath. May be left out when files or filesFrom
                  holds that file.
                nullable: true
                type: string
              templatePath:
                default: template.yaml
                description: >-
                  Where the template is in the file tree. A path resolves against the file that
                  names it.
                type: string
              timeout:
                default: 60m
                description: How long applying a change may take. Waits for approval do not count.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration above zero, such as 90s, 10m or 1h30m
                  rule: >-
                    self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,7}s)?$') &&
                    self.matches('[1-9]')
            type: object
            x-kubernetes-validations:
            - message: stackName cannot be added, changed or removed
              rule: >-
                has(self.stackName) == has(oldSelf.stackName) && (!has(self.stackName) ||
                self.stackName == oldSelf.stackName)
          status:
            description: What Hotplate last saw and did.
            nullable: true
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them; and Drifted.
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
                  Whether spec.parameters holds a null, or an integer beyond 2^53. An Argo CD
                  action would change such a value, and refuses to run.
                type: boolean
              hasTransfers:
                description: Whether the Stack has ever imported or released a resource.
                type: boolean
              history:
                description: The last ten applies, drift repairs included, newest first.
                items:
                  properties:
                    approval:
                      description: The id of the plan that was approved for it.
                      nullable: true
                      type: string
                    changes:
                      description: Up to 20 steps of its plan, those that needed approval first.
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
                      description: >-
                        How it ended. Superseded means that a newer revision took over, and Repaired
                        that only drift called for it.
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
                description: The outputs that are only in the outputs Secret because of their size.
                items:
                  type: string
                type: array
              lastAppliedRevision:
                description: The revision that was last applied in full.
                nullable: true
                type: string
              lastAttemptedRevision:
                description: >-
                  A digest of the inputs last worked on, ConfigMaps, Secrets and other Stacks'
                  outputs included.
                nullable: true
                type: string
              lastHandledReconcile:
                description: >-
                  The value of the hotplate.dev/reconcile annotation at the last check that ran
                  to its end.
                nullable: true
                type: string
              observedGeneration:
                description: >-
                  The generation that this status is about; -1 until the operator has seen the
                  Stack.
                format: int64
                nullable: true
                type: integer
              outputs:
                description: The outputs that are not sensitive.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              plan:
                description: The plan that waits for approval, or else the last one that changed anything.
                nullable: true
                properties:
                  changes:
                    description: Up to 100 steps, those that need approval first.
                    items:
                      description: One step of a plan.
                      properties:
                        action:
                          description: >-
                            What is done. Use takes up an existing resource, Import takes one under
                            management, Release hands one to another Stack, Forget leaves one in the cloud, and
                            Restore goes back to one whose replacement or deletion is unfinished.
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
                          description: False when it hangs on a value that only the apply will show.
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
                            description: >-
                              A property's value before and after, as JSON, shortened, and masked if
                              sensitive.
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
                    description: The groups and provider templates whose members are not known yet.
                    items:
                      type: string
                    type: array
                  id:
                    description: What to put in spec.approvedPlan. Set only when a step needs approval.
                    nullable: true
                    type: string
                  total:
                    default: 0
                    description: How many steps there are, listed or not.
                    format: int64
                    type: integer
                type: object
              resources:
                description: "Up to 200 resources: failed ones first, then those in progress. Up to 50 groups and provider templates follow."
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
                      description: >-
                        For a group or a provider template, how many resources lie below it. Its state
                        is the most urgent of theirs.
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
                description: The outputs that are only in the outputs Secret because they are sensitive.
                items:
                  type: string
                type: array
              totals:
                description: >-
                  How many resources there are, listed or not. Groups and provider templates do
                  not count.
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
                description: What is doubtful in the template, and outputs that could not be computed.
                items:
                  type: string
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Stack
        type: object
    served: true
    storage: true
    subresources:
      status: {}
