"""Projects, users and quotas, which hold things that no template lists."""

import pytest

from harness import lab
from harness.hot import resource, template

pytestmark = pytest.mark.full


def test_deleting_a_project_or_a_user_waits_for_approval(new_project, new_ns):
    ns, name = new_ns(project=new_project(role="admin")), lab.unique_name()
    made = {kind: resource(f"OS::Keystone::{kind}", name=name) for kind in ("Project", "User")}
    stack = ns.stack("team", template(made)).wait_ready()
    assert stack.edit(template({})).wait_held() == {"Delete Project", "Delete User"}
    assert stack.approve().wait_ready().resources == {}


@pytest.mark.parametrize(
    ("service", "kind", "path", "key", "names"),
    [
        ("compute", "Nova", "/os-quota-sets", "quota_set", ("cores", "ram", "instances")),
        (
            "block-storage",
            "Cinder",
            "/os-quota-sets",
            "quota_set",
            ("volumes", "gigabytes", "backups"),
        ),
        ("network", "Neutron", "/quotas", "quota", ("port", "router", "subnet")),
    ],
)
def test_a_quota_that_was_set_by_hand_stays(
    service, kind, path, key, names, new_project, new_ns, admin
):
    def limits():
        live = admin.get(service, f"{path}/{team.id}")[key]
        return [live[name] for name in names]

    def apply(**wanted):
        quota = resource(f"OS::{kind}::Quota", project=team.id, **wanted)
        return ns.stack("quota", template({"quota": quota})).wait_ready()

    ns, team = new_ns(project=new_project(role="admin")), new_project()
    first, second, by_hand = names
    defaults = limits()
    team.set_quota(service, **{by_hand: 77})
    apply(**{first: 71, second: 72})
    assert limits() == [71, 72, 77]
    stack = apply(**{first: 71})
    assert limits() == [71, defaults[1], 77]
    stack.delete()
    assert limits() == [*defaults[:2], 77]
