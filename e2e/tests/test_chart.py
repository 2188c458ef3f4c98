"""What the chart and the kustomize base install, as far as an API server alone can tell."""

import json
import shutil

import pytest
import yaml

from harness import lab, sample
from harness.command import run
from harness.spare_cluster import CHART

IMAGE = "--set=image.repository=registry.example.com/hotplate"
INGRESS = {"enabled": True, "host": "guests.example.com"}
EVERYTHING = {
    "shards": ["blue"],
    "watchNamespaces": ["default"],
    "allowCidrs": ["192.0.2.0/24"],
    "runMemory": 320,
    "guest": {
        "tlsSecretName": "tls",
        "caSecretName": "ca",
        "ingress": INGRESS | {"tlsSecretName": "tls"},
    },
    "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 443}]}]},
    "nodeSelector": {"pool": "system"},
    "metrics": {"dashboard": {"enabled": True, "annotations": {"grafana_folder": "Cloud"}}},
}


@pytest.fixture
def render(kube):
    def render(values, namespace="default"):
        command = ("template", "hotplate", CHART, "-n", namespace, IMAGE, "--values=-")
        text = kube.tool("helm")(*command, stdin=yaml.safe_dump(values)).stdout
        return list(filter(None, yaml.safe_load_all(text)))

    return render


def of_kind(objects, kind):
    return [item for item in objects if item["kind"] == kind]


def flags(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["args"]


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_the_api_server_accepts_it_under_the_restricted_profile(values, render, ns, kube):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    kube.patch("Namespace", ns.name, {"metadata": {"labels": labels}})
    manifests = yaml.safe_dump_all(render(values | {"crds": {"install": False}}, ns.name))

    create = ("create", "--dry-run=server", "--warnings-as-errors", "-f-")
    assert (
        "deployment.apps/hotplate created" in kube.tool("kubectl")(*create, stdin=manifests).stdout
    )


def test_every_flag_that_it_passes_exists(render, hotplate):
    known = hotplate("operator", "--help").stdout.split()
    [_, deployment] = of_kind(render(EVERYTHING), "Deployment")

    assert {"--guest-url=https://guests.example.com", "--run-memory=320"} <= set(flags(deployment))
    assert [flag for flag in flags(deployment)[1:] if flag.split("=")[0] not in known] == []


@pytest.mark.parametrize(
    "guest",
    [
        {"ingress": INGRESS},
        {"ingress": INGRESS, "tlsSecretName": "tls"},
        {"ingress": INGRESS | {"tlsSecretName": "tls"}, "url": "http://guests.example.com"},
    ],
)
def test_plain_http_through_an_ingress_is_refused_with_the_ways_out(render, guest):
    with pytest.raises(AssertionError, match=r"tlsSecretName.*https guest\.url.*allowPlainHTTP"):
        render({"guest": guest})


@pytest.mark.parametrize(
    ("guest", "url"),
    [
        ({"ingress": INGRESS | {"allowPlainHTTP": True}}, "http://guests.example.com"),
        ({"ingress": INGRESS, "url": "https://front.example.com"}, "https://front.example.com"),
        ({"url": "http://192.0.2.7:8080"}, "http://192.0.2.7:8080"),
    ],
)
def test_the_guest_url_needs_no_tls_at_an_ingress_if_the_values_say_so(render, guest, url):
    [deployment] = of_kind(render({"guest": guest}), "Deployment")

    assert f"--guest-url={url}" in flags(deployment)


def test_every_operator_gets_the_proxy_settings(render):
    login = {"secretKeyRef": {"name": "proxy", "key": "url"}}
    env = [{"name": "HTTPS_PROXY", "valueFrom": login}, {"name": "NO_PROXY", "value": ".a,.b"}]
    deployments = of_kind(render({"env": env, "shards": ["blue"]}), "Deployment")

    containers = [item["spec"]["template"]["spec"]["containers"][0] for item in deployments]
    assert [container["env"][1:] for container in containers] == [env, env]


def test_each_shard_has_its_own_pods(render):
    objects = render({"shards": ["blue", "green"], "unsharded": False})

    blue, green = of_kind(objects, "Deployment")
    assert "--shard=blue" in flags(blue) and "--shard=green" in flags(green)
    selectors = [item["spec"]["selector"] for item in (blue, green)]
    assert selectors[0] != selectors[1]
    assert [pdb["spec"]["selector"] for pdb in of_kind(objects, "PodDisruptionBudget")] == selectors


def test_listed_namespaces_get_no_cluster_wide_rights(render):
    objects = render({"watchNamespaces": ["a", "b"]})

    assert of_kind(objects, "ClusterRoleBinding") == []
    bound = sorted(item["metadata"]["namespace"] for item in of_kind(objects, "RoleBinding"))
    assert bound == ["a", "b", "default"]


def test_each_release_has_an_admission_policy_of_its_own_unless_it_is_turned_off(render):
    def policies(values, namespace):
        objects = render(values, namespace)
        names = [it["metadata"]["name"] for it in of_kind(objects, "ValidatingAdmissionPolicy")]
        bindings = of_kind(objects, "ValidatingAdmissionPolicyBinding")
        assert [binding["spec"]["policyName"] for binding in bindings] == names
        return names

    [one], [other] = policies({"shards": ["blue", "green"]}, "a"), policies({}, "b")
    assert one != other
    assert policies({"admissionPolicy": {"enabled": False}}, "a") == []


def test_the_service_monitor_selects_only_the_metrics_service(render):
    objects = render({"metrics": {"serviceMonitor": {"enabled": True}}})

    [monitor] = of_kind(objects, "ServiceMonitor")
    wanted = monitor["spec"]["selector"]["matchLabels"].items()
    [service] = [
        s for s in of_kind(objects, "Service") if wanted <= s["metadata"]["labels"].items()
    ]
    assert service["spec"]["ports"][0]["name"] == monitor["spec"]["endpoints"][0]["port"]


def test_the_alerts_and_the_dashboard_each_have_a_switch(render):
    rules = render({"metrics": {"prometheusRule": {"enabled": True, "labels": {"team": "a"}}}})
    dashboard = render({"metrics": {"dashboard": {"enabled": True}}})
    assert of_kind(rules, "ConfigMap") == of_kind(dashboard, "PrometheusRule") == []

    [rule], [config_map] = of_kind(rules, "PrometheusRule"), of_kind(dashboard, "ConfigMap")
    assert rule["metadata"]["labels"]["team"] == "a"
    assert rule["spec"] == yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    shipped = json.loads((CHART / "monitoring/dashboard.json").read_text())
    assert json.loads(config_map["data"]["hotplate.json"]) == shipped


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 3}, "replicas"),
        ({"guest": {"url": "guests.example.com"}}, "guest/url"),
        ({"guest": {"ingress": {"enabled": True}}}, "needs guest.ingress.host"),
        ({"unsharded": False}, "nothing would run"),
        ({"runMemory": "1Gi"}, "runMemory"),
        ({"metrics": {"dashboard": {"labels": {"grafana_dashboard": 1}}}}, "dashboard/labels"),
    ],
)
def test_a_wrong_value_is_refused(render, values, cause):
    with pytest.raises(AssertionError, match=cause):
        render(values)


@pytest.mark.parametrize(
    "kind", ["stacks", "softwareconfigs", "softwaredeployments", "softwaredeploymentgroups"]
)
def test_the_crds_are_up_to_date(hotplate, kind):
    same = hotplate("crds", kind).stdout == (lab.REPOSITORY / f"crds/{kind}.yaml").read_text()
    assert same, "run `make generate`"


def test_the_chart_has_its_own_copy_of_the_crds():
    def contents(folder):
        return {file.name: file.read_text() for file in folder.iterdir()}

    # Flux leaves out a link that leads out of the chart, and would install no CRDs.
    assert [path for path in CHART.rglob("*") if path.is_symlink()] == []
    same = contents(CHART / "definitions") == contents(lab.REPOSITORY / "crds")
    assert same, "run `make generate`"


def test_the_kustomize_base_is_up_to_date(kube):
    base = lab.REPOSITORY / "config/base"
    same = run([base / "generate"]).stdout == (base / "hotplate.yaml").read_text()
    assert same, "run `make generate`"


@pytest.mark.full
def test_crds_upgrade_with_the_chart_and_outlive_it(spare, cleanup, tmp_path):
    helm, kubectl = spare.tool("helm"), spare.tool("kubectl")
    cleanup.callback(spare.remove_crds)
    older = shutil.copytree(CHART, tmp_path / "older")
    crd = next((older / "definitions").glob("*stacks*"))
    crd.write_text(crd.read_text().replace("suspend:", "paused:"))
    explain = ("get", "crd/stacks.hotplate.dev", "-o", "jsonpath={..properties.suspend.type}")

    helm("install", "hotplate", older, IMAGE, "--set=replicaCount=0")
    assert kubectl(*explain).stdout == ""
    helm("upgrade", "hotplate", CHART, "--reuse-values")
    assert kubectl(*explain).stdout == "boolean"

    kubectl("apply", "-f", sample.FOLDER / "project.yaml", "-f", sample.FOLDER / "web.yaml")
    for role in ("view", "edit"):
        kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    for user, verb, answer in (("view", "list", 0), ("view", "create", 1), ("edit", "create", 0)):
        can = kubectl("auth", "can-i", verb, "stacks.hotplate.dev", f"--as={user}", check=False)
        assert can.returncode == answer, (user, verb)

    helm("uninstall", "hotplate")
    left = kubectl("get", "stacks", "-o", "name").stdout.split()
    assert left == ["stack.hotplate.dev/project", "stack.hotplate.dev/web"]
