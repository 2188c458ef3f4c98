tosca_definitions_version: cloudify_dsl_1_3
description: A server with a volume and a floating IP, on a network that exists already.
imports:
  - plugin:cloudify-openstack-plugin
  - types.yaml
inputs:
  network: {description: The network to join.}
  password: {default: not-for-printing}
node_templates:
  network:
    type: cloudify.openstack.nodes.Network
    properties:
      use_external_resource: true
      resource_id: {get_input: network}
      openstack_config: {username: demo, password: {get_input: password}}
  firewall:
    type: cloudify.openstack.nodes.SecurityGroup
    properties:
      use_external_resource: true
      create_if_missing: true
      resource_id: web
      disable_default_egress_rules: true
      rules: [{port: 443}]
  key:
    type: cloudify.openstack.nodes.KeyPair
    properties: {private_key_path: ~/.ssh/web.pem}
  address:
    type: cloudify.openstack.nodes.FloatingIP
    properties:
      floatingip: {floating_network_name: public}
  host:
    type: sample.SmallServer
    relationships:
      - {type: cloudify.relationships.connected_to, target: network}
      - {type: cloudify.openstack.server_connected_to_keypair, target: key}
      - {type: cloudify.openstack.server_connected_to_security_group, target: firewall}
      - {type: cloudify.openstack.server_connected_to_floating_ip, target: address}
  data:
    type: cloudify.openstack.nodes.Volume
    properties:
      resource_id: data
      volume: {size: 2}
    relationships:
      - {type: cloudify.openstack.volume_attached_to_server, target: host}
outputs:
  host:
    value:
      id: {get_attribute: [host, external_id]}
      name: {get_attribute: [host, external_name]}
      type: {get_attribute: [host, external_type]}
      url: {concat: ["https://", {get_attribute: [address, floating_ip_address]}]}
