//! Carries a deployment from what it has saved to what is wanted, one run at a time.
//!
//! A run's id is saved before the guest can see it, and its result before the mailbox lets go of it. So
//! this can be dropped at any await and called again, and nothing runs twice.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::timeout;

use super::control::{self, Retry};
use super::deletion::{SKIP_DELETE, skips_delete};
use super::mailbox_handle::{MailboxHandle, lost};
use super::poll::CancelAnswer;
use super::run_state::{RunPhase, RunState};
use super::state::{DeploymentState, Wanted};
use super::{poll, push, whereabouts};
use crate::resources::{Context, Error, Key, Result};
use crate::software::{
    EndedBy, GuestRun, Job, JobError, Mailbox, OWN_KEY, RunAction, RunControl, RunReport, agent,
    needs_newer_agent,
};

/// Where the state of a deployment that `replace_on_change` replaced is saved, until its DELETE has run.
const REPLACED: Key<DeploymentState> = Key::new("replacedDeployment");

/// How long a deletion waits to tell a server over SSH that its run is no longer wanted.
const WITHDRAWAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Fails for a job that could not run.
fn check(wanted: &Wanted) -> Result<()> {
    let fits = if wanted.target.mailbox.is_some() { wanted.job.check_fits_mailbox() } else { Ok(()) };
    match fits.and_then(|()| wanted.job.derive("", RunAction::Create, Timestamp::UNIX_EPOCH)) {
        Ok(_) => Ok(()),
        // The name is a part of the config, whose secrets are not among the deployment's properties.
        Err(JobError::MissingInput(_)) if wanted.sensitive => {
            Err(Error::invalid("the config, which is sensitive, asks for an input that has no value"))
        }
        Err(error) => Err(Error::invalid(error.to_string())),
    }
}

pub struct Runner<'a> {
    cx: &'a Context,
    /// The key of its state in the record.
    slot: Key<DeploymentState>,
    pub state: DeploymentState,
}

impl<'a> Runner<'a> {
    pub fn load(cx: &'a Context) -> Result<Self> {
        Self::load_from(cx, DeploymentState::KEY)
    }

    pub fn load_from(cx: &'a Context, slot: Key<DeploymentState>) -> Result<Self> {
        Ok(Self { cx, slot, state: cx.saved_or_default(slot)? })
    }

    async fn save(&self) -> Result<()> {
        self.cx.save(self.slot, &self.state).await
    }

    fn handle(&self) -> Option<MailboxHandle<'a>> {
        self.state.target.mailbox.as_ref().map(|id| MailboxHandle::at(self.cx, id))
    }

    /// Its key in the mailbox.
    fn key(&self) -> String {
        format!("{}/{}", self.cx.marker, self.slot.name())
    }

    pub async fn apply(&mut self, wanted: &Wanted) -> Result<()> {
        // A job that cannot be derived must not use up a run.
        check(wanted)?;
        if self.state.created {
            self.delete_replaced().await?;
        }
        if self.state.target.mailbox != wanted.target.mailbox {
            self.withdraw().await?;
        }
        let replaced = self.take_up(wanted).await?;
        self.cx.note(self.slot, &self.state)?;
        if let Some(replaced) = replaced {
            self.cx.note(REPLACED, &replaced)?;
        }
        self.cx.record.flush().await?;
        if self.state.due {
            self.carry_out(&wanted.job).await?;
        } else if let Some(handle) = self.handle() {
            let (key, delete_action) = (self.key(), self.delete_run_for_server()?);
            let tidied = handle.publish(|mailbox| {
                if !mailbox.closing {
                    mailbox.runs.retain(|owner, run| *owner != key || !run.is_awaited());
                    mailbox.set_delete_run(&key, delete_action.as_ref());
                }
            });
            tidied.await?;
        }
        self.delete_replaced().await
    }

    /// As [`DeploymentState::start_run_if_needed`], but begins no run that the server could not carry out as asked.
    async fn take_up(&mut self, wanted: &Wanted) -> Result<Option<DeploymentState>> {
        let mut next = self.state.clone();
        let mut replaced = next.start_run_if_needed(wanted, &self.cx.attempt);
        let open = |state: &DeploymentState| state.run.clone().filter(RunState::is_open);
        // A result that came while nobody was waiting decides between CREATE and UPDATE.
        if let Some(last) = open(&self.state).filter(|last| open(&next).is_some_and(|run| run.id != last.id))
            && let Some(handle) = self.handle()
            && let Some(report) = poll::report_so_far(&handle, &last.id).await?
        {
            self.state.finish(report, &last.attempt);
            next = self.state.clone();
            replaced = next.start_run_if_needed(wanted, &self.cx.attempt);
        }
        if let Some(setting) =
            control::of(self.cx, "").needs_agent_for().filter(|_| next.due && open(&next).is_some())
            && let Some(id) = &wanted.target.mailbox
            && MailboxHandle::at(self.cx, id)
                .read_cached()
                .await?
                .is_some_and(|it| it.presence.agent.is_none())
        {
            return Err(Error::invalid(needs_newer_agent(setting)));
        }
        self.state = next;
        Ok(replaced)
    }

    /// Ends the latest run and those that it waits behind, or calls off its retry. It counts as cancelled even if the server
    /// does not answer.
    pub async fn cancel(&mut self) -> Result<()> {
        let Some(run) = self.state.unfinished_run().cloned() else { return Ok(()) };
        let answer = match self.handle() {
            Some(handle) if run.is_open() => poll::cancel(self.cx, &handle, &run.id).await?,
            None if self.state.may_hold_server() => {
                let body = self.notify(&run, "cancelled", poll::CANCEL_TIMEOUT).await;
                body.map_or(CancelAnswer::Unheard, |body| CancelAnswer::Report(Box::new(body)))
            }
            _ => CancelAnswer::Idle,
        };
        let (is_reported, may_go_on) =
            (matches!(answer, CancelAnswer::Report(_)), matches!(answer, CancelAnswer::Unheard));
        if let CancelAnswer::Report(report) = answer {
            self.state.finish(*report, &self.cx.attempt);
        }
        if let Some(run) = &mut self.state.run {
            run.give_up(EndedBy::Cancel, may_go_on);
            run.attempt.clone_from(&self.cx.attempt);
        }
        self.save().await?;
        if is_reported { self.collect(&run).await } else { Ok(()) }
    }

    /// Runs the DELETE actions, from saved data alone.
    pub async fn delete(&mut self) -> Result<()> {
        self.delete_replaced().await?;
        self.run_delete_action().await
    }

    /// Takes everything of the deployment out of the mailbox. A server without one is told, if it can be reached.
    pub async fn clean_up(&self) -> Result<()> {
        if let Some(run) = &self.state.run
            && self.handle().is_none()
            && self.state.may_hold_server()
        {
            self.notify(run, "withdrawn", WITHDRAWAL_TIMEOUT).await;
        }
        if let Some(replaced) = self.replaced()? {
            replaced.withdraw().await?;
        }
        self.withdraw().await
    }

    fn replaced(&self) -> Result<Option<Self>> {
        Ok(self.cx.saved(REPLACED)?.map(|state| Self { cx: self.cx, slot: REPLACED, state }))
    }

    async fn delete_replaced(&self) -> Result<()> {
        let Some(mut replaced) = self.replaced()? else { return Ok(()) };
        replaced.run_delete_action().await?;
        replaced.withdraw().await?;
        self.cx.forget(REPLACED)?;
        self.cx.record.flush().await
    }

    pub async fn run_delete_action(&mut self) -> Result<()> {
        let Some(delete_action) = self.state.delete_action.clone().filter(|_| !skips_delete(self.cx)) else {
            return Ok(());
        };
        match &self.state.run {
            Some(run) if run.action == RunAction::Delete => self.state.retry(&self.cx.attempt),
            _ => self.state.begin(delete_action.id, RunAction::Delete, &self.cx.attempt),
        }
        self.save().await?;
        self.carry_out(&delete_action.job).await
    }

    async fn withdraw(&self) -> Result<()> {
        let (Some(handle), key) = (self.handle(), self.key()) else { return Ok(()) };
        let remove = |mailbox: &mut Mailbox| {
            mailbox.runs.remove(&key);
            mailbox.delete_runs.remove(&key);
        };
        // A server's Stack can go, with its login, and leave the server. A copy in Swift then stays as it is.
        if self.cx.cloud.is_some() { handle.publish(remove).await } else { handle.note(remove).await }
            .map(drop)
    }

    /// What a server of another stack runs if it is deleted before this deployment.
    fn delete_run_for_server(&self) -> Result<Option<GuestRun>> {
        let delete_action = self.state.delete_action.as_ref().filter(|_| self.state.target.foreign);
        delete_action.map(|it| self.derive(&it.job, &it.id, RunAction::Delete, Timestamp::now())).transpose()
    }

    fn control(&self) -> RunControl {
        let (follows, cancels) = self.state.follows_and_cancels();
        RunControl { follows, cancels, ..control::of(self.cx, &self.key()) }
    }

    /// Says over SSH what has become of a run. `None` if the server has not answered in time.
    async fn notify(&self, run: &RunState, what: &str, patience: Duration) -> Option<RunReport> {
        let notice = GuestRun::new(&run.id, json!({"id": run.id, what: true, OWN_KEY: self.control()}), true);
        let send = async {
            let session = push::connect(self.cx, &self.state, &notice).await.ok()??;
            push::run(self.cx, &session, &notice, self.state.sensitive).await.ok()
        };
        let body = timeout(patience, Box::pin(send)).await.ok()??;
        Some(RunReport::read(&notice.entry, body))
    }

    fn derive(&self, job: &Job, id: &str, action: RunAction, at: Timestamp) -> Result<GuestRun> {
        let mut entry = job.derive(id, action, at).map_err(|error| Error::invalid(error.to_string()))?;
        entry[OWN_KEY] = json!(self.control());
        Ok(GuestRun::new(id, entry, job.signals()))
    }

    /// Brings the latest run to its end, with its retries, and fails if the last did.
    async fn carry_out(&mut self, job: &Job) -> Result<()> {
        let retry = Retry::of(&self.cx.properties);
        while let Some(run) = self.state.run.clone() {
            if run.is_open() {
                let derived = self.derive(job, &run.id, run.action, run.at)?;
                let report = match self.handle() {
                    Some(handle) => self.offer(&handle, &derived).await?,
                    None => Box::pin(self.push(&derived)).await?,
                };
                let agent_version = self.state.agent_version.clone();
                let report = report.unwrap_or(RunReport { agent_version, ..RunReport::default() });
                self.state.finish(report, &self.cx.attempt);
            }
            self.state.schedule_retry(retry);
            self.save().await?;
            if run.is_open() {
                self.collect(&run).await?;
            }
            let Some(failure) = self.state.failure() else { break };
            let Some(at) = self.state.run.as_ref().and_then(|run| run.retry_at) else {
                let way_out =
                    if run.action == RunAction::Delete { format!("; {SKIP_DELETE}") } else { String::new() };
                return Err(Error::invalid(failure + &way_out));
            };
            let (next, most) = (run.retries + 2, retry.attempts);
            self.cx.waiting_for(format!(
                "attempt {next} of {most} begins at {}, since {failure}",
                whereabouts::time(at)
            ));
            tokio::time::sleep(at.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
            self.state.repeat(&self.cx.attempt, run.retries + 1);
            self.save().await?;
        }
        Ok(())
    }

    async fn collect(&self, run: &RunState) -> Result<()> {
        // The server may be waiting for a DELETE's report too.
        match self.handle().filter(|_| run.action != RunAction::Delete) {
            Some(handle) => poll::collect(&handle, &run.id).await,
            None => Ok(()),
        }
    }

    fn mark_fetched(&mut self, agent_version: Option<&String>) -> Result<()> {
        self.state.run.iter_mut().for_each(|run| run.phase = RunPhase::Fetched);
        self.state.agent_version = agent_version.cloned();
        self.cx.note(self.slot, &self.state)
    }

    /// `None` when there is no report to wait for.
    async fn offer(&mut self, handle: &MailboxHandle<'_>, run: &GuestRun) -> Result<Option<RunReport>> {
        let (key, delete_action) = (self.key(), self.delete_run_for_server()?);
        let (disk, deleting) = (self.state.target.disk.clone(), self.state.is_deleting());
        let takes = |mailbox: &Mailbox| mailbox.disk == disk && (deleting || !mailbox.closing);
        let published = handle.publish(|mailbox| {
            if takes(mailbox) {
                let taken_at_once = mailbox.has_idle_agent() && handle.has_held_poll();
                mailbox.publish(&key, &GuestRun { taken_at_once, ..run.clone() });
                mailbox.set_delete_run(&key, delete_action.as_ref());
            }
        });
        let taken = published.await?.map(|mailbox| {
            self.state.transport = json!(mailbox.route.transport()).as_str().map(str::to_owned);
            takes(&mailbox)
        });
        match taken {
            Some(true) => {
                let cx = self.cx;
                let mut fetched = |mailbox: &Mailbox| self.mark_fetched(mailbox.presence.agent.as_ref());
                poll::wait(cx, handle, &run.id, deleting, &mut fetched).await
            }
            // A fresh disk has nothing to undo.
            _ if deleting => Ok(None),
            Some(false) => Err(Error::transient("the server is being rebuilt or deleted")),
            None => Err(lost()),
        }
    }

    async fn push(&mut self, run: &GuestRun) -> Result<Option<RunReport>> {
        let Some(session) = push::connect(self.cx, &self.state, run).await? else {
            return Ok(None);
        };
        self.state.host_key = Some(session.host_key().to_owned());
        self.state.transport = Some("SSH".to_owned());
        self.mark_fetched(Some(&agent::VERSION))?;
        self.cx.record.flush().await?;
        let body = push::run(self.cx, &session, run, self.state.sensitive).await?;
        Ok(run.signals.then(|| RunReport::read(&run.entry, body)))
    }
}
