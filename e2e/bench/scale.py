"""Hotplate alone, at one size and at ten times that."""

import json
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from harness import api_link
from harness.kube import Kube

from . import agents, templates
from .engines import Hotplate, build, peak_memory, seconds, until
from .rig import Rig, Row

# How much more than tenfold a figure may grow before it counts as more than noise.
NOISE = 1.2


def _growth(rig: Rig, what: str, size: int, run: Callable[[Hotplate, int], float]) -> Iterator[Row]:
    def measure(count: int) -> dict[str, float]:
        with api_link.started(Kube(), rig.folder) as link, rig.hotplate(link.env, cloud=None) as it:
            took = run(it, count)
            peak, sent = peak_memory(it.processes()), link.bytes_sent / 2**20
            _assert_quiet(it)
            it.delete(it.ns.names("Stack"))
        return {"time": took, "peak memory": peak, "sent to Kubernetes": sent}

    got = rig.medians(small=partial(measure, size), large=partial(measure, 10 * size))
    for figure, unit in (("time", "s"), ("peak memory", "MiB"), ("sent to Kubernetes", "MiB")):
        small, large = got[f"small.{figure}"], got[f"large.{figure}"]
        capped = figure == "peak memory" and what == "Stacks"
        yield Row(
            f"{10 * size:,} {what}, {figure}",
            f"{large:.2f} {unit}",
            f"{size:,}: {small:.2f} {unit}",
            f"{large / small:.1f} x",
            "10 x, and 256 MiB" if capped else "10 x",
            large <= 10 * NOISE * small and (large <= 256 or not capped),
        )


def _assert_quiet(hotplate: Hotplate) -> None:
    """Nothing is written while idle, or when a restarted operator checks every Stack."""
    ns, operator = hotplate.ns, hotplate.ns.operator
    assert operator

    def versions() -> list[str]:
        items = (item for kind in ("Stack", "Secret") for item in ns.items(kind))
        return [item["metadata"]["resourceVersion"] for item in items]

    before, stacks = versions(), len(ns.names("Stack"))
    operator.restart()
    until(lambda: operator.metric("hotplate_reconciles_total", kind="Stack") >= stacks, 0.5)
    assert versions() == before


def stacks(rig: Rig) -> Iterator[Row]:
    def run(hotplate: Hotplate, count: int) -> float:
        operator, template = hotplate.ns.operator, templates.values(10)
        assert operator

        def work() -> None:
            for n in range(count):
                hotplate.submit(f"values{n}", template)
            until(lambda: operator.metric("hotplate_stacks", state="Succeeded") == count, 0.1)

        took = seconds(work)
        assert all(it["status"]["outputs"] == {"last": "9"} for it in hotplate.ns.items("Stack"))
        return took

    return _growth(rig, "Stacks", 200, run)


def resources(rig: Rig) -> Iterator[Row]:
    def run(hotplate: Hotplate, count: int) -> float:
        took = build(hotplate, "group", templates.group(count))
        status = hotplate.ns.handle("Stack", "group").status
        assert (status["outputs"]["last"], status["totals"]["ready"]) == (str(count - 1), count)
        assert len(json.dumps(status)) < 64 << 10
        return took

    return _growth(rig, "resources in one Stack", 1000, run)


def fleet(rig: Rig) -> Iterator[Row]:
    def run(hotplate: Hotplate, count: int) -> float:
        build(hotplate, "fleet", templates.fleet(count, None))
        with agents.running(json.loads(hotplate.ns.secret("fleet-outputs")["urls"])) as heard:
            build(hotplate, "fleet", templates.fleet(count, "first"))
            took = build(hotplate, "fleet", templates.fleet(count, "second"))
        assert list(heard.values()) == [count, count]
        return took

    return _growth(rig, "agents and one config edit", 200, run)


def neighbours(rig: Rig) -> Iterator[Row]:
    def small(hotplate: Hotplate) -> dict[str, float]:
        names = [f"small{n}" for n in range(5)]
        times = [build(hotplate, name, templates.values(10)) for name in names]
        hotplate.delete(names)
        return {"time": statistics.median(times)}

    def beside_huge(hotplate: Hotplate) -> dict[str, float]:
        hotplate.submit("huge", templates.group(10_000))
        figures = small(hotplate)
        hotplate.wait("huge")
        hotplate.delete(["huge"])
        return figures

    def beside_dead(hotplate: Hotplate) -> dict[str, float]:
        names = [f"dead{n}" for n in range(50)]
        with socket.create_server(("127.0.0.1", 0)) as deaf:
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v3"
            hotplate.ns.put_secret("dead", {"clouds.yaml": rig.project.clouds_yaml(auth_url=url)})
            for name in names:
                hotplate.ns.stack(name, templates.tier(1), cloud={"secretRef": {"name": "dead"}})
            time.sleep(2)
            figures = small(hotplate)
        hotplate.delete(names)
        return figures

    with rig.hotplate() as it:
        runners = {"alone": small, "huge": beside_huge, "dead": beside_dead}
        got = rig.medians(**{name: partial(runner, it) for name, runner in runners.items()})
    for name, beside in (("huge", "one of 10,000 resources"), ("dead", "50 on a dead cloud")):
        took, alone = got[f"{name}.time"], got["alone.time"]
        yield Row(
            f"A small Stack beside {beside}",
            f"{took:.3f} s",
            f"alone: {alone:.3f} s",
            f"{took / alone:.1f} x",
            "2 x",
            took <= 2 * alone,
        )
