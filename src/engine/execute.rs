//! One walk over the template, in which each resource starts the moment its dependencies are finished.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::realise::Job;
use super::run::Run;
use super::unrecorded::Strays;
use super::{Failure, Reason, Request, Standing};
use crate::plan::{Action, Entry, Marker, Observation, Phase, Planner, Role, Visited};
use crate::resources::{Error, Resource};
use crate::template::{Composite, Diagnostic, Node, Outcome, Properties, Step, Walk};

/// How many steps are taken before other tasks get the thread.
const TURN: usize = 64;

pub(super) struct Execution<'a> {
    run: &'a Arc<Run>,
    request: &'a Request,
    pub planner: Planner,
    strays: &'a Strays,
    pub walk: Walk,
    visited: Visited,
    /// What stands for each path that is finished, or for a composite unfolded.
    markers: HashMap<String, Marker>,
    /// A step waits for approval.
    pub held: bool,
}

impl<'a> Execution<'a> {
    pub fn new(
        run: &'a Arc<Run>,
        request: &'a Request,
        planner: Planner,
        strays: &'a Strays,
    ) -> Result<Self, Failure> {
        let walk = run.walk(request, &run.ledger().snapshot())?;
        Ok(Self {
            run,
            request,
            planner,
            strays,
            walk,
            visited: Visited::default(),
            markers: HashMap::new(),
            held: false,
        })
    }

    /// Does all that can be done. A failure stops only what depends on it, and goes on the board.
    pub async fn build(&mut self) {
        let run = self.run;
        let mut running = FuturesUnordered::new();
        let mut steps = 0;
        loop {
            while let Some(step) = self.walk.next_step() {
                if let Some(job) = self.take(step) {
                    running.push(async move {
                        if job.decision.change.is_some() && !job.node.pause.is_zero() {
                            run.setting.board.note(
                                &job.node.path,
                                job.node.type_name,
                                Standing::Waiting,
                                "waiting out its group's pause_time".into(),
                            );
                            tokio::time::sleep(job.node.pause).await;
                        }
                        let start = Instant::now();
                        let result = Box::pin(run.realise(&job)).await;
                        let deploys = |kind: &dyn Resource| kind.runs_on(&job.node.properties).is_some();
                        if result.is_ok() && run.kind(job.node.type_name).is_ok_and(deploys) {
                            run.setting.board.edit(|view| view.deployments.push(start.elapsed()));
                        }
                        (result, job)
                    });
                }
                steps += 1;
                if steps % TURN == 0 {
                    tokio::task::yield_now().await;
                }
            }
            match running.next().await {
                Some((Ok(marker), job)) => {
                    if let Some(change) = &job.decision.change {
                        tracing::info!(resource = change.name, action = %change.action, "done");
                        run.spend(change);
                    }
                    run.setting.board.clear(&job.node.path);
                    self.pass(&job, marker);
                }
                Some((Err(error), job)) => self.fail(&job.node, error.into()),
                None => return,
            }
        }
    }

    /// Deletes what the template no longer has. Only for after a [`build`](Self::build) that was complete.
    pub async fn prune(&mut self) {
        let removals = self.run.ledger().read(|entries| self.planner.removals(entries, &self.visited));
        for change in removals.iter().filter_map(|(_, change)| change.as_ref()) {
            if !self.run.permits(self.request, change) {
                self.hold(&change.name, &change.type_name, &change.reason);
            }
        }
        if !self.held {
            self.run.remove_all(&removals.into_iter().map(|(marker, _)| marker).collect::<Vec<_>>()).await;
        }
    }

    /// Deals with a step at once, or returns the work that it takes.
    fn take(&mut self, step: Step) -> Option<Job> {
        let (path, failure) = match step {
            Step::Resource(node) => return self.consider(*node),
            Step::Composite(composite) => {
                self.unfold(composite);
                return None;
            }
            Step::Fault { path, diagnostics } => (path, Failure::invalid(&diagnostics)),
            Step::Deferred { path } => {
                let message = format!("{path}: its members depend on a value that never became known");
                (path, Failure::new(Reason::InvalidTemplate, message))
            }
        };
        let type_name =
            self.run.ledger().read(|entries| entries.current(&path).map(|entry| entry.type_name.clone()));
        self.run.fail(&path, &type_name.unwrap_or_default(), &Properties::default(), &failure);
        None
    }

    /// The parent of `path`, and all that must outlive it.
    pub fn edges(&self, path: &str, requires: &[String]) -> (Option<Marker>, BTreeSet<Marker>) {
        let parent = path.rsplit_once('/').and_then(|(parent, _)| self.markers.get(parent));
        let inherited =
            |marker| self.run.ledger().read(|entries| Some(entries.get(marker)?.requires.clone()));
        let mut all = parent.and_then(inherited).unwrap_or_default();
        all.extend(requires.iter().filter_map(|path| self.markers.get(path)).cloned());
        (parent.cloned(), all)
    }

    pub fn unfold(&mut self, composite: Composite) {
        let path = Entry::composite_path(&composite.path);
        let role = if composite.group { Role::Group } else { Role::Nested };
        let recorded = self.run.ledger().read(|entries| entries.current(&path).cloned());
        let mut entry = recorded.unwrap_or_else(|| Entry::new(self.run.new_marker(&path), &path, "", role));
        (entry.parent, entry.requires) = self.edges(&composite.path, &composite.requires);
        (entry.role, entry.type_name, entry.id) = (role, composite.type_name, Some(composite.id));
        entry.deletion_policy = composite.deletion_policy;
        entry.set_memory(composite.memory);
        self.markers.insert(composite.path, entry.marker.clone());
        self.visited.paths.insert(path);
        self.run.ledger().put(entry);
    }

    fn consider(&mut self, node: Node) -> Option<Job> {
        self.visited.paths.insert(node.path.clone());
        if let Err(error) = self.adopt(&node) {
            self.fail(&node, error.into());
            return None;
        }
        let (host_rebuilds, decided) = self.run.ledger().read(|entries| {
            let host_rebuilds = self.planner.host(entries, &node).map_or(0, |host| host.rebuilds);
            (host_rebuilds, self.planner.decide(entries, &node, host_rebuilds))
        });
        let decision = decided.map_err(|why| self.refuse(&node, why)).ok()?;
        if let Some(change) =
            decision.change.as_ref().filter(|change| !self.run.permits(self.request, change))
        {
            self.hold(&node.path, node.type_name, &change.reason);
            return None;
        }
        let (parent, requires) = self.edges(&node.path, &node.requires);
        let job = Job { node, decision, parent, requires, host_rebuilds };
        let compute = |entries: &_| {
            self.planner.compute(entries, &mut self.run.configs.lock(), &job.node, &job.decision)
        };
        let marker = match self.run.ledger().read(compute) {
            Some(computed) => {
                self.keep(&job, computed.map_err(|invalid| self.refuse(&job.node, invalid.message)).ok()?)
            }
            None => {
                let Some(entry) = self.untouched(&job) else { return Some(job) };
                self.run.ledger().edit(&entry.marker, |entry| job.stamp(entry));
                entry.marker
            }
        };
        self.pass(&job, marker);
        None
    }

    /// The subject, if nothing at all has to be done about it.
    fn untouched(&self, job: &Job) -> Option<Entry> {
        let decision = &job.decision;
        let quiet =
            decision.change.is_none() && decision.discard.is_none() && self.run.in_the_way(job).is_empty();
        let entry = self.run.ledger().entry(decision.subject.as_ref().filter(|_| quiet)?)?;
        (!entry.released && !self.run.lacks_attributes(&entry)).then_some(entry)
    }

    /// Records a computed resource.
    fn keep(&self, job: &Job, outcome: Outcome) -> Marker {
        let fill = |entry: &mut Entry| {
            job.stamp(entry);
            entry.id = outcome.reference.as_str().filter(|_| !outcome.sensitive_reference).map(str::to_owned);
            entry.outcome = outcome;
        };
        match job
            .decision
            .subject
            .as_ref()
            .filter(|_| matches!(job.decision.action(), None | Some(Action::Update)))
        {
            Some(marker) => {
                self.run.ledger().edit(marker, fill);
                marker.clone()
            }
            None => self.run.add(job, Role::Local, fill),
        }
    }

    /// Takes a stray into the record as an unfinished update: that reads it, and never discards it.
    fn adopt(&self, node: &Node) -> crate::resources::Result<()> {
        let Some(found) = self.strays.of(&self.run.setting.stack_name, node, &self.request.renames)? else {
            return Ok(());
        };
        let stands =
            |entry: &&Entry| self.planner.observations.get(&entry.marker) != Some(&Observation::Gone);
        let (adopted, recorded, serial) = self.run.ledger().read(|entries| {
            let recorded = entries.current(&node.path).filter(stands).and_then(|entry| entry.id.clone());
            (entries.get(&found.marker).is_some(), recorded, entries.next_serial(&node.path))
        });
        match recorded {
            _ if adopted => Ok(()),
            Some(recorded) => Err(Error::invalid(format!(
                "the record has {recorded} for it, and {} is marked as it too; delete one of them, or annotate \
                 with hotplate.dev/unrecorded=Ignore",
                found.id
            ))),
            None => {
                let entry = Entry::for_node(found.marker.clone(), node, Role::Own);
                self.run.ledger().put(Entry {
                    id: Some(found.id.clone()),
                    phase: Phase::Updating,
                    serial,
                    ..entry
                });
                Ok(())
            }
        }
    }

    pub fn pass(&mut self, job: &Job, marker: Marker) {
        if job.decision.change.is_some() {
            job.decision.subject.iter().for_each(|subject| drop(self.planner.observations.remove(subject)));
        }
        let outcome =
            self.run.ledger().read(|entries| entries.get(&marker).map(|entry| entry.outcome.clone()));
        self.walk.finish(&job.node.path, outcome.unwrap_or_default());
        self.markers.insert(job.node.path.clone(), marker);
    }

    pub fn has_passed(&self, path: &str) -> bool {
        self.markers.contains_key(path)
    }

    fn hold(&mut self, path: &str, type_name: &str, reason: &str) {
        self.held = true;
        self.run.setting.board.note(path, type_name, Standing::Held, reason.to_owned());
    }

    fn refuse(&self, node: &Node, why: String) {
        let fault =
            Diagnostic { place: node.place.clone(), message: format!("{}: {why}", node.path), hint: None };
        self.fail(node, Failure::invalid(&[fault]));
    }

    fn fail(&self, node: &Node, failure: Failure) {
        self.run.fail(&node.path, node.type_name, &node.properties, &failure);
    }
}
