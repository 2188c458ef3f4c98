"""Barbican's secrets stay secret and are not lost, and a listener's certificate can be renewed."""

import base64
import threading

import pytest

from harness import certificates
from harness.fault_proxy import Call
from harness.hot import attr, group, ref, resource, template

pytestmark = [pytest.mark.full, pytest.mark.needs("barbican")]


def secret(**properties):
    return resource("OS::Barbican::Secret", **properties)


def test_payloads_and_private_keys_reach_only_the_outputs_secret(ns, project):
    binary = base64.b64encode(bytes(range(224, 256))).decode()
    encoded = {
        "payload_content_type": "application/octet-stream",
        "payload_content_encoding": "base64",
    }
    pair = {"type": "asymmetric", "algorithm": "rsa", "bit_length": 2048}
    resources = {
        "text": secret(name="text", payload="sésame ouvre-toi"),
        "bytes": secret(payload=binary, **encoded),
        "pair": resource("OS::Barbican::Order", **pair, pass_phrase="open sesame"),
    }
    outputs = {name: attr(name, "decrypted_payload") for name in ("text", "bytes")}
    outputs |= {name: attr("pair", name) for name in ("public_key", "private_key", "show")}

    stack = ns.stack("keys", template(resources, **outputs, link=ref("text"))).wait_ready()

    given = ns.secret("keys-outputs")
    assert (given["text"], given["bytes"]) == ("sésame ouvre-toi", binary)
    assert given["private_key"].startswith("-----BEGIN ENCRYPTED PRIVATE KEY-----")
    assert "open sesame" not in given["show"]
    assert set(stack.outputs) == {"public_key", "link"}
    assert stack.outputs["link"].endswith(f"/v1/secrets/{stack.id('text')}")
    shown = str([ns.statuses(), stack.events(), ns.operator.log()])
    assert [word for word in ("ouvre", binary, "open sesame", "ENCRYPTED") if word in shown] == []
    stack.delete()
    assert project.leftovers() == []


def test_a_secret_is_replaced_or_made_again_only_with_approval(ns, project):
    order = resource("OS::Barbican::Order", type="key", algorithm="aes", bit_length=256)
    stack = ns.stack("keys", template({"it": secret(payload="first"), "order": order})).wait_ready()
    ids = stack.ids

    stack.edit(template({"it": secret(payload="second"), "order": order}))
    assert stack.wait_held() == {"Replace it"}
    assert "second" not in str(stack.status)
    stack.edit(template({"it": secret(payload="first"), "order": order})).wait_ready()

    key = project.get("key-manager", f"/orders/{ids['order']}")["secret_ref"].rpartition("/")[2]
    for lost in ids["it"], key:
        project.send("DELETE", "key-manager", f"/secrets/{lost}")
    stack.reconcile().wait_reason("AwaitingApproval")
    assert stack.wait_held() == {"Create it", "Replace order"}
    assert project.ids("secrets") == set()
    stack.approve().wait_ready()
    assert len(project.ids("secrets")) == 2


def test_equal_secrets_whose_replies_are_lost_each_end_up_with_one(proxied_ns, proxy, project):
    fields = {"name": "same", "payload": "same", "payload_content_type": "text/plain"}
    earlier = project.call("POST", "key-manager", "/secrets", fields)["secret_ref"]
    dropped = []

    def drop_three(call):
        reply = call.forward()
        if call.method == "POST" and call.path.endswith("/secrets") and len(dropped) < 3:
            return dropped.append(call)
        return reply

    proxy.rule = drop_three
    stack = proxied_ns.stack("equal", template({"all": group(4, secret(**fields))})).wait_ready()
    proxy.rule = Call.forward

    ours = {stack.id(f"all/{index}") for index in range(4)}
    assert len(ours) == 4
    assert project.ids("secrets") == ours | {earlier.rpartition("/")[2]}


def test_equal_secrets_that_look_at_the_same_time_share_out_what_was_made(
    proxied_ns, proxy, project
):
    has_met = threading.Event()
    made, reading = threading.Barrier(3), threading.Barrier(3, action=has_met.set)

    def in_step(call):
        reply = call.forward()
        if not has_met.is_set() and call.method == "POST" and call.path.endswith("/secrets"):
            made.wait(60)
            return None
        if not has_met.is_set() and call.path.endswith("/payload"):
            reading.wait(60)
        return reply

    proxy.rule = in_step
    equal = group(3, secret(name="same", payload="same"))
    stack = proxied_ns.stack("equal", template({"all": equal})).wait_ready()

    ours = {stack.id(f"all/{index}") for index in range(3)}
    assert len(ours) == 3
    assert project.ids("secrets") == ours
    creates = [it for it in proxy.calls if it.method == "POST" and it.path.endswith("/secrets")]
    assert len(creates) == 3


def test_a_lookalike_that_is_deleted_during_the_search_is_passed_over(proxied_ns, proxy, project):
    fields = {"name": "same", "payload": "theirs", "payload_content_type": "text/plain"}
    theirs, deleted = [], []

    def meddle(call):
        if theirs and not deleted and call.path.endswith(f"/{theirs[0]}/payload"):
            deleted.append(project.call("DELETE", "key-manager", f"/secrets/{theirs[0]}"))
        reply = call.forward()
        if not theirs and call.method == "POST" and call.path.endswith("/secrets"):
            link = project.call("POST", "key-manager", "/secrets", fields)["secret_ref"]
            return theirs.append(link.rpartition("/")[2])
        return reply

    proxy.rule = meddle
    body = template({"it": secret(name="same", payload="ours")})
    stack = proxied_ns.stack("search", body).wait_ready()

    assert deleted
    assert project.ids("secrets") == {stack.id("it")}


def test_a_listener_gets_a_renewed_certificate_and_stays(ns, project, tmp_path):
    def body(certificate, **listener):
        parts = {"certificate_ref": ref("certificate"), "private_key_ref": ref("key")}
        resources = {
            "certificate": secret(payload=certificate.pem),
            "key": secret(payload=certificate.key_pem),
            "tls": resource("OS::Barbican::CertificateContainer", name="site", **parts),
            "balancer": resource("OS::Octavia::LoadBalancer", vip_subnet="private"),
            "listener": resource(
                "OS::Octavia::Listener",
                loadbalancer=ref("balancer"),
                protocol="TERMINATED_HTTPS",
                protocol_port=443,
                default_tls_container_ref=ref("tls"),
                **listener,
            ),
        }
        return template(resources)

    first, second = (certificates.issue(tmp_path, name) for name in ("first", "second"))
    stack = ns.stack("site", body(first, sni_container_refs=[ref("tls")])).wait_ready()
    path = f"/listeners/{stack.id('listener')}"
    assert len(project.get("load-balancer", path)["listener"]["sni_container_refs"]) == 1

    steps = stack.edit(body(second)).wait_held()
    assert steps == {"Replace certificate", "Replace key"}
    stack.approve().wait_ready()

    listener = project.get("load-balancer", path)["listener"]
    assert listener["default_tls_container_ref"].endswith(stack.id("tls"))
    assert listener["sni_container_refs"] == []
    assert project.ids("secrets") == {stack.id("certificate"), stack.id("key")}


def test_a_lost_reply_leaves_the_equal_container_of_another_stack_alone(
    proxied_ns, proxy, ns, project
):
    body = template({"it": resource("OS::Barbican::GenericContainer", name="tls")})
    neighbours = []

    def let_a_neighbour_in(call):
        if call.method == "POST" and call.path.endswith("/containers") and not neighbours:
            neighbours.append(ns.stack("neighbour", body).wait_ready())
            return None
        return call.forward()

    proxy.rule = let_a_neighbour_in
    stack = proxied_ns.stack("unlucky", body).wait_ready()
    proxy.rule = Call.forward

    assert stack.id("it") != neighbours[0].id("it")
    stack.delete()
    assert project.ids("secret_containers") == {neighbours[0].id("it")}
