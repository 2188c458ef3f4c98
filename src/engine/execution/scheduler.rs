//! One walk over the template, in which each resource starts the moment its dependencies are finished.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::dispatch::{Dispatch, Dispatcher};
use super::queue::WaitQueue;
use super::traversal::Traversal;
use super::work::{Work, WorkResult};
use crate::engine::evaluation::evaluate_step;
use crate::engine::instance::attributes::lacks_attributes;
use crate::engine::instance::job::ResourceJob;
use crate::engine::instance::step::StepResult;
use crate::engine::planning::approval::spend_grant;
use crate::engine::planning::unrecorded::UnrecordedResources;
use crate::engine::run::Run;
use crate::engine::{Activity, ApplyRequest, Failure, ProgressReport, Reason};
use crate::error::Error;
use crate::plan::{Change, Decision, Gate, Lookahead, Observation, Planner};
use crate::record::key::{REPLACED_IN, REPLACED_UNDOING};
use crate::record::{Entry, Marker, Role};
use crate::template::{Node, Outcome, Step};

/// How many steps are taken before other tasks get the thread.
const TURN: usize = 64;

pub struct Execution<'a> {
    pub run: &'a Arc<Run>,
    pub request: &'a ApplyRequest,
    pub planner: Planner,
    pub lookahead: Lookahead,
    pub traversal: Traversal<'a>,
    unrecorded: &'a UnrecordedResources,
    queue: WaitQueue,
    /// How many of the running tasks are about resources in a cloud. The others may wait for a guest.
    in_cloud: usize,
    /// How many of the steps that the walk has handed out are not finished.
    unfinished: usize,
    /// A step waits for approval, and the revision cannot be applied without it.
    pub held: bool,
    /// A resource that was finished has been taken down or unlinked since, so another walk must follow.
    pub needs_another_walk: bool,
}

impl<'a> Execution<'a> {
    pub async fn new(
        run: &'a Arc<Run>,
        request: &'a ApplyRequest,
        planner: Planner,
        lookahead: Lookahead,
        unrecorded: &'a UnrecordedResources,
    ) -> Result<Self, Failure> {
        let traversal = Traversal::new(run, request).await?;
        Ok(Self {
            run,
            request,
            planner,
            lookahead,
            traversal,
            unrecorded,
            queue: WaitQueue::default(),
            in_cloud: 0,
            unfinished: 0,
            held: false,
            needs_another_walk: false,
        })
    }

    /// Does all that can be done. A failure stops only what depends on it, and is reported.
    pub async fn build(&mut self) {
        let (run, mut running) = (self.run, FuturesUnordered::new());
        let mut steps = 0;
        loop {
            let task = if let Some(node) = self.queue.next_woken() {
                self.consider(node, false)
            } else if let Some(step) = evaluate_step(|| self.traversal.walk.next_step()).await {
                self.take(step)
            } else if let Some(node) = self.next_stuck() {
                self.consider(node, true)
            } else if let Some(ended) = running.next().await {
                self.end(ended);
                continue;
            } else {
                return;
            };
            running.extend(task.map(|task| task.run(run)));
            steps += 1;
            if steps % TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
    }

    /// Resources that swap what they hold wait for each other, so one must go first. But if something has failed
    /// or is held, the one that is waited for may just never get its turn.
    fn next_stuck(&mut self) -> Option<Node> {
        let node = if self.in_cloud == 0 && !self.held { self.queue.next_stuck() } else { None };
        node.filter(|_| self.run.env.progress.read(ProgressReport::failure).is_none())
    }

    /// Whether every resource of the template is finished. Only then is the rest of the record unwanted.
    pub fn is_complete(&self) -> bool {
        self.unfinished == 0
    }

    fn take(&mut self, step: Step) -> Option<Work> {
        self.unfinished += usize::from(!matches!(step, Step::Composite(_)));
        let (path, failure) = match step {
            Step::Resource(node) => {
                let adopted = self.unrecorded.adopt(self.run, &self.planner, &node, &self.request.renames);
                adopted.map_err(|error| self.fail(&node, &error)).ok()?;
                return self.consider(*node, false);
            }
            Step::Composite(composite) => {
                self.traversal.record_composite(composite);
                return None;
            }
            Step::Fault { path, diagnostics } => (path, Failure::invalid(&diagnostics)),
            Step::Deferred { path } => {
                let message = format!("{path}: its members depend on a value that never became known");
                (path, Failure::new(Reason::InvalidTemplate, message))
            }
        };
        let type_name =
            self.run.record().read(|entries| entries.current(&path).map(|entry| entry.type_name.clone()));
        self.run.fail(&path, &type_name.unwrap_or_default(), failure);
        None
    }

    /// Deals with a resource at once, or returns the work that it takes.
    fn consider(&mut self, node: Node, is_stuck: bool) -> Option<Work> {
        let head = self.run.record().head();
        let Self { run, planner, lookahead, traversal, queue, .. } = &*self;
        let gate = Gate::new(&head, &self.request.revision);
        match (Dispatcher { run, gate, planner, lookahead, traversal, queue, is_stuck }).next(node) {
            Dispatch::Ask(node, questions) => {
                self.in_cloud += 1;
                return Some(Work::Ask(Box::new(node), questions));
            }
            Dispatch::Run(job) => return self.start(job),
            Dispatch::Hold(step, Some(job)) => {
                self.run.env.progress.note(&job.node.path, job.node.type_name, Activity::Held, step.reason);
                return self.start(job);
            }
            Dispatch::Hold(step, None) => self.hold(&step),
            Dispatch::Wait(node, path) => self.queue.wait(node, path),
            Dispatch::Refuse(node, why) => self.refuse(&node, why),
        }
        None
    }

    fn start(&mut self, job: Box<ResourceJob>) -> Option<Work> {
        let (run, decision) = (self.run, &job.resolution.decision);
        let is_asked =
            |old: &&Marker| run.record().entry(old).is_some_and(|it| self.planner.is_to_be_replaced(&it));
        if let Some(old) = decision.displaced().filter(is_asked) {
            let epoch = run.record().head().epoch();
            run.record().edit(old, |entry| REPLACED_IN.set(&mut entry.data, epoch));
        }
        if let Some((old, stamp)) = decision.displaced().zip(self.planner.undoing.clone()) {
            run.record().edit(old, |entry| REPLACED_UNDOING.set(&mut entry.data, stamp));
        }
        let compute =
            |entries: &_| self.planner.compute(entries, &mut run.configs.lock(), &job.node, decision);
        let is_quiet = |instance: &Marker| {
            job.obstacles.is_empty()
                && run
                    .record()
                    .read(|entries| entries.get(instance).is_some_and(|it| !lacks_attributes(run, it)))
        };
        let instance = match (run.record().read(compute), decision) {
            (Some(Err(invalid)), _) => {
                self.refuse(&job.node, invalid.message);
                return None;
            }
            (Some(Ok(outcome)), _) => self.keep_computed(&job, outcome),
            (None, Decision::Keep(instance)) if is_quiet(instance) => {
                run.record().edit(instance, |entry| job.copy_to(entry));
                instance.clone()
            }
            _ => {
                let others = self.occupy(&job);
                return Some(Work::Run(job, others));
            }
        };
        self.finish_job(&job, instance);
        None
    }

    /// Keeps other steps from the resources that the job takes down or unlinks, and returns their paths.
    fn occupy(&mut self, job: &ResourceJob) -> Vec<String> {
        let mut others = self.note_disturbed(&job.disturbed().collect::<Vec<_>>());
        others.retain(|path| *path != job.node.path);

        self.queue.occupy(&job.node.path, &others);
        self.in_cloud += usize::from(self.run.needs_cloud(job.node.type_name));
        others
    }

    /// Notes that these instances are about to be taken down or unlinked. Returns their paths.
    pub fn note_disturbed(&mut self, instances: &[&Marker]) -> Vec<String> {
        let mut paths = Vec::new();
        for entry in instances.iter().filter_map(|instance| self.run.record().entry(instance)) {
            self.planner.spellings.remove(&entry.marker);
            self.needs_another_walk |= self.traversal.visited.kept.contains(&entry.marker);
            if self.run.record().read(|entries| entries.is_current(&entry)) {
                self.run.taken_down.lock().insert(entry.path.clone());
            }
            paths.push(entry.path);
        }
        paths
    }

    fn end(&mut self, ended: WorkResult) {
        let (job, result) = match ended {
            WorkResult::Asked(node, answers) => {
                self.in_cloud -= 1;
                let Ok(answers) = answers.map_err(|error| self.fail(&node, &error)) else { return };
                for (instance, spellings) in answers {
                    self.planner.spellings.entry(instance).or_default().extend(spellings);
                }
                return self.queue.retry(*node);
            }
            WorkResult::Ran(job, others, result) => {
                self.in_cloud -= usize::from(self.run.needs_cloud(job.node.type_name));
                self.queue.vacate(&job.node.path, &others);
                (job, result)
            }
        };
        let (progress, path) = (&self.run.env.progress, &job.node.path);
        match result {
            Ok(StepResult::Applied(instance)) => self.finish_job(&job, instance),
            Ok(StepResult::MadeWay) => self.queue.retry(job.node),
            Ok(StepResult::Unrepaired(instance, error)) => {
                let why = self.run.scrub(path, &job.node.properties, &error);
                tracing::warn!(resource = path, "its drift is not repaired: {why}");
                progress.edit_drift(|report| report.failed(path, &why));

                self.finish(path, instance);
            }
            Ok(StepResult::Unfit(instance, observation)) => {
                self.planner.observations.insert(instance, observation);
                self.queue.retry(job.node);
            }
            Err(error) => {
                if path.contains('/') && self.run.record().read(|entries| entries.current(path).is_none()) {
                    self.run.record().edit_head(|head| head.note_failed(path));
                }
                self.fail(&job.node, &error);
            }
        }
    }

    fn keep_computed(&self, job: &ResourceJob, outcome: Outcome) -> Marker {
        let (record, decision) = (self.run.record(), &job.resolution.decision);
        self.run.note_generated(&outcome);
        let fill = |entry: &mut Entry| {
            job.copy_to(entry);
            entry.take_back();
            entry.id = outcome.reference.as_str().filter(|_| !outcome.sensitive_reference).map(str::to_owned);
            entry.outcome = outcome;
        };
        job.permit.iter().for_each(|old| record.edit(old.instance(), Entry::release));
        let Some(instance) = decision.kept() else { return job.add(self.run, Role::Local, fill) };
        if matches!(decision, Decision::Restore { .. }) {
            job.promote(self.run, instance);
        }
        record.edit(instance, fill);
        instance.clone()
    }

    /// The job is done.
    fn finish_job(&mut self, job: &ResourceJob, instance: Marker) {
        let (path, decision) = (&job.node.path, &job.resolution.decision);
        if let Some(change) = &job.resolution.change {
            tracing::info!(resource = change.name, action = %change.action, "done");
            spend_grant(self.run, change, &job.node);
            let repaired = decision.edit().map(|edit| &edit.changed);
            if repaired.is_some() || decision.kept().is_none() || decision.displaced().is_some() {
                self.run.env.progress.edit_drift(|report| {
                    report.repaired(path, repaired.filter(|_| decision.displaced().is_none()))
                });
            }
            if let Some((repaired, Observation::Present { differences, .. })) =
                repaired.zip(self.planner.observations.get_mut(&instance))
            {
                differences.retain(|one| !repaired.contains(&one.property));
            }
        }
        self.finish(path, instance);
    }

    fn finish(&mut self, path: &str, instance: Marker) {
        self.unfinished -= 1;
        if self.run.record().head().failed().contains(path) {
            self.run.record().edit_head(|head| head.note_recovered(path));
        }
        self.run.taken_down.lock().remove(path);
        self.run.env.progress.clear_unless_held(path);
        self.planner.spellings.remove(&instance);
        self.lookahead.settle(path, &instance);
        self.traversal.finish(path, instance);
        self.queue.wake(path);
    }

    pub fn hold(&mut self, step: &Change) {
        self.held = true;
        self.run.env.progress.note(&step.name, &step.type_name, Activity::Held, step.reason.clone());
    }

    fn refuse(&self, node: &Node, why: String) {
        let why = self.run.scrub(&node.path, &node.properties, why);
        let failure = Failure::invalid(&[node.place.fault(format!("{}: {why}", node.path))]);
        self.run.fail(&node.path, node.type_name, failure);
    }

    fn fail(&self, node: &Node, error: &Error) {
        self.run.fail(&node.path, node.type_name, self.run.failure_of(&node.path, &node.properties, error));
    }
}
