"""Other tests trust the harness to see leftovers and writes; these show that it does."""

import pytest

from harness import eventually, lab


@pytest.mark.full
def test_a_project_shows_and_sheds_what_was_made_in_it(project, guests):
    assert project.leftovers() == []
    server = project.boot("#!/bin/sh\necho booted > /root/proof\n")
    router = project.create("network", "/routers", "router", name="edge")
    interface = {"subnet_id": project.subnet_id}
    project.call("PUT", "network", f"/routers/{router['id']}/add_router_interface", interface)
    project.create("block-storage", "/volumes", "volume", size=1)
    project.call("PUT", "object-store", "/box")
    project.send("PUT", "object-store", "/box/note", data=b"text")

    guests.wait(server)
    assert guests.read(server, "/root/proof") == "booted\n"
    kinds = {item.kind for item in project.leftovers()}
    assert kinds == {"servers", "ports", "routers", "volumes", "containers"}
    project.purge()
    assert not project.exists("compute", f"/servers/{server}")


@pytest.mark.full
def test_the_access_log_has_only_the_projects_own_calls(project, new_project):
    log, other = project.access_log(), new_project(network=False)
    for cloud in (project, other):
        cloud.send("PUT", "object-store", "/box", headers={"User-Agent": "someone"})
    project.send("PUT", "object-store", "/made-by-the-test")

    assert log.writes() == [f"swift PUT /v1/AUTH_{project.id}/box"]


@pytest.mark.full
def test_a_guest_follows_its_server(project, guests):
    server = project.boot("#cloud-config\nbootcmd: [echo boot >> /root/boots]\n")

    def act(action, boots):
        project.call("POST", "compute", f"/servers/{server}/action", action)
        count = "wc -l < /root/boots"
        eventually(lambda: guests.run(server, count, check=False).stdout == f"{boots}\n", "a boot")

    guests.wait(server)
    guests.reboot(server)
    act({"reboot": {"type": "HARD"}}, boots=3)
    act({"rebuild": {"imageRef": project.server(server)["image"]["id"]}}, boots=1)
    project.purge()
    eventually(lambda: not (lab.STATE / "guest/guests" / server).exists(), "the guest's removal")
