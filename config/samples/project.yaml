# A project with two users, a group, roles and quotas. It needs an administrator's login.
apiVersion: hotplate.dev/v1alpha1
kind: Stack
metadata:
  name: project
spec:
  cloud:
    secretRef: {name: openstack-admin}
  parameters:
    team: storefront
    servers: 10
  template: |
    heat_template_version: 2021-04-16

    parameters:
      team: {type: string}
      servers: {type: number}

    resources:
      project:
        type: OS::Keystone::Project
        properties:
          name: {get_param: team}
          description: Managed by Hotplate

      developers:
        type: OS::Keystone::Group
        properties:
          name: {list_join: ["-", [{get_param: team}, developers]]}
          roles:
            - {role: member, project: {get_resource: project}}

      deployer_password:
        type: OS::Heat::RandomString
      deployer:
        type: OS::Keystone::User
        properties:
          name: {list_join: ["-", [{get_param: team}, deployer]]}
          password: {get_attr: [deployer_password, value]}
          default_project: {get_resource: project}
          groups: [{get_resource: developers}]

      auditor_password:
        type: OS::Heat::RandomString
      auditor:
        type: OS::Keystone::User
        properties:
          name: {list_join: ["-", [{get_param: team}, auditor]]}
          password: {get_attr: [auditor_password, value]}
          roles:
            - {role: reader, project: {get_resource: project}}

      compute_quota:
        type: OS::Nova::Quota
        properties:
          project: {get_resource: project}
          instances: {get_param: servers}
          cores: 40
          ram: 81920
      volume_quota:
        type: OS::Cinder::Quota
        properties:
          project: {get_resource: project}
          volumes: 20
          gigabytes: 500
      network_quota:
        type: OS::Neutron::Quota
        properties:
          project: {get_resource: project}
          floatingip: 4

    outputs:
      project_id:
        value: {get_resource: project}
      deployer_password:              # sensitive, so only in the Secret project-outputs
        value: {get_attr: [deployer_password, value]}
      auditor_password:
        value: {get_attr: [auditor_password, value]}
