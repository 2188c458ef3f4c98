"""The commands and settings in the manual's pages on installing are real."""

import re

import pytest
import yaml

from harness import lab
from harness.command import run
from harness.spare_cluster import CHART, chart_values

DOCS = lab.REPOSITORY / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def names(values):
    for name, value in values.items():
        yield name
        if isinstance(value, dict) and name not in ("resources", "strategy"):
            yield from names(value)


def test_every_chart_value_is_documented():
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (DOCS / "install.md").read_text()))
    values = yaml.safe_load((CHART / "values.yaml").read_text())

    assert set(names(values)) - set(re.findall(r"\w+", quoted)) == set()


def test_the_commands_for_packing(hotplate, tmp_path):
    (tmp_path / "web.yaml").write_text("heat_template_version: 2021-04-16\n")
    (tmp_path / "prod.yaml").write_text("parameter_defaults: {size: 2}\n")
    script = f'hotplate() {{ "{hotplate.path}" "$@"; }}\n{blocks("gitops.md", "sh")[0]}'

    run(["bash", "-ec", script], cwd=tmp_path)

    assert yaml.safe_load((tmp_path / "stack.yaml").read_text())["kind"] == "Stack"


@pytest.mark.full
def test_getting_started(spare, image, project, guests, guest_port, cleanup, tmp_path):
    for folder in ("charts", "config"):
        (tmp_path / folder).symlink_to(lab.REPOSITORY / folder)
    (tmp_path / "clouds.yaml").write_text(project.clouds_yaml())
    values = chart_values(image, guest_port)
    values["guest"]["url"] = ""
    (tmp_path / "lab.yaml").write_text(yaml.safe_dump(values))
    helm, kubectl = spare.tool("helm"), spare.tool("kubectl")
    cleanup.callback(spare.remove_crds)
    cleanup.callback(helm, "uninstall", "hotplate", "--namespace=hotplate", "--wait")
    cleanup.callback(kubectl, "delete", "stacks,secrets", "--all", "--timeout=180s")
    # The image is on the node already, and the node needs a few values of its own.
    stand_ins = f"""
        PATH={helm.path.parent}:$PATH REGISTRY={image.partition("/")[0]}
        docker() {{ :; }}
        helm() {{ command helm "$@" --values lab.yaml; }}
    """
    script = "\n".join(
        [stand_ins, *blocks("getting-started.md", "sh"), *blocks("install.md", "sh")]
    )

    shown = run(["bash", "-ec", script], cwd=tmp_path, env=helm.env).stdout

    for promised in blocks("getting-started.md", "text"):
        assert promised.strip() in shown
    assert "PRIVATE KEY" in (tmp_path / "web.key").read_text()
    assert project.leftovers() == []
