tosca_definitions_version: cloudify_dsl_1_3
description: Version 3 of the plugin, with servers that scale together with their ports and addresses.
imports: ["plugin:cloudify-openstack-plugin"]
inputs:
  count: {default: 1}
  cidr: {default: 10.30.0.0/24}
node_templates:
  outside:
    type: cloudify.nodes.openstack.Network
    properties: {use_external_resource: true, resource_config: {name: public}}
  router:
    type: cloudify.nodes.openstack.Router
    relationships: [{type: cloudify.relationships.connected_to, target: outside}]
  inside:
    type: cloudify.nodes.openstack.Network
    properties: {resource_config: {name: inside, kwargs: {mtu: 1300}}}
  subnet:
    type: cloudify.nodes.openstack.Subnet
    properties: {resource_config: {cidr: {get_input: cidr}, ip_version: 4}}
    relationships:
      - {type: cloudify.relationships.contained_in, target: inside}
      - {type: cloudify.relationships.openstack.subnet_connected_to_router, target: router}
  firewall:
    type: cloudify.nodes.openstack.SecurityGroup
    properties:
      security_group_rules:
        - {direction: ingress, protocol: tcp, port_range_min: 22, port_range_max: 22, remote_ip_prefix: 0.0.0.0/0}
  address:
    type: cloudify.nodes.openstack.FloatingIP
    relationships: [{type: cloudify.relationships.connected_to, target: outside}]
  port:
    type: cloudify.nodes.openstack.Port
    relationships:
      - {type: cloudify.relationships.connected_to, target: inside}
      - {type: cloudify.relationships.openstack.port_connected_to_subnet, target: subnet}
      - {type: cloudify.relationships.openstack.port_connected_to_security_group, target: firewall}
      - {type: cloudify.relationships.openstack.port_connected_to_floating_ip, target: address}
  worker:
    type: cloudify.nodes.openstack.Server
    properties:
      resource_config: {name: worker, image_id: tiny, flavor_id: m1.tiny}
    relationships:
      - {type: cloudify.relationships.openstack.server_connected_to_port, target: port}
groups:
  workers: {members: [worker, port, address]}
policies:
  scale:
    type: cloudify.policies.scaling
    properties: {default_instances: {get_input: count}}
    targets: [workers]
outputs:
  addresses: {value: {get_attributes_list: [address, floating_ip_address]}}
