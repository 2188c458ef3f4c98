"""Tells the text that a template chose from the text that an engine or the cloud made up."""

import base64
import email
import hashlib
import json
import re
from collections.abc import Iterator

import yaml

ID = re.compile(r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b")
ADDRESS = re.compile(r"\d+(?:\.\d+){3}|[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}")
# What an engine puts into metadata to find its objects again.
MARKER = re.compile(r"hotplate", re.IGNORECASE)
# Parts that an engine wraps around the template's own user data.
ENGINE_PARTS = re.compile(
    r"cloud-config|boothook\.sh|part-handler\.py|loguserdata\.py|hotplate.*"
    r"|cfn-(init-data|watch-server|metadata-server|boto-cfg)"
)
GENERATED = "(generated)"


class Expected:
    """Keeps just the text that a recorded snapshot holds, so any naming scheme will do."""

    def __init__(self, snapshot: object) -> None:
        self.strings = {text for _, text in _strings(snapshot)}
        self.addresses = {text for key, text in _strings(snapshot) if key.startswith("requested_")}

    def address(self, address: str | None) -> str | None:
        """Return an IP or MAC address if the template asked for it."""
        return address if address in self.addresses else None

    def name(self, name: str | None) -> str | None:
        """Return a name if the template gave it."""
        return name if name and not ID.search(name) and name in self.strings else None

    def text(self, text: str, allocated: set[str], *, digest: bool = False) -> str:
        """Return text, or its digest, with ids and allocated addresses masked."""
        text = ID.sub("(id)", text)
        text = ADDRESS.sub(lambda m: "(address)" if m[0] in allocated else m[0], text)
        shown = "sha256:" + hashlib.sha256(text.encode()).hexdigest()[:16] if digest else text
        return shown if shown in self.strings else GENERATED

    def metadata(self, metadata: dict[str, str], allocated: set[str]) -> dict[str, str]:
        """Return metadata without an engine's markers."""
        return {k: self.text(v, allocated) for k, v in metadata.items() if not MARKER.match(k)}

    def user_data(self, encoded: str | None, allocated: set[str]) -> tuple[str, ...]:
        """Return a digest of each of the template's own parts, in order."""
        parts = _parts(base64.b64decode(encoded or "").decode(errors="replace"))
        return tuple(self.text(part, allocated, digest=True) for part in parts)


def _strings(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _strings(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, key)


def _parts(text: str) -> Iterator[str]:
    """Flatten MIME, and write cloud-config in one way whatever its layout."""
    if re.match(r"(content-type|mime-version):", text, re.IGNORECASE):
        leaves = [
            part for part in email.message_from_string(text).walk() if not part.is_multipart()
        ]
        wrapped = any(part.get_filename() == "part-handler.py" for part in leaves)
        for part in leaves:
            if not (wrapped and ENGINE_PARTS.fullmatch(part.get_filename(""))):
                payload = part.get_payload(decode=True)
                if isinstance(payload, bytes):
                    yield from _parts(payload.decode(errors="replace"))
    elif text.startswith("#cloud-config"):
        try:
            data = json.dumps(yaml.safe_load(text), sort_keys=True, default=str, indent=0)
            yield data.replace("\\n", "\n")  # so that an id at the start of a line is still found
        except yaml.YAMLError:
            yield text.strip()
    elif text.strip():
        yield text.strip()
