//! Decision tables: for each recorded state, observation and edit, what the planner decides.

use std::sync::LazyLock;

use serde_json::json;

use super::*;
use crate::record::{Entries, Entry, Marker, Role};
use crate::template::schema::{integer, list, map, string};
use crate::template::{Definition, Node, Outcome, Properties, Schema, Value};

/// `name` is updated in place, `size` too but with a restart, `zone` by a replacement, and `kind` not at all.
struct Disk(Schema);

static DISK: LazyLock<Disk> = LazyLock::new(|| {
    let tiers = list("tiers").of(map("").fields([string("name"), integer("weight").default(1)]));
    Disk(Schema::new("Disk", "").properties([
        string("name").updatable(),
        integer("size").updatable(),
        string("zone"),
        string("kind").immutable(),
        string("bus").default("virtio"),
        tiers,
    ]))
});

impl Definition for Disk {
    fn schema(&self) -> &Schema {
        &self.0
    }
}

impl Rules for Disk {
    fn holds(&self, _: &Properties) -> Holds {
        Holds::Storage
    }

    fn disrupts(&self, property: &str, _: &Properties, _: &Properties) -> bool {
        property == "size"
    }
}

impl RulesByType for Disk {
    fn rules(&self, _: &str) -> Option<&dyn Rules> {
        Some(self)
    }

    fn needs_cloud(&self, _: &str) -> bool {
        true
    }
}

fn node(edit: &Value) -> Node {
    let mut values = json!({"name": "a", "size": 1, "zone": "a", "kind": "a"}).as_object().unwrap().clone();
    values.extend(edit.as_object().unwrap().clone());
    Node {
        path: "disk".to_owned(),
        name: "disk".to_owned(),
        type_name: "Disk",
        stack_name: "stack".into(),
        stack_id: "id".into(),
        region: None,
        properties: values.into(),
        defaulted: Vec::new(),
        metadata: Properties::default(),
        deletion_policy: Default::default(),
        existing: None,
        restrictions: Default::default(),
        requires: Vec::new(),
        pause: Default::default(),
        short_group: None,
        place: Default::default(),
    }
}

/// An instance that has been through these transitions.
fn instance(serial: u32, transitions: &str, edit: &Value) -> Entry {
    let id = serial.to_string();
    let mut entry = Entry::for_node(Marker::new("stack", "disk", id.as_bytes()), &node(edit), Role::Own);
    entry.set_serial(serial);
    entry.close_intent(Some(&id));
    for transition in transitions.split_whitespace() {
        match transition {
            "finish" => entry.finish(Outcome::new(id.clone(), Default::default())),
            "begin_update" => entry.begin_update(&["name".to_owned()].into(), None),
            "release" => entry.release(),
            "begin_delete" => entry.begin_delete(),
            other => panic!("{other}"),
        }
    }
    entry
}

/// The decision's name, the serial of the instance that it keeps, and whether it waits for approval.
fn decide(instances: &[Entry], observation: Option<Observation>, edit: &Value) -> String {
    let mut entries = Entries::default();
    instances.iter().for_each(|entry| entries.put(entry.clone()));
    let mut planner =
        Planner { approval: Approval::Destructive, repair: true, ..Planner::new(&*DISK, Vec::new()) };
    planner.observations.extend(observation.map(|seen| (instances[0].marker.clone(), seen)));
    let Ok(Resolution { decision, change, .. }) = planner.decide(&entries, &node(edit), 0) else {
        return "refused".to_owned();
    };
    let name: String = format!("{decision:?}").chars().take_while(char::is_ascii_alphabetic).collect();
    let kept = decision.kept().map(|marker| entries.get(marker).unwrap().serial().to_string());
    let held = change.filter(|change| change.gated).map(|_| "held".to_owned());
    [Some(name), kept, held].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[test]
fn by_state_and_edit() {
    let edits = [json!({}), json!({"name": "b"}), json!({"zone": "b"}), json!({"kind": "b"})];
    assert_eq!(edits.each_ref().map(|edit| decide(&[], None, edit)), ["Create"; 4]);
    for (transitions, expected) in [
        ("", ["Resume 0", "Resume 0", "Create", "Create"]),
        ("finish", ["Keep 0", "Update 0", "Replace held", "refused"]),
        ("finish begin_update", ["Update 0", "Update 0", "Replace held", "refused"]),
        ("finish release", ["Restore 0", "Restore 0", "Replace held", "refused"]),
        ("finish begin_delete", ["Restore 0", "Restore 0", "Create", "Create"]),
        ("begin_delete", ["Create"; 4]),
    ] {
        let recorded = [instance(0, transitions, &json!({}))];
        assert_eq!(
            edits.each_ref().map(|edit| decide(&recorded, None, edit)),
            expected,
            "after `{transitions}`"
        );
    }
}

#[test]
fn the_revert_of_an_unfinished_update_does_not_claim_to_know_the_value() {
    let (mut entries, named) = (Entries::default(), json!({"name": "a"}));
    entries.put(instance(0, "finish begin_update", &named));
    let change = Planner::new(&*DISK, Vec::new()).decide(&entries, &node(&named), 0).unwrap().change.unwrap();
    assert_eq!([&change.properties[0].old, &change.properties[0].new], ["(in doubt)", "\"a\""]);
}

#[test]
fn by_what_the_cloud_shows() {
    let seen = |health, property: &str| {
        let differences = Vec::from_iter(
            (!property.is_empty()).then(|| Difference { property: property.into(), actual: 9.into() }),
        );
        Observation::Present { health, differences }
    };
    let why = String::new;
    for (observation, unedited, renamed) in [
        (Observation::Gone, "Recreate", "Recreate"),
        (seen(Health::Broken(why()), ""), "Replace held", "Replace held"),
        (seen(Health::Ready, "name"), "Repair 0", "Update 0"),
        (seen(Health::Ready, "size"), "Repair 0 held", "Update 0"),
        (seen(Health::Ready, "zone"), "Replace held", "Update 0"),
        (seen(Health::Ready, "kind"), "Keep 0", "Update 0"),
        (seen(Health::Busy(why()), "name"), "Keep 0", "Update 0"),
        (seen(Health::Stopped(why()), "name"), "Keep 0", "Update 0"),
    ] {
        let recorded = [instance(0, "finish", &json!({}))];
        let decided =
            [json!({}), json!({"name": "b"})].map(|edit| decide(&recorded, Some(observation.clone()), &edit));
        assert_eq!(decided, [unedited, renamed], "{observation:?}");
    }
}

#[test]
fn between_an_instance_and_its_replacement() {
    let zones = ["a", "b", "c"].map(|zone| json!({"zone": zone}));
    for (replacement, expected) in [
        ("", ["Restore 0", "Resume 1", "Replace held"]),
        ("finish", ["Restore 0 held", "Keep 1", "Replace held"]),
    ] {
        let recorded = [instance(0, "finish release", &zones[0]), instance(1, replacement, &zones[1])];
        assert_eq!(
            zones.each_ref().map(|zone| decide(&recorded, None, zone)),
            expected,
            "after `{replacement}`"
        );
    }
}

#[test]
fn a_default_that_the_record_predates_is_no_change() {
    let recorded = [instance(0, "finish", &json!({"tiers": [{"name": "a"}]}))];
    for (bus, weight, expected) in
        [("virtio", 1, "Keep 0"), ("scsi", 1, "Replace held"), ("virtio", 2, "Replace held")]
    {
        let wanted = json!({"bus": bus, "tiers": [{"name": "a", "weight": weight}]});
        assert_eq!(decide(&recorded, None, &wanted), expected, "{wanted}");
    }
}
