"""The pytest fixtures. Each starts the part of the lab that it needs, and no other."""

import os
import shutil
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from . import api_link, crds, evidence, fault_proxy, lab, parts, pythons, spare_cluster
from . import namespace as namespaces
from . import operator as operators
from . import project as projects
from .access_log import is_write
from .api_link import ApiLink
from .cloud import Cloud, lab_entry
from .command import Program
from .fault_proxy import Call, FaultProxy
from .guests import Guests
from .kube import Kube
from .local_agent import LocalAgent
from .namespace import Namespace
from .operator import Operator
from .ports import guest_port as reserved_guest_port
from .project import Project
from .spare_cluster import SpareCluster

# These start right after the spare cluster's, so that no worker is left with one at the end.
_LONG_GROUPS = ("test_deploy_cases", "test_faults", "test_thoroughly", "test_types")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")
    parser.addoption(
        "--quick-image", action="store_true", help="put the binary in an image, not the Dockerfile"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--full"):
        slow = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("full")]
    items.sort(key=lambda item: (_group(item) != "spare", _group(item) not in _LONG_GROUPS))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))


def _group(item: pytest.Item) -> str:
    """The tests of a group run in one worker, since they share fixtures or build with cargo."""
    shared = {"spare", "cargo"}.intersection(getattr(item, "fixturenames", ()))
    return "spare" if shared else item.path.stem


def _needed_parts(item: pytest.Item) -> list[str]:
    return [part for marker in item.iter_markers("needs") for part in marker.args]


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Runs after pytest has decided not to skip the test, and before any of its fixtures."""
    parts.need(*_needed_parts(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        report.sections.extend(evidence.sections())
    return report


def _folder_named_by(variable: str) -> Path:
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def corpus() -> Path:
    return _folder_named_by("HOTPLATE_CORPUS")


@pytest.fixture(scope="session")
def reference() -> Path:
    return _folder_named_by("HOTPLATE_REFERENCE")


@pytest.fixture(scope="session")
def hotplate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Program]:
    """The command line: HOTPLATE_BIN, or else the debug build."""
    built = Path(os.environ.get("HOTPLATE_BIN") or lab.REPOSITORY / "target/debug/hotplate")
    if not built.is_file():
        pytest.exit(f"{built} is missing: run `cargo build`, or set HOTPLATE_BIN", 2)
    # A copy, so that a rebuild cannot change the binary in the middle of a run.
    copy = Path(shutil.copy2(built, tmp_path_factory.mktemp("bin") / "hotplate"))
    yield Program(copy, lab.ENVIRONMENT)
    copy.unlink()


@pytest.fixture(scope="session")
def kube() -> Kube:
    """The whole cluster, over HTTP."""
    if not (lab.KUBECONFIG.exists() and lab.listening(Kube().url)):
        lab.up("kubernetes")
    return Kube()


@pytest.fixture(scope="session")
def kubectl(kube: Kube) -> Program:
    return kube.tool("kubectl")


@pytest.fixture(scope="session")
def installed_crds(hotplate: Program, kube: Kube) -> None:
    crds.install(hotplate, kube)


@pytest.fixture(scope="session")
def admin() -> Cloud:
    """OpenStack as its administrator."""
    if not parts.openstack_is_up():
        lab.up("openstack")
    return Cloud(lab_entry("admin"))


@pytest.fixture(scope="session")
def guests(admin: Cloud) -> Guests:
    if not Guests().watching():
        lab.up("guests")
    return Guests()


@pytest.fixture(
    params=["own", *(pytest.param(version, marks=pytest.mark.full) for version in ("3.6", "3.13"))]
)
def agent(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[LocalAgent]:
    """The agent on this machine, on the tests' own Python or that of HOTPLATE_AGENT_PYTHON.

    With --full it also runs on the oldest that it supports, and on Debian 13's.
    """
    own = Path(os.environ.get("HOTPLATE_AGENT_PYTHON", sys.executable))
    python = own if request.param == "own" else pythons.interpreter(request.param)
    with LocalAgent(tmp_path, python) as made:
        yield made


@pytest.fixture
def unplaceable(admin: Cloud) -> Iterator[str]:
    """A flavor that no host can take."""
    specs = {"name": lab.unique_name(), "ram": 1, "vcpus": 1, "disk": 1}
    made = admin.create("compute", "/flavors", "flavor", **specs)["id"]
    wish = {"extra_specs": {"trait:HW_GPU_API_VULKAN": "required"}}
    admin.call("POST", "compute", f"/flavors/{made}/os-extra_specs", wish)
    yield made
    admin.call("DELETE", "compute", f"/flavors/{made}")


@pytest.fixture
def guest_port() -> Iterator[int]:
    """A port on 127.0.0.1 that guests can reach, for a server of the test's own."""
    with reserved_guest_port() as port:
        yield port


@pytest.fixture(scope="session")
def project_with(admin: Cloud) -> Iterator[Callable[[list[str]], Project]]:
    """Finds the oldest of the run's projects that knows some parts of the lab, or makes one.

    A project from before a part started will not do, because the operator keeps its token.
    """
    made: list[Project] = []
    with ExitStack() as undo:

        def find(needed: list[str]) -> Project:
            for project in made:
                if parts.in_catalog(project, needed):
                    return project
            made.append(undo.enter_context(projects.created(admin)))
            made[-1].lift_quotas()
            return made[-1]

        yield find


@pytest.fixture
def project(
    project_with: Callable[[list[str]], Project], request: pytest.FixtureRequest
) -> Iterator[Project]:
    """The run's project: no quotas, and empty but for the network `private`."""
    shared = project_with(_needed_parts(request.node))
    log = shared.access_log()
    yield shared
    if any(map(is_write, log.everything())):
        shared.purge()


@pytest.fixture(scope="session")
def session_operator(
    hotplate: Program, installed_crds: None, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Operator]:
    with operators.started(hotplate, tmp_path_factory.mktemp("operator")) as made:
        yield made


@pytest.fixture
def operator(session_operator: Operator) -> Operator:
    """The run's operator. A test may stop or kill it; for other flags, use `new_operator`."""
    if not session_operator.running:
        session_operator.start()
    return session_operator


@pytest.fixture
def ns(project: Project, operator: Operator) -> Iterator[Namespace]:
    """A namespace of the test's own, with the Secret `openstack` for `project`."""
    with namespaces.created(project, operator) as made:
        yield made


@pytest.fixture(scope="module")
def module_ns(admin: Cloud, session_operator: Operator) -> Iterator[Namespace]:
    """A namespace and a project for a file whose tests share a Stack."""
    if not session_operator.running:
        session_operator.start()
    with projects.created(admin) as project, namespaces.created(project, session_operator) as made:
        yield made


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    """Undoes what the `new_` fixtures made, last first."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_project(admin: Cloud, cleanup: ExitStack) -> Callable[..., Project]:
    """new_project(network=True, role="member"), with the stock quotas."""
    return lambda **options: cleanup.enter_context(projects.created(admin, **options))


@pytest.fixture
def new_operator(
    hotplate: Program, installed_crds: None, tmp_path: Path, cleanup: ExitStack
) -> Callable[..., Operator]:
    """new_operator(*flags, shard=None, endpoint=True, leader_elect=False, env=None), started."""
    return lambda *flags, **options: cleanup.enter_context(
        operators.started(hotplate, tmp_path, *flags, **options)
    )


@pytest.fixture
def new_ns(
    project: Project, operator: Operator, cleanup: ExitStack
) -> Iterator[Callable[..., Namespace]]:
    """new_ns(project=project, operator=operator)."""

    def make(project: Project = project, operator: Operator | None = operator) -> Namespace:
        return cleanup.enter_context(namespaces.created(project, operator))

    yield make
    # Whatever the order of the test's arguments, namespaces must go before `project` is purged.
    cleanup.close()


@pytest.fixture(scope="session")
def spare(kube: Kube) -> Iterator[SpareCluster]:
    """A second cluster, for installs that take all of one. `full` tests only."""
    with spare_cluster.started() as made:
        yield made


@pytest.fixture(scope="session")
def image(spare: SpareCluster, pytestconfig: pytest.Config, request: pytest.FixtureRequest) -> str:
    """Starts the spare cluster's node, and loads the operator's image into it."""
    spare.up("node")
    if pytestconfig.getoption("--quick-image"):
        return spare.wrap_in_image(request.getfixturevalue("hotplate").path)
    return spare.build_image(lab.REPOSITORY)


@pytest.fixture
def tenant(spare: SpareCluster, project: Project) -> Iterator[Namespace]:
    """A namespace of the spare cluster, for an operator that the test installs."""
    with namespaces.created(project, None, spare.kubeconfig) as made:
        yield made
    spare.remove_crds()


@pytest.fixture
def proxy(project: Project, cleanup: ExitStack) -> FaultProxy:
    """In front of OpenStack; `proxied_ns` logs in through it."""
    return cleanup.enter_context(fault_proxy.started(project))


@pytest.fixture
def proxied_ns(
    proxy: FaultProxy,
    new_operator: Callable[..., Operator],
    new_ns: Callable[..., Namespace],
    request: pytest.FixtureRequest,
) -> Iterator[Namespace]:
    """With an operator of its own, which waits only a short time for a lost create."""
    is_patient = request.node.get_closest_marker("patient") is not None
    made = new_ns(operator=new_operator(operators.settle_time(is_patient)))
    made.put_secret(namespaces.CREDENTIALS, {"clouds.yaml": proxy.clouds_yaml()})
    yield made
    proxy.rule = Call.forward


@pytest.fixture
def new_api_link(kube: Kube, tmp_path: Path, cleanup: ExitStack) -> Callable[[], ApiLink]:
    """A line to the API server that can be cut: new_operator(env=link.env)."""
    return lambda: cleanup.enter_context(api_link.started(kube, tmp_path))
