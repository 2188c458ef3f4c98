//! A whole plan, made by walking the template with predictions in place of results.

use std::collections::HashSet;

use super::{Action, Configs, Decision, Entries, Entry, Plan, Planner, Role, Visited};
use crate::template::value::is_known;
use crate::template::{Diagnostic, Node, Outcome, Output, Program, Step, Walk};

#[derive(Debug, Default)]
pub struct Preview {
    pub plan: Plan,
    /// The resources that change and are not merely computed.
    pub work: Vec<(Node, Decision)>,
    pub visited: Visited,
    /// If there are any, the plan is incomplete and must not be applied.
    pub faults: Vec<Diagnostic>,
}

pub fn preview(planner: &Planner, entries: &Entries, program: &Program, mut walk: Walk) -> Preview {
    let mut pass = Pass {
        planner,
        entries,
        program,
        configs: Configs::default(),
        rebuilt: HashSet::new(),
        preview: Preview::default(),
    };
    while let Some(step) = walk.next_step() {
        let path = match step {
            Step::Resource(node) => {
                let (path, place) = (node.path.clone(), node.place.clone());
                match pass.predict(*node) {
                    Ok(outcome) => walk.finish(&path, outcome),
                    Err(why) => pass.preview.faults.push(Diagnostic {
                        place,
                        message: format!("{path}: {why}"),
                        hint: None,
                    }),
                }
                path
            }
            Step::Composite(composite) => {
                let path = Entry::composite_path(&composite.path);
                if entries.current(&path).is_some_and(|entry| entry.type_name != composite.type_name) {
                    pass.preview.visited.retyped.insert(path.clone());
                }
                path
            }
            Step::Deferred { path } => {
                pass.preview.visited.deferred.push(path);
                continue;
            }
            Step::Fault { path, diagnostics } => {
                pass.preview.faults.extend(diagnostics);
                path
            }
        };
        pass.preview.visited.paths.insert(path);
    }
    let mut preview = pass.preview;
    if preview.faults.is_empty() {
        let removals = planner.removals(entries, &preview.visited);
        preview.plan.changes.extend(removals.into_iter().filter_map(|(_, change)| change));
    }
    preview.plan.deferred.clone_from(&preview.visited.deferred);
    preview
}

struct Pass<'a> {
    planner: &'a Planner,
    entries: &'a Entries,
    program: &'a Program,
    configs: Configs,
    /// The ids of the servers that this plan rebuilds.
    rebuilt: HashSet<String>,
    preview: Preview,
}

impl Pass<'_> {
    fn predict(&mut self, node: Node) -> Result<Outcome, String> {
        let host = self.planner.host(self.entries, &node);
        let planned_rebuild =
            host.and_then(|host| host.id.as_ref()).is_some_and(|id| self.rebuilt.contains(id));
        let host_rebuilds = host.map_or(0, |host| host.rebuilds) + u32::from(planned_rebuild);
        let decision = self.planner.decide(self.entries, &node, host_rebuilds)?;
        self.preview.plan.changes.extend(decision.change.clone());
        if let Some(computed) = self.planner.compute(self.entries, &mut self.configs, &node, &decision) {
            return computed.map_err(|invalid| invalid.message);
        }
        let subject = decision.subject.as_ref().and_then(|marker| self.entries.get(marker));
        let outcome = match (subject, decision.action()) {
            (Some(entry), None) => {
                let partial = !self.planner.missing_attributes(self.program, entry).is_empty();
                return Ok(Outcome { partial, ..entry.outcome.clone() });
            }
            (Some(entry), Some(action @ (Action::Update | Action::Rebuild))) => {
                if action == Action::Rebuild {
                    self.rebuilt.extend(entry.id.clone());
                }
                let rules = self.planner.catalog.rules(node.type_name).filter(|_| entry.role == Role::Own);
                let mut outcome = Outcome { partial: true, ..entry.outcome.clone() };
                outcome
                    .attributes
                    .retain(|name, _| rules.is_some_and(|rules| !rules.unsettles(name, &decision.changed)));
                outcome
            }
            _ => Outcome::unknown(),
        };
        self.preview.work.push((node, decision));
        Ok(outcome)
    }
}

/// The outputs again, from the attributes as last seen rather than as they were when each resource was made.
pub fn latest_outputs(entries: &Entries, mut walk: Walk, settled: Vec<Output>) -> Vec<Output> {
    while let Some(step) = walk.next_step() {
        match step {
            Step::Resource(node) => {
                let outcome = entries.current(&node.path).map_or_else(Outcome::unknown, |entry| {
                    let mut outcome = entry.outcome.clone();
                    outcome.attributes.extend(entry.latest.clone());
                    outcome
                });
                walk.finish(&node.path, outcome);
            }
            Step::Composite(_) => {}
            Step::Deferred { .. } | Step::Fault { .. } => return settled,
        }
    }
    let usable = |output: &Output| output.value.as_ref().is_ok_and(is_known);
    walk.outputs()
        .into_iter()
        .zip(settled)
        .map(|(latest, settled)| if usable(&latest) { latest } else { settled })
        .collect()
}
