"""A Stack with one of each common type, and the changes that take it through its life."""

from collections import Counter

from .namespace import Namespace
from .objects import Object
from .project import Project
from .waiting import eventually

TEMPLATE = """
heat_template_version: 2021-04-16
parameters:
  label: {type: string, default: one}
  size: {type: number, default: 1}
  script: {type: string, default: first}
resources:
  net: {type: OS::Neutron::Net, properties: {name: {get_param: label}}}
  subnet:
    type: OS::Neutron::Subnet
    properties: {name: {get_param: label}, network: {get_resource: net}, cidr: 10.9.0.0/24}
  router:
    type: OS::Neutron::Router
    properties: {name: {get_param: label}, external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  group:
    type: OS::Neutron::SecurityGroup
    properties:
      rules: [{protocol: tcp, port_range_min: {get_param: size}, port_range_max: 22}]
  port:
    type: OS::Neutron::Port
    properties:
      name: {get_param: label}
      network: {get_resource: net}
      security_groups: [{get_resource: group}]
  address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public, port_id: {get_resource: port}}
  key: {type: OS::Nova::KeyPair, properties: {name: tier, save_private_key: true}}
  server:
    type: OS::Nova::Server
    properties:
      image: tiny
      flavor: m1.tiny
      key_name: {get_resource: key}
      networks: [{port: {get_resource: port}}, {subnet: {get_resource: subnet}}]
      metadata: {label: {get_param: label}}
      user_data_format: RAW
      user_data: {get_param: script}
  volume: {type: OS::Cinder::Volume, properties: {name: {get_param: label}, size: 1}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
  bucket: {type: OS::Swift::Container}
"""

# The parameters after a create, an update in place, and a replacement of the server.
STAGES: list[dict[str, object]] = [
    {"label": "one", "size": 1, "script": "first"},
    {"label": "two", "size": 2, "script": "first"},
    {"label": "two", "size": 2, "script": "second"},
]

_KINDS = "networks subnets routers security_groups floatingips keypairs servers volumes containers"
# The ports are the router's, the template's and the server's own.
_ONE_OF_EACH = dict.fromkeys(_KINDS.split(), 1) | {"ports": 3}


def apply(ns: Namespace, stage: int) -> Object:
    return ns.stack("tier", TEMPLATE, parameters=STAGES[stage], approval="Never")


def census(project: Project) -> dict[str, int]:
    return dict(Counter(item.kind for item in project.leftovers()))


def assert_whole(stack: Object, project: Project, stage: int) -> None:
    """The cloud holds exactly one of each resource, joined up as the template says."""
    eventually(
        lambda: census(project) == _ONE_OF_EACH, lambda: f"one of each, not {census(project)}"
    )
    server = project.server(stack.id("server"))
    assert (server["status"], server["metadata"]["label"]) == ("ACTIVE", STAGES[stage]["label"])
    attached = [volume["id"] for volume in server["os-extended-volumes:volumes_attached"]]
    assert attached == [stack.id("volume")]
    ports = project.get("network", f"/ports?device_id={server['id']}")["ports"]
    assert len(ports) == 2 and stack.id("port") in [port["id"] for port in ports]
    address = project.get("network", f"/floatingips/{stack.id('address')}")["floatingip"]
    assert address["port_id"] == stack.id("port")
    rules = project.get("network", f"/security-group-rules?security_group_id={stack.id('group')}")
    ingress = [r for r in rules["security_group_rules"] if r["direction"] == "ingress"]
    assert [rule["port_range_min"] for rule in ingress] == [STAGES[stage]["size"]]
