"""Replaces ids by labels that depend only on content and structure."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.cloud import Json


@dataclass(frozen=True)
class Ref:
    """A reference to another object, by id."""

    id: str


def canonical(objects: dict[str, tuple[str, Json]], outside: dict[str, str]) -> Json:
    """Turn {id: (kind, fields)} into {label: fields}; `outside` labels the other ids.

    Objects are ranked by their fields, then by their neighbours' ranks until nothing changes.
    What is still tied is interchangeable, so one is put first and the ranking goes on.
    """
    incoming: dict[str, list[tuple[str, str]]] = {key: [] for key in objects}
    for key, (_, fields) in objects.items():
        for path, target in _references(fields, ""):
            incoming.get(target, []).append((path, key))

    def view(key: str, labels: dict[str, str]) -> object:
        return _resolve(objects[key][1], lambda i: labels.get(i) or outside.get(i, "(unknown)"))

    def refine(ranks: dict[str, str]) -> dict[str, str]:
        while True:
            finer = _rank(
                {
                    key: [rank, view(key, ranks), sorted((p, ranks[k]) for p, k in incoming[key])]
                    for key, rank in ranks.items()
                }
            )
            if len(set(finer.values())) == len(set(ranks.values())):
                return finer
            ranks = finer

    ranks = refine({key: kind for key, (kind, _) in objects.items()})
    while tied := [rank for rank, count in Counter(ranks.values()).items() if count > 1]:
        first = next(key for key, rank in ranks.items() if rank == min(tied))
        ranks = refine(_rank({key: [rank, key != first] for key, rank in ranks.items()}))

    counts: Counter[str] = Counter()
    labels = {}
    for key in sorted(objects, key=ranks.__getitem__):
        kind = objects[key][0]
        counts[kind] += 1
        labels[key] = f"{kind}/{counts[kind]}"
    return {label: view(key, labels) for key, label in labels.items()}


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _rank(signatures: dict[str, object]) -> dict[str, str]:
    texts = {key: _text(value) for key, value in signatures.items()}
    order = {text: f"{index:06}" for index, text in enumerate(sorted(set(texts.values())))}
    return {key: order[text] for key, text in texts.items()}


def _references(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Ref):
        yield path, value.id
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _references(item, f"{path}/{key}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _references(item, f"{path}/{index}" if isinstance(value, tuple) else path)


def _resolve(value: object, label: Callable[[str], str]) -> object:
    """Resolve references and drop empty fields. Lists are sets; tuples keep their order."""
    if isinstance(value, Ref):
        return label(value.id)
    if isinstance(value, dict):
        fields = {key: _resolve(item, label) for key, item in sorted(value.items())}
        return {key: item for key, item in fields.items() if item not in (None, "", [], {})}
    if isinstance(value, list | tuple):
        items = [_resolve(item, label) for item in value]
        return items if isinstance(value, tuple) else sorted(items, key=_text)
    return value
