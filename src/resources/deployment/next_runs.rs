//! Which runs a standalone deployment or a member of a group would get, for a plan. Pure.

use super::software_deployment::wanted_at;
use super::state::{DeploymentState, ServerTarget};
use super::{guest, push};
use crate::resources::{Context, Result};
use crate::software::RunAction;

/// The runs that would bring `state` to what the context asks for, in order. One that is under way counts.
pub fn next_runs(mut state: DeploymentState, cx: &Context) -> Result<Vec<RunAction>> {
    // Only a change of the mailbox calls for a run, so one that is yet to be looked up needs no id.
    let polls = !push::is_asked_for(&cx.properties);
    let target = ServerTarget {
        server_id: cx.properties.text("server").unwrap_or_default().to_owned(),
        mailbox: polls.then(|| state.target.mailbox.clone().unwrap_or_default()),
        foreign: true,
        disk: guest::disk_named_by(cx),
    };
    let replaced = state.start_run_if_needed(&wanted_at(cx, target)?, &cx.attempt);
    let own = state.unfinished_run().filter(|_| state.due).map(|run| run.action);
    let farewell = replaced.filter(DeploymentState::has_delete_action).map(|_| RunAction::Delete);
    Ok(own.into_iter().chain(farewell).collect())
}
