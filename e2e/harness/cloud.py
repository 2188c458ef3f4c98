"""A small client for the lab's OpenStack APIs."""

from typing import Any

import requests
import yaml

from . import lab
from .waiting import eventually

Json = dict[str, Any]

USER_AGENT = "hotplate-e2e"
# What each catalog URL lacks.
_PREFIXES = {
    "network": "/v2.0",
    "image": "/v2",
    "load-balancer": "/v2/lbaas",
    "key-manager": "/v1",
    "dns": "/v2",
    "alarming": "/v2",
}
_MICROVERSIONS = {
    "compute": {"OpenStack-API-Version": "compute 2.79"},
    "block-storage": {"OpenStack-API-Version": "volume 3.60"},
    "shared-file-system": {"X-OpenStack-Manila-API-Version": "2.65"},
    "sharev2": {"X-OpenStack-Manila-API-Version": "2.65"},
    "container-infra": {"OpenStack-API-Version": "container-infra 1.10"},
}


class CloudError(AssertionError):
    def __init__(self, response: requests.Response) -> None:
        request = response.request
        super().__init__(f"{request.method} {request.url}: {response.status_code} {response.text}")
        self.status = response.status_code


def lab_entry(name: str) -> Json:
    """One of the lab's own clouds.yaml entries: admin, demo, demo-appcred or other."""
    return dict(yaml.safe_load(lab.CLOUDS_YAML.read_text())["clouds"][name])


def _urls(token: Json) -> dict[str, str]:
    return {
        service["type"]: endpoint["url"].rstrip("/") + _PREFIXES.get(service["type"], "")
        for service in token["catalog"]
        for endpoint in service["endpoints"]
        if endpoint["interface"] == "public"
    }


class Cloud:
    """One password login. A service is named by its type in the catalog, such as `compute`."""

    def __init__(self, entry: Json) -> None:
        self.entry = entry
        self._session = requests.Session()
        self._session.trust_env = False
        # The lab's servers drop idle connections, which would race with the next request.
        self._session.headers.update(
            {"User-Agent": USER_AGENT, "Accept": "application/json", "Connection": "close"}
        )
        token = self._log_in()
        self.id: str = token["project"]["id"]
        self.name: str = token["project"]["name"]
        self.user_id: str = token["user"]["id"]
        self.urls = _urls(token)

    def _log_in(self) -> Json:
        auth, domain = self.entry["auth"], {"id": "default"}
        user = {"name": auth["username"], "password": auth["password"], "domain": domain}
        login = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": auth["project_name"], "domain": domain}},
        }
        url = auth["auth_url"] + "/auth/tokens"
        response = self._session.post(url, json={"auth": login}, timeout=120)
        if not response.ok:
            raise CloudError(response)
        self._session.headers["X-Auth-Token"] = response.headers["X-Subject-Token"]
        return dict(response.json()["token"])

    def send(
        self, method: str, service: str, path: str, *, check: bool = True, **options: Any
    ) -> requests.Response:
        """One request, with the options of `requests`."""
        if service not in self.urls:
            # The service may have started since the login.
            self.urls = _urls(self._log_in()) | self.urls
        url = self.urls[service] + path
        headers = _MICROVERSIONS.get(service, {})
        options = {"timeout": 120} | options | {"headers": headers | options.get("headers", {})}
        response = self._session.request(method, url, **options)
        if response.status_code == 401:
            self._log_in()
            response = self._session.request(method, url, **options)
        if check and not response.ok:
            raise CloudError(response)
        return response

    def call(self, method: str, service: str, path: str, body: Json | None = None) -> Any:
        response = self.send(method, service, path, json=body)
        is_json = response.content and "json" in response.headers.get("Content-Type", "")
        return response.json() if is_json else {}

    def get(self, service: str, path: str) -> Any:
        return self.call("GET", service, path)

    def exists(self, service: str, path: str) -> bool:
        try:
            self.send("GET", service, path)
        except CloudError as error:
            if error.status != 404:
                raise
            return False
        return True

    def create(self, service: str, path: str, key: str, /, **fields: object) -> Json:
        """Posts `{key: fields}` and returns the new object."""
        return dict(self.call("POST", service, path, {key: fields})[key])

    def neutron(self, kind: str, its_id: str) -> Json:
        """A `port`, `subnet`, `floatingip` and so on."""
        return dict(self.get("network", f"/{kind}s/{its_id}")[kind])

    def ports_of(self, device_id: str) -> list[Json]:
        return list(self.get("network", f"/ports?device_id={device_id}")["ports"])

    def volume(self, volume_id: str) -> Json:
        return dict(self.get("block-storage", f"/volumes/{volume_id}")["volume"])

    def attach(self, server_id: str, volume_id: str, **fields: str) -> None:
        links = f"/servers/{server_id}/os-volume_attachments"
        self.create("compute", links, "volumeAttachment", volumeId=volume_id, **fields)
        eventually(lambda: self.volume(volume_id)["status"] == "in-use", "the attachment")

    def server(self, server_id: str) -> Json:
        return dict(self.get("compute", f"/servers/{server_id}")["server"])
