//! Which instance stands for a resource from now on, and what is done to it.

use super::assess::{Assessment, Comparison, Edit, Remedy, Trigger};
use super::decision::Displacement;
use super::gate::{DestructionCause, name_losses};
use super::{Action, Change, Decision, Health, Planner, PropertyChange, Resolution};
use crate::record::key::REPLACED_IN;
use crate::record::{Entries, Entry, Marker, Phase, Role, collect_strings};
use crate::template::value::is_known;
use crate::template::{DeletionPolicy, Node};

impl Planner {
    /// `host_rebuilds` counts the rebuilds of the server that the node [runs on](super::Rules::runs_on). The
    /// error says why the change is not allowed.
    pub fn decide(&self, entries: &Entries, node: &Node, host_rebuilds: u32) -> Result<Resolution, String> {
        self.predict(entries, node, host_rebuilds, &|_| None)
    }

    /// As [`decide`](Self::decide), for a record in which earlier steps of the plan have not left their mark.
    pub(super) fn predict<'a>(
        &self,
        entries: &Entries,
        node: &Node,
        host_rebuilds: u32,
        displacement: &dyn Fn(&Marker) -> Option<&'a Displacement>,
    ) -> Result<Resolution, String> {
        let rules =
            self.catalog.rules(node.type_name).ok_or_else(|| format!("unknown type {}", node.type_name))?;
        let compare = |entry| Comparison { planner: self, entries, rules, entry, node, host_rebuilds };
        let assessed = |entry| (compare(entry), compare(entry).assess());
        let usable = entries.usable(&node.path);
        let unfinished = entries.current(&node.path).filter(|entry| entry.phase() == Phase::Creating);
        let unfinished = unfinished.map(compare).filter(Comparison::can_become);
        let mut best = usable.map(assessed);
        let mut nearest = best.as_ref().map_or(2, |(_, assessment)| assessment.distance());
        for entry in entries.at(&node.path).filter(|entry| Some(&entry.marker) != usable.map(|it| &it.marker))
        {
            let is_taken_down = displacement(&entry.marker).is_some_and(|it| it.relinked_by.is_empty());
            let is_called_off =
                best.as_ref().is_some_and(|(newer, _)| self.is_token_pair(entry, newer.entry));
            if (nearest > 0 || is_called_off) && self.can_return(entry) && !is_taken_down {
                let candidate = assessed(entry);
                let distance = candidate.1.distance();
                if distance < nearest || is_called_off && distance == nearest && distance < 2 {
                    nearest = distance;
                    best = Some(candidate);
                }
            }
        }
        let is_resumed = |it: &Comparison<'_>| {
            let is_called_off = best.as_ref().is_some_and(|(old, _)| self.is_token_pair(old.entry, it.entry));
            let distance = u8::from(!it.edited().is_empty());
            distance < nearest || distance == nearest && !is_called_off
        };
        if let Some(unfinished) = unfinished.filter(is_resumed) {
            return Ok(self.resume(&unfinished));
        }
        // If an old instance escapes its deletion, it is restored and nothing is created.
        let may_return = |entry: &Entry| {
            let is_doubtful = |it: &Displacement| !it.certain && it.relinked_by.is_empty();
            Some(entry) != usable
                && self.can_return(entry)
                && displacement(&entry.marker).is_some_and(is_doubtful)
        };
        let may_return = entries.at(&node.path).any(may_return);
        let Some((comparison, mut assessment)) = best else {
            let change = self.step(node, creating(node), "new in the template".to_owned(), false);
            let change = Change { certain: !may_return, ..change };
            return Ok(Resolution { change: Some(change), ..Resolution::default() });
        };
        if assessment.trigger != Trigger::Edit && comparison.links_to_busy_resource() {
            assessment = Assessment { remedy: Remedy::Nothing, trigger: Trigger::Edit, ..assessment };
        }
        let mut certain = comparison.is_certain(&assessment);
        if let Some(displacement) = displacement(&comparison.entry.marker) {
            certain = displace(&mut assessment, certain, displacement);
        }
        self.resolve(&comparison, assessment, certain && !may_return, usable)
    }

    /// The instances at the node's path, each with the known changes of which its type has not yet said whether
    /// they are only another spelling.
    pub fn unanswered_spellings(&self, entries: &Entries, node: &Node) -> Vec<(Marker, Edit)> {
        let question = |entry: &Entry| {
            let answers = self.spellings.get(&entry.marker);
            let is_open = |name: &String| {
                let wanted = node.properties.get(name);
                let asked = answers.and_then(|answers| answers.get(name)).map(|(asked, _)| asked.as_ref());
                wanted.is_none_or(is_known) && asked != Some(wanted)
            };
            let mut changed = &self.differences(entry, node) | entry.unsettled();
            changed.retain(is_open);
            (!changed.is_empty())
                .then(|| (entry.marker.clone(), Edit { old: entry.properties.clone(), changed }))
        };
        let comparable = |entry: &&Entry| {
            self.is_in_cloud(entry)
                && entry.was_ready()
                && entry.type_name == node.type_name
                && entry.region == node.region
        };
        entries.at(&node.path).filter(comparable).filter_map(question).collect()
    }

    /// Whether a token of an unfinished apply has made `newer` in place of `old`. The two are alike, so once the token is
    /// withdrawn, only this tells that `old` is to stay.
    fn is_token_pair(&self, old: &Entry, newer: &Entry) -> bool {
        REPLACED_IN.get(&old.data) == Some(self.epoch.unwrap_or(0)) && old.last_token < newer.last_token
    }

    /// A token for a group's member is about all its parts, but a volume among them is lost only if it is named itself.
    fn is_named_for_replacement(&self, entry: &Entry) -> bool {
        let needs_own_token =
            self.rules(entry).is_some_and(|it| it.holds(&entry.properties).outlives_servers());
        self.is_to_be_replaced(entry)
            && (!needs_own_token || self.tokens.replace.get(&entry.path) > Some(&entry.last_token))
    }

    /// Whether an instance that was on its way out can stand for its resource again.
    fn can_return(&self, entry: &Entry) -> bool {
        let is_sound = !self.is_gone(entry)
            && !matches!(self.health(&entry.marker), Health::Broken(_) | Health::Deleting);
        // Only a cloud can show that a delete has had no effect. A deployment may have run its DELETE action.
        is_sound && entry.was_ready() && (entry.is_live() || self.catalog.needs_cloud(&entry.type_name))
    }

    fn step(&self, node: &Node, action: Action, reason: String, destructive: bool) -> Change {
        Change {
            gated: self.needs_approval(destructive),
            ..Change::new(&node.path, node.type_name, action, reason)
        }
    }

    fn resume(&self, comparison: &Comparison<'_>) -> Resolution {
        let Comparison { entry, node, .. } = *comparison;
        let edit = Edit { old: entry.properties.clone(), changed: comparison.edited() };
        // It was let through once, and half a resource is of use to nobody. So this is never gated.
        let change =
            Change::new(&node.path, node.type_name, Action::Create, "its create is unfinished".to_owned());
        let change = Change { properties: shown(entry, &edit, node), ..change };
        Resolution {
            decision: Decision::Resume(entry.marker.clone(), edit),
            change: Some(change),
            optional: false,
        }
    }

    fn resolve(
        &self,
        comparison: &Comparison<'_>,
        assessment: Assessment,
        certain: bool,
        usable: Option<&Entry>,
    ) -> Result<Resolution, String> {
        let Comparison { entries, entry, node, rules, .. } = *comparison;
        let Assessment { remedy, trigger, reason, edit } = assessment;
        let (instance, properties) = (entry.marker.clone(), shown(entry, &edit, node));
        let usable = usable.filter(|usable| usable.marker != instance);
        let returns = usable.is_some() || entry.is_released() || entry.phase() == Phase::Deleting;
        let cause = match trigger {
            Trigger::Edit if rules.asks_for_replacement(&edit.changed) => DestructionCause::Asked,
            Trigger::Edit if self.is_named_for_replacement(entry) => DestructionCause::Asked,
            Trigger::Edit => DestructionCause::Implied,
            Trigger::Repair | Trigger::DisruptiveRepair => DestructionCause::Repair,
        };
        let destroy = |action, cause| self.destruction(entries, entry, action, cause, reason.clone());
        let update = || self.step(node, Action::Update, reason.clone(), trigger == Trigger::DisruptiveRepair);
        let (decision, change) = match remedy {
            Remedy::Refuse => return Err(reason),
            Remedy::Nothing | Remedy::Update if returns => {
                // A repair that would disrupt is left to a later run, and to an approval of its own.
                let edit = (remedy == Remedy::Update && trigger != Trigger::DisruptiveRepair).then_some(edit);
                self.restore(comparison, usable, edit)
            }
            Remedy::Nothing => {
                (Decision::Keep(instance), self.weakened_policy(entry, node.type_name, node.deletion_policy))
            }
            Remedy::Update if trigger != Trigger::Edit => (
                Decision::Repair { instance, edit, disrupts: trigger == Trigger::DisruptiveRepair },
                Some(update()),
            ),
            Remedy::Update => (Decision::Update(instance, edit), Some(update())),
            Remedy::Rebuild => (Decision::Rebuild(destroy(Action::Rebuild, cause), edit), None),
            Remedy::Replace { delete_first } => {
                let delete_first =
                    delete_first || entry.type_name != node.type_name && self.clash(entry, node);
                let mut carried = Vec::new();
                node.properties.values.values().for_each(|value| collect_strings(value, &mut carried));
                let mut lost = self.losses(entries, entry);
                lost.retain(|volume| !carried.contains(volume));
                let reason = reason.clone() + &name_losses(entry, &lost);
                // Whoever names a server has not named the volumes that go with it.
                let cause = match cause {
                    DestructionCause::Asked if !lost.is_empty() => DestructionCause::Implied,
                    cause => cause,
                };
                let old = self.destruction(entries, entry, Action::Replace, cause, reason).taking(&lost);
                (Decision::Replace { old, delete_first }, None)
            }
            Remedy::Recreate => {
                // An empty volume is no substitute for a lost one, so the user should know first.
                let missed = entry.role == Role::Own
                    && !rules.is_recreated_without_approval()
                    && !self.is_named_for_replacement(entry);
                (
                    Decision::Recreate(destroy(
                        creating(node),
                        if missed { DestructionCause::Repair } else { DestructionCause::Implied },
                    )),
                    None,
                )
            }
        };
        let change = change.or_else(|| decision.destruction().map(|it| it.step().clone()));
        let change = change.map(|change| Change {
            type_name: node.type_name.to_owned(),
            certain,
            properties,
            ..change
        });
        if let Some(change) = change.as_ref().filter(|_| certain && remedy != Remedy::Nothing) {
            check_restrictions(node, change)?;
        }
        let optional = trigger != Trigger::Edit && remedy != Remedy::Recreate && !returns;
        Ok(Resolution { decision, change, optional })
    }

    fn restore(
        &self,
        comparison: &Comparison<'_>,
        usable: Option<&Entry>,
        edit: Option<Edit>,
    ) -> (Decision, Option<Change>) {
        let Comparison { entries, entry, node, rules, .. } = *comparison;
        let instead_of = usable.map(|newer| {
            let asked = rules.asks_for_replacement(&self.differences(newer, node));
            let reason =
                "it goes back to the earlier instance, and the one that replaced it is deleted".to_owned();
            self.destruction(
                entries,
                newer,
                Action::Restore,
                if asked { DestructionCause::Asked } else { DestructionCause::Implied },
                reason,
            )
        });
        let undone = if entry.is_released() { "replacement" } else { "deletion" };
        let change = instead_of
            .is_none()
            .then(|| self.step(node, Action::Restore, format!("its {undone} is called off"), false));
        (Decision::Restore { instance: entry.marker.clone(), instead_of, edit }, change)
    }

    /// A weaker policy touches nothing now, but decides what a later deletion destroys. So the plan shows it.
    pub(super) fn weakened_policy(
        &self,
        entry: &Entry,
        type_name: &str,
        wanted: DeletionPolicy,
    ) -> Option<Change> {
        let reason = format!("deletion_policy changes from {} to {wanted}", entry.deletion_policy);
        let change = || Change {
            gated: self.needs_approval(false),
            ..Change::new(entry.shown_path(), type_name, Action::Update, reason)
        };
        (entry.deletion_policy != wanted).then(change)
    }
}

fn creating(node: &Node) -> Action {
    if node.existing.is_some() { Action::Use } else { Action::Create }
}

fn shown(entry: &Entry, edit: &Edit, node: &Node) -> Vec<PropertyChange> {
    let show = |name: &String| {
        let change = PropertyChange::between(name, &edit.old, &node.properties);
        // In a revert the record still has the value to go back to, but the resource may not.
        let is_in_doubt = entry.unsettled().contains(name) && edit.old.get(name) == node.properties.get(name);
        if is_in_doubt { PropertyChange { old: "(in doubt)".to_owned(), ..change } } else { change }
    };
    edit.changed.iter().map(show).collect()
}

/// Adds what making way for another resource takes. Returns whether the step is certain then.
fn displace(assessment: &mut Assessment, certain: bool, displacement: &Displacement) -> bool {
    let unlinked = !displacement.relinked_by.is_empty();
    let remedy = match assessment.remedy {
        Remedy::Refuse | Remedy::Recreate => return certain,
        Remedy::Replace { .. } if !unlinked => Remedy::Replace { delete_first: true },
        Remedy::Nothing | Remedy::Update if unlinked => Remedy::Update,
        Remedy::Rebuild | Remedy::Replace { .. } if unlinked => return certain,
        _ => Remedy::Replace { delete_first: true },
    };
    let stood = certain
        && assessment.trigger == Trigger::Edit
        && std::mem::discriminant(&remedy) == std::mem::discriminant(&assessment.remedy);
    if !stood {
        assessment.reason.clone_from(&displacement.step.reason);
    }
    assessment.edit.changed.extend(displacement.relinked_by.iter().cloned());
    assessment.remedy = remedy;
    assessment.trigger = Trigger::Edit;
    stood || displacement.certain
}

fn check_restrictions(node: &Node, change: &Change) -> Result<(), String> {
    let forbidden = match change.action {
        Action::Update | Action::Rebuild if node.restrictions.update => "update",
        Action::Replace if node.restrictions.replace => "replace",
        _ => return Ok(()),
    };
    Err(format!("{}, but the environment's restricted_actions forbid `{forbidden}`", change.reason))
}
