"""Groups and the types that need no cloud, in the operator."""

from harness.hot import resource, template


def group(count, member, **properties):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member, **properties)


def test_a_member_that_is_removed_by_id_leaves_the_others_alone(ns):
    def text(count, **properties):
        member = resource("OS::Heat::TestResource", value="m%index%")
        resources = {
            "wait": resource("OS::Heat::Delay", min_wait=0.1),
            "g": group(count, member, **properties) | {"depends_on": "wait"},
        }
        return template(resources, ids={"get_attr": ["g", "refs_map"]})

    before = ns.stack("group", text(3)).wait_ready().outputs["ids"]
    policies = [{"resource_list": [before["1"]]}]
    after = ns.stack("group", text(2, removal_policies=policies)).wait_ready().outputs["ids"]
    assert after == {"0": before["0"], "2": before["2"]}


def test_a_stack_past_a_limit_harms_no_other(ns):
    nothing = resource("OS::Heat::None")
    bomb = ns.stack("bomb", template({"g": group(100_000_000, nothing)}))
    other = ns.stack("other", template({"g": group(2, nothing)}))
    bomb.wait_reason("InvalidTemplate")
    other.wait_ready()
    assert "the limit of 50000 resources" in ns.visible_text()
