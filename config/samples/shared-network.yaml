# One Stack owns a network, and two others build on its outputs. Apply and delete them in any order:
# the two wait until the network is there, and the network stays until both are gone.
apiVersion: hotplate.dev/v1alpha1
kind: Stack
metadata:
  name: shared
spec:
  cloud:
    secretRef: {name: openstack}
  template: |
    heat_template_version: 2021-04-16

    resources:
      network:
        type: OS::Neutron::Net
      subnet:
        type: OS::Neutron::Subnet
        properties: {network: {get_resource: network}, cidr: 10.45.0.0/24}

    outputs:
      subnet: {value: {get_resource: subnet}}
      cidr: {value: {get_attr: [subnet, cidr]}}
---
# A database that takes connections from the shared subnet alone.
apiVersion: hotplate.dev/v1alpha1
kind: Stack
metadata:
  name: database
spec:
  cloud:
    secretRef: {name: openstack}
  parameters:
    image: debian-stock
    flavor: m1.tiny
  parametersFrom:
    - {kind: Stack, name: shared}
  template: |
    heat_template_version: 2021-04-16

    parameters:
      image: {type: string}
      flavor: {type: string}
      subnet: {type: string}
      cidr: {type: string}

    resources:
      firewall:
        type: OS::Neutron::SecurityGroup
        properties:
          rules:
            - {protocol: tcp, port_range_min: 5432, port_range_max: 5432, remote_ip_prefix: {get_param: cidr}}
      server:
        type: OS::Nova::Server
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          networks: [{subnet: {get_param: subnet}}]
          security_groups: [{get_resource: firewall}]

    outputs:
      address: {value: {get_attr: [server, first_address]}}
---
# It takes only the outputs that its template declares as parameters.
apiVersion: hotplate.dev/v1alpha1
kind: Stack
metadata:
  name: application
spec:
  cloud:
    secretRef: {name: openstack}
  parameters:
    image: debian-stock
    flavor: m1.tiny
  parametersFrom:
    - {kind: Stack, name: shared}
  template: |
    heat_template_version: 2021-04-16

    parameters:
      image: {type: string}
      flavor: {type: string}
      subnet: {type: string}

    resources:
      server:
        type: OS::Nova::Server
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          networks: [{subnet: {get_param: subnet}}]

    outputs:
      address: {value: {get_attr: [server, first_address]}}
