//! The controller of one SoftwareDeploymentGroup.

mod logins;
mod status;
mod summary;

use std::time::Duration;

use kube::ResourceExt;

use self::status::GroupStatusWriter;
use super::cancel;
use super::conditions::ObjectState;
use super::deployment::LONGEST_RETRY;
use super::reconcile_loop::Reconcile;
use super::reconciler::{Reconciler, fingerprint, run_until_superseded, until_changed};
use super::schedule::Schedule;
use super::tasks::ChangeNotifier;
use crate::api::{Guest, SoftwareDeploymentGroup};
use crate::engine::{self, Failure, Reason, RunEnvironment};
use crate::inputs::{GroupInputs, KnownStacks, attempt, run_timeout};
use crate::record::Provenance;
use crate::store::finalizer;

/// No watch tells when a Stack's record has caught up with its status, or when a view can be written again.
const LOOK_AGAIN: Duration = Duration::from_secs(10);
/// Between two rollouts while a run is overdue.
const OVERDUE_PAUSE: Duration = Duration::from_secs(1);

pub(super) type GroupReconciler = Reconciler<SoftwareDeploymentGroup, KnownStacks>;

/// A group as it is now, with what it names.
struct CurrentGroup {
    object: SoftwareDeploymentGroup,
    inputs: Result<GroupInputs, Failure>,
    /// Changes with anything that a rollout depends on.
    fingerprint: String,
}

impl Reconcile for GroupReconciler {
    async fn reconcile(&mut self, notifier: &ChangeNotifier, schedule: &mut Schedule) -> Result<(), Failure> {
        let Some(CurrentGroup { object, inputs, fingerprint }) = self.load().await? else {
            schedule.admits("", notifier);
            return Ok(());
        };
        if !schedule.admits(&fingerprint, notifier) {
            return Ok(());
        }
        let superseded = || until_changed(&fingerprint, notifier, || self.current_fingerprint());
        let writer = GroupStatusWriter::new(&self.operator, &object, inputs.as_ref().ok());
        let run = self.run(&object, inputs, &writer, superseded());
        let state = match writer.run.with_status_updates(run, writer.follow()).await {
            Ok(Some(state)) => state,
            Ok(None) => {
                schedule.supersede();
                return Ok(());
            }
            Err(failure)
                if matches!(failure.reason, Reason::RecordConflict | Reason::KubernetesError)
                    && writer.is_observed() =>
            {
                return Err(failure);
            }
            Err(failure) => ObjectState::Failed(failure),
        };
        writer.conclude(&state).await?;
        match state {
            ObjectState::Failed(failure) => schedule.failed(failure.reason, LONGEST_RETRY),
            ObjectState::Ready(_) | ObjectState::Suspended => schedule.succeeded(),
            _ => schedule.again_within(LOOK_AGAIN),
        }
        // The result of an overdue run can come at any moment.
        if writer.left_overdue_run() {
            schedule.again_within(OVERDUE_PAUSE);
        }
        // Thousands of views take a while, and a newer spec does not wait for them.
        tokio::select! {
            biased;
            is_complete = writer.show_members(usize::MAX) => {
                if !is_complete {
                    schedule.again_within(LOOK_AGAIN);
                }
            }
            () = superseded() => schedule.supersede(),
        }
        Ok(())
    }

    async fn fingerprint(&self) -> Option<String> {
        self.current_fingerprint().await.ok()?
    }
}

impl GroupReconciler {
    /// `None` when there is no such object, or nothing more to do for it.
    async fn load(&self) -> Result<Option<CurrentGroup>, Failure> {
        let is_left = |it: &SoftwareDeploymentGroup| {
            it.metadata.deletion_timestamp.is_none() || finalizer::is_on(&it.metadata)
        };
        let Some(object) = self.get().await?.filter(is_left) else { return Ok(None) };
        let inputs = GroupInputs::read(self.reader(), &self.state, &object).await;
        let fingerprint =
            fingerprint(&object.metadata, inputs.as_ref().map(|inputs| (&inputs.digest, &None)))?;
        Ok(Some(CurrentGroup { object, inputs, fingerprint }))
    }

    async fn current_fingerprint(&self) -> Result<Option<String>, Failure> {
        Ok(self.load().await?.map(|now| now.fingerprint))
    }

    /// `None` when it was superseded, or the object is gone.
    async fn run(
        &self,
        object: &SoftwareDeploymentGroup,
        inputs: Result<GroupInputs, Failure>,
        writer: &GroupStatusWriter<'_>,
        superseded: impl Future<Output = ()>,
    ) -> Result<Option<ObjectState>, Failure> {
        let mut inputs = inputs?;
        let mut job = inputs.job.take().and_then(Result::ok);
        let values = job.as_mut().map(|job| std::mem::take(&mut job.source_values)).unwrap_or_default();
        let fresh = Provenance { given: values.given.clone(), ..Provenance::default() };
        let stack_name = format!("{}-{}", self.owner.namespace, self.owner.name);
        let record =
            self.record_secrets.open_for(&stack_name, &object.uid().unwrap_or_default(), fresh).await?;
        let record = writer.run.record.get_or_init(|| record);
        if object.metadata.deletion_timestamp.is_some() && self.is_being_uninstalled().await? {
            return self.retain(&object.metadata).await.map(|()| None);
        }
        inputs.add_recorded_stacks(&self.operator.client, &self.owner, object, record).await?;
        self.log_in_to_stacks(&mut inputs).await;
        let mut rollout = inputs.rollout;
        let mut usual = self.environment(&Guest::default(), record, &writer.run, None);
        usual.guests.run_timeout = run_timeout(&object.spec.run);
        let (namespace, attempt) = (self.owner.namespace.clone(), attempt(object).to_owned());
        let environment = rollout.with_logins(RunEnvironment { namespace, stack_name, attempt, ..usual });
        if cancel::is_due(object, record) {
            cancel::cancel_runs(&self.operator, object, environment.clone()).await?;
        }
        let work = async {
            if let Some(job) = job {
                values.check(&record.head(), &job.revision)?;
                rollout.deployment = Some(job.request(object).await?);
                if !self.set_finalizer(&object.metadata, true).await? {
                    return Err(Failure::new(
                        Reason::KubernetesError,
                        "the SoftwareDeploymentGroup is being deleted",
                    ));
                }
                self.begin_consuming(record, &values).await?;
            }
            engine::roll_out(environment, &rollout).await?;
            if rollout.deployment.is_some() && writer.is_complete() {
                self.finish_consuming(record, &values).await?;
            }
            Ok(())
        };
        if run_until_superseded(record, work, superseded).await?.is_none() {
            return Ok(None);
        }
        if object.metadata.deletion_timestamp.is_some() && writer.is_complete() {
            writer.show_members(usize::MAX).await;
            record.erase().await?;
            self.stop_consuming().await?;
            return self.set_finalizer(&object.metadata, false).await.map(|_| None);
        }
        Ok(writer.state())
    }
}
