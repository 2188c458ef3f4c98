node_types:
  sample.SmallServer:
    derived_from: cloudify.openstack.nodes.Server
    properties:
      image: {default: tiny}
      flavor: {default: m1.tiny}
  sample.Application:
    derived_from: cloudify.nodes.ApplicationModule
    properties:
      port: {default: 8080}
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/note.sh
          inputs:
            line: {default: created}
        start:
          implementation: scripts/note.sh
          inputs:
            line: {default: {concat: ["started on ", {get_property: [SELF, port]}]}}
