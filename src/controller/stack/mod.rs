//! The controller of one Stack.

mod apply;
mod delete;
mod protection;
mod same_name;
mod status;
mod status_fields;

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use tokio::time::Instant;

use self::status::StackStatusWriter;
use super::cancel;
use super::conditions::ObjectState;
use super::index::metadata_fingerprint;
use super::reconcile_loop::Reconcile;
use super::reconciler::{CurrentRun, Reconciler, fingerprint};
use super::schedule::Schedule;
use super::tasks::{ChangeNotifier, Notification};
use crate::api::{RECONCILE_ANNOTATION, Stack};
use crate::engine::{Failure, Reason, RecordHandle, RunEnvironment};
use crate::inputs::{ClusterNeighbours, SourceReader, StackInputs, environment_of};
use crate::openstack::Cloud;
use crate::record::Provenance;
use crate::store::finalizer;

pub(super) type StackReconciler = Reconciler<Stack, Option<LastCheck>>;

const VIEWS_RETRY: Duration = Duration::from_secs(15);

/// The last drift check that this process made.
pub(super) struct LastCheck {
    ended: Instant,
    /// The share of the interval after which the next is due. It varies, so that Stacks that were applied
    /// together are not checked together for ever.
    spread: f64,
}

/// A Stack as it is now, with what it names.
struct CurrentStack {
    stack: Stack,
    inputs: Result<StackInputs, Failure>,
    /// Whether all that it names could be read.
    readable: bool,
    /// Changes with anything that a run depends on.
    fingerprint: String,
}

impl Reconcile for StackReconciler {
    async fn reconcile(&mut self, notifier: &ChangeNotifier, schedule: &mut Schedule) -> Result<(), Failure> {
        let Some(CurrentStack { stack, inputs, fingerprint, .. }) = self.load().await? else {
            schedule.admits("", notifier);
            return Ok(());
        };
        let applied = stack.status.as_ref().and_then(|status| status.last_applied_revision.as_ref());
        let settled =
            stack.is_ready() && inputs.as_ref().is_ok_and(|inputs| Some(&inputs.revision) == applied);
        if settled && schedule.defer_first_run(&fingerprint) || !schedule.admits(&fingerprint, notifier) {
            return Ok(());
        }
        let interval = stack.spec.interval.duration().unwrap_or(Duration::MAX);
        let check = self.is_check_due(&stack, interval);
        let mut writer = StackStatusWriter::new(&self.operator, &stack);
        let deleting = stack.metadata.deletion_timestamp.is_some();
        writer.revision = inputs.as_ref().ok().filter(|_| !deleting).map(|inputs| inputs.revision.clone());
        let superseded = self.superseded(&stack, &fingerprint, notifier);
        let run = async {
            self.sync_protection(&stack).await?;
            self.cancel_runs(&stack, &writer.run).await?;
            match inputs {
                _ if deleting => self.delete(&stack, inputs, &writer, superseded).await,
                inputs if stack.spec.suspend => self.suspend(&stack, inputs).await.map(Some),
                inputs => self.apply(&stack, inputs?, check, &writer, superseded).await,
            }
        };
        let ended = writer.run.with_status_updates(run, writer.follow()).await;
        let state = match ended {
            Ok(Some(state)) => state,
            // Either a newer spec takes over, or the Stack is gone.
            Ok(None) => {
                schedule.supersede();
                return Ok(());
            }
            Err(failure) if failure.reason == Reason::RecordConflict => return Err(failure),
            // A Kubernetes error does not fail a Ready Stack that has nothing to change.
            Err(failure)
                if failure.reason == Reason::KubernetesError
                    && stack.is_ready()
                    && writer.run.progress.read(|report| report.plan.is_none()) =>
            {
                return Err(failure);
            }
            Err(failure) => ObjectState::Failed(failure),
        };
        writer.conclude(&state).await?;
        // Thousands of views take a while, and a newer spec does not wait for them.
        tokio::select! {
            biased;
            is_complete = writer.show_deployments(usize::MAX) => {
                if !is_complete {
                    schedule.again_within(VIEWS_RETRY);
                }
            }
            () = self.superseded(&stack, &fingerprint, notifier) => schedule.supersede(),
        }
        // New views are made with an owner.
        if stack.spec.deletion_protection && !deleting {
            self.sync_protection(&stack).await?;
        }
        let requeue_after = writer.run.progress.read(|report| report.requeue_after);
        if check {
            self.state = Some(LastCheck { ended: Instant::now(), spread: 0.9 + fastrand::f64() / 10.0 });
        }
        match state {
            ObjectState::Failed(failure) => schedule.failed(failure.reason, interval),
            ObjectState::Suspended => {}
            _ => {
                schedule.succeeded();
                schedule.again_within(self.until_check(interval));
            }
        }
        requeue_after.inspect(|soon| schedule.again_within(*soon));
        Ok(())
    }

    async fn fingerprint(&self) -> Option<String> {
        Some(self.load().await.ok()??.fingerprint)
    }
}

impl StackReconciler {
    /// `None` when there is no Stack, or nothing more to do for it.
    async fn load(&self) -> Result<Option<CurrentStack>, Failure> {
        let Some(stack) = self.get().await? else { return Ok(None) };
        let deleting = stack.metadata.deletion_timestamp.is_some();
        if deleting && !finalizer::is_on(&stack.metadata) && !protection::is_on(&stack) {
            return Ok(None);
        }

        let read = StackInputs::read(self.reader(), &stack).await;
        let readable = read.is_ok();
        let inputs = match read {
            // A deletion needs only the login. The other sources stay watched, since an edit may add Retain.
            Err(failure) if deleting && failure.reason != Reason::KubernetesError => {
                let login = self.reader().login(stack.spec.cloud.as_ref()).await;
                login.map(|login| StackInputs { login, ..StackInputs::default() })
            }
            read if deleting => read,
            read => self.refuse_cycle(&stack).and(read),
        };
        let content = inputs.as_ref().map(|inputs| (&inputs.revision, &inputs.login));
        let fingerprint = fingerprint(&stack.metadata, content)?;
        let readable = readable && inputs.is_ok();
        Ok(Some(CurrentStack { readable, fingerprint, stack, inputs }))
    }

    fn refuse_cycle(&self, stack: &Stack) -> Result<(), Failure> {
        let producers: Vec<String> = stack.producers().cloned().collect();
        self.operator.index.cycle(&self.owner, &producers).map_or(Ok(()), |chain| {
            let message = format!(
                "spec.parametersFrom leads in a circle: {} -> {}",
                self.owner.name,
                chain.join(" -> ")
            );
            Err(Failure::new(Reason::DependencyCycle, message))
        })
    }

    /// Returns when the run is no longer what is wanted. A source that is away for a moment does not end it.
    async fn superseded(&self, stack: &Stack, fingerprint: &str, notifier: &ChangeNotifier) {
        let metadata = metadata_fingerprint(&stack.metadata);
        // A notification that is put off is passed on only at the end, or it would arrive here again at once.
        let mut put_off = None;
        loop {
            let notification = notifier.take_notification().await;
            match self.load().await {
                Ok(Some(now)) if now.fingerprint == fingerprint => notification.handled(),
                Ok(Some(now)) if !now.readable && metadata_fingerprint(&now.stack.metadata) == metadata => {
                    put_off.replace(notification).into_iter().for_each(Notification::handled);
                }
                Ok(_) => return,
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    /// Only TempURL and SSH need the login, so this goes on without one.
    async fn cancel_runs(&self, stack: &Stack, run: &CurrentRun) -> Result<(), Failure> {
        if cancel::requested(stack).is_empty() {
            return Ok(());
        }
        let record = self.record_secrets.open(&stack.stack_name()).await?;
        if !cancel::is_due(stack, &record) || Some(record.head().owner.clone()) != stack.uid() {
            return Ok(());
        }
        let login =
            SourceReader::new(&self.operator.client, &self.owner).login(stack.spec.cloud.as_ref()).await;
        let cloud = self.log_in(login.unwrap_or_default().as_ref()).await.unwrap_or_default();
        let environment = self.stack_environment(stack, run.record.get_or_init(|| record), run, cloud);
        cancel::cancel_runs(&self.operator, stack, environment).await
    }

    /// It goes by the interval as it is now, so that a new one counts at once.
    fn until_check(&self, interval: Duration) -> Duration {
        let Some(last) = &self.state else { return Duration::ZERO };
        let pause = Duration::try_from_secs_f64(interval.as_secs_f64() * last.spread).unwrap_or(interval);
        pause.saturating_sub(last.ended.elapsed())
    }

    fn is_check_due(&self, stack: &Stack, interval: Duration) -> bool {
        let handled = stack.status.as_ref().and_then(|status| status.last_handled_reconcile.as_ref());
        self.until_check(interval).is_zero()
            || stack.annotations().get(RECONCILE_ANNOTATION) != handled
            || stack.condition("Ready").is_none_or(|ready| !ready.is_true())
            || stack.condition("Drifted").is_none_or(|drifted| drifted.status != "False")
    }

    /// `fresh` is for a record that does not exist yet.
    async fn open(
        &self,
        stack: &Stack,
        fresh: Provenance,
        run: &CurrentRun,
    ) -> Result<Arc<RecordHandle>, Failure> {
        let (stack_name, uid) = (stack.stack_name(), stack.uid().unwrap_or_default());
        let record = self.record_secrets.open_for(&stack_name, &uid, fresh).await?;
        Ok(run.record.get_or_init(|| record).clone())
    }

    /// The environment of an apply or a deletion.
    fn stack_environment(
        &self,
        stack: &Stack,
        record: &Arc<RecordHandle>,
        run: &CurrentRun,
        cloud: Option<Cloud>,
    ) -> RunEnvironment {
        let (client, owner) = (self.operator.client.clone(), self.owner.clone());
        let neighbours = ClusterNeighbours { client, owner, known: Some(self.operator.clone()) };
        let usual = environment_of(stack, self.environment(&stack.spec.guest, record, run, cloud));
        RunEnvironment { neighbours: Some(Arc::new(neighbours)), ..usual }
    }

    /// A Stack that is refused the record it found, as for having another stackName, leaves it alone.
    fn owns(stack: &Stack, record: &RecordHandle) -> bool {
        let head = record.head();
        head.stack_name == stack.stack_name() && Some(&head.namespace) == stack.metadata.namespace.as_ref()
    }
}
