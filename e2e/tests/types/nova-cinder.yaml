resources:
  key:
    type: OS::Nova::KeyPair
    properties: {name: first, save_private_key: true}
    cloud: compute /os-keypairs/$id
    shows: {name: first, type: ssh}
    tamper: [DELETE, ""]
    replace: {properties: {name: second}, shows: {name: second}}
  group:
    type: OS::Nova::ServerGroup
    properties: {name: apart, rules: {max_server_per_host: 2}}
    cloud: compute /os-server-groups/$id
    shows: {name: apart, policy: anti-affinity, rules: {max_server_per_host: 2}}
    replace: {properties: {rules: {max_server_per_host: 3}}, shows: {rules: {max_server_per_host: 3}}}
  server:
    type: OS::Nova::Server
    properties:
      name: one
      image: tiny
      flavor: m1.tiny
      key_name: {get_resource: key}
      networks: [{network: private}]
      scheduler_hints: {group: {get_resource: group}}
      metadata: {count: 1, colour: red}
      config_drive: true
    cloud: compute /servers/$id
    shows:
      name: one
      status: ACTIVE
      key_name: first
      server_groups: [$group]
      config_drive: "True"
      metadata: {count: "1", colour: red}
    attributes: {name: one, tags: []}
    tamper: [POST, /servers/$id/metadata, {metadata: {colour: blue}}]
    update:
      properties: {name: two, metadata: {count: 2}}
      shows: {name: two, metadata: {count: "2", colour: null}}
    replace: {shows: {key_name: second}}
  volume:
    type: OS::Cinder::Volume
    properties: {name: data, size: 1, metadata: {colour: red}, read_only: false}
    cloud: block-storage /volumes/$id
    shows: {name: data, size: 1, status: in-use, metadata: {colour: red}}
    attributes: {size: "1", display_name: data, status: in-use, bootable: "false", encrypted: "False"}
    tamper: [PUT, "", {volume: {name: other}}]
    update:
      properties: {size: 2, description: more, metadata: {}, read_only: true}
      shows: {size: 2, description: more, metadata: {colour: null, readonly: "True"}}
    replace: {properties: {image: tiny}, shows: {bootable: "true"}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}, mountpoint: vdb}
    cloud: compute /servers/$server/os-volume_attachments/$volume
    shows: {serverId: $server, volumeId: $volume}
    tamper: [DELETE, ""]
    replace: {}
