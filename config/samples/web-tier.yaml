# Two web servers behind a load balancer that terminates TLS and has a name in DNS.
# It needs Octavia, Barbican and Designate, and a certificate:
#   kubectl create secret tls shop-tls --cert=shop.crt --key=shop.key
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-templates
data:
  # One server, and its place in the load balancer's pool.
  member.yaml: |
    heat_template_version: 2021-04-16

    parameters:
      image: {type: string}
      flavor: {type: string}
      subnet: {type: string}
      firewall: {type: string}
      pool: {type: string}
      server_group: {type: string, default: fixed}

    resources:
      server:
        type: OS::Nova::Server
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          networks: [{subnet: {get_param: subnet}}]
          security_groups: [{get_param: firewall}]
          metadata: {metering.server_group: {get_param: server_group}}
          user_data_format: RAW
          user_data: |
            #!/bin/sh
            mkdir -p /srv/shop && hostname > /srv/shop/index.html
            systemd-run --property DynamicUser=yes python3 -m http.server --directory /srv/shop 8080
      member:
        type: OS::Octavia::PoolMember
        properties:
          pool: {get_param: pool}
          subnet: {get_param: subnet}
          address: {get_attr: [server, first_address]}
          protocol_port: 8080
---
apiVersion: hotplate.dev/v1alpha1
kind: Stack
metadata:
  name: shop
spec:
  cloud:
    secretRef: {name: openstack}
  parameters:
    image_name: debian-stock   # a pattern, such as "debian-13*"
    external_network: public
    domain: shop.example.org.
  parametersFrom:
    - {kind: Secret, name: shop-tls, key: tls.crt, as: tls_crt}
    - {kind: Secret, name: shop-tls, key: tls.key, as: tls_key}
  filesFrom:
    - {kind: ConfigMap, name: shop-templates}
  template: |
    heat_template_version: 2021-04-16

    parameters:
      image_name: {type: string}
      external_network: {type: string}
      domain: {type: string}
      tls_crt: {type: string}
      tls_key: {type: string, hidden: true}

    resources:
      image:
        type: Hotplate::Glance::ImageLookup
        properties: {name: {get_param: image_name}, most_recent: true}
      flavor:
        type: Hotplate::Nova::FlavorLookup
        properties: {min_vcpus: 1, min_ram: 1024}

      network:
        type: OS::Neutron::Net
      subnet:
        type: OS::Neutron::Subnet
        properties: {network: {get_resource: network}, cidr: 10.43.0.0/24}
      router:
        type: OS::Neutron::Router
        properties:
          external_gateway_info: {network: {get_param: external_network}}
      uplink:
        type: OS::Neutron::RouterInterface
        properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
      firewall:
        type: OS::Neutron::SecurityGroup
        properties:
          rules:
            - {protocol: tcp, port_range_min: 8080, port_range_max: 8080, remote_ip_prefix: 10.43.0.0/24}

      certificate:
        type: OS::Barbican::Secret
        properties: {secret_type: certificate, payload: {get_param: tls_crt}}
      private_key:
        type: OS::Barbican::Secret
        properties: {secret_type: private, payload: {get_param: tls_key}}
      tls:
        type: OS::Barbican::CertificateContainer
        properties:
          certificate_ref: {get_resource: certificate}
          private_key_ref: {get_resource: private_key}

      balancer:
        type: OS::Octavia::LoadBalancer
        properties: {vip_subnet: {get_resource: subnet}}
      listener:
        type: OS::Octavia::Listener
        properties:
          loadbalancer: {get_resource: balancer}
          protocol: TERMINATED_HTTPS
          protocol_port: 443
          default_tls_container_ref: {get_resource: tls}
      pool:
        type: OS::Octavia::Pool
        properties: {listener: {get_resource: listener}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
      address:
        type: OS::Neutron::FloatingIP
        depends_on: uplink
        properties:
          floating_network: {get_param: external_network}
          port_id: {get_attr: [balancer, vip_port_id]}

      zone:
        type: OS::Designate::Zone
        properties: {name: {get_param: domain}, email: hostmaster@example.org}
      www:
        type: OS::Designate::RecordSet
        properties:
          zone: {get_resource: zone}
          name: www
          type: A
          records: [{get_attr: [address, floating_ip_address]}]

      servers:
        type: OS::Heat::ResourceGroup
        properties:
          count: 2
          resource_def:
            type: member.yaml
            properties:
              image: {get_resource: image}
              flavor: {get_resource: flavor}
              subnet: {get_resource: subnet}
              firewall: {get_resource: firewall}
              pool: {get_resource: pool}

    outputs:
      host: {value: {list_join: [., [www, {get_param: domain}]]}}
      address: {value: {get_attr: [address, floating_ip_address]}}
      # These are for autoscaling.yaml.
      image: {value: {get_resource: image}}
      flavor: {value: {get_resource: flavor}}
      subnet: {value: {get_resource: subnet}}
      firewall: {value: {get_resource: firewall}}
      pool: {value: {get_resource: pool}}
