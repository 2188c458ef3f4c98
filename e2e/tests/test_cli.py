"""What holds for every command, and the commands that need no cluster."""

import os
import re
import subprocess

import pytest
import yaml

from harness.hot import attr, ref, resource, template

NESTED = template(
    {
        "net": resource("OS::Neutron::Net"),
        'odd "name" <b>': resource("OS::Heat::Value", value=ref("net")),
        "group": resource(
            "OS::Heat::ResourceGroup",
            count={"get_param": "size"},
            resource_def=resource("OS::Neutron::Port", network=ref("net")),
        ),
        "last": resource("OS::Heat::Value", value=attr("group", "refs")),
    }
) | {"parameters": {"size": {"type": "number", "default": 1}}}


@pytest.fixture
def nested(tmp_path):
    path = tmp_path / "nested.yaml"
    path.write_text(yaml.safe_dump(NESTED))
    return path


def helps(hotplate, *command):
    text = hotplate(*command, "--help").stdout
    yield command, text
    listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  ([a-z][-a-z]*)", listed, re.MULTILINE):
        if name != "help":
            yield from helps(hotplate, *command, name)


def test_every_help_has_an_example_of_its_own_command(hotplate):
    found = dict(helps(hotplate))
    assert {("plan",), ("import", "heat"), ("validate",)} <= set(found)
    for command, text in found.items():
        assert " ".join(("hotplate", *command)) in text.partition("\nExample")[2], command


def test_the_manual_names_every_command(hotplate, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/cli.md").read_text()
    for command, _ in helps(hotplate):
        assert f"`{' '.join(command)}" in manual, command


def test_it_is_a_kubectl_plugin(hotplate, kubectl, tmp_path):
    (tmp_path / "kubectl-hotplate").symlink_to(hotplate.path)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    text = kubectl("hotplate", "status", "--help", env=env).stdout
    assert "Usage: kubectl hotplate status" in text
    assert "\n  kubectl hotplate status web\n" in text


def test_a_closed_pipe_is_quiet(hotplate, nested):
    for command in (
        ["--help"],
        ["crds"],
        ["completions", "bash"],
        ["graph", nested],
        ["render", nested],
        ["validate", nested, "-o", "json"],
        ["pack", "web", nested, "--cloud-secret", "openstack"],
    ):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run(
            [hotplate.path, *command], stdout=writer, stderr=subprocess.PIPE, check=False
        )
        os.close(writer)
        assert (done.returncode, done.stderr) == (0, b""), command


@pytest.mark.parametrize(
    "command",
    [
        ["status"],
        ["status", "../x"],
        ["status", "web", "-n", "a/b"],
        ["status", "web", "--timeout", "1m"],
        ["plan"],
        ["list", "ponies"],
        ["completions", "cmd"],
        ["import"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(hotplate, command):
    assert hotplate(*command, check=False).returncode == 2


def test_bash_completes_commands(hotplate):
    script = hotplate("completions", "bash").stdout
    ask = "COMP_WORDS=(hotplate appr) COMP_CWORD=1; _hotplate hotplate appr hotplate"
    done = subprocess.run(
        ["bash"],
        input=f"{script}\n{ask}; echo $COMPREPLY",
        text=True,
        capture_output=True,
        check=True,
    )
    assert done.stdout == "approve\n"


def test_graph_has_members_and_edges(hotplate, nested):
    found = hotplate("graph", nested, "-P", "size=2", "-o", "json").json()["resources"]
    assert {item["name"]: item["requires"] for item in found} == {
        "group": ["net"],
        "group/0": [],
        "group/1": [],
        "last": ["group"],
        "net": [],
        'odd "name" <b>': ["net"],
    }


def test_graph_keeps_names_inside_their_labels(hotplate, nested):
    assert hotplate("graph", nested).stdout.splitlines() == [
        "flowchart RL",
        '  subgraph n0["group (OS::Heat::ResourceGroup)"]',
        '    n1["0<br>OS::Neutron::Port"]',
        "  end",
        '  n2["last<br>OS::Heat::Value"]',
        '  n3["net<br>OS::Neutron::Net"]',
        '  n4["odd #34;name#34; #60;b#62;<br>OS::Heat::Value"]',
        "  n0 --> n3",
        "  n2 --> n0",
        "  n4 --> n3",
    ]
    dot = hotplate("graph", nested, "-o", "dot").stdout
    assert r'n4 [label="odd \"name\" <b>\nOS::Heat::Value"];' in dot
    assert "n2 -> n0 [lhead=cluster_0];" in dot


def test_graph_refuses_a_broken_or_missing_template(hotplate, nested):
    broken = hotplate("graph", nested, "-P", "size=many", check=False)
    assert (broken.returncode, broken.stdout) == (1, "") and "size" in broken.stderr
    missing = hotplate("graph", "nowhere.yaml", check=False)
    assert missing.returncode == 1 and "cannot read nowhere.yaml" in missing.stderr


def test_list_shows_what_the_cloud_offers(hotplate, project, tmp_path):
    (tmp_path / "mine.yaml").write_text(project.clouds_yaml())
    env = {"OS_CLIENT_CONFIG_FILE": str(tmp_path / "mine.yaml"), "OS_CLOUD": "openstack"}

    def listed(what):
        return {row["name"]: row for row in hotplate("list", what, "-o", "json", env=env).json()}

    assert listed("clouds")["openstack"]["project"] == project.name
    assert project.entry["auth"]["password"] not in str(listed("clouds"))
    assert listed("images")["tiny"]["status"] == "active"
    flavor = project.get("compute", "/flavors/1")["flavor"]
    assert listed("flavors")[flavor["name"]]["ram"] == flavor["ram"]
    networks = listed("networks")
    assert networks["private"]["id"] == project.network_id and networks["public"]["external"]
    table = hotplate("list", "networks", env=env).stdout
    assert table.split()[:2] == ["NAME", "ID"] and networks["private"]["cidrs"][0] in table
    unknown = hotplate("list", "images", "--os-cloud", "nimbus", env=env, check=False)
    assert unknown.returncode == 1 and "no cloud `nimbus`; it has openstack" in unknown.stderr
