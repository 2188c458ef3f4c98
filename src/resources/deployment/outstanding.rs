//! What has become of the runs that a member of a group was given earlier, while no step is at work on it.

use super::mailbox_handle::MailboxHandle;
use super::poll;
use super::run_state::{RunPhase, RunState};
use super::state::{DeploymentState, RUNS_KEPT};
use crate::resources::{Context, Result};
use crate::software::{GuestRun, Mailbox, Transport};

/// Waits for the report of the open run, and saves it. Over SSH only the step that pushes a run can get that.
pub async fn collect_report(cx: &Context) -> Result<()> {
    let mut state = cx.saved_or_default(DeploymentState::KEY)?;
    let Some((mailbox, run)) = state.target.mailbox.clone().zip(state.run.clone().filter(RunState::is_open))
    else {
        return Ok(());
    };
    let handle = MailboxHandle::at(cx, &mailbox);
    let mut fetched = |_: &Mailbox| {
        state.run.iter_mut().for_each(|run| run.phase = RunPhase::Fetched);
        cx.note(DeploymentState::KEY, &state)
    };
    let Some(report) = poll::wait(cx, &handle, &run.id, false, &mut fetched).await? else { return Ok(()) };
    state.finish(report, &run.attempt);
    cx.save(DeploymentState::KEY, &state).await?;
    poll::collect(&handle, &run.id).await
}

/// False only if it is certain that no run has got to the server, which then has nothing to undo.
pub async fn may_have_run(cx: &Context) -> Result<bool> {
    let state = cx.saved_or_default(DeploymentState::KEY)?;
    let Some(mailbox) = &state.target.mailbox else { return Ok(state.may_have_been_pushed()) };
    if state.created {
        return Ok(true);
    }
    let runs: Vec<&RunState> = state.run.iter().chain(&state.earlier).collect();
    let is_untouched =
        |run: &RunState| run.phase == RunPhase::Published || run.unconfirmed && !run.is_unheard();
    if state.is_deleting() || runs.len() >= RUNS_KEPT || !runs.iter().all(|run| is_untouched(run)) {
        return Ok(true);
    }
    // The record lags behind the mailbox, and Swift does not say who has read a document.
    let Some(mailbox) = MailboxHandle::at(cx, mailbox).read().await? else { return Ok(true) };
    let has_moved = |run: &&RunState| {
        mailbox.is_busy_before(&run.id) || mailbox.run(&run.id).is_some_and(GuestRun::may_have_begun)
    };
    Ok(mailbox.route.transport() == Transport::TempUrl || runs.iter().any(has_moved))
}
