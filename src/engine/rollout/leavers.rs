//! The servers that a group no longer selects, and their DELETE actions.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::request::{RolloutRequest, name_of, stack_of};
use crate::engine::RunEnvironment;
use crate::engine::instance::remove::{Deletion, remove};
use crate::engine::run::Run;
use crate::error::{Error, Result};
use crate::plan::{Gate, Planner, Removal, Visited};
use crate::record::key::Key;
use crate::record::{Entries, Entry, Phase};
use crate::resources::deployment::{DeploymentState, SKIP_DELETE, SKIP_DELETE_ACTIONS, may_have_run};
use crate::software::RunAction;

/// How long each later rollout waits for a DELETE action that is overdue.
const GRACE: Duration = Duration::from_secs(15);

/// Saved data: the latest try at a DELETE action.
const DEPARTURE: Key<Departure> = Key::new("departure");

#[derive(Serialize, Deserialize)]
struct Departure {
    /// The value of the reconcile annotation that it was made under.
    attempt: String,
    error: Option<String>,
}

pub struct Leaver {
    pub name: String,
    pub path: String,
    /// It has a DELETE action that is not overdue.
    pub needs_place: bool,
    /// Its DELETE action has begun.
    pub is_under_way: bool,
    /// What blocked it the last time. That is shown until it has left, or the user has asked for another try.
    pub error: Option<String>,
    has_action: bool,
    /// Why its DELETE action cannot get to it.
    obstacle: Option<String>,
    time_left: Duration,
    deletion: Deletion,
    runs: Arc<Runs>,
}

/// A deployment tells from the reconcile annotation whether to skip its DELETE action, so each way has its own.
struct Runs {
    attempt: String,
    acting: Arc<Run>,
    skipping: Arc<Run>,
}

impl Runs {
    fn new(run: &Arc<Run>) -> Self {
        let under = |attempt| Run::new(RunEnvironment { attempt, ..run.env.clone() }, None);
        let attempt = run.env.attempt.clone();
        let acting = if is_skip(&attempt) { under(format!("after {attempt}")) } else { run.clone() };
        Self { attempt, acting, skipping: under(SKIP_DELETE_ACTIONS.to_owned()) }
    }
}

fn is_skip(attempt: &str) -> bool {
    attempt.starts_with(SKIP_DELETE_ACTIONS)
}

/// The annotation stays on a group that lives on, so there it is only for the DELETE actions that began before it was set.
fn is_skipped(attempt: &str, last: Option<&Departure>, is_deleting: bool) -> bool {
    is_skip(attempt) && (is_deleting || last.is_some_and(|last| last.attempt != attempt))
}

/// Whether its runs go through Swift, or to an address that Nova gives.
fn needs_login(entry: &Entry, state: &DeploymentState) -> bool {
    state.target.mailbox.is_none() && entry.properties.map("ssh").is_some()
        || state.transport.as_deref() == Some("TempURL")
}

pub fn find(run: &Arc<Run>, planner: &Planner, request: &RolloutRequest) -> Vec<Leaver> {
    let paths: HashSet<&str> =
        request.members.iter().map(|it| &it.path).chain(&request.outgoing).map(String::as_str).collect();
    let stays = |entry: &&Entry| {
        entry.phase() != Phase::Deleting
            && (paths.contains(entry.path.as_str())
                || stack_of(entry).is_some_and(|it| request.absent.contains(it)))
    };
    let (head, timeout, runs) = (run.record().head(), run.env.guests.run_timeout, Arc::new(Runs::new(run)));
    let leaver = |entries: &Entries, removal: Removal| {
        let entry = entries.get(removal.destruction.instance())?;
        let permit = Gate::new(&head, "").permit(&removal.destruction)?;
        let (state, last) =
            (DeploymentState::within(&entry.data).unwrap_or_default(), DEPARTURE.get(&entry.data));
        // Without its Stack, a server is gone and has run its DELETE action, or was retained.
        let has_action = state.owes_delete_action(request.lists_delete)
            && stack_of(entry).is_none_or(|stack| request.clouds.contains_key(stack))
            && !is_skipped(&runs.attempt, last.as_ref(), request.is_deleting);
        let obstacle = request.login_failure(stack_of(entry)).filter(|_| needs_login(entry, &state));
        let begun = state.unfinished_run().filter(|it| it.action == RunAction::Delete);
        let age =
            begun.and_then(|it| Timestamp::now().duration_since(it.at).try_into().ok()).unwrap_or_default();
        Some(Leaver {
            name: name_of(entry).to_owned(),
            path: entry.path.clone(),
            needs_place: has_action && obstacle.is_none() && age < timeout,
            is_under_way: begun.is_some(),
            error: last.filter(|last| has_action && last.attempt == runs.attempt).and_then(|last| last.error),
            has_action,
            obstacle: obstacle.cloned(),
            time_left: timeout.saturating_sub(age).max(GRACE),
            deletion: Deletion { refusals: Some(1), ..permit.into() },
            runs: runs.clone(),
        })
    };
    let mut all: Vec<Leaver> = run.record().read(|entries| {
        let kept = entries.iter().filter(stays).map(|entry| entry.marker.clone()).collect();
        let removals = planner.removals(entries, &Visited { kept, ..Visited::default() });
        removals.into_iter().filter_map(|removal| leaver(entries, removal)).collect()
    });
    // The record has them by id, which would make their turns random.
    all.sort_by(|one, other| one.name.cmp(&other.name));
    all
}

impl Leaver {
    /// The error is fit to be shown.
    pub async fn leave(&self) -> Result<(), String> {
        let (run, progress) = (&self.runs.acting, &self.runs.acting.env.progress);
        let result = tokio::time::timeout(self.time_left, Box::pin(self.remove())).await;
        let result = result.unwrap_or_else(|_| {
            let note = progress.read(|report| Some(report.notes.get(&self.path)?.message.clone()));
            Err(Error::invalid(format!("not done within the timeout: {}", note.unwrap_or_default())))
        });
        progress.clear_progress(&self.path);
        let Err(error) = result else { return Ok(()) };
        let mut message = run.scrub(&self.path, &Default::default(), error);
        if self.has_action {
            if is_skip(&self.runs.attempt) {
                message += "; the annotation was set before this began, so give it a new ending, such as -2";
            }
            self.save_try(Some(message.clone()));
        }
        Err(message)
    }

    async fn remove(&self) -> Result<()> {
        let Runs { acting, skipping, .. } = &*self.runs;
        let cx = acting.context(&acting.entry(self.deletion.permit.instance())?);
        if !self.has_action || !acting.retry(&cx, || may_have_run(&cx)).await? {
            return remove(skipping, &self.deletion).await;
        }
        self.save_try(self.error.clone());
        match &self.obstacle {
            Some(why) => Err(Error::invalid(format!("its DELETE action cannot start: {why}; {SKIP_DELETE}"))),
            None => remove(acting, &self.deletion).await,
        }
    }

    fn save_try(&self, error: Option<String>) {
        self.runs.acting.record().edit(self.deletion.permit.instance(), |entry| {
            entry.begin_delete();
            let departure = Departure { attempt: self.runs.attempt.clone(), error };
            entry.data.insert(DEPARTURE.name(), &json!(departure));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_that_lives_on_skips_only_what_began_before_the_annotation() {
        for (attempt, began_under, is_deleting, expected) in [
            (SKIP_DELETE_ACTIONS, Some(""), false, true),
            (SKIP_DELETE_ACTIONS, None, false, false),
            (SKIP_DELETE_ACTIONS, Some(SKIP_DELETE_ACTIONS), false, false),
            ("skip-delete-actions-2", Some(SKIP_DELETE_ACTIONS), false, true),
            (SKIP_DELETE_ACTIONS, None, true, true),
            ("2", Some("1"), true, false),
        ] {
            let last = began_under.map(|attempt| Departure { attempt: attempt.to_owned(), error: None });
            assert_eq!(
                is_skipped(attempt, last.as_ref(), is_deleting),
                expected,
                "{attempt} {began_under:?}"
            );
        }
    }
}
