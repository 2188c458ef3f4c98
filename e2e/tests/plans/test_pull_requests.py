"""A plan as a comment on a pull request."""

import os
import re
import shutil

import pytest
import yaml
from tests.plans.manifests import CLOUD, PASSWORD, an, boxes, stack, thing, versions

from harness import lab
from harness.command import run
from harness.deployments import script
from harness.fleets import GROUP
from harness.hot import group, idle_server, param, resource, template, volume

CI = lab.REPOSITORY / "config/ci"


def outside_code(markdown):
    """The lines that CommonMark does not put in a fenced code block."""
    fence = ""
    for line in markdown.splitlines():
        ticks = re.match(r" {0,3}(`{3,})", line)
        if not fence and ticks:
            fence = ticks[1]
        elif not fence:
            yield line
        elif ticks and len(ticks[1]) >= len(fence):
            fence = ""
    assert not fence


def test_markdown_keeps_a_users_text_in_code_and_fits_in_a_comment(plan, apply):
    evil = "EVIL\n```\n````\n<img src=x> @team [a](b) |\r\x1b[2J"
    keep = {"secret": resource("OS::Heat::RandomString", length=8)}
    apply(stack("s", template(keep)))
    odd = stack("s", template(keep | {evil: thing("x")}, word=evil))
    broken = stack("broken", template({"it": resource(evil)}))
    text = plan(1, [odd, broken], "-o", "markdown").stdout
    prose = "\n".join(outside_code(text))
    assert text.count("<img src=x>") >= 2 and "\x1b" not in text and "\r" not in text
    assert not re.search("EVIL|<|@", prose) and prose.index("/broken`") < prose.index("/s`")
    assert "applying would fail" in prose and "! error: template.yaml:" in text

    many = {"a" * 200: group(400, thing("x")), "z": thing("x")}
    others = [stack(f"{'n' * 200}{index}", template(many)) for index in range(3)]
    for flags, limit in (([], 65000), (["--max-bytes", "4000"], 4000)):
        text = plan(4, [*others, stack("s", template(many))], "-o", "markdown", *flags).stdout
        prose = "\n".join(outside_code(text))
        assert limit * 0.8 < len(text.encode()) <= limit and "for lack of room" in prose
        assert "- Delete  secret" in text and "hotplate approve s" in text
    assert "no changes" in plan(0, [stack("s", template(keep))], "-o", "markdown").stdout


@pytest.mark.full
def test_the_pipeline_comments_on_a_pull_request(hotplate, apply, start_agents, ns, tmp_path):
    repository, tools, kubectl = tmp_path / "repository", tmp_path / "tools", ns.tool("kubectl")
    for folder in (repository / "ci", repository / "stacks", tools):
        folder.mkdir(parents=True)
    shutil.copy(CI / "plan", repository / "ci")
    (tools / "gh").write_text(f'#!/bin/bash\ncp "${{@: -1}}" {tmp_path}/comment-"$3".md\n')
    (tools / "gh").chmod(0o755)
    path = f"{tools}:{hotplate.path.parent}:{kubectl.path.parent}:{os.environ['PATH']}"
    env = {**hotplate.env, **kubectl.env, "PATH": path, "NAMESPACE": ns.name}

    manual = (lab.REPOSITORY / "docs/gitops.md").read_text().partition("## Plans on pull")[2]
    (tmp_path / "config").symlink_to(CI.parent)
    set_up = re.findall(r"^```sh\n(.*?)^```", manual, re.M | re.S)[0]
    run(["bash", "-ec", set_up], cwd=tmp_path, env=env)
    account = tmp_path / "plan.kubeconfig"
    for denied in (["patch", "stacks"], ["list", "secrets"], ["create", "secrets"]):
        asked = ns.kubectl("--kubeconfig", account, "auth", "can-i", *denied, check=False)
        assert asked.stdout.strip() == "no"

    def git(*arguments):
        run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], cwd=repository)

    def commit(*objects):
        (repository / "stacks/all.yaml").write_text(yaml.safe_dump_all(objects))
        git("add", ".")
        git("commit", "--allow-empty", "-m", "Change")

    def pull_request(number, *objects):
        """Gives the result of the step that plans, and the comment."""
        commit(*objects)
        job = yaml.safe_load((CI / "github-workflow.yaml").read_text())["jobs"]["plan"]
        given = {
            "${{ secrets.PLAN_KUBECONFIG }}": account.read_text(),
            "${{ github.token }}": "token",
            "${{ github.event.number }}": str(number),
        }
        usual = job["env"] | env | {"GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(tmp_path)}
        results = [
            run(
                ["bash", "-eo", "pipefail", "-c", step["run"]],
                cwd=repository,
                env=usual | {name: given[value] for name, value in step["env"].items()},
                check=False,
            )
            for step in job["steps"]
            if "run" in step
        ]
        return results[0], (tmp_path / f"comment-{number}.md").read_text()

    def app(**properties):
        body = template({"server": idle_server(user_data=param("password"), **properties)})
        body["parameters"] = {"password": {"type": "string"}}
        return stack("app", body, cloud=CLOUD, parametersFrom=[{"kind": "Secret", "name": "login"}])

    def config(text):
        return an("SoftwareConfig", "job", **script(text))

    ns.put_secret("login", {"password": PASSWORD})
    web, old = boxes(1), stack("old", template({"data": volume()}), cloud=CLOUD)
    servers = [{"stackSelector": {}, "resources": ["g"]}]
    patch = an(GROUP, "patch", configRef={"name": "job"}, servers=servers)
    main = [app(), web, old, config("true"), patch]
    apply(web)
    start_agents()
    apply(*main)
    git("init")
    commit(*main)
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    log, before = ns.project.access_log(), versions(ns)

    result, comment = pull_request(1, *main)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "Hotplate: no changes" in comment and "Unchanged: 5 of 5." in comment

    rotated = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    rotated["stringData"] = {"password": PASSWORD + "x"}
    result, comment = pull_request(2, rotated, app(), web, config("false"), patch)
    assert result.returncode == 0 and "::warning::" in result.stdout, result.stderr
    assert "\n-/+ Replace server (OS::Nova::Server) [DATA LOSS] [needs approval]" in comment
    assert "(sensitive) -> (sensitive)" in comment and PASSWORD not in comment
    assert "1. UPDATE on web/g/0" in comment and "\n- Delete  data (OS::Cinder::Volume)" in comment

    result, comment = pull_request(3, app(image="imaginary"), *main[1:])
    assert result.returncode == 1 and "imaginary" in comment
    result, comment = pull_request(4, stack("typo", template({}), aproval="Never"))
    assert result.returncode == 1 and "no plan" in comment and "spec.aproval" in result.stderr
    assert versions(ns) == before and log.writes() == []
