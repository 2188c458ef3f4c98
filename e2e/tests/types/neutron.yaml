# The common types. The replacements are those that must hand something over.
resources:
  net:
    type: OS::Neutron::Net
    properties: {name: front, tags: [a], value_specs: {mtu: 1400}}
    cloud: network /networks/$id
    shows: {name: front, tags: [a], mtu: 1400}
    attributes: {mtu: 1400, subnets: [$subnet]}
    tamper: [PUT, "", {network: {mtu: 1300}}]
    update:
      properties: {name: back, tags: [b, c], value_specs: {mtu: 1350}}
      shows: {name: back, tags: [b, c], mtu: 1350}
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network_id: {get_resource: net}
      cidr: 10.7.0.9/24
      dns_nameservers: [192.0.2.2, 192.0.2.1]
    cloud: network /subnets/$id
    shows: {network_id: $net, cidr: 10.7.0.0/24, dns_nameservers: [192.0.2.2, 192.0.2.1]}
    attributes: {gateway_ip: 10.7.0.1}
    tamper: [PUT, "", {subnet: {dns_nameservers: []}}]
    update:
      properties:
        dns_nameservers: null
        host_routes: [{destination: 10.9.0.0/16, nexthop: 10.7.0.2}]
      shows: {dns_nameservers: [], host_routes: [{destination: 10.9.0.0/16}]}
  router:
    type: OS::Neutron::Router
    properties: {name: edge, external_gateway_info: {network: public}}
    cloud: network /routers/$id
    shows: {name: edge, external_gateway_info: {enable_snat: true}}
    tamper: [PUT, "", {router: {name: other}}]
    update: {properties: {name: border}, shows: {name: border}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
    cloud: network /ports?device_id=$router&network_id=$net
    link: true
    shows: {items: [{fixed_ips: [{ip_address: 10.7.0.1}]}]}
  group:
    type: OS::Neutron::SecurityGroup
    properties:
      description: for the web
      rules:
        - {protocol: tcp, port_range_min: 1, port_range_max: 65535, remote_ip_prefix: 0.0.0.0/0}
        - {protocol: icmp, remote_mode: remote_group_id}
    cloud: network /security-group-rules?security_group_id=$id
    link: true
    shows:
      items:
        - {protocol: tcp}
        - {protocol: icmp, remote_group_id: $id}
        - {direction: egress, ethertype: IPv4}
        - {direction: egress, ethertype: IPv6}
        - {id: $rule}
    tamper:
      - POST
      - /security-group-rules
      - {security_group_rule: {security_group_id: $id, direction: ingress, protocol: gre}}
    update:
      properties: {rules: [{protocol: icmp}], default_egress_rules: false}
      shows: {items: [{protocol: icmp, remote_group_id: null}, {id: $rule}]}
  rule:
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: group}
      protocol: udp
      port_range_min: 53
      port_range_max: 53
    cloud: network /security-group-rules/$id
    shows: {protocol: udp, port_range_min: 53, direction: ingress}
    tamper: [DELETE, ""]
    replace: {properties: {description: the same rule in other words}}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: net}
      fixed_ips: [{subnet_id: {get_resource: subnet}, ip_address: 10.7.0.20}]
      security_groups: [{get_resource: group}]
    cloud: network /ports/$id
    shows: {fixed_ips: [{ip_address: 10.7.0.20}], security_groups: [$group]}
    attributes: {subnets: [{cidr: 10.7.0.0/24}], network: {name: front}}
    tamper: [PUT, "", {port: {security_groups: [], port_security_enabled: false}}]
    update:
      properties: {allowed_address_pairs: [{ip_address: 10.7.0.99}]}
      shows: {allowed_address_pairs: [{ip_address: 10.7.0.99}]}
    replace:
      properties: {mac_address: "FA:16:3E:00:00:07"}
      shows: {mac_address: "fa:16:3e:00:00:07"}
  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public}
    cloud: network /floatingips/$id
    shows: {project_id: $project}
    attributes: {port_id: $port}
  association:
    type: OS::Neutron::FloatingIPAssociation
    properties: {floatingip_id: {get_resource: address}, port_id: {get_resource: port}}
    cloud: network /floatingips/$address
    link: true
    shows: {port_id: $port, fixed_ip_address: 10.7.0.20}
    tamper: [PUT, "", {floatingip: {port_id: null}}]
