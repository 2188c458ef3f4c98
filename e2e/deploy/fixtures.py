"""A project with what public templates expect to exist."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from harness import lab
from harness import project as projects
from harness.cloud import Cloud
from harness.project import Project

# Names that templates hard-code. Both kinds are private to the project.
IMAGES = (
    "Ubuntu Jammy 22.04 (2022-08-11)",
    "Jammy 22.04 (2022-08-11)",
    "Ubuntu 22.04",
    "Cirros 0.3.4",
)
FLAVORS = ("SCS-2V:4:20", "m1.nano")
KEYPAIRS = ("default", "admin")
# Well formed, and made from a hash: nobody has the private half.
_KEY = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + hashlib.sha256(b"yardstick").digest()
PUBLIC_KEY = "ssh-ed25519 " + base64.b64encode(_KEY).decode()
# Placeholder suffix: (network name, first half of its /16).
NETWORKS = {"": ("private", "10.250"), "2": ("private2", "10.251")}
# Collections that belong to the whole cloud: name -> (service, path).
CLOUD_WIDE = {
    "domains": ("identity", "/domains"),
    "projects": ("identity", "/projects"),
    "users": ("identity", "/users"),
    "groups": ("identity", "/groups"),
    "roles": ("identity", "/roles"),
    "regions": ("identity", "/regions"),
    "volume_types": ("block-storage", "/types?is_public=None"),
}


@dataclass
class Site:
    """One project with two logins, by role, and the values that cases' parameters refer to."""

    logins: dict[str, Project]
    placeholders: dict[str, str]

    def cloud_wide(self) -> dict[str, str]:
        """The names, by id, of the Keystone objects and volume types that exist now."""
        admin = self.logins["admin"]
        lists = (admin.get(*where)[kind] for kind, where in CLOUD_WIDE.items())
        return {item["id"]: item.get("name") or item["id"] for items in lists for item in items}


@contextmanager
def prepared(admin: Cloud) -> Iterator[Site]:
    with projects.created(admin, network=False) as member, ExitStack() as undo:
        member.lift_quotas()
        limits = {"security_group_rule": -1}
        admin.call("PUT", "network", f"/quotas/{member.id}", {"quota": limits})
        logins = {"member": member, "admin": _administrator(admin, member, undo)}
        for login in logins.values():
            for name in KEYPAIRS:
                login.create("compute", "/os-keypairs", "keypair", name=name, public_key=PUBLIC_KEY)
        undo.callback(logins["admin"].purge)
        _flavors(admin, member)
        _images(member)
        yield Site(logins, _networks(member) | _extras(member))


def _administrator(admin: Cloud, member: Project, undo: ExitStack) -> Project:
    auth = member.entry["auth"] | {"username": lab.unique_name()}
    fields = {"name": auth["username"], "password": auth["password"], "domain_id": "default"}
    user = admin.create("identity", "/users", "user", **fields)["id"]
    undo.callback(admin.call, "DELETE", "identity", f"/users/{user}")
    role = admin.get("identity", "/roles?name=admin")["roles"][0]["id"]
    admin.call("PUT", "identity", f"/projects/{member.id}/users/{user}/roles/{role}")
    return Project(admin, member.entry | {"auth": auth})


def _flavors(admin: Cloud, member: Project) -> None:
    """Flavor names are unique in a cloud, so these stay for the next run."""
    listed = admin.get("compute", "/flavors?is_public=none")["flavors"]
    ids = {flavor["name"]: flavor["id"] for flavor in listed}
    for name in FLAVORS:
        if name not in ids:
            sizes = {"vcpus": 1, "ram": 128, "disk": 1, "os-flavor-access:is_public": False}
            ids[name] = admin.create("compute", "/flavors", "flavor", name=name, **sizes)["id"]
        grant = {"addTenantAccess": {"tenant": member.id}}
        admin.call("POST", "compute", f"/flavors/{ids[name]}/action", grant)


def _images(member: Project) -> None:
    for name in IMAGES:
        fields = {"name": name, "disk_format": "raw", "container_format": "bare"}
        path = f"/images/{member.call('POST', 'image', '/images', fields)['id']}/file"
        headers = {"Content-Type": "application/octet-stream"}
        member.send("PUT", "image", path, data=bytes(1 << 16), headers=headers)


def _networks(member: Project) -> dict[str, str]:
    def make(kind: str, **fields: Any) -> str:
        return str(member.create("network", f"/{kind.replace('_', '-')}s", kind, **fields)["id"])

    public = member.get("network", "/networks?name=public")["networks"][0]["id"]
    router = make("router", name="private-router", external_gateway_info={"network_id": public})
    values = {
        "public_network_id": public,
        "router_id": router,
        "security_group_id": make("security_group", name="existing"),
        "all_security_group_id": make("security_group", name="all"),
        "floating_ip_id": make("floatingip", floating_network_id=public),
    }
    default = member.get("network", "/security-groups?name=default")["security_groups"]
    for suffix, (name, half) in NETWORKS.items():
        network = make("network", name=name)
        # Templates may ask for the lower addresses.
        pool = {"start": f"{half}.128.0", "end": f"{half}.255.254"}
        fields = {"cidr": f"{half}.0.0/16", "ip_version": 4, "allocation_pools": [pool]}
        subnet = make("subnet", name=f"{name}-subnet", network_id=network, **fields)
        path = f"/routers/{router}/add_router_interface"
        member.call("PUT", "network", path, {"subnet_id": subnet})
        values |= {f"network{suffix}_id": network, f"subnet{suffix}_id": subnet}
    port = make("port", name="existing", network_id=values["network_id"])
    return values | {"port_id": port, "default_security_group_id": default[0]["id"]}


def _extras(member: Project) -> dict[str, str]:
    volume = member.create("block-storage", "/volumes", "volume", name="existing", size=1)
    return {
        "project_id": member.id,
        "volume_id": volume["id"],
        "image_id": member.get("image", "/images?name=tiny")["images"][0]["id"],
        "public_key": PUBLIC_KEY,
    }
