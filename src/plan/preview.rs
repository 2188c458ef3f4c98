//! A whole plan. The template is walked again for as long as a prediction shows something that changes the next:
//! a move, a protection, or a resource that must make way.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::decision::Displacement;
use super::prediction::{Prediction, predict};
use super::{
    Action, Change, Decision, Dependents, Destruction, Edit, Lookahead, Moves, Obstacle, Plan, Planner,
    Protection, Releases, Removal, Resolution,
};
use crate::record::{Entries, Entry, Marker, Renames};
use crate::template::{Diagnostic, Node, Output, Program, Walk};

#[derive(Debug)]
pub struct Preview {
    pub plan: Plan,
    /// The resources that change and are not merely computed.
    pub work: Vec<(Node, Resolution)>,
    /// The record with the moves and protections that the plan has.
    pub moves: Moves,
    pub protections: Vec<Protection>,
    pub releases: Releases,
    pub lookahead: Lookahead,
    /// The changes that may be only another spelling. If their types say so of any, the plan must be made again.
    pub spellings: Vec<(Node, Marker, Edit)>,
    /// For each instance, the properties that the template leaves to their defaults.
    pub defaulted: HashMap<Marker, Vec<&'static str>>,
    /// Unknown where only the apply will show them.
    pub outputs: Vec<Output>,
    /// If there are any, the plan is incomplete and must not be applied.
    pub faults: Vec<Diagnostic>,
}

impl Preview {
    /// All that an apply needs of it: the lookahead, and the new path of each entry that moves.
    pub fn into_lookahead(self) -> (Lookahead, BTreeMap<Marker, String>) {
        (self.lookahead, self.moves.paths)
    }
}

/// `renames` are those of the spec, and `done` those that the last apply had. `walk` starts a walk that goes on
/// from a record, and its error is handed back; `invalid` makes such an error of a fault in `renames`.
pub fn preview<E>(
    planner: &Planner,
    mut moves: Moves,
    (renames, done): (&Renames, &Renames),
    program: &Program,
    walk: impl Fn(&Entries) -> Result<Walk, E>,
    invalid: impl Fn(String) -> E,
) -> Result<Preview, E> {
    let (mut protections, mut steps, mut displaced) = (Vec::new(), Vec::new(), HashMap::new());
    loop {
        let entries = moves.entries.clone();
        let mut prediction = predict(planner, &entries, program, &displaced, walk(&entries)?);
        let is_whole = prediction.faults.is_empty();
        if !prediction.protections.is_empty() {
            steps.extend(protect(&mut moves.entries, &prediction.protections));
            protections.append(&mut prediction.protections);
            continue;
        }
        if is_whole && moves.follow(&prediction.visited, renames, done) {
            continue;
        }
        let removals = if is_whole { planner.removals(&entries, &prediction.visited) } else { Vec::new() };
        let links = renamed_links(planner, &entries, &prediction, &removals);
        if !links.is_empty() {
            moves.make(&links);
            continue;
        }
        let mut lookahead = lookahead(planner, &entries, &prediction, &removals);
        if is_whole && displace(planner, &entries, &prediction, &lookahead, &mut displaced) {
            continue;
        }
        // A step that is sure to break a restriction has been refused by now.
        lookahead.restrictions = std::mem::take(&mut prediction.restrictions);
        lookahead.displaced = displaced;
        let mut changes =
            if is_whole { moves.steps(&prediction.visited).map_err(&invalid)? } else { Vec::new() };
        let mut releases = Releases::default();
        if is_whole {
            planner.check_tokens(&entries, &prediction).map_err(&invalid)?;
            changes.extend(planner.import_steps(&entries, &prediction));
            let (found, steps) =
                planner.release_steps(&entries, &prediction, &lookahead).map_err(&invalid)?;
            releases = found;
            changes.extend(steps);
        }
        changes.extend(steps);
        changes.append(&mut prediction.changes);
        let is_shown = |removal: &Removal| {
            removal.is_shown && !prediction.replaced.contains_key(removal.destruction.instance())
        };
        changes
            .extend(removals.into_iter().filter(is_shown).map(|removal| removal.destruction.step().clone()));
        changes.extend(unreached(&prediction, &lookahead));
        changes.extend(if_refused(planner, &entries, &prediction, &lookahead));
        // The type of a group's members may be computed from a secret.
        for change in changes.iter_mut().filter(|change| planner.catalog.rules(&change.type_name).is_none()) {
            change.type_name = program.scrubber().scrub(&change.type_name);
        }
        let Prediction { work, visited, spellings, defaulted, outputs, faults, .. } = prediction;
        let plan = Plan { id: None, changes, deferred: visited.deferred };
        return Ok(Preview {
            plan,
            work,
            moves,
            protections,
            releases,
            lookahead,
            spellings,
            defaulted,
            outputs,
            faults,
        });
    }
}

fn protect(entries: &mut Arc<Entries>, protections: &[Protection]) -> Vec<Change> {
    let mut steps = Vec::new();
    for protection in protections {
        if let Some(mut entry) = entries.get(&protection.instance).cloned() {
            steps.extend((entries.is_current(&entry) && entry.is_live()).then(|| protection.step(&entry)));
            entry.deletion_policy = protection.policy;
            Arc::make_mut(entries).put(entry);
        }
    }
    steps
}

/// A link is nothing but its ends. So one that leaves and an equal one that is new are the same, under another name.
fn renamed_links(
    planner: &Planner,
    entries: &Entries,
    prediction: &Prediction,
    removals: &[Removal],
) -> Renames {
    let is_link = |type_name: &str| planner.catalog.rules(type_name).is_some_and(|rules| rules.is_link());
    let key = |type_name: &str, region: &Option<String>, properties: &crate::template::Properties| {
        let mut key = serde_json::json!([type_name, region, properties.values]);
        key.sort_all_objects();
        key.to_string()
    };
    let is_free = |entry: &&Entry| {
        is_link(&entry.type_name)
            && entry.existing.is_none()
            && entries.is_current(entry)
            && !prediction.visited.covers(&entry.path)
    };
    let leaving =
        removals.iter().filter_map(|removal| entries.get(removal.destruction.instance())).filter(is_free);
    let mut leaving: HashMap<String, &Entry> =
        leaving.map(|it| (key(&it.type_name, &it.region, &it.properties), it)).collect();
    let is_new =
        |node: &&Node| is_link(node.type_name) && node.existing.is_none() && !entries.has(&node.path);
    let new = prediction.work.iter().map(|(node, _)| node).filter(is_new);
    new.filter_map(|node| {
        Some((
            leaving.remove(&key(node.type_name, &node.region, &node.properties))?.path.clone(),
            node.path.clone(),
        ))
    })
    .collect()
}

fn lookahead(
    planner: &Planner,
    entries: &Entries,
    prediction: &Prediction,
    removals: &[Removal],
) -> Lookahead {
    let mut lookahead = Lookahead::default();
    let mut changing: Vec<&Marker> = Vec::new();
    lookahead
        .leaving
        .extend(removals.iter().map(|it| (it.destruction.instance().clone(), it.destruction.clone())));
    for (node, Resolution { decision, .. }) in &prediction.work {
        let changed = decision.edit().map(|edit| edit.changed.clone()).unwrap_or_default();
        lookahead.wanted.insert(node.path.clone(), (planner.wanted_claims(node), changed));
        changing.extend(decision.kept());
    }
    lookahead.leaving.extend(prediction.replaced.clone());
    for entry in changing.into_iter().chain(lookahead.leaving.keys()).filter_map(|marker| entries.get(marker))
    {
        // What is retained stays in the cloud, and keeps what it holds.
        let stays = |it: &Destruction| match it.step().action {
            Action::Delete => false,
            _ => entries.is_retained(entry) && !entry.is_released(),
        };
        if !lookahead.leaving.get(&entry.marker).is_some_and(stays) {
            planner
                .held_claims(entry)
                .into_iter()
                .for_each(|claim| lookahead.held.add(claim, entry.marker.clone()));
        }
    }
    lookahead
}

/// Notes the instances that the plan's steps take down or unlink. Returns whether any of that is new.
fn displace(
    planner: &Planner,
    entries: &Entries,
    prediction: &Prediction,
    lookahead: &Lookahead,
    displaced: &mut HashMap<Marker, Displacement>,
) -> bool {
    let mut found = false;
    // A step whose values are all known needs no other, and so goes first if two wait for each other.
    let is_independent = |(node, it): &&(Node, Resolution)| {
        node.properties.is_known() && it.decision.kept().is_some() && it.change.is_some()
    };
    let independent: HashSet<&String> =
        prediction.work.iter().filter(is_independent).map(|(node, _)| &node.path).collect();
    for (node, resolution) in &prediction.work {
        let certain = resolution.change.as_ref().is_none_or(|change| change.certain) && !resolution.optional;
        let before = planner.prerequisites(entries, lookahead, node, &resolution.decision);
        // One that comes earlier may be what this step waits for. It then has its own turn first, after which neither
        // it nor what holds on to it may be in the way.
        let place = |path: &str| prediction.visited.paths.get_index_of(path);
        let may_go_first = |step: &Change| {
            place(&step.name).is_some_and(|own| Some(own) < place(&node.path))
                || step.name != node.path && independent.contains(&step.name)
        };
        let certain = certain
            && effects(&before.obstacles)
                .all(|(instance, _, step)| !may_go_first(step) || lookahead.is_leaving(instance));
        // The resource itself may hold on to what must be deleted for it.
        let is_affected = |(instance, _, step): &(&Marker, _, &Change)| {
            step.name != node.path || resolution.decision.kept() == Some(*instance)
        };
        for (instance, relinked_by, step) in effects(&before.obstacles).filter(is_affected) {
            let is_more = |known: &Displacement| {
                !known.relinked_by.is_empty()
                    && (relinked_by.is_empty() || !relinked_by.is_subset(&known.relinked_by))
            };
            if displaced.get(instance).is_none_or(is_more) {
                let known = displaced.remove(instance).filter(|_| !relinked_by.is_empty());
                let relinked_by =
                    known.into_iter().flat_map(|known| known.relinked_by).chain(relinked_by).collect();

                let certain = certain && !may_go_first(step);
                displaced.insert(
                    instance.clone(),
                    Displacement { by: node.path.clone(), relinked_by, step: step.clone(), certain },
                );
                found |= prediction.visited.covers(&step.name);
            }
        }
    }
    found | doubt_mutual(entries, displaced)
}

/// Where each of two steps takes the other's instance down, either may go first and spare the other that.
fn doubt_mutual(entries: &Entries, displaced: &mut HashMap<Marker, Displacement>) -> bool {
    let is_mutual = |it: &Displacement| {
        let takes_down =
            |own: &Entry| displaced.get(&own.marker).is_some_and(|other| other.by == it.step.name);
        it.by != it.step.name && entries.at(&it.by).any(takes_down)
    };
    let mutual = displaced.iter().filter(|(_, it)| it.certain && is_mutual(it));
    let mutual: Vec<Marker> = mutual.map(|(instance, _)| instance.clone()).collect();
    for instance in &mutual {
        displaced.entry(instance.clone()).and_modify(|it| it.certain = false);
    }
    !mutual.is_empty()
}

/// The steps of what makes way, and lies in a group or template that the walk could not unfold.
fn unreached(prediction: &Prediction, lookahead: &Lookahead) -> Vec<Change> {
    let is_unreached = |(instance, it): &(&Marker, &Displacement)| {
        !lookahead.is_leaving(instance) && !prediction.visited.paths.contains(&it.step.name)
    };
    let mut steps: Vec<Change> = lookahead
        .displaced
        .iter()
        .filter(is_unreached)
        .map(|(_, it)| Change { certain: false, ..it.step.clone() })
        .collect();
    steps.sort_by(|a, b| a.name.cmp(&b.name));
    steps
}

/// Each instance that is deleted or unlinked, with the properties that link it again, and its step.
fn effects(obstacles: &[Obstacle]) -> impl Iterator<Item = (&Marker, BTreeSet<String>, &Change)> {
    obstacles.iter().flat_map(|Obstacle { destruction, unlinks }| {
        let unlinks =
            unlinks.iter().map(|unlink| (&unlink.instance, unlink.relinked_by.clone(), &unlink.step));
        unlinks.chain([(destruction.instance(), BTreeSet::new(), destruction.step())])
    })
}

/// What stays may keep something that leaves from being deleted, as a port with an address on an old subnet
/// does. It makes way only if the cloud does refuse the delete, so these steps are not certain.
fn if_refused(
    planner: &Planner,
    entries: &Entries,
    prediction: &Prediction,
    lookahead: &Lookahead,
) -> Vec<Change> {
    let is_in_cloud = |marker: &&Marker| entries.get(marker).is_some_and(|entry| planner.is_in_cloud(entry));
    let leaving: BTreeSet<&Marker> = lookahead.leaving.keys().filter(is_in_cloud).collect();
    if leaving.is_empty() {
        return Vec::new();
    }
    let mut after = entries.clone();
    for (node, Resolution { decision, .. }) in &prediction.work {
        if let Some(entry) = decision.kept().and_then(|marker| entries.get(marker)) {
            after.put(updated(planner, entry, node, decision));
        }
    }
    let dependents = Dependents::of(planner, &after);
    let first = leaving.iter().filter_map(|marker| lookahead.leaving.get(*marker)).cloned().collect();
    let obstacles = planner.with_blockers(&after, lookahead, || &dependents, first);
    let mut shown = HashSet::new();
    let is_news = |(instance, _, step): &(&Marker, _, &Change)| {
        !leaving.contains(instance)
            && !lookahead.displaced.contains_key(*instance)
            && shown.insert(step.step())
    };
    let step = |(.., step): (_, _, &Change)| Change {
        certain: false,
        reason: format!("if the cloud requires it, {}", step.reason),
        ..step.clone()
    };
    let planned: HashSet<&str> = prediction
        .work
        .iter()
        .filter(|(_, it)| it.decision.edit().is_some())
        .map(|(node, _)| node.path.as_str())
        .collect();
    let adds = |change: &Change| change.action != Action::Update || !planned.contains(change.name.as_str());
    effects(&obstacles).filter(is_news).map(step).filter(adds).collect()
}

/// The entry as far as it can be foreseen after its update.
fn updated(planner: &Planner, entry: &Entry, node: &Node, decision: &Decision) -> Entry {
    let mut entry = entry.clone();
    entry.call_off_delete();
    if let Some((edit, rules)) = decision.edit().zip(planner.rules(&entry)) {
        let mut outcome = entry.outcome.clone();
        outcome.attributes.retain(|name, _| !rules.is_changed_by(name, &edit.changed));
        entry.finish(outcome);
        entry.properties.clone_from(&node.properties);
        entry.data = Default::default();
    }
    entry
}
