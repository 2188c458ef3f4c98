"""Reads everything in the project beyond the fixtures."""

from urllib.parse import quote

from harness.cloud import Json

from .canonical import Ref, canonical
from .fixtures import CLOUD_WIDE, KEYPAIRS, PUBLIC_KEY, Site
from .literals import Expected

# Ports that Neutron makes for itself.
INTERNAL_PORTS = ("network:dhcp", "network:distributed", "network:floatingip")
PROTOCOLS = {"1": "icmp", "6": "tcp", "17": "udp"}
ANYWHERE = ("0.0.0.0/0", "::/0")
# Octavia's collections: kind -> (plain fields, reference fields).
OCTAVIA = {
    "loadbalancer": ("provider", "vip_subnet_id vip_port_id"),
    "listener": (
        "protocol protocol_port connection_limit allowed_cidrs insert_headers"
        " timeout_client_data timeout_member_connect timeout_member_data",
        "default_pool_id",
    ),
    "pool": ("protocol lb_algorithm session_persistence", "healthmonitor_id"),
    "healthmonitor": (
        "type delay timeout max_retries max_retries_down http_method url_path expected_codes",
        "",
    ),
}


def pick(item: Json, plain: str, references: str = "") -> Json:
    """Copy the named fields; those in `references` hold ids."""
    fields = {name: item.get(name) for name in plain.split()}
    return fields | {name.removesuffix("_id"): ref(item.get(name)) for name in references.split()}


def ref(identifier: str | None) -> Ref | None:
    """Refer to an object, if there is one."""
    return Ref(identifier) if identifier else None


class Reader:
    """Reads as the project's admin, who also sees user data and provider networks."""

    def __init__(self, site: Site, literals: Expected, earlier: dict[str, str]) -> None:
        """`earlier` is `Site.cloud_wide` from before the stack; if empty, those are not read."""
        self.site, self.literals, self.earlier = site, literals, earlier
        self.cloud = site.logins["admin"]
        self.project = self.cloud.id
        self.objects: dict[str, tuple[str, Json]] = {}
        self.outside = {f"keypair:{name}": name for name in KEYPAIRS} | earlier
        self.outside |= {value: f"${{{key}}}" for key, value in site.placeholders.items()}
        self.ports: list[Json] = []
        self.allocated: set[str] = set()

    def read(self) -> Json:
        """Return {label: fields}."""
        self.objects = {}
        self._networks()
        self._ports()
        self._security_groups()
        self._servers()
        self._volumes()
        self._load_balancers()
        self._containers()
        if self.earlier:
            self._cloud_wide()
        return canonical(self.objects, self.outside)

    def _items(self, service: str, path: str, key: str, **query: str) -> list[Json]:
        return list(self.cloud.send("GET", service, path, params=query).json()[key])

    def _add(self, kind: str, item: Json, fields: Json) -> None:
        if item["id"] not in self.outside:
            self.objects[item["id"]] = (
                kind,
                {"name": self.literals.name(item.get("name")), **fields},
            )

    def _neutron(self, key: str) -> list[Json]:
        return self._items("network", "/" + key.replace("_", "-"), key, project_id=self.project)

    def _networks(self) -> None:
        for item in self._neutron("networks"):
            plain = "admin_state_up shared port_security_enabled mtu router:external dns_domain"
            if item.get("provider:physical_network"):
                plain += " provider:network_type provider:physical_network provider:segmentation_id"
            self._add("network", item, pick(item, plain))
        for item in self._neutron("subnets"):
            plain = "cidr ip_version gateway_ip enable_dhcp allocation_pools host_routes"
            fields = pick(item, plain + " ipv6_ra_mode ipv6_address_mode", "network_id")
            self._add("subnet", item, fields | {"dns_nameservers": tuple(item["dns_nameservers"])})
        for item in self._neutron("routers"):
            gateway = pick(item["external_gateway_info"] or {}, "enable_snat", "network_id")
            self._add("router", item, pick(item, "admin_state_up routes") | {"gateway": gateway})
        for item in self._neutron("trunks"):
            subports = [
                pick(port, "segmentation_type segmentation_id", "port_id")
                for port in item["sub_ports"]
            ]
            self._add("trunk", item, pick(item, "", "port_id") | {"sub_ports": subports})

    def _ports(self) -> None:
        address = self.literals.address
        router = self.site.placeholders["router_id"]
        floating = self._neutron("floatingips")
        self.ports = self._neutron("ports")
        addresses = [ip["ip_address"] for port in self.ports for ip in port["fixed_ips"]]
        addresses += [port["mac_address"] for port in self.ports]
        addresses += [ip["floating_ip_address"] for ip in floating]
        self.allocated = {each for each in addresses if not address(each)}
        for item in floating:
            self._add("floating_ip", item, pick(item, "", "floating_network_id port_id"))
            if item["id"] in self.outside and item["port_id"] in self.outside:
                ends = {"floating_ip": Ref(item["id"]), "port": Ref(item["port_id"])}
                self._add("association", {"id": f"association:{item['id']}"}, ends)
        for item in self.ports:
            owner = item["device_owner"]
            fixture_interface = item["device_id"] == router and item["network_id"] in self.outside
            if owner in INTERNAL_PORTS or fixture_interface:
                continue
            plain = "admin_state_up port_security_enabled binding:vnic_type extra_dhcp_opts"
            attached = owner.startswith(("compute:", "network:router"))
            fields = pick(item, plain, "network_id") | {
                "owner": owner.partition(":")[0] if owner.startswith("compute:") else owner,
                "device": ref(item["device_id"]) if attached else None,
                "requested_mac": address(item["mac_address"]),
                "fixed_ips": [
                    {"subnet": Ref(ip["subnet_id"]), "requested_ip": address(ip["ip_address"])}
                    for ip in item["fixed_ips"]
                ],
                "security_groups": [Ref(group) for group in item["security_groups"]],
                "allowed_address_pairs": [
                    self._by_address(pair["ip_address"]) for pair in item["allowed_address_pairs"]
                ],
                "floating_ips": [Ref(ip["id"]) for ip in floating if ip["port_id"] == item["id"]],
            }
            self._add("port", item, fields)

    def _by_address(self, address: str) -> Ref | str:
        """Name an allocated address by the port that has it."""
        if address in self.allocated:
            for port in self.ports:
                if any(ip["ip_address"] == address for ip in port["fixed_ips"]):
                    return Ref(port["id"])
        return address

    def _security_groups(self) -> None:
        for item in self._neutron("security_groups"):
            rules = []
            for rule in item["security_group_rules"]:
                plain = "direction ethertype port_range_min port_range_max"
                prefix = rule["remote_ip_prefix"]
                rules.append(
                    pick(rule, plain, "remote_group_id")
                    | {
                        "protocol": PROTOCOLS.get(rule["protocol"], rule["protocol"]),
                        "remote_ip_prefix": None if prefix in ANYWHERE else prefix,
                    }
                )
            self._add("security_group", item, {"rules": rules})

    def _servers(self) -> None:
        for user in (login.user_id for login in self.site.logins.values()):
            for entry in self._items("compute", "/os-keypairs", "keypairs", user_id=user):
                item = entry["keypair"] | {"id": f"keypair:{entry['keypair']['name']}"}
                given = item["public_key"].strip() == PUBLIC_KEY
                self._add("keypair", item, {"public_key": "${public_key}" if given else None})
        for item in self._items("compute", "/os-server-groups", "server_groups"):
            members = [Ref(member) for member in item["members"]]
            self._add("server_group", item, pick(item, "policy rules") | {"members": members})
        by_mac = {port["mac_address"]: Ref(port["id"]) for port in self.ports}
        for item in self._items("compute", "/servers/detail", "servers"):
            macs = [a["OS-EXT-IPS-MAC:mac_addr"] for net in item["addresses"].values() for a in net]
            image = item["image"] and self.cloud.call(
                "GET", "image", f"/images/{item['image']['id']}"
            )
            fields = {
                "status": item["status"],
                "flavor": item["flavor"]["original_name"],
                "image": image and image["name"],
                "keypair": ref(item["key_name"] and f"keypair:{item['key_name']}"),
                "config_drive": bool(item["config_drive"]),
                "interfaces": tuple(by_mac.get(mac) for mac in dict.fromkeys(macs)),
                "volumes": [
                    {"volume": Ref(v["id"]), "delete_on_termination": v["delete_on_termination"]}
                    for v in item["os-extended-volumes:volumes_attached"]
                ],
                "metadata": self.literals.metadata(item["metadata"], self.allocated),
                "user_data": self.literals.user_data(
                    item["OS-EXT-SRV-ATTR:user_data"], self.allocated
                ),
            }
            self._add("server", item, fields)

    def _volumes(self) -> None:
        for item in self._items("block-storage", "/volumes/detail", "volumes"):
            fields = pick(item, "size status bootable multiattach") | {
                "type": self.literals.name(item["volume_type"]),
                "image": item.get("volume_image_metadata", {}).get("image_name"),
                "metadata": self.literals.metadata(item["metadata"], self.allocated),
            }
            self._add("volume", item, fields)

    def _load_balancers(self) -> None:
        for kind, (plain, references) in OCTAVIA.items():
            key = f"{kind}s"
            for item in self._items("load-balancer", f"/{key}", key, project_id=self.project):
                fields = pick(item, f"admin_state_up {plain}", references)
                fields["loadbalancers"] = [Ref(lb["id"]) for lb in item.get("loadbalancers", [])]
                if kind == "pool":
                    path = f"/pools/{item['id']}/members"
                    fields["members"] = [
                        pick(member, "protocol_port weight admin_state_up", "subnet_id")
                        | {"address": self._by_address(member["address"])}
                        for member in self._items("load-balancer", path, "members")
                    ]
                self._add(kind, item, fields)

    def _containers(self) -> None:
        for item in self.cloud.send("GET", "object-store", "?format=json").json():
            reply = self.cloud.send("HEAD", "object-store", "/" + quote(item["name"]), check=False)
            # The account's listing lags behind a deletion.
            if reply.status_code == 404:
                continue
            lowered = {key.lower(): value for key, value in reply.headers.items()}
            prefix = "x-container-meta-"
            metadata = {
                k.removeprefix(prefix): v for k, v in lowered.items() if k.startswith(prefix)
            }
            fields = pick(lowered, "x-container-read x-container-write")
            fields["metadata"] = self.literals.metadata(metadata, self.allocated)
            self._add("container", item | {"id": f"container:{item['name']}"}, fields)

    def _cloud_wide(self) -> None:
        """Add the Keystone objects and volume types that are newer than the fixtures."""
        heat = {key for key, name in self.earlier.items() if name == "heat"}
        for key, where in CLOUD_WIDE.items():
            for item in self._items(*where, key):
                # Other test runs may share the lab.
                foreign = (
                    str(item.get("name", item["id"])).startswith("e2e-")
                    or item.get("domain_id") in heat
                )
                if item["id"] in self.outside or foreign:
                    continue
                references = "domain_id parent_id default_project_id parent_region_id"
                fields = pick(item, "enabled email is_public extra_specs", references)
                if key == "regions":
                    fields["id"] = self.literals.name(item["id"])
                if key == "groups":
                    users = self._items("identity", f"/groups/{item['id']}/users", "users")
                    fields["members"] = [Ref(user["id"]) for user in users]
                if key in ("users", "groups"):
                    fields["roles"] = self._grants(key[:-1], item["id"])
                self._add(key[:-1], item, fields)

    def _grants(self, kind: str, identifier: str) -> list[Json]:
        query = {f"{kind}.id": identifier}
        return [
            {"role": Ref(grant["role"]["id"])}
            | {key: ref(on.get("id")) for key, on in grant["scope"].items() if isinstance(on, dict)}
            for grant in self._items("identity", "/role_assignments", "role_assignments", **query)
        ]
