//! The deployment on one server of a group: its node, and the work on it.

use std::sync::Arc;

use futures::FutureExt;
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Semaphore;

use super::goal::Goal;
use super::parking::Parkable;
use super::request::{Member, MemberServer, NAME, Reach, STACK};
use crate::engine::instance::job::ResourceJob;
use crate::engine::instance::step::apply_decision;
use crate::engine::run::Run;
use crate::engine::{ApplyRequest, Failure, evaluate};
use crate::error::Error;
use crate::plan::{Decision, Planner};
use crate::resources::deployment::{Retry, RunState, Standing, collect_report};
use crate::software::{fingerprint, fingerprint_of};
use crate::template::{Node, Step, Value, weight};

/// What all members have in common.
pub struct Prototype {
    node: Node,
    pub goal: Goal,
    /// Roughly the memory that the config takes.
    config_bytes: usize,
}

impl Prototype {
    /// The config is computed for this run alone. No member needs it afterwards, since a DELETE action is saved whole.
    pub async fn of(run: &Arc<Run>, planner: &Planner, request: &ApplyRequest) -> Result<Self, Failure> {
        let (run, planner, request) = (run.clone(), planner.clone(), request.clone());
        let walk = move || {
            let nothing = Default::default();
            let (mut walk, mut config) = (run.walk(&request, &nothing)?, Value::Null);
            loop {
                let node = match walk.next_step() {
                    Some(Step::Resource(node)) => *node,
                    Some(Step::Fault { diagnostics, .. }) => return Err(Failure::invalid(&diagnostics)),
                    _ => return Err(Failure::crash()),
                };
                let Some(outcome) =
                    planner.compute(&nothing, &mut run.configs.lock(), &node, &Decision::Create)
                else {
                    let job =
                        json!([config, node.properties.get("input_values"), node.properties.get("actions")]);
                    let goal = Goal {
                        job: fingerprint_of(job),
                        inputs: Some(fingerprint(format!("{} {}", request.revision, run.env.attempt))),
                        retry: Some(Retry::of(&node.properties)),
                        ..Goal::recorded(&run)
                    };
                    return Ok(Self { node, goal, config_bytes: weight(&config) });
                };
                let outcome =
                    outcome.map_err(|invalid| Failure::invalid(&[node.place.fault(invalid.message)]))?;
                config = json!([node.type_name, node.properties.values]);
                walk.finish(&node.path, outcome);
            }
        };
        evaluate(walk).await?
    }

    /// Roughly the memory for a group of this size, of which so many members run at once.
    pub fn cost(&self, members: usize, at_once: usize) -> usize {
        let values = self.node.properties.get("input_values").map_or(0, weight);
        let saves_job = self.node.properties.list("actions").contains(&json!("DELETE"));
        let job = values + self.config_bytes;
        members * (values + if saves_job { job } else { 0 }) + members.min(at_once) * job
    }

    pub fn node(&self, member: &Member, server: &MemberServer) -> Node {
        let mut node = Node { path: member.path.clone(), region: server.region.clone(), ..self.node.clone() };
        let revision = self.goal.revision(server);
        let mut metadata =
            json!({NAME: member.name, STACK: member.stack, "revision": revision, "disk": server.disk});
        metadata["rerun"] = self.goal.rerun.as_deref().into();
        node.properties.values.insert("server".to_owned(), server.id.as_str().into());
        match &server.reach {
            Reach::Mailbox(id) => metadata["mailbox"] = id.as_str().into(),
            Reach::Ssh(login) => {
                node.properties.values.insert("ssh".to_owned(), Value::clone(login));
                node.properties.sensitive.insert("ssh".to_owned());
            }
            Reach::Neither => {}
        }
        let set = metadata.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        node.metadata.values = set.map(|(key, value)| (key.clone(), value.clone())).collect();
        node
    }

    /// Brings the member to the revision. With `places`, it takes turns with the others.
    pub async fn apply(
        &self,
        run: &Arc<Run>,
        planner: &Planner,
        (member, server): (&Member, &MemberServer),
        places: Option<&Semaphore>,
    ) {
        let work = || self.work_on(run, planner, member, server).boxed();
        let (Some(places), Reach::Mailbox(id)) = (places, &server.reach) else { return work().await };
        let open_run =
            || self.goal.assess(run, member, server).state.run.filter(RunState::is_open).map(|it| it.id);
        Parkable { run, path: &member.path, at: run.env.guests.address(id) }
            .drive(places, work, open_run)
            .await;
    }

    /// What went wrong is in the record afterwards.
    async fn work_on(&self, run: &Arc<Run>, planner: &Planner, member: &Member, server: &MemberServer) {
        let mut job = ResourceJob::new(self.node(member, server), Default::default());
        let result = match run.record().read(|entries| planner.decide(entries, &job.node, 0)) {
            Ok(resolution) if matches!(resolution.decision, Decision::Keep(_)) => return,
            Ok(resolution) => {
                job.resolution = resolution;
                tokio::select! {
                    result = Box::pin(apply_decision(run, &job)) => result.map(drop),
                    error = self.until_given_up(run, member, server) => Err(error),
                }
            }
            Err(why) => Err(Error::invalid(why)),
        };
        run.env.progress.clear_progress(&member.path);
        let state = self.goal.assess(run, member, server).state;
        let is_runs_own = |error: &Error| state.failure().is_some_and(|failure| error.message == failure);
        let error = result.err().filter(|error| !is_runs_own(error));
        let message = error.map(|error| run.scrub(&member.path, &job.node.properties, error));
        if let Some(marker) = run.record().read(|entries| Some(entries.current(&member.path)?.marker.clone()))
        {
            run.record().edit(&marker, |entry| self.goal.save_error(entry, &state, message));
        }
    }

    /// Returns if no run has got to the server by the time-out, as when its sshd never answers.
    async fn until_given_up(&self, run: &Run, member: &Member, server: &MemberServer) -> Error {
        tokio::time::sleep(run.env.guests.run_timeout).await;
        if !matches!(self.goal.assess(run, member, server).standing, Standing::Pending(_)) {
            return std::future::pending().await;
        }
        let note = run.env.progress.read(|report| Some(report.notes.get(&member.path)?.message.clone()));
        Error::invalid(format!("it was not reached within the timeout: {}", note.unwrap_or_default()))
    }
}

/// Waits for the end of a member's run of an earlier revision, up to its time-out.
pub async fn follow_earlier_run(run: &Arc<Run>, member: &Member, deadline: Timestamp) {
    let Some(cx) = run.record().read(|entries| entries.current(&member.path).map(|it| run.context(it)))
    else {
        return;
    };
    let time_left = deadline.duration_since(Timestamp::now()).try_into().unwrap_or_default();
    // An error comes again when the member has its turn, and is shown then.
    let _ = tokio::time::timeout(time_left, Box::pin(run.retry(&cx, || collect_report(&cx)))).await;
    run.env.progress.clear_progress(&member.path);
}
