//! The one gate before every call that destroys.
//!
//! Such a call takes a [`Permit`], whose fields are private to this file. So all the ways to get one are here:
//! through the [`Gate`], for a [`Destruction`] that the planner has judged, or for one of three cases in which
//! nothing can be lost unasked.

use std::collections::BTreeSet;

use super::{Action, Change, Planner};
use crate::record::key::REPLACED_UNDOING;
use crate::record::{Entries, Entry, Head, Marker, Phase, Role};
use crate::template::Scrubber;

/// Permission to delete or overwrite one instance. A function that sends such a call takes one as an argument.
#[derive(Clone, Debug)]
pub struct Permit {
    instance: Marker,
    spared: Vec<String>,
}

impl Permit {
    /// For an instance that never became usable. Nothing can have been put in it.
    pub fn for_unfinished(entry: &Entry) -> Option<Self> {
        (!entry.was_ready()).then(|| Self::of(entry))
    }

    /// For what a late create call made beside the entry's own resource. Nothing refers to such a copy.
    pub fn for_late_copy(entry: &Entry, id: &str) -> Option<Self> {
        (entry.id.as_deref() != Some(id)).then(|| Self::of(entry))
    }

    /// For everything in the record of an object that the user has deleted.
    pub fn for_deleted_stack(entries: &Entries) -> Vec<Self> {
        entries.iter().map(Self::of).collect()
    }

    fn of(entry: &Entry) -> Self {
        Self { instance: entry.marker.clone(), spared: Vec::new() }
    }

    pub fn instance(&self) -> &Marker {
        &self.instance
    }

    /// Whether the resource's replacement needs this volume, so that it must not go along.
    pub fn spares(&self, volume: &str) -> bool {
        self.spared.iter().any(|spared| spared == volume)
    }
}

/// Why a destruction is asked for. It decides whether the loss of something irreplaceable needs approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DestructionCause {
    /// It follows from the template, and the user may not have seen that.
    Implied,
    /// The user said just that, as by a new `salt` or a smaller count.
    Asked,
    /// Only a drift repair calls for it, or it undoes half a move. That waits even where nothing irreplaceable is lost.
    Repair,
    /// It finishes a step that the gate has let through.
    Permitted,
}

/// The wish to delete, replace or rebuild one instance.
#[derive(Clone, Debug)]
pub struct Destruction {
    instance: Marker,
    /// The step as a plan shows it and an approval names it.
    step: Change,
    /// The volumes that would go with it, and must not.
    spared: Vec<String>,
}

impl Destruction {
    pub fn instance(&self) -> &Marker {
        &self.instance
    }

    /// Lets these volumes go with it. Its step must name them.
    pub(super) fn taking(mut self, volumes: &[&str]) -> Self {
        self.spared.retain(|spared| !volumes.contains(&spared.as_str()));
        self
    }

    pub fn step(&self) -> &Change {
        &self.step
    }
}

impl Planner {
    /// Judges the step `action` at the entry's path, which destroys the entry's resource.
    pub(super) fn destruction(
        &self,
        entries: &Entries,
        entry: &Entry,
        action: Action,
        cause: DestructionCause,
        reason: String,
    ) -> Destruction {
        let holds = self.holds(entry);
        let stays = entry.role == Role::Own && action != Action::Rebuild && entries.is_retained(entry);
        let is_lapsed = holds.is_irreplaceable() && self.has_lapsed(entry);
        let passed = action != Action::Rebuild && has_passed(entries, entry) && !is_lapsed;
        let cause = if is_lapsed { DestructionCause::Implied } else { cause };
        let destructive = match cause {
            _ if action == Action::Forget => false,
            DestructionCause::Implied => holds.is_irreplaceable(),
            DestructionCause::Asked | DestructionCause::Permitted => false,
            DestructionCause::Repair => true,
        };
        let is_undone =
            self.undoing.is_some() && self.undoing == entry.made_by && self.losses(entries, entry).is_empty();
        let unasked = passed
            || is_undone
            || cause == DestructionCause::Permitted
            || !entry.was_ready()
            || entry.is_composite();
        let step = Change {
            data_loss: holds.is_data() && !stays,
            gated: self.needs_approval(destructive) && !unasked,
            ..Change::new(entry.shown_path(), &entry.type_name, action, reason)
        };
        let rules = self.rules(entry).filter(|_| action != Action::Delete);
        let spared = rules
            .into_iter()
            .flat_map(|it| it.volumes_deleted_with(&entry.properties))
            .map(str::to_owned)
            .collect();
        Destruction { instance: entry.marker.clone(), step, spared }
    }

    /// Whether its replacement was let through for an apply that is now rolled back. The user gave it up for that revision
    /// alone.
    fn has_lapsed(&self, entry: &Entry) -> bool {
        self.undoing.is_some()
            && entry.is_released()
            && entry.phase() != Phase::Deleting
            && self.undoing != entry.made_by
            && self.undoing != REPLACED_UNDOING.get(&entry.data)
    }

    /// The volumes from outside the stack that the cloud would delete with the entry. Those of the stack are spared,
    /// or have steps of their own.
    pub(super) fn losses<'a>(&self, entries: &Entries, entry: &'a Entry) -> Vec<&'a str> {
        let rules = self.rules(entry).filter(|_| self.holds(entry).is_irreplaceable());
        let taken = rules.into_iter().flat_map(|rules| rules.volumes_deleted_with(&entry.properties));
        taken.filter(|id| entries.by_reference(id).is_none()).collect()
    }
}

/// A clause for the reason of a step, or nothing.
pub(super) fn name_losses(entry: &Entry, lost: &[&str]) -> String {
    let is_sensitive = |id: &&str| Scrubber::of(&entry.properties).scrub(id) != *id;
    let named = if lost.iter().any(is_sensitive) { lost.len().to_string() } else { lost.join(", ") };
    if lost.is_empty() { String::new() } else { format!("; volumes that are deleted with it: {named}") }
}

/// Whether the gate let this very instance through earlier, and the step is only being finished.
fn has_passed(entries: &Entries, entry: &Entry) -> bool {
    let is_replaced = entries.usable(&entry.path).is_some_and(|usable| usable.serial() > entry.serial());
    entry.phase() == Phase::Deleting || entry.is_released() && is_replaced
}

/// The steps that an approval lets through.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gate<'a> {
    approved: Option<&'a BTreeSet<String>>,
}

impl<'a> Gate<'a> {
    /// The gate with the steps that are approved at this revision.
    pub fn new(head: &'a Head, revision: &str) -> Self {
        Self { approved: head.grant().filter(|grant| grant.revision == revision).map(|grant| &grant.steps) }
    }

    /// Whether the step may be taken now.
    pub fn admits(self, change: &Change) -> bool {
        !change.gated
            || self.approved.is_some_and(|steps| Self::covering(change).any(|it| steps.contains(&it)))
    }

    pub fn permit(self, destruction: &Destruction) -> Option<Permit> {
        self.admits(&destruction.step)
            .then(|| Permit { instance: destruction.instance.clone(), spared: destruction.spared.clone() })
    }

    /// The approved steps that would let this one through. What the plan could not rule out may turn out to be
    /// something milder, and a replacement that was cut short goes on as a create.
    pub fn covering(change: &Change) -> impl Iterator<Item = String> {
        let harsher: &[Action] = match change.action {
            Action::Update => &[Action::Rebuild, Action::Restore, Action::Replace],
            Action::Rebuild | Action::Restore | Action::Create | Action::Use => &[Action::Replace],
            _ => &[],
        };
        std::iter::once(&change.action).chain(harsher).map(|action| action.at(&change.name))
    }
}
