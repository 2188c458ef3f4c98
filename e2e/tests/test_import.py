"""Stacks that the lab's real Heat made are imported, updated and deleted."""

import json
import re

import pytest
import requests
import yaml

from harness import eventually, heat
from harness.hot import attr, config, idle_server, ref, resource, server, template
from harness.terminal import attended

# What the operator may write: descriptions, tags and metadata.
MARKER = re.compile(r"neutron PUT /v2.0/[-a-z_]+/[^/]+$|(nova|cinder) \w+ .*/(metadata|tags/.+)$")
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
MEMBER = "file:///home/me/member.yaml"


def param(name):
    return {"get_param": name}


def group(count, member):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member)


@pytest.fixture
def in_heat(ns, cleanup):
    def make(body, ending="COMPLETE", **more):
        stack = cleanup.enter_context(heat.created(ns.project, body, **more))
        if ending:
            stack.wait("CREATE", ending)
        return stack

    yield make
    ns.empty()
    cleanup.close()


def arguments(ns, stack):
    shard = f"hotplate.dev/shard={ns.operator.shard}"
    return ("import", "heat", stack.name, "--name", "web", "-n", ns.name, "-l", shard)


@pytest.fixture
def take(hotplate, ns):
    return lambda stack, *flags, **options: hotplate(*arguments(ns, stack), *flags, **options)


def settled(ns):
    """The imported Stack, once it is Ready without having planned anything."""
    live = ns.handle("Stack", "web").wait_ready().check_now()
    assert "plan" not in live.status and "warnings" not in live.status
    assert live.condition("Drifted")["reason"] == "NoDrift"
    return live


def retire(hotplate, ns, stack):
    retaining = hotplate("import", "retain", "web", "-n", ns.name).stdout
    stack.update(template=retaining)
    stack.delete()


def test_a_small_stack_moves_over(hotplate, ns, in_heat, take):
    member = template({"net": resource("OS::Neutron::Net", name=param("OS::stack_name"))})
    body = template(
        {"word": resource("OS::Heat::RandomString"), "nested": resource(MEMBER)},
        word=attr("word", "value"),
        password=param("password"),
        stack=param("OS::stack_id"),
    ) | {"parameters": {"password": {"type": "string", "hidden": True}}}
    stack = in_heat(body, files={MEMBER: json.dumps(member)}, parameters={"password": "hunter2"})
    outputs, log = stack.outputs, ns.project.access_log()

    assert "-P password=VALUE" in take(stack, "--yes", check=False).stderr
    assert "--yes" in take(stack, "-P", "password=hunter2", check=False).stderr
    assert "nested/net" in take(stack, "-P", "password=hunter2", "--dry-run").stdout
    assert (ns.names("Secret"), ns.names("Stack"), log.writes()) == (["openstack"], [], [])

    answers = {"for password:": "hunter2", "[y/N]": "y"}
    screen = attended(hotplate, *arguments(ns, stack), answers=answers)
    assert screen.returncode == 0 and "hunter2" not in screen.stdout, screen.stdout
    live = settled(ns)
    network = live.id("nested/net")
    assert log.writes() == [f"neutron PUT /v2.0/networks/{network}"]
    assert ns.secret("web-outputs") == outputs
    assert "hunter2" not in ns.visible_text() and outputs["word"] not in ns.visible_text()
    assert "imported already" in take(stack, "--yes", check=False).stderr

    live.delete()
    assert ns.project.leftovers() == []


def web_stack():
    member = template(
        {
            "port": resource(
                "OS::Neutron::Port", network=param("net"), security_groups=[param("group")]
            ),
            "server": idle_server(name=param("OS::stack_name"), networks=[{"port": ref("port")}]),
            "disk": resource("OS::Cinder::Volume", size=param("size")),
            "attached": resource(
                "OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("disk")
            ),
            "address": resource(
                "OS::Neutron::FloatingIP", floating_network="public", port_id=ref("port")
            ),
        },
        address=attr("address", "floating_ip_address"),
    )
    member["parameters"] = {name: {"type": "string"} for name in ("net", "group", "size")}
    each = resource("My::Member", net=ref("net"), group=ref("rules"), size=param("size"))
    script = {
        "str_replace": {"template": {"get_file": "file:///s.sh"}, "params": {"W": ref("word")}}
    }
    body = template(
        {
            "word": resource("OS::Heat::RandomString"),
            "key": resource(
                "OS::Nova::KeyPair", name=param("OS::stack_name"), public_key=PUBLIC_KEY
            ),
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
            "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
            "leg": resource(
                "OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")
            ),
            "rules": resource(
                "OS::Neutron::SecurityGroup",
                description="mine",
                rules=[{"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}],
            ),
            "rule": resource(
                "OS::Neutron::SecurityGroupRule", security_group=ref("bare"), protocol="icmp"
            ),
            "bare": resource("OS::Neutron::SecurityGroup"),
            "old": {"type": "OS::Neutron::Net", "external_id": param("existing")},
            "boot": config("ungrouped", script),
            "lone": idle_server(
                networks=[{"subnet": ref("subnet")}, {"network": "private"}],
                key_name=ref("key"),
                user_data_format="RAW",
                user_data=ref("boot"),
                metadata={"size": param("size")},
                tags=["mine"],
            ),
            "virtual": resource("OS::Neutron::Port", network=ref("net")),
            "spare": resource("OS::Neutron::FloatingIP", floating_network="public"),
            "link": resource(
                "OS::Neutron::FloatingIPAssociation",
                floatingip_id=ref("spare"),
                port_id=ref("virtual"),
            )
            | {"depends_on": "leg"},
            "bucket": resource("OS::Swift::Container", **{"X-Container-Read": ".r:*"}),
            "members": group(param("count"), each) | {"depends_on": "leg"},
        },
        addresses=attr("members", "address"),
        word=attr("word", "value"),
        key=attr("key", "public_key"),
    )
    body["parameters"] = {
        "count": {"type": "number"},
        "size": {"type": "number", "default": 1},
        "existing": {"type": "string"},
    }
    files = {MEMBER: json.dumps(member), "file:///s.sh": "#!/bin/sh\necho W\n"}
    return body, {"files": files, "environment": {"resource_registry": {"My::Member": MEMBER}}}


@pytest.mark.full
def test_a_whole_stack_is_imported_updated_and_deleted(hotplate, ns, in_heat, take):
    project, (body, more) = ns.project, web_stack()
    stack = in_heat(body, parameters={"count": 2, "existing": project.network_id}, **more)
    outputs, before, log = stack.outputs, project.leftovers(), project.access_log()

    manifest = take(stack, "--yes", "-o", "yaml").stdout
    live = settled(ns)
    assert [w for w in log.writes() if not MARKER.match(w) and not w.startswith("swift POST")] == []
    assert stack.status == "CREATE_COMPLETE" and stack.outputs == outputs
    assert live.outputs == {"addresses": outputs["addresses"], "key": PUBLIC_KEY}
    assert ns.secret("web-outputs")["word"] == outputs["word"]
    assert "No changes." in hotplate("plan", "-f", "-", stdin=manifest).stdout
    address = project.get("network", f"/floatingips/{live.id('members/0/address')}")["floatingip"]
    assert address["port_id"] == live.id("members/0/port") and "hotplate-" in address["description"]

    retire(hotplate, ns, stack)
    assert {item.id for item in project.leftovers()} == {item.id for item in before}
    ids = {name: item.get("id") for name, item in settled(ns).resources.items()}

    live.patch(parameters={"count": 3, "size": 2}).wait_ready(timeout=300)
    assert {name: live.resources[name].get("id") for name in ids} == ids
    assert project.server(ids["lone"])["metadata"]["size"] == "2"
    assert project.get("block-storage", f"/volumes/{ids['members/1/disk']}")["volume"]["size"] == 2
    assert live.outputs["addresses"][:2] == outputs["addresses"] and live.id("members/2/server")

    live.delete(wait=False)
    live.wait_gone(300)
    assert project.leftovers() == []
    assert project.exists("network", f"/networks/{project.network_id}")


@pytest.mark.full
def test_groups_keep_the_members_that_they_have(ns, in_heat, take):
    word = resource("OS::Heat::RandomString")
    body = template(
        {
            "holey": group(2, word),
            "empty": group(0, word),
            "scaled": resource(
                "OS::Heat::AutoScalingGroup",
                resource=idle_server(networks=[{"subnet": "private"}]),
                min_size=1,
                max_size=3,
                desired_capacity=1,
            ),
            "grow": resource(
                "OS::Heat::ScalingPolicy",
                auto_scaling_group_id=ref("scaled"),
                adjustment_type="change_in_capacity",
                scaling_adjustment=1,
            ),
            "chain": resource("OS::Heat::ResourceChain", resources=["OS::Heat::RandomString"]),
            "inline": resource("OS::Heat::Stack", template=json.dumps(template({"word": word}))),
        },
        words=attr("holey", "value"),
        servers=attr("scaled", "refs"),
        url=attr("grow", "signal_url"),
    )
    body["resources"]["holey"]["properties"]["removal_policies"] = [{"resource_list": ["0"]}]
    stack = in_heat(body)
    del body["resources"]["holey"]["properties"]["removal_policies"]
    stack.update(template=body)
    stack.signal("grow")
    eventually(lambda: len(stack.outputs["servers"] or []) == 2, "Heat to scale", 200)
    outputs = stack.outputs

    assert "grow gets a new URL" in eventually(lambda: take(stack, "-y", check=False).stdout, "it")
    live = settled(ns)
    assert json.loads(ns.secret("web-outputs")["words"]) == outputs["words"]
    assert live.outputs["servers"] == outputs["servers"]
    assert {"holey/1", "holey/2", "chain/0", "inline/word"} < set(live.resources)

    requests.post(ns.secret("web-outputs")["url"], timeout=30).raise_for_status()
    eventually(lambda: len(live.outputs["servers"]) == 3, "Hotplate to scale")
    live.wait_ready().delete()
    assert ns.project.leftovers() == []


@pytest.mark.full
def test_a_guest_moves_over_and_nothing_runs_twice(hotplate, ns, in_heat, take, guests):
    script = 'echo "$word" >>/root/runs; printf "$word" >"$heat_outputs_path.said"'
    body = template(
        {
            "handle": resource("OS::Heat::WaitConditionHandle"),
            "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
            "server": server(
                user_data_format="SOFTWARE_CONFIG",
                software_config_transport="POLL_TEMP_URL",
                metadata={"signal": attr("handle", "endpoint")},
            ),
            "config": config(
                "script",
                f"#!/bin/sh\n{script}",
                inputs=[{"name": "word"}],
                outputs=[{"name": "said"}],
            ),
            "run": resource(
                "OS::Heat::SoftwareDeployment",
                server=ref("server"),
                config=ref("config"),
                input_values={"word": param("word")},
                signal_transport="HEAT_SIGNAL",
            ),
        },
        said=attr("run", "said"),
        data=attr("wait", "data"),
    ) | {"parameters": {"word": {"type": "string", "default": "one"}}}
    body["resources"]["server"]["properties"]["image"] = "debian-heat-agents"
    stack = in_heat(body, ending=None)
    eventually(lambda: stack.id_of("run") and stack.id_of("handle"), "Heat's deployment", 300)
    stack.signal("handle", {"status": "SUCCESS", "data": "up"})
    stack.signal("run", {"deploy_status_code": 0, "deploy_stdout": "by Heat", "said": "one"})
    stack.wait("CREATE")
    machine = stack.id_of("server")
    guests.wait(machine)

    assert f"import guest web -n {ns.name} server" in take(stack, "--yes").stdout
    live = settled(ns)
    assert live.outputs == stack.outputs and live.outputs["said"] == "one"
    assert hotplate("logs", "web.run", "-n", ns.name).stdout == "by Heat"

    guests.run(machine, hotplate("import", "guest", "web", "server", "-n", ns.name).stdout)
    guests.run(machine, ": >/root/runs; ! systemctl is-active os-collect-config")
    live.patch(parameters={"word": "two"}).wait_ready(timeout=200)
    assert live.outputs["said"] == "two" and guests.read(machine, "/root/runs") == "two\n"
    assert live.id("server") == machine
    live.delete()
    assert not ns.project.exists("compute", f"/servers/{machine}")


@pytest.mark.full
def test_what_cannot_be_taken_over_is_named(hotplate, ns, in_heat, take):
    project = ns.project
    absent = hotplate("import", "heat", "nothing", "-n", ns.name, check=False)
    assert absent.returncode == 1 and "Heat has no stack `nothing`" in absent.stderr
    failed = in_heat(template({"r": resource("OS::Heat::TestResource", fail=True)}), "FAILED")
    assert "is CREATE_FAILED" in take(failed, "--yes", check=False).stderr

    member = template({}, word=param("deep")) | {
        "parameters": {"deep": {"type": "string", "hidden": True}}
    }
    nets = {name: resource("OS::Neutron::Net", name=name) for name in ("renamed", "lost")}
    others = {"policy": resource("OS::Heat::AccessPolicy", AllowedResources=["lost"])}
    stack = in_heat(
        template(nets | others | {"nested": resource(MEMBER)}, word=attr("nested", "word")),
        files={MEMBER: json.dumps(member)},
        environment={"parameter_defaults": {"deep": "hunter2"}},
    )
    flags = ["--yes", "-P", "deep=hunter2"]
    unknown = take(stack, *flags, check=False)
    assert unknown.returncode == 1 and "OS::Heat::AccessPolicy" in unknown.stderr
    flags += ["--leave", "OS::Heat::AccessPolicy"]
    project.call("DELETE", "network", f"/networks/{stack.id_of('lost')}")
    assert "lost: the cloud no longer has it" in take(stack, *flags, check=False).stderr
    assert (ns.names("Secret"), ns.names("Stack")) == (["openstack"], [])

    mended = stack.get("/template")
    mended["resources"]["lost"] = resource("OS::Heat::None")
    stack.update(template=yaml.safe_dump(mended))
    path = f"/networks/{stack.id_of('renamed')}"
    project.call("PUT", "network", path, {"network": {"name": "by hand"}})
    report = take(stack, *flags, "-o", "json").json()
    assert report["drift"] == ['renamed: name is "by hand", not "renamed"']
    live = ns.handle("Stack", "web").wait_ready()
    assert live.condition("Drifted")["status"] == "True"
    assert project.get("network", path)["network"]["name"] == "by hand"
    assert ns.secret("web-outputs") == {"word": "hunter2"} and "hunter2" not in ns.visible_text()
