//! A Stack's status, settled in one place.

use std::time::Duration;

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::status_fields;
use crate::api::{Condition, DriftMode, OnFailure, RECONCILE_ANNOTATION, Stack, StackStatus};
use crate::controller::Operator;
use crate::controller::conditions::{ObjectState, condition, shorten, status_failure, write_status};
use crate::controller::deployment::{VIEW_WRITES, Views, views_of_stack};
use crate::controller::index::resource_of;
use crate::controller::reconciler::{BETWEEN_WRITES, CurrentRun, FIRST_WRITE};

use crate::engine::{Failure, ProgressReport};
use crate::resources::deployment::is_deployment;
use crate::store::OwnerKind;

/// For how long a retry leaves the failure before it on show. Most fail again by then.
const FAILURE_SHOWN_FOR: Duration = Duration::from_secs(10);
const MOST_WARNINGS: usize = 10;

/// Writes the Stack's status during and after one run.
pub(super) struct StackStatusWriter<'a> {
    operator: &'a Operator,
    stack: &'a Stack,
    pub revision: Option<String>,
    pub run: CurrentRun,
    views: Views,
    /// As the API server has it.
    written: Mutex<StackStatus>,
}

impl<'a> StackStatusWriter<'a> {
    pub fn new(operator: &'a Operator, stack: &'a Stack) -> Self {
        let written = Mutex::new(stack.status.clone().unwrap_or_default());
        let views = Views::new(operator.client.clone(), OwnerKind::Stack, stack);
        Self { operator, stack, views, revision: None, run: CurrentRun::default(), written }
    }

    /// Whether the status was about these very inputs when the run began.
    pub fn has_same_inputs(&self) -> bool {
        self.stack.status.as_ref().is_some_and(|status| {
            status.observed_generation == self.stack.metadata.generation
                && status.last_attempted_revision == self.revision
        })
    }

    /// Keeps the status current while the run goes on. Never returns.
    pub async fn follow<T>(&self) -> T {
        let start = Instant::now();
        let retrying = self.has_same_inputs()
            && self.stack.condition("Ready").is_some_and(|ready| ready.status == "False");
        let timed_out =
            retrying && self.stack.condition("Ready").is_some_and(|ready| ready.reason == "Timeout");
        sleep(FIRST_WRITE).await;
        loop {
            let doubtful = timed_out || retrying && start.elapsed() < FAILURE_SHOWN_FOR;
            let state = self.run.progress.read(|report| match report.failure() {
                // With a rollback, the end of the run says what has become of the failure.
                Some(failure) if self.rolls_back() && !failure.reason.is_transient() => {
                    let earlier = report.rolled_back.as_ref().map(|error| format!("{error}. Going back: "));
                    (!doubtful)
                        .then(|| ObjectState::Progressing(earlier.unwrap_or_default() + &failure.message))
                }
                Some(failure) => Some(ObjectState::Failed(failure)),
                None if doubtful || self.has_same_inputs() && report.plan.is_none() && !report.deleting => {
                    None
                }
                None => Some(self.progress(report)),
            });
            let current = match state {
                Some(state) => {
                    let written =
                        self.write(&state, false).await.inspect_err(|failure| tracing::warn!("{failure}"));
                    written.is_ok() && self.show_deployments(VIEW_WRITES).await
                }
                None => true,
            };
            sleep(BETWEEN_WRITES).await;
            if current && !doubtful {
                self.run.progress.changed().await;
            }
        }
    }

    fn rolls_back(&self) -> bool {
        self.stack.spec.on_failure == Some(OnFailure::Rollback)
            && self.stack.metadata.deletion_timestamp.is_none()
    }

    fn progress(&self, report: &ProgressReport) -> ObjectState {
        match (self.stack.metadata.deletion_timestamp.is_some(), report.waiting_for()) {
            (true, waiting) => {
                ObjectState::Deleting(waiting.unwrap_or_else(|| "deleting the resources".to_owned()))
            }
            (false, waiting) if report.rolled_back.is_some() => {
                let error = report.rolled_back.as_deref().unwrap_or_default();
                let waiting = waiting.map(|waiting| format!(": {waiting}")).unwrap_or_default();
                ObjectState::Progressing(format!("{error}. Going back to the last applied revision{waiting}"))
            }
            (false, Some(waiting)) => ObjectState::Progressing(waiting),
            (false, None) if report.plan.is_some() => {
                ObjectState::Progressing("applying the plan".to_owned())
            }
            (false, None) => ObjectState::Progressing("planning".to_owned()),
        }
    }

    /// Says how the run ended.
    pub async fn conclude(&self, state: &ObjectState) -> Result<(), Failure> {
        self.run.progress.read(|report| self.operator.metrics.reconciled("Stack", &state.reason(), report));
        self.write(state, true).await
    }

    /// See [`Views::sync`].
    pub async fn show_deployments(&self, most_writes: usize) -> bool {
        let Some(record) = self.run.record.get() else { return true };
        let shown = views_of_stack(record, &self.run.progress, &self.operator.mailboxes);
        shown.is_empty() && !self.views.is_listed() && !self.may_have_had_deployments()
            || self.views.sync(shown.into_iter(), most_writes).await
    }

    /// Whether the Stack's last status leaves room for one.
    fn may_have_had_deployments(&self) -> bool {
        self.stack.status.as_ref().is_some_and(|status| {
            status.resources.iter().any(|resource| is_deployment(&resource.type_name))
                || status
                    .totals
                    .as_ref()
                    .is_some_and(|totals| usize::try_from(totals.total) != Ok(status.listed()))
        })
    }

    async fn write(&self, state: &ObjectState, last: bool) -> Result<(), Failure> {
        let _writing = self.run.status_lock.lock().await;
        let before = self.written.lock().clone();
        let status = self.run.progress.read(|report| self.settle(&before, state, report, last));
        if status == before {
            return Ok(());
        }
        let (client, resource) = (&self.operator.client, resource_of(OwnerKind::Stack));
        let written = match write_status(client, &resource, &self.stack.metadata, &status).await {
            // A large spec leaves little room in the object, and an output may have a key that is too long for YAML.
            Err(kube::Error::Api(refusal))
                if matches!(refusal.code, 400 | 413 | 422) || is_about_size(&refusal.message) =>
            {
                write_status(client, &resource, &self.stack.metadata, &status_fields::brief(&status)).await
            }
            written => written,
        };
        written.map_err(status_failure)?;
        self.publish_drift(&before, &status, last);
        self.operator.events.publish_state_change(self.stack, &before.conditions, state);
        *self.written.lock() = status;
        Ok(())
    }

    fn settle(
        &self,
        before: &StackStatus,
        state: &ObjectState,
        report: &ProgressReport,
        last: bool,
    ) -> StackStatus {
        let generation = self.stack.metadata.generation.unwrap_or_default();
        let mut status = StackStatus { observed_generation: Some(generation), ..before.clone() };
        status.last_attempted_revision = self.revision.clone().or(status.last_attempted_revision);
        status.has_null_or_big_integer = crate::api::has_null_or_big_integer(&self.stack.spec.parameters);
        status.conditions = state.conditions(&before.conditions, generation);
        status.conditions.extend(self.drifted(&before.conditions, generation, state, report));
        if last && *state != ObjectState::Suspended {
            status.last_handled_reconcile = self.stack.annotations().get(RECONCILE_ANNOTATION).cloned();
        }
        let Some(record) = self.run.record.get() else { return status };
        let (resources, totals) = record.read(|entries| status_fields::resources(entries, report));
        status.resources = resources;
        status.totals = Some(totals);
        let head = record.head();
        status_fields::outputs(&head.outputs, &mut status);
        status.has_transfers = head.has_transfers();
        status.history = status_fields::history(&head.history);
        status.last_applied_revision = head.applied().map(str::to_owned);
        match &report.plan {
            Some(plan) => status.plan = Some(status_fields::plan(plan)),
            // A plan that was shown and then not needed was never applied.
            None if last && !self.stack.condition("Ready").is_some_and(Condition::is_true) => {
                status.plan = None
            }
            None => {}
        }
        if last {
            status.warnings =
                report.warnings.iter().take(MOST_WARNINGS).map(|warning| shorten(warning, 512)).collect();
        }
        status
    }

    fn drifted(
        &self,
        before: &[Condition],
        generation: i64,
        state: &ObjectState,
        report: &ProgressReport,
    ) -> Option<Condition> {
        let make =
            |status, reason, message: &str| condition(before, generation, "Drifted", status, reason, message);
        let earlier = Condition::find(before, "Drifted")
            .map(|earlier| Condition { observed_generation: generation, ..earlier.clone() });
        let clean = || make("False", "NoDrift", "the cloud is as it was applied");
        let ready = matches!(state, ObjectState::Ready(_));
        if self.stack.spec.drift.mode == DriftMode::Ignore {
            return None;
        }
        let Some(drift) = &report.drift else { return earlier.or_else(|| ready.then(clean)) };
        let unread = drift.unread.as_ref();
        Some(match unread {
            _ if report.has_drift() => {
                let unread = unread.map(|why| format!("not checked: {why}"));
                make("True", "DriftDetected", &list(unread.into_iter().chain(drift.lines(false))))
            }
            Some(why) => make("Unknown", "CheckFailed", why),
            None if drift.is_empty() => {
                earlier.filter(|earlier| earlier.status == "False").unwrap_or_else(clean)
            }
            None => make("False", "Repaired", &list(drift.lines(true))),
        })
    }

    fn publish_drift(&self, before: &StackStatus, now: &StackStatus, last: bool) {
        let Some(report) =
            self.run.progress.read(|report| report.drift.clone()).filter(|report| !report.is_empty())
        else {
            return;
        };
        let Some(drifted) = Condition::find(&now.conditions, "Drifted") else { return };
        let was = Condition::find(&before.conditions, "Drifted").filter(|was| was.is_true());
        let repaired = list(report.lines(true));
        let found = if drifted.is_true() { &drifted.message } else { &repaired };
        if was.is_none_or(|was| was.message != *found) {
            self.operator.events.publish(self.stack, true, "DriftDetected", found);
        }
        if last && !repaired.is_empty() {
            self.operator.events.publish(self.stack, false, "DriftRepaired", &repaired);
        }
    }
}

fn is_about_size(message: &str) -> bool {
    ["too large", "larger than max", "limit is"].iter().any(|words| message.contains(words))
}

fn list(lines: impl Iterator<Item = String>) -> String {
    const SHOWN: usize = 10;
    let lines: Vec<String> = lines.collect();
    let more = (lines.len() > SHOWN).then(|| format!("and {} more", lines.len() - SHOWN));
    lines.iter().take(SHOWN).map(|line| shorten(line, 400)).chain(more).collect::<Vec<_>>().join("; ")
}
