//! The attributes that are kept, and the outputs that are made of them.

use std::sync::Arc;

use super::StoredOutput;
use super::run::Run;
use crate::openstack::Class;
use crate::plan::{Entry, Role, Scrubber};
use crate::resources::{Error, Host, Resource, Result};
use crate::template::{Map, Outcome, Output, Properties, Value};

impl Run {
    /// The outcome as it is recorded.
    pub fn trim(&self, kind: &dyn Resource, properties: &Properties, mut outcome: Outcome) -> Outcome {
        if !self.reads_attribute("show") {
            outcome.attributes.shift_remove("show");
        }
        for name in kind.schema().attributes.iter().chain(&["show"]).filter(|name| self.reads_attribute(name))
        {
            outcome.attributes.entry(*name).or_insert(Value::Null);
        }
        // A cloud hands a sensitive name or description back as it got it.
        let echoes = |(name, value): &(&String, &Value)| Scrubber::is_echo(name, value, properties);
        let echoed: Vec<String> =
            outcome.attributes.iter().filter(echoes).map(|(name, _)| name.clone()).collect();
        outcome.sensitive.extend(echoed);
        outcome
    }

    pub fn lacks_attributes(&self, entry: &Entry) -> bool {
        let lacks = |name: &&str| self.reads_attribute(name) && !entry.outcome.attributes.contains_key(*name);
        let declared = self.kind(&entry.type_name).map_or(&[][..], |kind| &kind.schema().attributes);
        declared.iter().chain(&["show"]).any(lacks)
    }

    /// Fetches the attributes that nothing read when the resource was made.
    pub async fn complete_attributes(self: &Arc<Self>, entry: &Entry) -> Result<()> {
        if !self.lacks_attributes(entry) {
            return Ok(());
        }
        let (kind, cx) = (self.kind(&entry.type_name)?, self.context(entry));
        let gone = || {
            Error::new(Class::NotFound, "it was deleted outside Hotplate, so its attributes cannot be read")
        };
        let observed = self.retry(&cx, || kind.observe(&cx)).await?.ok_or_else(gone)?;
        let fresh = self.trim(kind, &entry.properties, observed.outcome);
        self.ledger().edit(&entry.marker, |entry| {
            entry.outcome.sensitive.extend(fresh.sensitive);
            for (name, value) in fresh.attributes {
                entry.outcome.attributes.entry(name).or_insert(value);
            }
        });
        Ok(())
    }

    fn shifting<'a>(&self, entry: &'a Entry) -> impl Iterator<Item = &'a String> {
        let kind =
            self.kind(&entry.type_name).ok().filter(|_| matches!(entry.role, Role::Own | Role::External));
        let shifts =
            move |name: &&String| kind.is_some_and(|kind| kind.shifts(name)) && self.reads_attribute(name);
        entry.outcome.attributes.keys().filter(shifts)
    }

    /// Keeps what has become of the attributes that other resources can change.
    pub fn note_latest(&self, entry: &Entry, seen: &Outcome) {
        let changed = |name: &String| {
            let value = seen
                .attributes
                .get(name)
                .filter(|value| entry.outcome.attributes.get(name) != Some(value))?;
            Some((name.clone(), value.clone()))
        };
        let latest: Map = self.shifting(entry).filter_map(changed).collect();
        self.ledger().edit(&entry.marker, |entry| entry.latest = latest);
    }

    /// Reads those attributes again, after a run that changed the cloud.
    pub async fn refresh_latest(self: &Arc<Self>) -> Result<()> {
        let wanted = |entry: &&Entry| self.shifting(entry).next().is_some();
        let entries: Vec<Entry> =
            self.ledger().read(|entries| entries.iter().filter(wanted).cloned().collect());
        let refresh = async |entry: &Entry| {
            let (kind, cx) = (self.kind(&entry.type_name)?, self.context(entry));
            if let Some(observed) = self.retry(&cx, || kind.observe(&cx)).await? {
                self.note_latest(entry, &observed.outcome);
            }
            Ok(())
        };
        futures::future::try_join_all(entries.iter().map(refresh)).await.map(drop)
    }

    /// Stores the outputs. One that cannot be computed is a warning, since Heat completes such a stack.
    pub fn store_outputs(&self, outputs: Vec<Output>) {
        let mut stored = std::collections::BTreeMap::new();
        for Output { name, value, sensitive } in outputs {
            match value {
                Ok(value) => drop(stored.insert(name, StoredOutput { value, sensitive })),
                Err(why) => {
                    let warning =
                        self.scrub(&format!("the output {name} is left out: {why}"), &Properties::default());
                    self.setting.board.edit(|view| {
                        view.warnings.retain(|earlier| !earlier.contains(&why.message));
                        view.warnings.insert(0, warning);
                    });
                }
            }
        }
        self.ledger().edit_head(|head| head.outputs = stored);
    }
}
