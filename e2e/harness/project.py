"""An OpenStack project and user that nobody else uses."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import yaml

from . import inventory, lab
from .access_log import AccessLog
from .cloud import Cloud, Json
from .waiting import eventually

# The name of the one entry in a project's clouds.yaml.
CLOUD_NAME = "openstack"

_NEUTRON_QUOTAS = (
    "network subnet port router floatingip security_group "
    "port_chain port_pair_group port_pair flow_classifier"
)
_MANILA_QUOTAS = "shares gigabytes snapshots snapshot_gigabytes share_networks"
# Barbican, Aodh and Octavia have no limits to begin with.
_QUOTAS = {
    "compute": ("/os-quota-sets", "quota_set", "instances cores ram"),
    "network": ("/quotas", "quota", _NEUTRON_QUOTAS),
    "block-storage": ("/os-quota-sets", "quota_set", "volumes snapshots gigabytes"),
    "shared-file-system": ("/quota-sets", "quota_set", _MANILA_QUOTAS),
    "dns": ("/quotas", "", "zones zone_recordsets zone_records recordset_records"),
}
# Magnum has no value that means no limit.
_MANY_CLUSTERS = 1000
# Neutron hands out addresses at random, so the hosts below this one are kept for tests to pick.
_FIRST_POOLED_HOST = 30


class Project(Cloud):
    def __init__(self, admin: Cloud, entry: Json) -> None:
        super().__init__(entry)
        self.network_id = ""
        self.subnet_id = ""
        self._prefix = f"10.{100 + secrets.randbelow(150)}.{secrets.randbelow(256)}"
        self._admin = admin
        self._since = inventory.NEUTRON_LOG.stat().st_size

    def add_network(self) -> None:
        """Makes `private`, in a random range because `Guests.client` sees all projects' guests."""
        self.network_id = self.create("network", "/networks", "network", name="private")["id"]
        self.subnet_id = self.create(
            "network",
            "/subnets",
            "subnet",
            name="private",
            network_id=self.network_id,
            cidr=f"{self._prefix}.0/24",
            allocation_pools=[
                {"start": f"{self._prefix}.{_FIRST_POOLED_HOST}", "end": f"{self._prefix}.254"}
            ],
            ip_version=4,
        )["id"]

    def fixed_address(self, host: int) -> str:
        """An address in `private` that Neutron gives only to a port that asks for it."""
        assert host < _FIRST_POOLED_HOST
        return f"{self._prefix}.{host}"

    def clouds_yaml(self, **auth: str) -> str:
        """The project's login, with any field of `auth` replaced."""
        entry = self.entry | {"auth": self.entry["auth"] | auth}
        return yaml.safe_dump({"clouds": {CLOUD_NAME: entry}})

    def set_quota(self, service: str, **limits: int) -> None:
        path, key, _ = _QUOTAS[service]
        if service == "dns":
            anywhere = {"X-Auth-All-Projects": "true"}
            self._admin.send("PATCH", service, f"{path}/{self.id}", json=limits, headers=anywhere)
        else:
            self._admin.call("PUT", service, f"{path}/{self.id}", {key: limits})

    def lift_quotas(self) -> None:
        for service, (_, _, names) in _QUOTAS.items():
            if service in self.urls:
                self.set_quota(service, **dict.fromkeys(names.split(), -1))
        if "container-infra" in self.urls:
            quota = {"project_id": self.id, "resource": "Cluster", "hard_limit": _MANY_CLUSTERS}
            reply = self._admin.send("POST", "container-infra", "/quotas", json=quota, check=False)
            assert reply.ok or reply.status_code == 409, reply.text

    def access_log(self) -> AccessLog:
        """The project's requests from now on."""
        return AccessLog(self)

    def boot(self, user_data: str | bytes = "", image: str = "debian-stock", **fields: Any) -> str:
        """Makes a server without Hotplate, and returns its id once it is active."""
        data = user_data.encode() if isinstance(user_data, str) else user_data
        usual = {
            "name": lab.unique_name(),
            "imageRef": self.get("image", f"/images?name={image}")["images"][0]["id"],
            "flavorRef": "1",
            "networks": [{"uuid": self.network_id}] if self.network_id else "none",
            "user_data": base64.b64encode(data).decode(),
        }
        made: str = self.create("compute", "/servers", "server", **usual | fields)["id"]
        eventually(lambda: self.server(made)["status"] != "BUILD", f"server {made} to be built")
        assert self.server(made)["status"] == "ACTIVE", self.server(made).get("fault")
        return made

    def leftovers(self) -> list[inventory.Item]:
        """Everything in the project but the network that it started with."""
        own = (self.network_id, self.subnet_id)
        return [item for item in inventory.items(self, since=self._since) if item.id not in own]

    def ids(self, kind: str) -> set[str]:
        """Of the leftovers of one kind, such as `servers`."""
        if kind == "servers":
            # Nova lists a server as DELETED for a moment before it forgets it.
            listed = self.get("compute", "/servers/detail")["servers"]
            return {server["id"] for server in listed if server["status"] != "DELETED"}
        found = {item.id for item in inventory.items(self, kind, self._since)}
        return found - {self.network_id, self.subnet_id}

    def purge(self) -> None:
        """Removes the leftovers."""

        def clean() -> bool:
            left = self.leftovers()
            for item in left:
                inventory.try_to_remove(self, item)
            return not left

        eventually(clean, lambda: f"the removal of {self.leftovers()}")


@contextmanager
def created(admin: Cloud, *, network: bool = True, role: str = "member") -> Iterator[Project]:
    """A project with the stock quotas, which is emptied and removed afterwards."""
    name, password = lab.unique_name(), secrets.token_hex(12)
    with ExitStack() as undo:

        def make(kind: str, **fields: str) -> str:
            made = admin.create("identity", f"/{kind}s", kind, name=name, **fields)
            undo.callback(admin.call, "DELETE", "identity", f"/{kind}s/{made['id']}")
            return str(made["id"])

        project_id = make("project", domain_id="default")
        user_id = make("user", domain_id="default", password=password)
        role_id = admin.get("identity", f"/roles?name={role}")["roles"][0]["id"]
        admin.call("PUT", "identity", f"/projects/{project_id}/users/{user_id}/roles/{role_id}")
        login = {"username": name, "password": password, "project_name": name}
        project = Project(admin, admin.entry | {"auth": admin.entry["auth"] | login})
        if network:
            project.add_network()
        try:
            yield project
        finally:
            project.network_id = project.subnet_id = ""
            project.purge()
            groups = admin.get("network", f"/security-groups?project_id={project_id}")
            for group in groups["security_groups"]:
                admin.call("DELETE", "network", f"/security-groups/{group['id']}")
