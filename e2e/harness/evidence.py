"""What the report of a failed test shows besides the traceback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_sources: dict[str, Callable[[], str]] = {}


@contextmanager
def shown_on_failure(title: str, text: Callable[[], str]) -> Iterator[None]:
    _sources[title] = text
    try:
        yield
    finally:
        del _sources[title]


def sections() -> Iterator[tuple[str, str]]:
    for title, text in _sources.items():
        try:
            yield title, text()
        except (AssertionError, OSError) as error:
            yield title, f"not available: {error}"


def tail(log: str) -> str:
    return "\n".join(log.splitlines()[-60:])
