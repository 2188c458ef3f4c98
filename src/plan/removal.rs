//! What leaves a stack.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::gate::{DestructionCause, name_losses};
use super::{Action, Destruction, Planner};
use crate::record::key::SCALED_IN_BELOW;
use crate::record::{Entries, Entry, Marker, Phase, Role, Transfer};

const LEFT_OVER: &str = "it is left over from an earlier change";

/// What a walk has handed out.
#[derive(Debug, Default)]
pub struct Visited {
    /// In the order of the walk. A composite's path ends in a slash here, as in its entry.
    pub paths: IndexSet<String>,
    /// Nothing is known of what lies below these.
    pub deferred: Vec<String>,
    /// The composites that have become another type.
    pub retyped: HashSet<String>,
    /// The recorded instances that go on standing for their resources.
    pub kept: HashSet<Marker>,
}

impl Visited {
    pub fn covers(&self, path: &str) -> bool {
        self.paths.contains(path) || self.defers(path)
    }

    /// Whether the template has a resource or a composite at this path.
    pub fn has(&self, path: &str) -> bool {
        self.covers(path) || self.covers(&Entry::composite_path(path))
    }

    fn defers(&self, path: &str) -> bool {
        self.deferred.iter().any(|parent| {
            path.strip_prefix(parent.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }
}

/// An entry that leaves the record.
#[derive(Clone, Debug)]
pub struct Removal {
    pub destruction: Destruction,
    /// A composite is no step of its own.
    pub is_shown: bool,
}

/// How many members each group has in the record, and how many the template asks for.
struct Sizes<'a> {
    recorded: HashMap<&'a str, usize>,
    wanted: HashMap<&'a str, usize>,
}

/// By the parent's path, how many names there are directly below it.
fn count_members<'a>(paths: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for path in paths.map(|path| path.trim_end_matches('/')).collect::<HashSet<_>>() {
        if let Some((parent, _)) = path.rsplit_once('/') {
            *counts.entry(parent).or_default() += 1;
        }
    }
    counts
}

impl Planner {
    /// The entries that a complete walk did not keep.
    pub fn removals(&self, entries: &Entries, visited: &Visited) -> Vec<Removal> {
        let unwanted = |entry: &&Entry| {
            // What a failed apply took from another Stack has no other owner, and that apply did not make it.
            let stays = self.undoing.is_some() && is_moved_in(entry);
            !visited.kept.contains(&entry.marker)
                && !visited.defers(&entry.path)
                && !stays
                && !self.is_given_away(entries, visited, entry)
        };
        let unwanted: Vec<&Entry> = entries.iter().filter(unwanted).collect();
        if unwanted.is_empty() {
            return Vec::new();
        }
        let sizes = Sizes {
            recorded: count_members(entries.iter().map(|entry| entry.path.as_str())),
            wanted: count_members(visited.paths.iter().map(String::as_str)),
        };
        unwanted.into_iter().map(|entry| self.removal(entries, visited, &sizes, entry)).collect()
    }

    /// Whether it leaves the template for another Stack.
    pub(super) fn is_given_away(&self, entries: &Entries, visited: &Visited, entry: &Entry) -> bool {
        self.releases.contains_key(&entry.path) && !visited.has(&entry.path) && entries.is_current(entry)
    }

    fn removal(&self, entries: &Entries, visited: &Visited, sizes: &Sizes<'_>, entry: &Entry) -> Removal {
        // No policy saves an unfinished instance that is in its successor's way.
        let is_worth_keeping = entry.role == Role::Own && (entry.was_ready() || !visited.covers(&entry.path));
        let stays = entry.role == Role::External || is_worth_keeping && entries.is_retained(entry);
        let takes_its_place =
            |other: &Entry| other.serial() > entry.serial() && visited.kept.contains(&other.marker);
        let group = entries.ancestors(entry).find(|parent| visited.covers(&parent.path));
        let dropped = group.and_then(|group| Some((group, dropped_member(visited, group, entry)?)));
        let losses = if stays { String::new() } else { name_losses(entry, &self.losses(entries, entry)) };
        let takes_more = self.holds(entry).outlives_servers() || !losses.is_empty();
        let (cause, reason) = match dropped {
            _ if entry.is_released() && entries.at(&entry.path).any(takes_its_place) => {
                (DestructionCause::Permitted, LEFT_OVER)
            }
            _ if entry.phase() == Phase::Deleting || visited.covers(&entry.path) => {
                (DestructionCause::Implied, LEFT_OVER)
            }
            _ if is_moved_in(entry) => {
                (DestructionCause::Repair, "an apply that never finished took it from another Stack")
            }
            Some((group, member)) if is_scaled_in(group, member) => {
                (DestructionCause::Asked, "its group is scaled in")
            }
            Some((group, _)) if sizes.shrinks(group) && !takes_more => {
                (DestructionCause::Asked, "its group shrinks")
            }
            Some(_) => (DestructionCause::Implied, "its group no longer has this member"),
            None => (DestructionCause::Implied, "it is no longer in the template"),
        };
        let action = if stays { Action::Forget } else { Action::Delete };
        let destruction = self.destruction(entries, entry, action, cause, format!("{reason}{losses}"));
        Removal { destruction, is_shown: !entry.is_composite() }
    }
}

impl Sizes<'_> {
    /// Whether the group gets smaller and keeps a member. A count of zero is often a mistake, and so is held.
    fn shrinks(&self, group: &Entry) -> bool {
        let size = |sizes: &HashMap<&str, usize>| sizes.get(group.shown_path()).copied().unwrap_or(0);
        (1..size(&self.recorded)).contains(&size(&self.wanted))
    }
}

/// The name of the member which `entry` is or is part of, if `parent` is a group that no longer has it. A member
/// that stays as another type is not dropped.
fn dropped_member<'a>(visited: &Visited, parent: &Entry, entry: &'a Entry) -> Option<&'a str> {
    let name = entry.path.strip_prefix(&parent.path)?.split('/').next()?;
    let stays = visited.has(&format!("{}{name}", parent.path));
    (parent.role == Role::Group && !stays && !visited.retyped.contains(&parent.path)).then_some(name)
}

fn is_moved_in(entry: &Entry) -> bool {
    matches!(entry.transfer(), Some(Transfer::Taken { from: Some(_) }))
}

fn is_scaled_in(group: &Entry, member: &str) -> bool {
    let below = SCALED_IN_BELOW.get(&group.data);
    member.parse::<u64>().ok().zip(below).is_some_and(|(number, below)| number < below)
}
