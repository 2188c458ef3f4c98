"""What the benchmarks run on, and how they report."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import namespace, operator
from harness.command import Program
from harness.guests import Guests
from harness.project import Project

from .engines import Hotplate


@dataclass(frozen=True)
class Row:
    work: str
    hotplate: str
    reference: str
    ratio: str
    target: str
    met: bool

    def __str__(self) -> str:
        cells = (self.work, self.hotplate, self.reference, self.ratio, self.target)
        return f"| {' | '.join(cells)} | {'yes' if self.met else '**no**'} |"


@dataclass(frozen=True)
class Rig:
    binary: Program
    project: Project
    guests: Guests
    folder: Path
    rounds: int

    @contextmanager
    def hotplate(self) -> Iterator[Hotplate]:
        """A fresh operator, with a namespace."""
        with (
            operator.started(self.binary, self.folder) as process,
            namespace.created(self.project, process) as ns,
        ):
            yield Hotplate(ns)

    def medians(
        self, rounds: int = 0, /, **runners: Callable[[], dict[str, float]]
    ) -> dict[str, float]:
        """Has the runners take turns. The keys are `RUNNER.FIGURE`."""
        samples: dict[str, list[float]] = defaultdict(list)
        for _ in range(rounds or self.rounds):
            for name, runner in runners.items():
                figures = runner()
                print(name, {k: round(v, 3) for k, v in figures.items()}, file=sys.stderr)
                for figure, value in figures.items():
                    samples[f"{name}.{figure}"].append(value)
        return {key: statistics.median(values) for key, values in samples.items()}
