"""Carries out one run that came over SSH, and prints its result."""

import sys

from . import disk, runs


def main(entry: disk.Json) -> None:
    result = runs.Run(entry, runs.PUSHED).result()
    # On a line of its own, as a login script may have printed something.
    sys.stdout.buffer.write(b"\n" + result + b"\n")
    sys.stdout.buffer.flush()
    runs.prune(runs.PUSHED, [entry])
