//! The controller of one standalone SoftwareDeployment.
//!
//! It turns the object and its config into a template of its own, and gives that to the engine, so there is
//! one way to run a deployment.

mod stack_views;
mod status;
mod views;

use std::time::Duration;

use kube::ResourceExt;

use self::status::DeploymentStatusWriter;
use super::cancel;
use super::conditions::ObjectState;
use super::reconcile_loop::Reconcile;
use super::reconciler::{Reconciler, fingerprint, login_failed, run_until_superseded, until_changed};
use super::schedule::Schedule;
use super::tasks::ChangeNotifier;
use crate::api::{Guest, SoftwareDeployment, Stack};
use crate::engine::{self, Failure, Reason, RunEnvironment};
use crate::inputs::{CredentialsSecret, DeploymentInputs, attempt, run_timeout};
use crate::record::Provenance;
use crate::resources::deployment::SKIP_DELETE_ACTIONS;
use crate::store::{self, Owner, OwnerKind, finalizer};

pub(super) use stack_views::views_of_stack;
pub(super) use status::{saved_state, succeeded};
pub(super) use views::{VIEW_WRITES, ViewContent, Views};

pub(super) const LONGEST_RETRY: Duration = Duration::from_secs(600);

pub(super) type DeploymentReconciler = Reconciler<SoftwareDeployment>;

/// A deployment as it is now, with what it names.
struct CurrentDeployment {
    object: SoftwareDeployment,
    inputs: Result<DeploymentInputs, Failure>,
    /// Changes with anything that a run depends on.
    fingerprint: String,
}

impl Reconcile for DeploymentReconciler {
    async fn reconcile(&mut self, notifier: &ChangeNotifier, schedule: &mut Schedule) -> Result<(), Failure> {
        let Some(CurrentDeployment { object, inputs, fingerprint }) = self.load().await? else {
            schedule.admits("", notifier);
            return Ok(());
        };
        if !schedule.admits(&fingerprint, notifier) {
            return Ok(());
        }
        let writer = DeploymentStatusWriter::new(&self.operator, &object);
        let superseded = until_changed(&fingerprint, notifier, || self.current_fingerprint());
        let run = self.run(&object, inputs, &writer, superseded);
        let ended = writer.run.with_status_updates(run, writer.follow()).await;
        let state = match ended {
            Ok(Some(state)) => state,
            Ok(None) => {
                schedule.supersede();
                return Ok(());
            }
            Err(failure) if failure.reason == Reason::RecordConflict => return Err(failure),
            Err(failure) if failure.reason == Reason::KubernetesError && writer.is_current() => {
                return Err(failure);
            }
            Err(failure) => ObjectState::Failed(failure),
        };
        self.keep_outputs(&object, &writer).await?;
        writer.conclude(&state).await?;
        match state {
            ObjectState::Failed(failure) => schedule.failed(failure.reason, LONGEST_RETRY),
            _ => schedule.succeeded(),
        }
        Ok(())
    }

    async fn fingerprint(&self) -> Option<String> {
        self.current_fingerprint().await.ok()?
    }
}

impl DeploymentReconciler {
    /// `None` when there is no such object, or nothing more to do for it.
    async fn load(&self) -> Result<Option<CurrentDeployment>, Failure> {
        let ours = |object: &SoftwareDeployment| {
            object.spec.managed_by.is_none()
                && (object.metadata.deletion_timestamp.is_none() || finalizer::is_on(&object.metadata))
        };
        let Some(object) = self.get().await?.filter(ours) else { return Ok(None) };

        let is_held = |stack: &Stack| {
            let host = Owner::new(OwnerKind::Stack, &self.owner.namespace, &stack.name_any());
            stack.metadata.deletion_timestamp.is_some()
                && self
                    .operator
                    .index
                    .deletion_blockers(&host)
                    .iter()
                    .any(|(holder, _)| *holder == self.owner)
        };
        let inputs = DeploymentInputs::read(self.reader(), &self.operator.servers, &object, is_held).await;
        let content = inputs.as_ref().map(|inputs| (&inputs.revision, &inputs.login));
        let fingerprint = fingerprint(&object.metadata, content)?;
        Ok(Some(CurrentDeployment { fingerprint, object, inputs }))
    }

    async fn current_fingerprint(&self) -> Result<Option<String>, Failure> {
        Ok(self.load().await?.map(|now| now.fingerprint))
    }

    /// `None` when it was superseded, or the object is gone.
    async fn run(
        &self,
        object: &SoftwareDeployment,
        inputs: Result<DeploymentInputs, Failure>,
        writer: &DeploymentStatusWriter<'_>,
        superseded: impl Future<Output = ()>,
    ) -> Result<Option<ObjectState>, Failure> {
        let given = inputs.as_ref().map(|inputs| inputs.source_values.given.clone()).unwrap_or_default();
        let fresh = Provenance { given, ..Provenance::default() };
        let stack_name = format!("{}-{}", self.owner.namespace, self.owner.name);
        let record =
            self.record_secrets.open_for(&stack_name, &object.uid().unwrap_or_default(), fresh).await?;
        let record = writer.run.record.get_or_init(|| record);
        let environment = async |login: Option<CredentialsSecret>| {
            let cloud = self.log_in(login.as_ref()).await.map_err(login_failed)?;
            let mut usual = self.environment(&Guest::default(), record, &writer.run, cloud);
            usual.guests.run_timeout = run_timeout(&object.spec.run);
            let (namespace, stack_name) = (self.owner.namespace.clone(), stack_name.clone());
            Ok::<_, Failure>(RunEnvironment {
                namespace,
                stack_name,
                attempt: attempt(object).to_owned(),
                ..usual
            })
        };
        if cancel::is_due(object, record) {
            let login = inputs.as_ref().ok().and_then(|inputs| inputs.login.clone());
            cancel::cancel_runs(&self.operator, object, environment(login).await?).await?;
        }
        if object.metadata.deletion_timestamp.is_some() {
            if self.is_being_uninstalled().await? {
                return self.retain(&object.metadata).await.map(|()| None);
            }
            if record.exists() {
                let work = async {
                    // Broken credentials must not close the way out of a deletion that is blocked.
                    let login =
                        if attempt(object).starts_with(SKIP_DELETE_ACTIONS) { None } else { inputs?.login };
                    engine::destroy(environment(login).await?, &Default::default()).await
                };
                if run_until_superseded(record, work, superseded).await?.is_none() {
                    return Ok(None);
                }
                record.erase().await?;
            }
            self.stop_consuming().await?;
            return self.set_finalizer(&object.metadata, false).await.map(|_| None);
        }
        let mut inputs = inputs?;
        let values = std::mem::take(&mut inputs.source_values);
        values.check(&record.head(), &inputs.revision)?;
        let work = async {
            let environment = environment(inputs.login.take()).await?;
            let request = inputs.request(object).await?;
            if !self.set_finalizer(&object.metadata, true).await? {
                return Err(Failure::new(Reason::KubernetesError, "the SoftwareDeployment is being deleted"));
            }
            self.begin_consuming(record, &values).await?;
            engine::apply(environment, &request).await?;
            self.finish_consuming(record, &values).await
        };
        let applied = run_until_superseded(record, work, superseded).await?;
        Ok(applied.map(|()| status::succeeded(writer.state().as_ref())))
    }

    /// What status may not show of a run goes in a Secret that workloads can read.
    async fn keep_outputs(
        &self,
        object: &SoftwareDeployment,
        writer: &DeploymentStatusWriter<'_>,
    ) -> Result<(), Failure> {
        let had_secret =
            object.status.as_ref().is_some_and(|it| it.sensitive || !it.withheld_outputs.is_empty());
        let state = writer.state().filter(|state| state.hides_anything() || had_secret);
        let reference =
            store::outputs::reference_to(object).filter(|_| object.metadata.deletion_timestamp.is_none());
        let Some((state, reference)) = state.zip(reference) else { return Ok(()) };
        let values = if state.hides_anything() { state.attributes() } else { Default::default() };
        let name = store::name_with_suffix(&self.owner.name, "-run");
        store::outputs::write(&self.operator.client, &self.owner, Some(reference), &name, &values).await
    }
}
