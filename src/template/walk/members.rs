//! Which members a group has, from its properties and from what it remembers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::scope::member_path;
use crate::template::traced::is_settled;
use crate::template::{Invalid, Map, Properties, Value, python};

/// The members of a group, without their definition.
#[derive(Default)]
pub struct Members {
    pub names: Vec<String>,
    /// The indexes of those that an earlier apply had too, in the order in which they are updated.
    pub old: Vec<usize>,
    pub removed: Vec<String>,
    pub memory: Value,
}

fn recall<T: for<'a> Deserialize<'a>>(memory: Option<&Value>) -> Option<T> {
    T::deserialize(memory?).ok()
}

fn store(memory: &impl Serialize) -> Value {
    serde_json::to_value(memory).unwrap_or_default()
}

fn size(properties: &Properties, name: &str) -> Option<usize> {
    usize::try_from(properties.integer(name)?).ok()
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counted {
    pub count: usize,
    removed: BTreeSet<String>,
    /// The member that each id in the removal policies stood for. The id goes when the member does.
    removed_ids: BTreeMap<String, String>,
}

impl Counted {
    /// Of a ResourceGroup at `path`. `None` while it hangs on an unknown value.
    pub fn new(
        properties: &Properties,
        memory: Option<&Value>,
        path: &str,
        references: &BTreeMap<String, String>,
    ) -> Option<Self> {
        let (policies, mode) = (properties.get("removal_policies"), properties.get("removal_policies_mode"));
        let count = size(properties, "count").filter(|_| policies.into_iter().chain(mode).all(is_settled))?;
        let before: Self = recall(memory).unwrap_or_default();
        let appends = properties.text("removal_policies_mode") != Some("update");
        let mut now = Self {
            count,
            removed: if appends { before.removed } else { BTreeSet::new() },
            ..Self::default()
        };
        let prefix = member_path(path, "");
        let lists = properties
            .list("removal_policies")
            .iter()
            .filter_map(|policy| policy["resource_list"].as_array());
        for entry in lists.flatten().map(python::text) {
            let inside = references
                .range(prefix.clone()..)
                .map_while(|(path, id)| Some((path.strip_prefix(&prefix)?, id)));
            let mut owners =
                inside.filter(|(_, id)| **id == entry).filter_map(|(path, _)| path.split('/').next());
            let by_id =
                || before.removed_ids.get(&entry).cloned().or_else(|| owners.next().map(str::to_owned));
            match entry.parse::<usize>().is_err().then(by_id).flatten() {
                Some(member) => {
                    now.removed.insert(member.clone());
                    now.removed_ids.insert(entry, member);
                }
                None => drop(now.removed.insert(entry)),
            }
        }
        Some(now)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        (0_usize..)
            .map(|index| index.to_string())
            .filter(|name| !self.removed.contains(name))
            .take(self.count)
    }

    pub fn members(self, memory: Option<&Value>) -> Members {
        let before: BTreeSet<String> = recall::<Self>(memory).unwrap_or_default().names().collect();
        let names: Vec<String> = self.names().collect();
        let old = (0..names.len()).rev().filter(|index| before.contains(&names[*index])).collect();
        Members { names, old, memory: store(&self), removed: self.removed.into_iter().collect() }
    }
}

/// The members of an AutoScalingGroup are numbered in the order of their birth, and the oldest go first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scaled {
    /// A scaling policy changes this between walks.
    pub size: usize,
    min_size: usize,
    max_size: usize,
    desired_capacity: Option<usize>,
    /// The members as last handed out are `first..end`.
    first: usize,
    end: usize,
    /// The size is that of a group made elsewhere, and stands whatever `desired_capacity` says.
    #[serde(skip_serializing)]
    inherited: bool,
}

impl Scaled {
    /// `None` while the size hangs on an unknown value.
    pub fn new(properties: &Properties, memory: Option<&Value>) -> Result<Option<Self>, Invalid> {
        let desired = properties.get("desired_capacity");
        let (Some(min_size), Some(max_size)) = (size(properties, "min_size"), size(properties, "max_size"))
        else {
            return Ok(None);
        };
        if min_size > max_size {
            return Err(Invalid::at("min_size", "`min_size` is greater than `max_size`"));
        }
        if desired.is_some_and(|desired| !is_settled(desired)) {
            return Ok(None);
        }
        let desired_capacity =
            size(properties, "desired_capacity").filter(|size| (min_size..=max_size).contains(size));
        if desired.is_some() && desired_capacity.is_none() {
            return Err(Invalid::at(
                "desired_capacity",
                "`desired_capacity` must be `min_size` to `max_size`",
            ));
        }
        let before: Self = recall(memory).unwrap_or_default();
        let changed =
            desired_capacity.filter(|_| !before.inherited && desired_capacity != before.desired_capacity);
        let size = changed.unwrap_or(before.size).clamp(min_size, max_size);
        let first = before.first.max(before.end.saturating_sub(size));
        let end = first.saturating_add(size);
        Ok(Some(Self { size, min_size, max_size, desired_capacity, first, end, inherited: false }))
    }

    pub fn members(self, memory: Option<&Value>) -> Members {
        let kept = recall::<Self>(memory).unwrap_or_default().end.saturating_sub(self.first);
        let names = (self.first..self.end).map(|number| number.to_string()).collect();
        Members { names, old: (0..kept).collect(), memory: store(&self), ..Members::default() }
    }
}

/// The memory of a group that was made elsewhere. Each kind of group reads its own part.
pub fn inherited(size: usize, removed: Vec<String>) -> Value {
    serde_json::json!({"count": size, "removed": removed, "size": size, "end": size, "inherited": true})
}

/// One member for each key. Only whether the group is new is remembered, since there may be many keys.
pub fn keyed(servers: &Map, memory: Option<&Value>) -> Members {
    let old = (0..servers.len()).filter(|_| memory.is_some()).collect();
    Members { names: servers.keys().cloned().collect(), old, memory: Map::new().into(), ..Members::default() }
}
