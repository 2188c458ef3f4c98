"""config/samples/shared-network.yaml and fleet.yaml."""

import ipaddress

import pytest

from harness import fleets, sample


def test_two_stacks_share_a_network_that_outlasts_them(ns, project):
    ns.kubectl_apply((sample.FOLDER / "shared-network.yaml").read_text())
    shared = ns.handle("Stack", "shared").wait_ready()
    users = [ns.handle("Stack", name) for name in ("database", "application")]
    for user in users:
        address = user.wait_ready(through="InputMissing").outputs["address"]
        assert ipaddress.ip_address(address) in ipaddress.ip_network(shared.outputs["cidr"])

    network = shared.id("network")
    shared.delete(wait=False)
    users[0].delete()
    assert project.ids("networks") == {network}
    users[1].delete()

    shared.wait_gone()
    assert project.leftovers() == []


@pytest.mark.full
def test_a_bad_value_stops_at_the_canary_and_its_correction_reaches_the_fleet(ns, project, guests):
    for file in ("web.yaml", "fleet.yaml"):
        ns.kubectl_apply((sample.FOLDER / file).read_text())
    group = fleets.wait_totals(ns.handle(fleets.GROUP, "tuning"), 4, 0, 0, 0, timeout=300)

    def settings():
        file = "/etc/sysctl.d/60-swappiness.conf"
        return [guests.read(server, file) for server in project.ids("servers")]

    fleets.wait_totals(group.patch(inputValues={"swappiness": "low"}), 0, 1, 0, 3)
    assert settings() == ["vm.swappiness = 10\n"] * 4

    group.patch(inputValues={"swappiness": "20"}).wait_ready()
    assert settings() == ["vm.swappiness = 20\n"] * 4
