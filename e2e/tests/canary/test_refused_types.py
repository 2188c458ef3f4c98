"""No secret shows when a resource of any type is refused, by the cloud or by its schema."""

import json
import re

import pytest
from tests.canary.scene import LINE, MASK, TABLE, WORD, is_write, joined

from harness import lab
from harness.fault_proxy import Reply
from harness.hot import resource, template


def documented_types():
    """For each type in the reference, its properties as (kind, is required, constraints)."""
    page = (lab.REPOSITORY / "docs/types.md").read_text()
    row = r"^\| `([^`.\[]+)` \| ([^|]+) \| ([^|]*) \| (?:update|replace|refused) \| (.*) \|$"
    return {
        name: {
            key: (kind, default == "required", rule)
            for key, kind, default, rule in re.findall(row, section, re.MULTILINE)
        }
        for name, section in re.findall(r"^## (\S+::\S+)\n(.*?)(?=^## |\Z)", page, re.M | re.S)
    }


TYPES = documented_types()
CLOUD_TYPES = [name for name in TYPES if name.startswith("OS::") and "::Heat::" not in name]
# Each resource refers to an id of its own, or one would wait for another that never comes.
MADE_UP = "00000000-0000-4000-8000-00000000"
SOME_ID = f"{MADE_UP}9999"
REFERENCE = re.compile(r"\*\w+\.\w+\*")
WORD_TABLE = {"map_replace": [{"a": LINE}, {"keys": {"a": WORD}}]}
ROLES = {"roles": [{"role": "$ref", "project": SOME_ID}]}
# What these refer to is looked for in a whole list, and its absence stops a Stack before any step.
LISTED = ("cinder-encryptedvolumetype", "cinder-qosassociation", "magnum-cluster")
# What the reference cannot tell: which properties need or exclude each other, and which plain
# strings are ids or addresses. None leaves one out.
PARTICULAR = {
    "OS::Aodh::CompositeAlarm": {"composite_rule": {"operator": "or", "rules": [TABLE, TABLE]}},
    "OS::Barbican::Order": {"bit_length": 256, "algorithm": "aes"}
    | dict.fromkeys(("pass_phrase", "subject_dn", "ca_id", "profile", "request_data")),
    "OS::Manila::ShareNetwork": {"nova_network": None},
    "OS::Manila::ShareType": {"extra_specs": WORD_TABLE},
    "OS::Octavia::AvailabilityZone": {"name": WORD},
    "OS::Aodh::LBMemberHealthAlarm": {"pool": "$ref"},
    "OS::Neutron::L2GatewayConnection": {"l2_gateway_id": "$ref"},
    "OS::Neutron::MeteringRule": {"metering_label_id": "$ref"},
    "OS::Neutron::TaaS::TapFlow": {"tap_service": "$ref"},
    "OS::Neutron::IKEPolicy": {"lifetime": None},
    "OS::Neutron::IPsecPolicy": {"lifetime": None},
    "OS::Neutron::IPsecSiteConnection": {"dpd": None, "peer_cidrs": ["10.0.0.0/24"]}
    | dict.fromkeys(("vpnservice_id", "ikepolicy_id", "ipsecpolicy_id"), "$ref"),
    "OS::Neutron::L2Gateway": {"devices": [{"device_name": LINE, "interfaces": [{"name": LINE}]}]},
    "OS::Octavia::AvailabilityZoneProfile": {"availability_zone_data": "{}"},
    "OS::Octavia::FlavorProfile": {"flavor_data": "{}"},
    "OS::Octavia::Quota": {"pool": 1},
    "OS::Cinder::Quota": {"volumes": 1},
    "OS::Cinder::Volume": {"size": 1},
    "OS::Cinder::VolumeType": {"metadata": WORD_TABLE},
    "OS::Keystone::Region": {"id": WORD},
    "OS::Neutron::RBACPolicy": {"object_id": "$ref"},
    "OS::Neutron::Quota": {"port": 1},
    "OS::Nova::Flavor": {"flavorid": WORD, "extra_specs": WORD_TABLE},
    "OS::Nova::Quota": {"cores": 1},
    "OS::Cinder::VolumeAttachment": {"instance_uuid": "$ref"},
    "OS::Glance::Image": {"location": None, "data_base64": None},
    "OS::Keystone::GroupRoleAssignment": ROLES,
    "OS::Keystone::UserRoleAssignment": ROLES,
    "OS::Neutron::ExtraRouteSet": {
        "routes": [{"destination": "10.0.0.0/8", "nexthop": "10.0.0.1"}]
    },
    "OS::Neutron::FloatingIPAssociation": {"floatingip_id": "$ref"},
    "OS::Neutron::FloatingIPPortForward": {"floating_ip": "$ref"},
    "OS::Neutron::ProviderNet": {"network_type": "vlan", "segmentation_id": None},
    "OS::Neutron::Router": {"external_gateway_info": None, "l3_agent_id": None},
    "OS::Neutron::RouterGateway": {"network": "$ref"},
    "OS::Neutron::RouterInterface": {"subnet": "$ref"},
    "OS::Neutron::Segment": {"network_type": "flat"},
    "OS::Neutron::Subnet": {"cidr": "10.0.0.0/24", "gateway_ip": None},
    "OS::Neutron::SubnetPool": {"prefixes": ["10.0.0.0/16"]},
    "OS::Nova::FloatingIP": {"pool": "$ref"},
    "OS::Nova::FloatingIPAssociation": {"floating_ip": "$ref"},
    "OS::Nova::KeyPair": {"name": WORD},
    "OS::Nova::Server": {
        "flavor": "m1.tiny",
        "image": "$ref",
        "reservation_id": None,
        "password_private_key": None,
        "deployment_swift_data": None,
    },
    "OS::Nova::ServerGroup": {"rules": None},
    "OS::Octavia::L7Policy": {"action": "REDIRECT_TO_URL"},
    "OS::Octavia::L7Rule": {"type": "HEADER"},
    "OS::Octavia::HealthMonitor": {"type": "HTTP"},
    "OS::Octavia::Pool": {"listener": "$ref", "session_persistence": None},
    "OS::Swift::Container": {
        "name": WORD,
        "X-Container-Read": WORD,
        "X-Container-Write": WORD,
        "X-Container-Meta": {"a": WORD},
        "X-Account-Meta": None,
    },
}


def short(kind):
    return kind.removeprefix("OS::").replace("::", "-").lower()


def filled(kind, reference):
    """A resource with a secret wherever any text will do, and no more than it needs elsewhere."""

    def fitting(sort, is_required, rule):
        if rule in ("", "sensitive") and sort in ("string", "map"):
            return LINE if sort == "string" else TABLE
        if not is_required:
            return None
        if rule.startswith("`"):
            return rule.split("`")[1]
        if sort.startswith("list"):
            return ["$ref" if REFERENCE.search(rule) else LINE]
        return (
            "$ref"
            if REFERENCE.search(rule)
            else {"string": "10.0.0.1", "boolean": True}.get(sort, 1)
        )

    properties = {key: fitting(*about) for key, about in TYPES[kind].items()}
    properties |= {"tags": [WORD]} if "tags" in properties else {}
    properties |= PARTICULAR.get(kind.replace("Neutron::LBaaS", "Octavia"), {})
    text = json.dumps({key: it for key, it in properties.items() if it is not None})
    return resource(kind, **json.loads(text.replace('"$ref"', json.dumps(reference))))


def pretend(request):
    """Has a sound item of every kind under each made-up id, so that a create gets to its write."""
    asked = re.search(
        rf"/([\w-]+)(/|(?:/detail)?\?(?:.*&)?id=)({MADE_UP}\d+)($|[?&])", request.path
    )
    if request.method != "GET" or not asked:
        return request.forward()
    plural, its_id = asked[1].replace("-", "_"), asked[3]
    item = dict.fromkeys(("id", "uuid", "network_id", "listener_id"), its_id) | {
        "name": "some",
        "status": {"image": "active", "block-storage": "available"}.get(request.service, "ACTIVE"),
        "provisioning_status": "ACTIVE",
        **{parent: [{"id": its_id}] for parent in ("loadbalancers", "listeners", "pools")},
    }
    if asked[2] != "/":
        body = {plural: [item]}
    elif request.service in ("image", "dns", "container-infra"):
        body = item
    else:
        irregular = {
            "types": "volume_type",
            "qos_specs": plural,
            "availabilityzoneprofiles": "availability_zone_profile",
        }
        body = {irregular.get(plural) or re.sub("ies$", "y", plural).removesuffix("s"): item}
    return Reply(200, json.dumps(body).encode(), {"Content-Type": "application/json"})


@pytest.mark.full
@pytest.mark.needs("aodh", "barbican", "designate", "magnum", "manila")
def test_every_cloud_type_is_refused(new_project, new_scene):
    """Once at the write, and once at the look-up of what it refers to by a secret name."""
    assert len(CLOUD_TYPES) > 60
    scene = new_scene(new_project(role="admin", network=False))
    scene.echo.otherwise, messages, word = pretend, {}, scene.values["word"]
    for name, reference, which in (
        (
            "write",
            lambda index: f"{MADE_UP}{index:04}",
            # Cinder associates QoS specs by a GET.
            lambda one: is_write(one) or "/associate?" in one.path,
        ),
        (
            "read",
            lambda index: joined(WORD, str(index)),
            lambda one: one.is_write or word in one.path,
        ),
    ):
        scene.echo.refuse(400, which)
        every = {short(kind): filled(kind, reference(at)) for at, kind in enumerate(CLOUD_TYPES)}
        unchecked = {key: it for key, it in every.items() if name == "write" or key not in LISTED}
        # Floating IPs wait for every router of their Stack, and no router is made.
        for apart in (False, True):
            some = {key: it for key, it in unchecked.items() if ("floatingip" in key) == apart}
            stack = scene.stack(f"{name}-{len(some)}", template(some))
            stack.wait_reason("ResourceFailed")
            messages.setdefault(name, {}).update(scene.failures(stack, len(some)))
            scene.ask_cluster(stack, ["status", "plan"])
            stack.patch(suspend=True)
    refusal = scene.stack("listed", template({key: every[key] for key in LISTED}))
    messages["read"] |= dict(
        part.split(": ", 1) for part in refusal.wait_reason("ResourceFailed").split("; ")
    )
    assert MASK in scene.ask_files(template(every), {}, names=["render"])
    scene.assert_echoed("line", "word", "plain key")
    said = {kind: "\n".join(one[kind] for one in messages.values()) for kind in every}
    unmasked = {kind: it for kind, it in said.items() if "HTTP 400: " not in it or MASK not in it}
    assert not unmasked, json.dumps(unmasked, indent=1)
    scene.assert_no_leak()


@pytest.mark.full
def test_every_property_of_every_type_is_given_what_does_not_fit(scene):
    for given in (LINE, TABLE):
        resources = {
            short(kind): resource(kind, **dict.fromkeys(properties, given))
            for kind, properties in TYPES.items()
        }
        assert "sensitive" in scene.ask_files(template(resources), {}, names=["validate"])
        scene.stack("misfits", template(resources)).wait_reason("InvalidTemplate")
    scene.assert_no_leak()
