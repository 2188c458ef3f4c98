"""A namespace with credentials for one project, whose objects go to one operator."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from . import lab
from .command import Argument, Result
from .evidence import shown_on_failure
from .kube import GROUP, KINDS, Json, Kube, KubeError
from .objects import Object, condition
from .operator import Operator
from .project import CLOUD_NAME, Project
from .waiting import eventually

CREDENTIALS = "openstack"
SHARD_LABEL = f"{GROUP}/shard"


class Namespace(Kube):
    """Without an `operator` process its objects get no shard, and are left to a Pod."""

    def __init__(self, project: Project, operator: Operator | None, kubeconfig: Path) -> None:
        self.name = lab.unique_name()
        super().__init__(self.name, kubeconfig)
        self.project = project
        self.operator = operator

    def labelled(self, manifest: Json) -> Json:
        """Puts an object of Hotplate's in this namespace's shard."""
        if not self.operator or manifest["kind"] not in KINDS:
            return manifest
        labels = {SHARD_LABEL: self.operator.shard} | manifest["metadata"].get("labels", {})
        return manifest | {"metadata": manifest["metadata"] | {"labels": labels}}

    def apply(self, manifest: Json) -> Json:
        return super().apply(self.labelled(manifest))

    def kubectl(self, *arguments: Argument, **options: Any) -> Result:
        return self.tool("kubectl")("--namespace", self.name, *arguments, **options)

    def kubectl_apply(self, manifests: str, *flags: str, **options: Any) -> Result:
        """`kubectl apply` of YAML text, with the shard's label added."""
        documents = [self.labelled(one) for one in yaml.safe_load_all(manifests) if one]
        text = yaml.safe_dump_all(documents)
        return self.kubectl("apply", "-f", "-", *flags, stdin=text, **options)

    def handle(self, kind: str, name: str) -> Object:
        return Object(self, kind, name, self._check_operator)

    def _check_operator(self) -> None:
        if self.operator:
            self.operator.check_alive()

    def put(self, kind: str, name: str, /, **spec: Any) -> Object:
        """Applies an object with this spec, less the fields that are None."""
        spec = {field: value for field, value in spec.items() if value is not None}
        self.apply({"kind": kind, "metadata": {"name": name}, "spec": spec})
        return self.handle(kind, name)

    def stack(self, name: str, template: str | Json | None, **spec: Any) -> Object:
        """Applies a Stack. It logs in to the namespace's project unless `cloud` is given."""
        text = yaml.safe_dump(template, sort_keys=False) if isinstance(template, dict) else template
        cloud = {"secretRef": {"name": CREDENTIALS}, "cloudName": CLOUD_NAME}
        return self.put("Stack", name, **{"cloud": cloud, "template": text} | spec)

    def put_secret(self, name: str, data: dict[str, str]) -> None:
        encoded = {key: base64.b64encode(text.encode()).decode() for key, text in data.items()}
        self.apply({"kind": "Secret", "metadata": {"name": name}, "data": encoded})

    def put_config_map(self, name: str, data: dict[str, str]) -> None:
        self.apply({"kind": "ConfigMap", "metadata": {"name": name}, "data": data})

    def secret(self, name: str) -> dict[str, str]:
        data = self.get("Secret", name).get("data", {})
        return {key: base64.b64decode(text).decode(errors="replace") for key, text in data.items()}

    def names(self, kind: str) -> list[str]:
        return [item["metadata"]["name"] for item in self.items(kind)]

    def visible_text(self) -> str:
        """All that someone who cannot read Secrets can see: objects, events and the log."""
        objects = [item for kind in (*KINDS, "Event") for item in self.items(kind)]
        return yaml.safe_dump(objects, width=2**30) + (self.operator.log() if self.operator else "")

    def statuses(self) -> Json:
        return {
            f"{kind}/{item['metadata']['name']}": item.get("status")
            for kind in KINDS
            for item in self.items(kind)
        }

    def empty(self) -> None:
        """Lets the operator delete what it can, then takes away the finalizers that remain."""
        if self.operator and self.operator.running:
            for kind in KINDS:
                self.delete(kind, "")
            try:
                eventually(self._deletions_ended, "the deletions", 60)
            except AssertionError as error:
                warnings.warn(f"{error}: {self.statuses()}", stacklevel=1)
        for kind in (*KINDS, "Secret"):
            self.delete(kind, "")
            for name in self.names(kind):
                with suppress(KubeError):
                    self.patch(kind, name, {"metadata": {"finalizers": None}})

    def _deletions_ended(self) -> bool:
        self._check_operator()
        left = [item for kind in KINDS for item in self.items(kind)]
        return all(condition(item).get("reason") == "DeleteBlocked" for item in left)


@contextmanager
def created(
    project: Project, operator: Operator | None, kubeconfig: Path = lab.KUBECONFIG
) -> Iterator[Namespace]:
    cluster, namespace = Kube(None, kubeconfig), Namespace(project, operator, kubeconfig)
    cluster.apply({"kind": "Namespace", "metadata": {"name": namespace.name}})
    try:
        namespace.put_secret(CREDENTIALS, {"clouds.yaml": project.clouds_yaml()})
        with shown_on_failure(
            f"statuses in {namespace.name}", lambda: yaml.dump(namespace.statuses())[:8000]
        ):
            yield namespace
    finally:
        namespace.empty()
        cluster.delete("Namespace", namespace.name)
