"""A plan shows what deployments and groups will run."""

import pytest
from tests.plans.manifests import (
    ALL,
    CLOUD,
    PASSWORD,
    an,
    boxes,
    differences,
    runs,
    stack,
    steps,
    versions,
)

from harness.deployments import script
from harness.fleets import GROUP
from harness.hot import idle_server, template


def test_a_deployment_shows_what_its_server_will_run(plan, plans, apply, start_agents, ns):
    def config(text="true"):
        return an("SoftwareConfig", "job", **script(text, "password", "port"))

    def install(port=80, on="g/0", **spec):
        usual = {
            "configRef": {"name": "job"},
            "server": {"stackRef": {"name": "web", "resource": on}},
            "inputValues": {"port": port},
            "inputValuesFrom": [{"kind": "Secret", "name": "login"}],
            "actions": ALL,
        }
        return an("SoftwareDeployment", "install", **usual | spec)

    ns.put_secret("login", {"password": PASSWORD})
    assert runs(plans(3, [install(), config(), boxes(2)])["install"]) == ["1 CREATE web/g/0"]
    absent = plans(1, [install(on="g/2"), config(), boxes(2)])["install"]
    assert "will have no server g/2; it will have: g/0, g/1" in absent["error"]
    apply(boxes(2))
    agents = start_agents()
    apply(config(), install())
    before, server = versions(ns), ns.handle("Stack", "web").id("g/0")

    plans(0, [install(), config(), boxes(2)])
    text = plan(3, [install(81)]).stdout
    assert '{"password":(sensitive),"port":80} -> {"password":(sensitive),"port":81}' in text
    assert "1. UPDATE on web/g/0" in text and PASSWORD not in text
    found = plans(3, [config("false")])
    assert "false" in differences(found["job"]["changes"][0])["config"][1]
    assert runs(found["install"]) == ["1 UPDATE web/g/0"]
    for quiet in (install(retry={"attempts": 2}), install(81, actions=["CREATE"])):
        found = plans(3, [quiet])["install"]
        assert (steps(found), runs(found)) == (["Update web/g/0"], [])
    moved = plans(3, [install(on="g/1")])["install"]
    assert runs(moved) == ["1 CREATE web/g/1", f"2 DELETE {server}"]
    assert runs(plans(3, [install()], "--destroy")["install"]) == ["1 DELETE web/g/0"]
    assert versions(ns) == before and len(agents.runs) == 1
    ns.handle("SoftwareDeployment", "install").delete()


@pytest.mark.full
def test_a_group_shows_the_order_that_the_rollout_then_takes(plans, apply, start_agents, ns):
    config = an("SoftwareConfig", "job", **script("true", "value"), options={"z": 1, "a": 2})
    web = boxes(3, labels={"tier": "web"})

    def patch(value="A", resources="g/*", **spec):
        servers = [{"stackSelector": {"matchLabels": {"tier": "web"}}, "resources": [resources]}]
        usual = {"configRef": {"name": "job"}, "servers": servers, "inputValues": {"value": value}}
        return an(GROUP, "patch", **usual | {"actions": ALL, "strategy": {"maxParallel": 2}} | spec)

    first = ["1 CREATE web/g/0", "2 CREATE web/g/1", "2 CREATE web/g/2"]
    assert runs(plans(3, [patch(), config, web])["patch"]) == first
    apply(web)
    agents = start_agents()
    apply(config, patch())
    before = versions(ns)

    plans(0, [patch(), config, web])
    grown = plans(3, [patch(), boxes(4, labels={"tier": "web"})])["patch"]
    assert runs(grown) == ["1 CREATE web/g/3"]
    for objects, flags in (([patch(), boxes(3)], []), ([patch()], ["--destroy"])):
        found = plans(3, objects, *flags)["patch"]["runs"]
        assert [(one["wave"], one["action"]) for one in found] == [(n, "DELETE") for n in (1, 1, 2)]
    edited = an("SoftwareConfig", "job", **script("false", "value"))
    assert runs(plans(3, [edited])["patch"]) == [it.replace("CREATE", "UPDATE") for it in first]
    narrowed = patch("B", "g/1", strategy={"maxParallel": 1})
    foreseen = plans(3, [narrowed])["patch"]["runs"]
    assert versions(ns) == before and len(agents.runs) == len(foreseen) == 3

    apply(narrowed)
    done = [(one.server, one.inputs["deploy_action"]) for one in agents.runs[3:]]
    assert done == [(one["server"], one["action"]) for one in foreseen]
    ns.handle(GROUP, "patch").delete()


@pytest.mark.full
def test_a_server_that_is_rebuilt_or_replaced_runs_its_deployments_again(plans, apply, ns):
    def web(**properties):
        server = idle_server(user_data_format="SOFTWARE_CONFIG", **properties)
        return stack("web", template({"server": server}), cloud=CLOUD, approval="Never")

    usual = {"configRef": {"name": "job"}}
    place = {"stackRef": {"name": "web", "resource": "server"}}
    config = an("SoftwareConfig", "job", **script("true"))
    both = [
        an("SoftwareDeployment", "one", server=place, **usual),
        an(GROUP, "all", servers=[{"stackRef": {"name": "web"}}], **usual),
    ]
    raw = stack("web", template({"server": idle_server()}), cloud=CLOUD)
    found = plans(1, [raw, config, *both])
    assert all("neither an agent nor `ssh`" in found[name]["error"] for name in ("one", "all"))

    # The server has no guest, so these take no action and are Ready at once.
    apply(web(), config, *(one | {"spec": one["spec"] | {"actions": ["UPDATE"]}} for one in both))
    assert runs(plans(3, [web(), *both])["one"]) == ["1 UPDATE web/server"]
    for changed in (web(image="debian-stock"), web(user_data="new")):
        found = plans(3, [changed, *both])
        assert runs(found["one"]) == runs(found["all"]) == ["1 CREATE web/server"]


def test_a_fault_in_a_deployment_or_a_group_names_its_field(plan):
    usual = {"configRef": {"name": "job"}}
    for one, expected in [
        (an("SoftwareDeployment", "d", **usual), "spec.server needs exactly one of"),
        (an("SoftwareDeployment", "d", server={"address": "a"}), "spec.configRef is missing"),
        (an(GROUP, "g", servers=[{}], **usual), "spec.servers[0] needs exactly one of"),
        (an(GROUP, "g", servers=[{"address": "a"}], **usual), "spec.servers[0].address needs ssh"),
        (an(GROUP, "g", servers=[], strategy={"canary": "x"}), "spec.strategy.canary must be"),
        (an(GROUP, "g", servers=[], **usual), "the SoftwareConfig job does not exist"),
        (an("SoftwareConfig", "c", confg="x"), "no field spec.confg"),
    ]:
        assert expected in plan(1, [one]).stderr
