tosca_definitions_version: cloudify_dsl_1_3
description: An application whose operations are scripts.
imports: [types.yaml]
node_templates:
  host:
    type: sample.SmallServer
    properties: {image: debian-stock, management_network_name: private}
  application:
    type: sample.Application
    properties: {port: 9000}
    relationships:
      - {type: cloudify.relationships.contained_in, target: host}
