"""Converted templates, deployed on the lab: what the cloud then holds."""

import base64
import json
from pathlib import Path

import pytest
import requests

from harness import eventually

SAMPLES = Path(__file__).with_name("convert")
MAPPING = ("--mapping", "cloudformation/mapping.yaml")
SALT = ("salt-cloud/cloud.providers.d", "salt-cloud/cloud.profiles.d")
# Stands in for Salt's packages, which the lab does not have.
SALT_STAND_IN = """#!/bin/sh -e
printf '#!/bin/sh\\n' > /usr/bin/salt-call
chmod +x /usr/bin/salt-call
printf '[Service]\\nExecStart=/bin/sleep 1d\\n[Install]\\nWantedBy=multi-user.target\\n' \\
    > /etc/systemd/system/salt-minion.service
systemctl daemon-reload
"""


@pytest.fixture
def deploy(hotplate, ns):
    def run(*arguments, **spec):
        template = hotplate("convert", *arguments, cwd=SAMPLES).stdout
        return ns.stack("converted", template, stackName="demo", **spec).wait_ready(timeout=400)

    return run


@pytest.fixture
def router(project):
    """Floating IPs need a way from the project's own network to the external one."""
    (public,) = project.get("network", "/networks?name=public")["networks"]
    gateway = {"network_id": public["id"]}
    made = project.create("network", "/routers", "router", external_gateway_info=gateway)
    interface = {"subnet_id": project.subnet_id}
    project.call("PUT", "network", f"/routers/{made['id']}/add_router_interface", interface)


def owned(project, service, path):
    key = path.rsplit("/", 1)[1].replace("-", "_")
    return project.get(service, f"{path}?project_id={project.id}")[key]


def by(key, items):
    return {item[key]: item for item in items}


def servers(project):
    return by("name", project.get("compute", "/servers/detail")["servers"])


def volumes(project):
    return project.get("block-storage", "/volumes/detail")["volumes"]


def addresses(server, kind):
    every = [address for network in server["addresses"].values() for address in network]
    return [address["addr"] for address in every if address["OS-EXT-IPS:type"] == kind]


def members(project, pool):
    found = project.get("load-balancer", f"/pools/{pool}/members")["members"]
    return sorted((member["address"], member["protocol_port"]) for member in found)


def rules(project, name):
    group = by("name", owned(project, "network", "/security-groups"))[name]
    keys = ("direction", "protocol", "port_range_min", "remote_ip_prefix", "remote_group_id")
    return group["id"], {tuple(rule[key] for key in keys) for rule in group["security_group_rules"]}


def salt_defaults():
    return [{"inline": json.dumps({"parameter_defaults": {"install_script": SALT_STAND_IN}})}]


def minion_settings(guests, server):
    return json.loads(guests.read(server["id"], "/etc/salt/minion.d/hotplate.conf"))


@pytest.mark.full
def test_an_autoscaling_group_behind_two_listeners(deploy, ns, project, admin):
    stack = deploy("cloudformation", "cloudformation/balanced.yaml", *MAPPING)
    (balancer,) = owned(project, "load-balancer", "/loadbalancers")
    (public,) = owned(project, "network", "/floatingips")
    assert public["port_id"] == balancer["vip_port_id"]
    assert stack.outputs["Url"] == f"http://{public['floating_ip_address']}/"
    assert balancer["vip_address"].startswith("10.20.1.")
    listeners = by("protocol_port", owned(project, "load-balancer", "/listeners"))
    assert {port: it["protocol"] for port, it in listeners.items()} == {80: "HTTP", 443: "TCP"}
    monitors = owned(project, "load-balancer", "/healthmonitors")
    assert [(it["url_path"], it["delay"], it["timeout"]) for it in monitors] == [
        ("/health", 10, 4)
    ] * 2

    def balanced(count):
        fixed = sorted(ip for it in servers(project).values() for ip in addresses(it, "fixed"))
        return len(fixed) == count and all(
            members(project, listeners[outer]["default_pool_id"]) == [(ip, inner) for ip in fixed]
            for outer, inner in ((80, 8080), (443, 8443))
        )

    assert balanced(2)
    for server in servers(project).values():
        assert server["metadata"]["Role"] == "web"
        headers = {"OpenStack-API-Version": "compute 2.3"}
        shown = admin.send("GET", "compute", f"/servers/{server['id']}", headers=headers).json()
        script = base64.b64decode(shown["server"]["OS-EXT-SRV-ATTR:user_data"]).decode()
        assert script == '#!/bin/sh\necho "demo on ${HOSTNAME}" > /etc/motd\n'

    requests.post(ns.secret("converted-outputs")["Grow"], timeout=30).raise_for_status()
    eventually(lambda: balanced(3), "a third member in both pools", timeout=400)
    stack.delete()
    assert project.leftovers() == []


@pytest.mark.full
@pytest.mark.usefixtures("router")
def test_an_instance_with_disks_and_an_application_balancer(deploy, project):
    before = project.leftovers()
    parameters = {"SubnetId": project.subnet_id}
    stack = deploy(
        "cloudformation", "cloudformation/instance.json", *MAPPING, parameters=parameters
    )
    server = servers(project)["app-prod"]
    assert server["metadata"]["Tier"] == "1"
    assert addresses(server, "fixed") == [stack.outputs["Private"]]
    (public,) = owned(project, "network", "/floatingips")
    assert public["floating_ip_address"] == stack.outputs["Public"]
    assert public["fixed_ip_address"] == stack.outputs["Private"]
    disks = {(it["size"], it["bootable"], it["status"]) for it in volumes(project)}
    assert disks == {(3, "true", "in-use"), (2, "false", "in-use")}
    group, held = rules(project, "admin")
    assert {rule for rule in held if rule[0] == "ingress"} == {
        ("ingress", "tcp", 22, "192.0.2.0/24", None),
        ("ingress", "icmp", None, None, group),
    }
    spare = project.get("network", f"/ports/{stack.id('Spare')}")["port"]
    assert stack.outputs["Second"] in [it["ip_address"] for it in spare["fixed_ips"]]
    assert len(spare["fixed_ips"]) == 2
    pools = by("name", owned(project, "load-balancer", "/pools"))
    assert members(project, pools["pages"]["id"]) == [(stack.outputs["Private"], 8080)]
    (policy,) = owned(project, "load-balancer", "/l7policies")
    assert policy["redirect_pool_id"] == pools["api"]["id"]
    assert len(policy["rules"]) == 1
    stack.delete()
    assert project.leftovers() == before


@pytest.mark.full
def test_cfn_init_runs_and_the_script_signals(deploy, project, guests):
    parameters = {"subnet": project.subnet_id, "Greeting": "hi"}
    stack = deploy("cloudformation", "cloudformation/init.yaml", *MAPPING, parameters=parameters)
    assert json.loads(stack.outputs["Said"]) == {"server": "hi from init"}
    assert guests.run(stack.id("Server"), "stat -c %a /etc/greeting").stdout == "640\n"


@pytest.mark.usefixtures("router")
def test_a_blueprint_on_an_existing_network(deploy, ns, project):
    before = project.leftovers()
    (network,) = owned(project, "network", "/networks")
    # As in Cloudify, a resource_id may be a name or an id.
    parameters = {"network": network["id"]}
    stack = deploy("cloudify", "cloudify/existing-network.yaml", parameters=parameters)
    server = servers(project)["server_demo_host"]
    (public,) = owned(project, "network", "/floatingips")
    assert public["fixed_ip_address"] == server["addresses"]["private"][0]["addr"]
    assert stack.outputs["host"] == {
        "id": server["id"],
        "name": "server_demo_host",
        "type": "server",
        "url": f"https://{public['floating_ip_address']}",
    }
    assert server["key_name"] == "keypair_demo_key"
    assert "PRIVATE KEY" in ns.secret("converted-outputs")["key_private_key"]
    assert server["security_groups"] == [{"name": "web"}]
    assert rules(project, "web")[1] == {("ingress", "tcp", 443, "0.0.0.0/0", None)}
    (volume,) = volumes(project)
    assert (volume["name"], volume["attachments"][0]["server_id"]) == ("data", server["id"])
    stack.delete()
    assert project.leftovers() == before
    assert [it["id"] for it in owned(project, "network", "/networks")] == [network["id"]]


@pytest.mark.full
def test_a_scaling_group_pairs_servers_with_their_addresses(deploy, project):
    stack = deploy("cloudify", "cloudify/scaled.yaml", "--input", "count=2")
    workers = servers(project)
    assert sorted(workers) == ["worker_1", "worker_2"]
    public = by("floating_ip_address", owned(project, "network", "/floatingips"))
    behind = [public[address]["fixed_ip_address"] for address in stack.outputs["addresses"]]
    assert behind == [workers[name]["addresses"]["inside"][0]["addr"] for name in sorted(workers)]
    assert by("name", owned(project, "network", "/networks"))["inside"]["mtu"] == 1300
    for worker in workers.values():
        assert worker["security_groups"] == [{"name": "security_group_demo_firewall"}]
    stack.delete()
    assert project.leftovers() == []


@pytest.mark.full
def test_script_operations_run_in_order(deploy, guests):
    stack = deploy("cloudify", "cloudify/scripted.yaml")
    assert guests.read(stack.id("host"), "/var/log/application") == "created\nstarted on 9000\n"


@pytest.mark.full
@pytest.mark.usefixtures("router")
def test_a_salt_profile_with_a_floating_ip(deploy, project, guests):
    stack = deploy("salt-cloud", *SALT, "--profile", "web", "web1", environments=salt_defaults())
    server = servers(project)["web1"]
    (public,) = owned(project, "network", "/floatingips")
    assert public["floating_ip_address"] == stack.outputs["web1_address"]
    assert [public["fixed_ip_address"]] == addresses(server, "fixed")
    assert minion_settings(guests, server) == {
        "id": "web1",
        "master": "salt.example.org",
        "log_level": "info",
        "grains": {"site": "lab", "roles": ["web"]},
    }


@pytest.mark.full
def test_a_salt_map_with_jinja(deploy, project, guests):
    deploy("salt-cloud", "salt-cloud", environments=salt_defaults())
    grains = {name: minion_settings(guests, it)["grains"] for name, it in servers(project).items()}
    assert grains == {f"node{n}": {"site": "lab", "number": n} for n in range(2)}


@pytest.mark.full
def test_a_salt_profile_of_the_current_driver_with_volumes(deploy, project):
    stack = deploy("salt-cloud", *SALT, "--profile", "storage", "store1")
    server = servers(project)["store1"]
    assert (server["image"], server["metadata"]["tier"]) == ("", "storage")
    assert addresses(server, "fixed") == [stack.outputs["store1_address"]]
    disks = {(it["size"], it["bootable"], it["status"]) for it in volumes(project)}
    assert disks == {(2, "true", "in-use"), (3, "false", "in-use")}
    stack.delete()
    assert project.leftovers() == []
