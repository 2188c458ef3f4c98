//! What must hold after each run. It is judged from the outside: by the calls that the cloud got, the plans that
//! the user saw and approved, and the record as it is stored. Each message starts with the name of its check.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::specs::{SECRET, Spec};
use crate::engine::tests::types::{DISK, SERVER};
use crate::engine::tests::world::{Item, Write};
use crate::engine::{ApplyRequest, ApplyResult, Failure, Reason};
use crate::plan::{Action, Change, Health, Plan};
use crate::record::{Entries, Entry, Head, Marker, Phase, Role, Rollback, ancestry};

type Items = BTreeMap<String, Item>;
type Checked = Result<(), String>;

pub enum Outcome {
    /// `shown` is the plan just before, if no fault or crash hit the run. `ended` is `None` after a crash.
    Apply {
        shown: Option<Plan>,
        ended: Option<Result<ApplyResult, Failure>>,
    },
    Delete,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Apply { shown, ended } = self else { return f.write_str("delete") };
        let step = |it: &Change| {
            format!("{}{}{}", it.step(), if it.certain { "" } else { "?" }, if it.gated { "!" } else { "" })
        };
        write!(
            f,
            "{:?} ends {ended:?}",
            shown.as_ref().map(|plan| plan.changes.iter().map(step).collect::<Vec<_>>())
        )
    }
}

/// One run, and what it left.
pub struct Round<'a> {
    pub spec: &'a Spec,
    pub request: &'a ApplyRequest,
    pub outcome: Outcome,
    pub writes: Vec<Write>,
    pub items: &'a Items,
    pub head: &'a Head,
    pub entries: Arc<Entries>,
}

#[derive(Default)]
pub struct Observer {
    /// The record after the run before.
    entries: Arc<Entries>,
    /// The instances that the stored record has ever called ready.
    was_ready: BTreeSet<Marker>,
    /// The instances at whose paths the user has approved a step, and for which that still holds.
    consented: BTreeSet<Marker>,
    /// The paths at which the user has approved a step since the last apply that finished.
    approved: BTreeSet<String>,
    /// The instances that a spec has asked to retain, while the record had them.
    retainable: BTreeSet<Marker>,
    /// The revision that was last applied, and the instances that it left.
    applied: Option<(String, Vec<Entry>)>,
    /// Another revision has written to the cloud since.
    departed: bool,
    /// The spec that was last applied.
    applied_spec: Spec,
    /// The paths and tokens that an apply has finished with.
    spent: BTreeSet<(String, String)>,
    /// For each token that is not spent, the instances that there were before it was first tried.
    named: BTreeMap<(String, String), Vec<Marker>>,
    /// The revision under which each instance came, for those since the last apply that finished.
    made: BTreeMap<Marker, String>,
    /// As the run before left it.
    rollback: Option<Rollback>,
    /// The paths at which the user has approved a step of that rollback, or a repair of the revision that it restored.
    given_up: BTreeSet<String>,
}

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Observer {
    pub fn has_applied(&self, revision: &str) -> bool {
        self.applied.as_ref().is_some_and(|(applied, _)| applied == revision)
    }

    pub fn is_rolling_back(&self) -> bool {
        self.rollback.as_ref().is_some_and(|it| !it.done)
    }

    pub fn approve(&mut self, plan: &Plan) {
        for change in plan.changes.iter().filter(|change| change.gated) {
            self.approved.insert(change.name.clone());
            self.given_up.extend(self.rollback.is_some().then(|| change.name.clone()));
            if change.action != Action::Update {
                self.consented.extend(self.entries.at(&change.name).map(|entry| entry.marker.clone()));
            }
        }
    }

    /// Notes what the spec's tokens and `onFailure` consent to.
    fn note_operations(&mut self, round: &Round<'_>) {
        let operations = &round.request.operations;
        for token in operations.tokens.replace.clone().into_iter().filter(|token| !self.spent.contains(token))
        {
            let below = self.entries.iter().filter(|it| ancestry(&it.path).any(|above| above == token.0));
            let below: Vec<&Entry> = below.filter(|it| !it.is_composite()).collect();
            let asked = below.iter().filter(|it| it.type_name != DISK || it.path == token.0);
            self.consented.extend(asked.map(|it| it.marker.clone()));
            self.named.entry(token).or_insert_with(|| below.iter().map(|it| it.marker.clone()).collect());
        }
        if operations.rolls_back {
            let own = self.made.iter().filter(|(_, revision)| **revision == round.request.revision);
            self.consented.extend(own.map(|(marker, _)| marker.clone()));
            // An instance can come and be retained within one run.
            let written = round.writes.iter().filter(|it| self.retains(round, &it.path));
            let retained: Vec<Marker> = written.map(|it| it.item.marker.clone()).collect();
            self.retainable.extend(retained);
        }
    }

    /// In a rollback, the policy of the spec that it restores counts too.
    fn retains(&self, round: &Round<'_>, path: &str) -> bool {
        let restored = round.head.rollback.is_some().then_some(&self.applied_spec);
        restored.into_iter().chain([round.spec]).any(|spec| spec.at(path).is_some_and(|it| it.retained))
    }

    /// A finished apply has replaced all that its tokens named, and a finished rollback has restored the revision before.
    fn check_operations(&mut self, round: &Round<'_>) -> Checked {
        if round.head.is_settled_on(&round.request.revision) {
            for token in round.request.operations.tokens.replace.clone() {
                let named = self.named.remove(&token).unwrap_or_default();
                let is_left = named.iter().any(|marker| round.entries.get(marker).is_some());
                ensure(!is_left, || format!("tokens: {token:?} has left an instance"))?;
                self.spent.insert(token);
            }
        }
        let Outcome::Apply { ended: Some(Err(failure)), .. } = &round.outcome else { return Ok(()) };
        let is_restored = failure.reason == Reason::RolledBack && failure.message.ends_with("is restored");
        let mut paths: Vec<String> =
            round.entries.iter().filter(|it| !it.is_composite()).map(|it| it.path.clone()).collect();
        let mut wanted = self.applied_spec.paths();
        paths.sort_unstable();
        wanted.sort_unstable();
        ensure(!is_restored || paths == wanted, || format!("rollbacks: the record has {paths:?}"))?;
        let is_lasting = |it: &&Entry| {
            let item = it.id.as_ref().and_then(|id| round.items.get(id));
            let is_sound = it.type_name == SECRET || item.is_some_and(|item| item.health == Health::Ready);
            let was_deleted = round.writes.iter().any(|write| {
                write.verb == "delete" && write.item.marker == it.marker && write.item.health == Health::Ready
            });
            [DISK, SECRET].contains(&it.type_name.as_str())
                && self.entries.get(&it.marker).is_some_and(Entry::is_live)
                && (is_sound || was_deleted)
                && !self.given_up.contains(&it.path)
        };
        for entry in self.applied.iter().flat_map(|(_, entries)| entries).filter(is_lasting) {
            ensure(!is_restored || round.entries.is_current(entry), || {
                format!("rollbacks: {} is another", entry.path)
            })?;
        }
        let is_stuck = failure.reason == Reason::RollbackFailed && !round.items.values().any(|it| it.pinned);
        let is_troubled = matches!(round.outcome, Outcome::Apply { shown: None, .. });
        ensure(!is_stuck || is_troubled, || format!("rollbacks: it fails with `{failure}`"))
    }

    pub fn check(&mut self, round: Round<'_>) -> Checked {
        self.note_operations(&round);
        let recorded = self.entries.iter().chain(round.entries.iter());
        let retained: Vec<Marker> =
            recorded.filter(|it| self.retains(&round, &it.path)).map(|it| it.marker.clone()).collect();
        self.retainable.extend(retained);

        // A group retains its members until the revision that drops its policy is applied.
        let is_in_retained_group = |entry: &&Entry| {
            entry.parent.as_ref().is_some_and(|group| self.retainable.contains(group))
                && round.entries.is_retained(entry)
                && !round.head.is_settled_on(&round.request.revision)
        };
        let members: Vec<Marker> =
            round.entries.iter().filter(is_in_retained_group).map(|it| it.marker.clone()).collect();
        self.retainable.extend(members);
        self.check_consent(&round)?;
        self.check_orphans(&round)?;
        self.check_operations(&round)?;
        if let Outcome::Apply { shown, ended } = &round.outcome {
            self.check_repairs(&round)?;
            // A plan does not foresee a rollback.
            if let Some((plan, ended)) =
                shown.as_ref().zip(ended.as_ref()).filter(|_| round.head.rollback.is_none())
            {
                self.check_plan(&round, plan, ended)?;
            }
        }
        self.remember(round);
        Ok(())
    }

    fn remember(&mut self, round: Round<'_>) {
        self.was_ready
            .extend(round.entries.iter().filter(|entry| entry.is_live()).map(|it| it.marker.clone()));
        for entry in round.entries.iter().filter(|entry| self.entries.get(&entry.marker).is_none()) {
            self.made.insert(entry.marker.clone(), round.request.revision.clone());
        }
        // What a rollback has begun to undo may go under any later revision.
        let is_being_undone = |it: &&Entry| {
            round.head.rollback.is_some()
                && self.made.get(&it.marker) == Some(&round.request.revision)
                && (it.is_released() || it.phase() == Phase::Deleting)
        };
        self.consented.extend(round.entries.iter().filter(is_being_undone).map(|it| it.marker.clone()));
        if round.head.is_settled_on(&round.request.revision) {
            self.applied_spec = round.spec.clone();
            self.made.clear();
        }
        self.departed |= !self.has_applied(&round.request.revision)
            && (!round.writes.is_empty() || !self.entries.iter().eq(round.entries.iter()));
        let is_applied =
            matches!(round.outcome, Outcome::Apply { ended: Some(Ok(ApplyResult::Applied)), .. });
        if round.head.is_settled_on(&round.request.revision)
            && round.head.started().is_none()
            && round.head.grant().is_none()
        {
            // A repair that has stopped half way leaves instances that are still to be replaced.
            if is_applied || !self.has_applied(&round.request.revision) {
                self.applied =
                    Some((round.request.revision.clone(), round.entries.iter().cloned().collect()));
            }
            self.departed = false;
        }
        if is_applied {
            self.consented.clear();
            self.approved.clear();
        }
        self.rollback.clone_from(&round.head.rollback);
        if self.rollback.is_none() {
            self.given_up.clear();
        }
        self.entries = round.entries;
    }

    /// Nothing irreplaceable went without a permit that the user gave.
    fn check_consent(&self, round: &Round<'_>) -> Checked {
        let destroys = |it: &&Write| {
            ["delete", "rebuild"].contains(&it.verb) && [DISK, SERVER].contains(&it.item.type_name)
        };
        let is_original = |it: &&Write| {
            self.entries.get(&it.item.marker).is_some_and(|entry| entry.id.as_ref() == Some(&it.id))
        };
        let items = round
            .writes
            .iter()
            .filter(destroys)
            .filter(is_original)
            .filter_map(|it| self.entries.get(&it.item.marker));
        let secrets = self
            .entries
            .iter()
            .filter(|it| it.type_name == SECRET && round.entries.get(&it.marker).is_none());
        for entry in items.chain(secrets).filter(|entry| self.was_ready.contains(&entry.marker)) {
            // In a rollback it is the earlier spec that asks for a smaller group.
            let is_rolled_back = round.head.rollback.is_some() && round.spec.paths().contains(&entry.path);
            let spec = if is_rolled_back { &self.applied_spec } else { round.spec };
            let (path, declared) = (&entry.path, spec.at(&entry.path));
            let is_wanted = spec.paths().contains(path);
            let is_retained =
                self.entries.is_retained(entry) || is_wanted && declared.is_some_and(|it| it.retained);
            ensure(entry.type_name != DISK || !is_retained, || {
                format!("consent: {path} was retained, and is deleted")
            })?;
            let shrinks = entry.type_name != DISK
                && !is_wanted
                && path.contains('/')
                && declared.is_some_and(|it| it.count > Some(0));
            let is_asked =
                shrinks || matches!(round.outcome, Outcome::Delete) || self.consented.contains(&entry.marker);
            // A member that left a group was asked for, also if its deletion ends under a later revision.
            let was_asked = entry.phase() == Phase::Deleting && path.contains('/') && entry.type_name != DISK;
            ensure(is_asked || was_asked, || {
                format!("consent: {path} ({:?}) is destroyed unasked", entry.id)
            })?;
        }
        Ok(())
    }

    /// Whatever is in the cloud is in the record, unless it was retained.
    fn check_orphans(&self, round: &Round<'_>) -> Checked {
        let is_orphan = |item: &Item| {
            round.entries.get(&item.marker).is_none() && !self.retainable.contains(&item.marker)
        };
        round
            .items
            .iter()
            .try_for_each(|(id, item)| ensure(!is_orphan(item), || format!("orphans: {id} is in no record")))
    }

    /// Drift repair restores only what the template sets, in what is at rest, and restarts nothing unasked.
    fn check_repairs(&self, round: &Round<'_>) -> Checked {
        let is_settled = self.has_applied(&round.request.revision) && !self.departed;
        for write in round.writes.iter().filter(|it| ["update", "restart"].contains(&it.verb)) {
            let (path, now) = (&write.path, round.items.get(&write.id));
            ensure(now.is_none_or(|now| now.get("open") == write.item.get("open")), || {
                format!("repairs: {path} is opened again")
            })?;
            ensure(write.verb == "update" || self.approved.contains(path), || {
                format!("repairs: {path} is restarted unasked")
            })?;
            let is_repaired = now.is_some_and(|now| now.get("soft") != write.item.get("soft"));
            ensure(!is_settled || !is_repaired || write.item.health == Health::Ready, || {
                format!("repairs: {path} is not at rest")
            })?;
        }
        Ok(())
    }

    /// The plan that was shown is what was done.
    fn check_plan(&self, round: &Round<'_>, plan: &Plan, ended: &Result<ApplyResult, Failure>) -> Checked {
        use Action::{Create, Delete, Rebuild, Replace, Restore, Update};
        let is_copy = |it: &Write| {
            it.verb == "delete"
                && self
                    .entries
                    .get(&it.item.marker)
                    .is_none_or(|entry| entry.id.as_ref() != Some(&it.id) || !entry.was_ready())
        };
        let writes: Vec<&Write> = round.writes.iter().filter(|it| !is_copy(it)).collect();
        for write in &writes {
            let actions: &[Action] = match write.verb {
                "create" => &[Create, Replace],
                "delete" => &[Delete, Replace, Restore],
                "rebuild" => &[Rebuild],
                _ => &[Update, Rebuild, Replace, Restore, Create, Delete],
            };
            let shows = |it: &Change| {
                it.name == write.path
                    && (actions.contains(&it.action)
                        || !it.certain && (it.action == Replace || write.verb != "create"))
            };
            ensure(plan.changes.iter().any(shows), || {
                format!("plan: it does not show `{} {}`", write.verb, write.path)
            })?;
        }
        let is_edit = |it: &&Change| {
            !it.reason.contains("drifted") && !it.reason.contains("broken") && !it.reason.contains("outside")
        };
        let must_wait = plan
            .changes
            .iter()
            .filter(is_edit)
            .any(|it| it.certain && it.gated && !self.approved.contains(&it.name));
        ensure(!must_wait || writes.is_empty(), || "plan: it is held, and applied in part".to_owned())?;
        for change in plan.changes.iter().filter(|it| it.certain && *ended == Ok(ApplyResult::Applied)) {
            // A rollback can begin to delete an instance in the very run that made it.
            let is_old = |marker| {
                self.was_ready.contains(marker) || self.entries.get(marker).is_some_and(Entry::was_ready)
            };
            let is_new = round.entries.current(&change.name).is_some_and(|it| !is_old(&it.marker));
            let is_done = match change.action {
                Create | Replace => is_new,
                Update | Rebuild | Restore => {
                    !is_new || plan.changes.iter().any(|it| it.name == change.name && it.action == Replace)
                }
                _ => true,
            };
            ensure(is_done, || format!("plan: it shows `{}`, and that is not what was done", change.step()))?;
        }
        Ok(())
    }

    /// The markers of the last applied revision's instances, if the request goes back to it and all are still whole.
    pub fn survivors(&self, request: &ApplyRequest, items: &Items) -> Option<Vec<String>> {
        let (_, entries) = self.applied.as_ref().filter(|_| self.has_applied(&request.revision))?;
        let is_whole = |entry: &Entry| {
            let item = entry.id.as_ref().and_then(|id| items.get(id));
            // A rebuild has taken its disk, so once it is replaced too there is nothing to go back to.
            let is_kept = |now: &Entry| now.rebuilds() == entry.rebuilds() || self.entries.is_current(now);
            self.entries.get(&entry.marker).is_some_and(is_kept)
                && (entry.role != Role::Own || item.is_some_and(|it| !matches!(it.health, Health::Broken(_))))
        };
        entries.iter().all(is_whole).then(|| entries.iter().map(|entry| entry.marker.to_string()).collect())
    }

    /// The cloud has exactly one of each resource, as the template has it.
    pub fn check_converged(&self, spec: &Spec, items: &Items, survivors: Option<Vec<String>>) -> Checked {
        let mut paths: Vec<&str> =
            self.entries.iter().filter(|it| !it.is_composite()).map(|it| it.path.as_str()).collect();
        let mut wanted = spec.paths();
        paths.sort_unstable();
        wanted.sort_unstable();
        ensure(paths == wanted, || format!("converges: the record has {paths:?}"))?;
        for entry in self.entries.iter().filter(|entry| entry.role == Role::Own) {
            let own: Vec<&Item> = items.values().filter(|item| item.marker == entry.marker).collect();
            let [item] = own[..] else {
                return Err(format!("doubles: the cloud has {} of {}", own.len(), entry.path));
            };
            let compared = ["address", "on", "uses", "image", "soft", "flavor"];
            // Drift stays in what is not at rest.
            let is_at_rest = item.health == Health::Ready;
            // Whoever took it over has changed it, and a crash can still leave it in the record.
            let first = if item.get("abandoned") == true { 3 } else { 0 };
            for name in &compared[first..if is_at_rest { 6 } else { 4 }] {
                let is_as_wanted = entry
                    .properties
                    .get(name)
                    .map_or(compared[4..].contains(name) || item.get(name).is_null(), |it| {
                        it == item.get(name)
                    });
                ensure(is_as_wanted, || {
                    format!("converges: {} has the {name} {}", entry.path, item.get(name))
                })?;
            }
        }
        let markers: Vec<String> = self.entries.iter().map(|entry| entry.marker.to_string()).collect();
        ensure(survivors.is_none_or(|it| it == markers), || {
            "reverts: it has not gone back to the instances that still exist".to_owned()
        })
    }
}
