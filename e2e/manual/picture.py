"""Applies the README's Stack in the lab, and draws what the terminal shows as docs/terminal.svg."""

import os
import re
import tempfile
from collections.abc import Iterator
from html import escape
from pathlib import Path

import yaml

from harness import crds, lab, namespace, operator, project, terminal
from harness.cloud import Cloud, lab_entry
from harness.command import Program
from harness.kube import Kube

COMMANDS = (
    "kubectl apply -f small.yaml",
    "kubectl wait stack/small --for=condition=Ready",
    "hotplate status small",
    "sed -i s/debian-stock/debian-heat-agents/ small.yaml",
    "hotplate plan -f small.yaml",
)
# By the parameter of the escape sequence that selects it.
STYLES = {
    "1": "font-weight:bold",
    "2": "opacity:.6",
    "31": "fill:#ff7b72",
    "32": "fill:#7ee787",
    "33": "fill:#e3b341",
    "36": "fill:#79c0ff",
}
COLUMN, LINE, MARGIN = 8.5, 19, 16
SELECTION = re.compile(r"\x1b\[([\d;]*)m")


def transcript(hotplate: Program, folder: Path) -> Iterator[str]:
    [manifest] = re.findall(r"```yaml\n(.*?)```", (lab.REPOSITORY / "README.md").read_text(), re.S)
    crds.install(hotplate, Kube())
    with (
        project.created(Cloud(lab_entry("admin"))) as tenant,
        operator.started(hotplate, folder) as running,
        namespace.created(tenant, running) as ns,
    ):
        (folder / "small.yaml").write_text(yaml.safe_dump(ns.labelled(yaml.safe_load(manifest))))
        kubectl = ns.tool("kubectl")
        shell = Program(Path("/bin/bash"), {**kubectl.env, **hotplate.env})
        setup = f"""cd {folder}
            kubectl() {{ {kubectl.path} "$@" -n {ns.name}; }}
            hotplate() {{ {hotplate.path} "$@" -n {ns.name}; }}"""
        for command in COMMANDS:
            shown = terminal.attended(shell, "-c", f"{setup}\n{command}")
            assert shown.returncode == 0, shown.stdout
            yield f"\x1b[36m$\x1b[0m \x1b[1m{command}\x1b[0m"
            yield from shown.stdout.replace(ns.name, "default").splitlines()


def spans(line: str) -> Iterator[str]:
    styles: list[str] = []
    parts = ["", *SELECTION.split(line)]
    for codes, text in zip(parts[::2], parts[1::2], strict=True):
        for code in codes.split(";"):
            styles = [*styles, STYLES[code]] if code in STYLES else []
        if text:
            yield f'<tspan style="{";".join(styles)}">{escape(text)}</tspan>'


def draw(lines: list[str]) -> str:
    width = round(max(len(SELECTION.sub("", line)) for line in lines) * COLUMN) + 2 * MARGIN
    height = len(lines) * LINE + 2 * MARGIN
    rows = (
        f'<text x="{MARGIN}" y="{MARGIN + number * LINE - 5}">{"".join(spans(line))}</text>\n'
        for number, line in enumerate(lines, 1)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" xml:space="preserve" font-family="monospace" '
        'font-size="14" fill="#e6edf3">\n<rect width="100%" height="100%" rx="6" fill="#0d1117"/>\n'
        f"{''.join(rows)}</svg>\n"
    )


def main() -> None:
    built = Path(os.environ.get("HOTPLATE_BIN") or lab.REPOSITORY / "target/debug/hotplate")
    with tempfile.TemporaryDirectory() as folder:
        lines = list(transcript(Program(built, lab.ENVIRONMENT), Path(folder)))
    (lab.REPOSITORY / "docs/terminal.svg").write_text(draw(lines))


if __name__ == "__main__":
    main()
