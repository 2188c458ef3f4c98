"""Secrets go through every source, function, type and failure, and show nowhere.

The cloud quotes each request that it refuses, and the operator logs all that it can. Each test also
checks that the secret did travel and that something was masked, so that silence cannot pass.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import eventually
from harness.canary import Canary, Echo, strings
from harness.hot import param, resource
from harness.kube import KINDS
from harness.namespace import CREDENTIALS
from harness.objects import condition

MASK = "(sensitive)"
STRING = {"type": "string"}
HIDDEN = STRING | {"hidden": True}
# `text` is awkward and long, `line` fits a description, `word` is a valid name,
# and `table` has secrets for keys.
TEXT, LINE, WORD, TABLE = map(param, ("text", "line", "word", "table"))
PARAMETERS = {"text": HIDDEN, "line": HIDDEN, "word": HIDDEN, "table": HIDDEN | {"type": "json"}}
OUTPUTS = ([], ["-ojson"])
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"


def source(kind, name, **more):
    return {"kind": kind, "name": name, **more}


def joined(*parts):
    return {"list_join": ["", list(parts)]}


def value(of):
    return resource("OS::Heat::Value", value=of)


def with_parameters(body):
    return body if "Parameters" in body else {"parameters": PARAMETERS} | body


def is_write(request):
    return request.is_write


def is_not_login(request):
    """Version discovery passes too, or no call would get as far as its own path."""
    return not request.is_login and not re.fullmatch(r"/*(v[\d.]+/?)?", request.path)


class Scene:
    """A namespace with all that its users can see, and the Secret `values` for `PARAMETERS`."""

    def __init__(self, ns, proxy, hotplate, folder, versions):
        self.ns, self.proxy, self.hotplate, self.folder = ns, proxy, hotplate, folder
        self.versions, self.printed = versions, []
        self.canary, self.echo = Canary(), Echo()
        proxy.rule = self.echo
        self.canary.add("the project's password", ns.project.entry["auth"]["password"])
        ns.put_secret(CREDENTIALS, {"clouds.yaml": proxy.clouds_yaml()})
        self.new_values("")

    def new_values(self, prefix):
        awkward, plain = self.canary.awkward, self.canary.plain
        table = {
            plain(f"{prefix}plain key"): awkward(f"{prefix}item", 130),
            awkward(f"{prefix}awkward key", 130): plain(f"{prefix}plain item"),
        }
        self.values = {
            "text": awkward(f"{prefix}text"),
            "line": self.canary.line(f"{prefix}line"),
            "word": plain(f"{prefix}word"),
            "table": json.dumps(table),
        }
        self.ns.put_secret("values", self.values)

    def stack(self, name, body, **spec):
        usual = {"parametersFrom": [source("Secret", "values")]}
        return self.ns.stack(name, with_parameters(body), **usual | spec)

    def says(self, one, words):
        """Waits for the words, in any version of the status."""

        def seen():
            self.ns.operator.check_alive()
            own = (v for v in self.versions[:] if v["metadata"].get("name") == one.name)
            return any(words in text for body in own for text in strings(body.get("status")))

        eventually(seen, lambda: f"`{words}` in {one.name}: {one.condition()}")

    def failures(self, stack, count):
        """The message of each resource, once so many have failed. A retry may clear one again."""
        found = {}

        def enough():
            for body in self.versions[:]:
                if body["metadata"].get("name") == stack.name:
                    rows = body.get("status", {}).get("resources", [])
                    listed = [row for row in rows if "resources" not in row]
                    found.update(
                        {r["name"]: r["message"] for r in listed if r["state"] == "Failed"}
                    )
            return len(found) >= count

        def others():
            rows = stack.status.get("resources", [])
            return {row["name"]: row.get("message") for row in rows if row["name"] not in found}

        eventually(enough, lambda: f"{count} failures, but {others()}: {stack.condition()}")
        return found

    def settled(self, one):
        """The reason, once it is Ready or has failed."""
        ended = one.wait(lambda body: condition(body).get("status") in ("True", "False"), "an end")
        return condition(ended)["reason"]

    def run(self, commands, **options):
        def run(command):
            result = self.hotplate(*command, check=False, **options)
            assert result.returncode in (0, 1), result.stderr
            return f"hotplate {' '.join(command)}", result.stdout + result.stderr

        with ThreadPoolExecutor(2) as pool:
            printed = list(pool.map(run, commands))
        self.printed += printed
        return "\n".join(text for _, text in printed)

    def ask_cluster(self, stack, names=("status", "plan", "graph")):
        """What the commands that read the cluster print."""
        subjects = {"status": stack.name, "plan": "-f-", "graph": f"stack/{stack.name}"}
        commands = [[name, subjects[name]] for name in names]
        return self.run(
            [[*command, "-n", self.ns.name, *output] for command in commands for output in OUTPUTS],
            stdin=json.dumps(stack.get()),
        )

    def ask_files(self, body, files, environment=None, names=("validate", "render", "graph")):
        """What the commands that read files print. Values come by a file and by options."""
        body = with_parameters(body)
        values = {k: v for k, v in self.values.items() if k in body.get("parameters", ["text"])}
        in_file = {name: values.pop(name) for name in ("line", "table") if name in values}
        files = files | {
            "t.yaml": yaml.safe_dump(body, sort_keys=False),
            "e.yaml": yaml.safe_dump({"parameters": in_file} | (environment or {})),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        given = [f"-P{name}={text}" for name, text in values.items()]
        commands = [
            [command, *output, "t.yaml", "-ee.yaml", *given]
            for command in names
            for output in OUTPUTS
        ]
        return self.run(commands, cwd=self.folder)

    def assert_echoed(self, *labels):
        """Status shows the first failure, while other calls may still be on their way."""
        eventually(
            lambda: set(labels) <= self.canary.found("\n".join(self.echo.said)),
            f"echoes of {labels}",
        )

    def assert_no_leak(self):
        ns = self.ns
        objects = [*self.versions, *(item for kind in KINDS for item in ns.items(kind))]
        places = {
            "objects": set(strings(objects)),
            "events": set(strings(ns.items("Event"))),
            "metadata of Secrets": set(strings([one["metadata"] for one in ns.items("Secret")])),
            "metrics": {ns.operator.get("/metrics").text},
            "log": {ns.operator.log()},
        }
        for command, text in self.printed:
            places.setdefault(" ".join(command.split()[:2]), set()).add(text)
        assert self.versions
        assert "DEBUG" in ns.operator.log() or not self.echo.said
        leaks = [
            f"in {place}, {leak}"
            for place, texts in places.items()
            for leak in self.canary.leaks("\n".join(texts))[:10]
        ]
        if leaks:
            pytest.fail("\n".join(leaks), pytrace=False)
