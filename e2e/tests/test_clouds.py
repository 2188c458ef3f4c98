"""Logins, look-ups by name, existing network resources, and what a drift check costs."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import pytest
import requests
import yaml

from harness import lab
from harness.hot import resource, template


def neutron(kind, **properties):
    return resource(f"OS::Neutron::{kind}", **properties)


def existing(kind, **selector):
    return {"type": f"OS::Neutron::{kind}", "metadata": {"hotplate": {"existing": selector}}}


def ref(name):
    return {"get_resource": name}


def test_an_application_credential_with_its_secret_in_secure_yaml(ns):
    cloud, path = ns.project, f"/users/{ns.project.user_id}/application_credentials"
    made = cloud.create("identity", path, "application_credential", name=lab.unique_name())
    auth = {
        "auth_url": cloud.entry["auth"]["auth_url"].removesuffix("/v3"),
        "application_credential_id": made["id"],
    }
    public = {"clouds": {"only": {"auth_type": "v3applicationcredential", "auth": auth}}}
    secure = {"clouds": {"only": {"auth": {"application_credential_secret": made["secret"]}}}}
    ns.put_secret("app", {"clouds.yaml": yaml.dump(public), "secure.yaml": yaml.dump(secure)})
    stack = ns.stack("net", template({"net": neutron("Net")}), cloud={"secretRef": {"name": "app"}})
    shown = cloud.get("network", f"/networks/{stack.wait_ready().id('net')}")["network"]
    assert shown["project_id"] == cloud.id
    assert made["secret"] not in ns.visible_text()


@pytest.mark.full
def test_a_name_must_be_unique_only_when_it_is_applied(ns):
    def twin():
        return ns.project.create("network", "/networks", "network", name="twin")["id"]

    first, port = twin(), template({"port": neutron("Port", network="twin")})
    early = ns.stack("early", port).wait_ready()
    second = twin()
    early.check_now()
    assert early.condition("Drifted").get("status") != "True"
    # The operator remembers a look-up for a few seconds.
    ns.operator.restart()
    message = ns.stack("late", port).wait_reason("ResourceFailed")
    assert first in message and second in message


@pytest.mark.full
def test_a_link_between_existing_ends_is_only_verified(ns):
    cloud = ns.project
    router = cloud.create("network", "/routers", "router", name="theirs")["id"]
    cidr = cloud.get("network", f"/subnets/{cloud.subnet_id}")["subnet"]["cidr"]
    resources = {
        "router": existing("Router", name="theirs"),
        "subnet": existing("Subnet", address=cidr),
        "leg": neutron("RouterInterface", router=ref("router"), subnet=ref("subnet")),
    }
    log = cloud.access_log()
    stack = ns.stack("linked", template(resources, subnet=ref("subnet")))
    assert "not linked" in stack.wait_reason("ResourceFailed")

    join = {"subnet_id": cloud.subnet_id}
    port = cloud.call("PUT", "network", f"/routers/{router}/add_router_interface", join)["port_id"]
    stack.reconcile().wait_ready(through="ResourceFailed")
    assert stack.outputs == {"subnet": cloud.subnet_id}
    stack.delete()
    assert cloud.exists("network", f"/ports/{port}")
    assert log.writes() == []


@pytest.mark.full
def test_a_port_takes_its_address_back_when_its_replacement_fails(ns):
    cloud = ns.project
    free = cloud.create("network", "/ports", "port", network_id=cloud.network_id)
    cloud.call("DELETE", "network", f"/ports/{free['id']}")
    address = free["fixed_ips"][0]["ip_address"]
    wanted = {"network": "private", "fixed_ips": [{"ip_address": address}]}
    stack = ns.stack("port", template({"port": neutron("Port", **wanted)})).wait_ready()
    old = stack.id("port")

    wanted |= {"mac_address": "fa:16:3e:00:00:09", "value_specs": {"no_such_field": 1}}
    refused = neutron("Port", **wanted)
    assert "no_such_field" in ns.stack("port", template({"port": refused})).wait_reason(
        "ResourceFailed"
    )
    assert cloud.get("network", f"/ports/{old}")["port"]["fixed_ips"] == free["fixed_ips"]


@pytest.mark.full
def test_a_drift_check_costs_calls_by_type_and_not_by_resource(ns):
    resources = {f"port{n}": neutron("Port", network="private") for n in range(12)}
    resources |= {f"group{n}": neutron("SecurityGroup", rules=[{}]) for n in range(6)}
    stack = ns.stack("many", template(resources)).wait_ready()
    log = ns.project.access_log()
    stack.check_now()
    paths = sorted(call["path"] for call in log.calls("neutron"))
    assert paths == ["/v2.0/ports", "/v2.0/security-groups"]


@pytest.fixture
def tls_keystone(project, tmp_path):
    """The URL and the certificate of a TLS front for the lab's Keystone."""

    class Front(BaseHTTPRequestHandler):
        def do_POST(self):
            url = urljoin(project.entry["auth"]["auth_url"], self.path)
            body = self.rfile.read(int(self.headers["Content-Length"]))
            with requests.Session() as session:
                session.trust_env = False
                reply = session.post(url, body, headers={"Content-Type": "application/json"})
            self.send_response(reply.status_code)
            self.send_header("X-Subject-Token", reply.headers["X-Subject-Token"])
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

    command = (
        "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=keystone"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", (tmp_path / "cert").read_text()
        server.shutdown()


@pytest.mark.full
def test_a_private_certificate_is_trusted_only_through_cacert(tls_keystone, ns):
    url, certificate = tls_keystone
    secret = {"clouds.yaml": ns.project.clouds_yaml(auth_url=url)}
    ns.put_secret("openstack", secret)
    stack = ns.stack("net", template({"net": neutron("Net")}))
    assert "certificate" in stack.wait_reason("LoginFailed")
    ns.put_secret("openstack", secret | {"cacert": certificate})
    stack.wait_ready(through="LoginFailed")
