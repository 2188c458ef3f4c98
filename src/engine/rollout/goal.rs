//! What every member is to reach, and how far the record says that one has got.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::request::{Member, MemberServer, Reach};
use crate::engine::run::Run;
use crate::record::key::Key;
use crate::record::{Entry, Phase};
use crate::resources::deployment::{DeploymentState, MemberGoal, Precedence, Retry, RunPhase, Standing};
use crate::software::fingerprint;

/// Saved data: an error that was not a run's own, so that a rollout which it halted stays halted.
const ERROR: Key<SavedError> = Key::new("rolloutError");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedError {
    /// It counts only while the inputs are these, and the latest run has not moved.
    inputs: String,
    run: Option<(String, RunPhase)>,
    message: String,
}

fn mark(state: &DeploymentState) -> Option<(String, RunPhase)> {
    state.run.as_ref().map(|run| (run.id.clone(), run.phase))
}

/// What the record says of a member.
pub struct Assessment {
    pub standing: Standing,
    pub error: Option<String>,
    pub state: DeploymentState,
    /// Its latest run is one of this job, on this disk. A member whose action is not listed succeeds without one.
    pub has_run: bool,
}

impl Assessment {
    pub fn unreachable(why: String) -> Self {
        Self { standing: Standing::Unreachable, error: Some(why), state: Default::default(), has_run: false }
    }

    /// Whether it has failed at this job, and is about to be tried again.
    pub fn awaits_retry(&self) -> bool {
        self.has_run && self.standing == Standing::Pending(Precedence::Failed)
    }
}

#[derive(Clone)]
pub struct Goal {
    /// Changes with whatever calls for a new run on every server.
    pub job: String,
    /// A request for another run on every server. It lasts when the annotation moves on to retry what has failed.
    pub rerun: Option<String>,
    /// Changes with any input, and with the reconcile annotation. `None` while the inputs cannot be read.
    pub inputs: Option<String>,
    pub retry: Option<Retry>,
}

impl Goal {
    /// That of the last rollout, which holds while the config or the inputs cannot be read.
    pub fn recorded(run: &Run) -> Self {
        let (head, attempt) = (run.record().head(), &run.env.attempt);
        let rerun = Some(attempt).filter(|it| it.starts_with("rerun")).or(head.rollout.rerun.as_ref());
        Self { job: head.rollout.job.clone(), rerun: rerun.cloned(), inputs: None, retry: None }
    }

    /// Another job ends the halt.
    pub fn store(&self, run: &Run) {
        run.record().edit_head(|head| {
            let memory = &mut head.rollout;
            memory.halt.take_if(|_| memory.job != self.job);
            memory.job.clone_from(&self.job);
            memory.rerun.clone_from(&self.rerun);
        });
    }

    pub fn revision(&self, server: &MemberServer) -> String {
        let way = if let Reach::Mailbox(id) = &server.reach { id } else { "" };
        fingerprint(json!([self.job, server.id, server.disk, way]).to_string())
    }

    pub fn assess(&self, run: &Run, member: &Member, server: &MemberServer) -> Assessment {
        let read = |it: &Entry| {
            let is_settled = it.phase() == Phase::Ready;
            (DeploymentState::within(&it.data), ERROR.get(&it.data), is_settled, Retry::of(&it.properties))
        };
        let (state, saved, is_settled, recorded_retry) =
            run.record().read(|entries| entries.current(&member.path).map(read)).unwrap_or_default();
        let (state, revision) = (state.unwrap_or_default(), self.revision(server));
        let goal = MemberGoal {
            revision: &revision,
            attempt: &run.env.attempt,
            rerun: self.rerun.as_deref(),
            retry: self.retry.unwrap_or(recorded_retry),
            timeout: run.env.guests.run_timeout,
        };
        let standing = match state.standing(&goal, Timestamp::now()) {
            // The DELETE that follows a `replace_on_change` may be left.
            Standing::Succeeded if !is_settled => Standing::Running,
            standing => standing,
        };
        let applies = |it: &SavedError| {
            self.inputs.as_ref().is_none_or(|inputs| *inputs == it.inputs) && it.run == mark(&state)
        };
        let error = saved.filter(applies).map(|it| it.message);
        let has_failed = error.is_some() && matches!(standing, Standing::Running | Standing::Overdue);
        let standing = if has_failed { Standing::Failed } else { standing };
        Assessment { standing, error, has_run: state.has_run_of(&revision), state }
    }

    /// `None` removes the error that was saved before.
    pub fn save_error(&self, entry: &mut Entry, state: &DeploymentState, message: Option<String>) {
        match message.zip(self.inputs.clone()) {
            Some((message, inputs)) => {
                let saved = SavedError { inputs, run: mark(state), message };
                entry.data.insert(ERROR.name(), &json!(saved));
            }
            None => entry.data.remove(ERROR.name()),
        }
    }
}
