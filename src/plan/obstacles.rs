//! What must make way for a step, where the cloud allows no overlap.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use super::claim::ClaimIndex;
use super::decision::Displacement;
use super::gate::DestructionCause;
use super::{Action, Change, Claim, Decision, Dependents, Destruction, Health, Planner, Rules};
use crate::record::{Entries, Entry, Marker, Phase};
use crate::template::{Node, Properties, Restrictions};

/// What a preview found out about the whole plan. A step cannot see that while the walk is under way.
#[derive(Debug, Default)]
pub struct Lookahead {
    /// The instances that the plan deletes or replaces.
    pub(super) leaving: HashMap<Marker, Destruction>,
    /// By path, what each resource that changes will claim, and which of its properties change.
    pub(super) wanted: HashMap<String, (Vec<Claim>, BTreeSet<String>)>,
    /// The claims of the instances that leave or change. No other can be given up.
    pub(super) held: ClaimIndex,
    pub(super) displaced: HashMap<Marker, Displacement>,
    /// What the environment forbids for an instance. Such an obstacle stays, and the cloud's error names it.
    pub(super) restrictions: HashMap<Marker, Restrictions>,
    pub(super) dependents: OnceLock<Dependents>,
}

impl Lookahead {
    pub fn is_leaving(&self, marker: &Marker) -> bool {
        self.leaving.contains_key(marker)
    }

    /// The step at `path` is done, and `instance` stands for it, whatever the preview expected.
    pub fn settle(&mut self, path: &str, instance: &Marker) {
        self.leaving.remove(instance);
        self.wanted.remove(path);
        self.displaced.remove(instance);
    }

    /// The path of the step that takes this instance down or unlinks it.
    pub fn displaced_by(&self, marker: &Marker) -> Option<&str> {
        self.displaced.get(marker).map(|displacement| displacement.by.as_str())
    }
}

/// An instance that is deleted before the step.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub destruction: Destruction,
    /// What lets go of it first, and stays.
    pub unlinks: Vec<Unlink>,
}

impl Obstacle {
    /// The instances that are unlinked or deleted.
    pub fn instances(&self) -> impl Iterator<Item = &Marker> {
        self.unlinks.iter().map(|unlink| &unlink.instance).chain([self.destruction.instance()])
    }

    /// The steps that the gate must admit.
    pub fn steps(&self) -> impl Iterator<Item = &Change> {
        self.unlinks.iter().map(|unlink| &unlink.step).chain([self.destruction.step()])
    }
}

#[derive(Clone, Debug)]
pub struct Unlink {
    pub instance: Marker,
    /// The properties that its next update must send again.
    pub relinked_by: BTreeSet<String>,
    pub step: Change,
}

/// All that must happen before one step.
#[derive(Clone, Debug, Default)]
pub struct Prerequisites {
    pub obstacles: Vec<Obstacle>,
    /// Earlier instances of the same path, which hand over what the step needs and may still be gone back to.
    pub predecessors: Vec<Marker>,
    pub claim_holders: Vec<ClaimHolder>,
}

/// A resource that stays, and whose own update gives up what the step needs. The step waits for that update. If the
/// update waits for the step, the holder gives its claims up beforehand.
#[derive(Clone, Debug)]
pub struct ClaimHolder {
    pub instance: Marker,
    /// The properties that its update changes.
    pub changed: BTreeSet<String>,
    /// What to ask it to release. `None` if it cannot.
    pub wanted: Option<Properties>,
}

impl Prerequisites {
    /// The steps that the gate must admit.
    pub fn steps(&self) -> impl Iterator<Item = &Change> {
        self.obstacles.iter().flat_map(Obstacle::steps)
    }
}

impl Planner {
    /// What must make way for the decision about `node`.
    pub fn prerequisites(
        &self,
        entries: &Entries,
        lookahead: &Lookahead,
        node: &Node,
        decision: &Decision,
    ) -> Prerequisites {
        let mut prerequisites = Prerequisites::default();
        let kept = decision.kept().and_then(|marker| entries.get(marker));
        let subject = kept.or_else(|| entries.usable(&node.path));
        let mut first: Vec<Destruction> = Vec::new();
        // An instance that never became usable, or whose delete was begun for this path, is of no more use.
        for entry in entries.at(&node.path).filter(|entry| Some(&entry.marker) != decision.kept()) {
            let is_newer = subject.is_none_or(|subject| entry.serial() > subject.serial());
            if entry.phase() == Phase::Creating || entry.phase() == Phase::Deleting && is_newer {
                first.push(self.leaving(entries, lookahead, entry, &node.path));
            }
        }
        // As in a replacement, an instance of another type can hand nothing over.
        let is_in_the_way = |newer: &&Destruction| {
            entries
                .get(newer.instance())
                .is_some_and(|it| it.type_name != node.type_name && self.clash(it, node))
        };
        match decision {
            Decision::Replace { old, delete_first: true } => first.push(old.clone()),
            Decision::Restore { instead_of, .. } => {
                first.extend(instead_of.iter().filter(is_in_the_way).cloned())
            }
            _ => {}
        }
        for holder in self.claim_holders(entries, lookahead, node, decision) {
            let wanted = lookahead.wanted.get(&holder.path).filter(|_| entries.is_current(holder));
            if holder.path == node.path
                && holder.is_live()
                && holder.is_released()
                && self.can_hand_over(holder, node)
            {
                prerequisites.predecessors.push(holder.marker.clone());
            } else if lookahead.is_leaving(&holder.marker) || !entries.is_current(holder) {
                first.push(self.leaving(entries, lookahead, holder, &node.path));
            } else if let Some((_, changed)) = wanted {
                prerequisites.claim_holders.push(ClaimHolder {
                    instance: holder.marker.clone(),
                    changed: changed.clone(),
                    wanted: self.wanted_of(holder, node),
                });
            }
        }
        let dependents = || lookahead.dependents.get_or_init(|| Dependents::of(self, entries));
        prerequisites.obstacles = self.with_blockers(entries, lookahead, dependents, first);
        let deleted = prerequisites.obstacles.iter().map(|it| (it.destruction.instance(), true));
        let replaced = decision.displaced().into_iter().chain(&prerequisites.predecessors);
        let (mut deployments, mut seen) = (Vec::new(), HashSet::new());
        for (marker, is_deleted) in deleted.chain(replaced.map(|marker| (marker, false))) {
            if let Some(host) =
                entries.get(marker).filter(|it| seen.insert(marker) && self.can_run_actions(it))
            {
                let loses_network = |rules: &dyn Rules| rules.loses_network_to(host, &node.properties);
                let is_cut_off = is_deleted || self.rules(host).is_some_and(loses_network);
                deployments.extend(self.early_deletes(entries, lookahead, dependents(), host, is_cut_off));
            }
        }
        prerequisites.obstacles.extend(deployments);
        prerequisites
    }

    /// The deployments whose DELETE actions could not reach `host` after the step.
    fn early_deletes(
        &self,
        entries: &Entries,
        lookahead: &Lookahead,
        dependents: &Dependents,
        host: &Entry,
        is_cut_off: bool,
    ) -> Vec<Obstacle> {
        let cannot_wait = |entry: &&Entry| {
            is_cut_off || self.rules(entry).is_some_and(|rules| rules.uses_movable_address(entry, host))
        };
        let obstacle = |entry| {
            let reason = format!("its DELETE action runs while {} can still be reached", host.shown_path());
            Obstacle { destruction: self.leaving_for(entries, lookahead, entry, reason), unlinks: Vec::new() }
        };
        let may_go = |entry: &&Entry| {
            let is_forbidden = lookahead.restrictions.get(&entry.marker).is_some_and(|it| it.replace);
            !is_forbidden && !self.is_changing_hands(entry)
        };
        dependents
            .deleting_on(entries, host)
            .into_iter()
            .filter(cannot_wait)
            .filter(may_go)
            .map(obstacle)
            .collect()
    }

    /// A broken server runs nothing, so its deployments must not keep it from being replaced.
    fn can_run_actions(&self, host: &Entry) -> bool {
        self.is_in_cloud(host)
            && host.was_ready()
            && !matches!(self.health(&host.marker), Health::Broken(_) | Health::Deleting)
    }

    /// The instances that hold something which the node claims, and that the plan makes give it up.
    fn claim_holders<'a>(
        &self,
        entries: &'a Entries,
        lookahead: &Lookahead,
        node: &Node,
        decision: &Decision,
    ) -> Vec<&'a Entry> {
        let mut claims = match decision {
            Decision::Keep(_) | Decision::Repair { .. } => return Vec::new(),
            _ => self.wanted_claims(node),
        };
        let is_whole = |entry: &&Entry| entry.phase() == Phase::Ready && !entry.is_released();
        if let Some(kept) = decision.kept().and_then(|marker| entries.get(marker)).filter(is_whole) {
            let held = self.held_claims(kept);
            claims.retain(|claim| !held.contains(claim));
        }
        let clash = |others: &[Claim]| {
            claims.iter().any(|claim| others.iter().any(|other| other.clashes_with(claim)))
        };
        let is_holder = |entry: &&Entry| {
            // If the template gives it to both, the cloud says so, and the one that has it keeps it.
            let keeps_it = entry.path != node.path
                && entries.is_current(entry)
                && lookahead.wanted.get(&entry.path).is_some_and(|(wanted, _)| clash(wanted));
            ![decision.kept(), decision.displaced()].contains(&Some(&entry.marker))
                && entry.region == node.region
                && !keeps_it
                && clash(&self.held_claims(entry))
        };
        let holders: BTreeSet<&Marker> =
            claims.iter().flat_map(|claim| lookahead.held.clashing_with(claim)).collect();
        holders.into_iter().filter_map(|marker| entries.get(marker)).filter(is_holder).collect()
    }

    /// What the node needs of the entry, in the terms of the entry's type.
    fn wanted_of(&self, entry: &Entry, node: &Node) -> Option<Properties> {
        if entry.type_name == node.type_name {
            return Some(node.properties.clone());
        }
        let wanted = self.wanted_claims(node);
        let contested =
            |held: &Claim| Some(held.narrowed_by(wanted.iter().find(|it| it.clashes_with(held))?));
        self.rules(entry)?
            .properties_claiming(&self.held_claims(entry).iter().filter_map(contested).collect::<Vec<_>>())
    }

    /// The step under which the entry is deleted, to make way at `path`.
    fn leaving(&self, entries: &Entries, lookahead: &Lookahead, entry: &Entry, path: &str) -> Destruction {
        self.leaving_for(entries, lookahead, entry, format!("it keeps {path} from being deleted"))
    }

    fn leaving_for(
        &self,
        entries: &Entries,
        lookahead: &Lookahead,
        entry: &Entry,
        reason: String,
    ) -> Destruction {
        let action = if entries.is_current(entry) { Action::Replace } else { Action::Delete };
        let implied = self.destruction(entries, entry, action, DestructionCause::Implied, reason);
        // An approval names the step that the plan shows.
        lookahead.leaving.get(&entry.marker).filter(|_| implied.step().gated).cloned().unwrap_or(implied)
    }

    /// These, and in turn what keeps each of them from being deleted.
    pub fn with_blockers<'a>(
        &self,
        entries: &Entries,
        lookahead: &Lookahead,
        dependents: impl Fn() -> &'a Dependents,
        mut open: Vec<Destruction>,
    ) -> Vec<Obstacle> {
        let (mut obstacles, mut seen) = (Vec::new(), HashSet::new());
        while let Some(destruction) = open.pop() {
            let entry = entries.get(destruction.instance()).filter(|entry| seen.insert(&entry.marker));
            let Some(entry) = entry else { continue };
            let mut unlinks = Vec::new();
            let is_deleted = self.is_in_cloud(entry) && entry.was_ready() && !entries.is_retained(entry);
            for blocker in if is_deleted { dependents().blocking(self, entries, entry) } else { Vec::new() } {
                // What is changing hands stays as it is, and the cloud's error names it.
                if self.is_changing_hands(blocker) {
                    continue;
                }
                let properties =
                    self.rules(blocker).map_or(&[][..], |rules| rules.relinked_by(blocker, entry));
                let forbidden = lookahead.restrictions.get(&blocker.marker).copied().unwrap_or_default();
                if !properties.is_empty() && blocker.is_live() {
                    unlinks.extend(
                        (!forbidden.update).then(|| self.unlink(lookahead, blocker, entry, properties)),
                    );
                } else if !entries.is_retained(blocker) && !forbidden.replace {
                    open.push(self.leaving(entries, lookahead, blocker, entry.shown_path()));
                }
            }
            obstacles.push(Obstacle { destruction, unlinks });
        }
        obstacles
    }

    fn is_changing_hands(&self, entry: &Entry) -> bool {
        entry.transfer.is_some() || self.releases.contains_key(&entry.path)
    }

    fn unlink(&self, lookahead: &Lookahead, entry: &Entry, from: &Entry, properties: &[&str]) -> Unlink {
        let reason = format!("it is unlinked while {} is deleted", from.path);
        // One that leaves anyway has its own step, which says more.
        let gated = self.needs_approval(false) && !lookahead.is_leaving(&entry.marker);
        Unlink {
            instance: entry.marker.clone(),
            relinked_by: properties.iter().map(|name| (*name).to_owned()).collect(),
            step: Change { gated, ..Change::new(&entry.path, &entry.type_name, Action::Update, reason) },
        }
    }
}
