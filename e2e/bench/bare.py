"""A tier by the necessary calls alone, each sent as early as it can be."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from harness.cloud import Cloud

# The seconds between polls, which are the shortest that Hotplate uses.
POLL = {"server": 0.5, "volume": 0.25}


def build(cloud: Cloud, size: int) -> None:
    def neutron(kind: str, **fields: object) -> str:
        path = f"/{kind.replace('_', '-')}s"
        return str(cloud.create("network", path, kind, **fields)["id"])

    def named(service: str, path: str, name: str) -> str:
        # Nova's flavors take no such filter.
        query = "" if service == "compute" else f"?name={name}"
        listed = cloud.get(service, f"/{path}{query}")[path]
        return str(next(item["id"] for item in listed if item["name"] == name))

    def reach(service: str, kind: str, made: str, status: str) -> str:
        while True:
            time.sleep(POLL[kind])
            now = cloud.get(service, f"/{kind}s/{made}")[kind]["status"]
            assert now.lower() != "error", f"{kind} {made} failed"
            if now == status:
                return made

    def boot(port: Future[str]) -> str:
        fields = {"imageRef": image.result(), "flavorRef": flavor.result(), "name": "bare"}
        nics = [{"port": port.result()}]
        made = cloud.create("compute", "/servers", "server", networks=nics, **fields)
        return reach("compute", "server", made["id"], "ACTIVE")

    def add_volume(server: Future[str]) -> str:
        made = cloud.create("block-storage", "/volumes", "volume", size=1)["id"]
        reach("block-storage", "volume", made, "available")
        path = f"/servers/{server.result()}/os-volume_attachments"
        cloud.create("compute", path, "volumeAttachment", volumeId=made)
        return reach("block-storage", "volume", made, "in-use")

    def add_address(port: Future[str]) -> str:
        link.result()
        return neutron("floatingip", floating_network_id=public.result(), port_id=port.result())

    def add_port() -> str:
        subnet.result()
        return neutron("port", network_id=net.result(), security_groups=[group.result()])

    def add_link() -> str:
        path = f"/routers/{router.result()}/add_router_interface"
        return str(cloud.call("PUT", "network", path, {"subnet_id": subnet.result()})["port_id"])

    def add_rule() -> str:
        ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
        owner = group.result()
        return neutron("security_group_rule", security_group_id=owner, direction="ingress", **ssh)

    with ThreadPoolExecutor(10 + 4 * size) as pool:
        steps: list[Future[str]] = []

        def start(step: Callable[[], str]) -> Future[str]:
            steps.append(pool.submit(step))
            return steps[-1]

        net = start(lambda: neutron("network"))
        group = start(lambda: neutron("security_group", name="bare"))
        public = start(lambda: named("network", "networks", "public"))
        image = start(lambda: named("image", "images", "tiny"))
        flavor = start(lambda: named("compute", "flavors", "m1.tiny"))
        router = start(
            lambda: neutron("router", external_gateway_info={"network_id": public.result()})
        )
        subnet = start(
            lambda: neutron("subnet", network_id=net.result(), cidr="10.8.0.0/24", ip_version=4)
        )
        link = start(add_link)
        start(add_rule)
        for _ in range(size):
            port = start(add_port)
            start(partial(add_address, port))
            start(partial(add_volume, start(partial(boot, port))))
        for step in steps:
            step.result()
