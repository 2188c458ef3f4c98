//! A SoftwareDeployment's status, for standalone ones and views alike.

use kube::api::ObjectMeta;
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::api::{Condition, RunStatus, SoftwareDeployment, SoftwareDeploymentStatus};
use crate::controller::Operator;
use crate::controller::conditions::{ObjectState, status_failure, write_status};
use crate::controller::index::resource_of;
use crate::controller::reconciler::{BETWEEN_WRITES, CurrentRun, FIRST_WRITE};
use crate::engine::Failure;
use crate::record::Entry;
use crate::resources::deployment;
use crate::software::{MailboxAddress, Mailboxes, tail};
use crate::store::OwnerKind;

const SHOWN_LOG: usize = 4 << 10;
const SHOWN_OUTPUTS: usize = 32 << 10;

pub fn succeeded(saved: Option<&deployment::DeploymentState>) -> ObjectState {
    ObjectState::Ready(match saved.and_then(|saved| saved.run.as_ref()) {
        Some(run) if run.phase == deployment::RunPhase::Succeeded => {
            format!("run {} ({}) succeeded", run.number, run.action)
        }
        _ => "none of its actions is due".to_owned(),
    })
}

/// What a deployment has saved, with the version that its server's agent has now.
pub fn saved_state(
    entry: &Entry,
    namespace: &str,
    mailboxes: &Mailboxes,
) -> Option<deployment::DeploymentState> {
    let mut state = deployment::DeploymentState::within(&entry.data)?;
    let at = state.target.mailbox.clone().map(|id| MailboxAddress { namespace: namespace.to_owned(), id });
    state.agent_version = at.and_then(|at| mailboxes.changed_agent(&at)).or(state.agent_version);
    Some(state)
}

/// Nothing of a sensitive run gets past this but its exit status, the names of its outputs, and those that its config declares
/// not to be sensitive.
pub fn settle(
    generation: i64,
    before: &[Condition],
    state: &ObjectState,
    saved: Option<&deployment::DeploymentState>,
) -> SoftwareDeploymentStatus {
    let mut status = SoftwareDeploymentStatus {
        observed_generation: Some(generation),
        conditions: state.conditions(before, generation),
        ..SoftwareDeploymentStatus::default()
    };
    let Some(saved) = saved else { return status };
    status.server_id = Some(saved.target.server_id.clone());
    status.sensitive = saved.sensitive;
    status.transport.clone_from(&saved.transport);
    status.agent_version.clone_from(&saved.agent_version);
    let mut room = SHOWN_OUTPUTS;
    // The API server would drop a null, and the status would then never look written.
    for (name, value) in saved.outputs.iter().filter(|(_, value)| !value.is_null()) {
        match room.checked_sub(value.to_string().len()).filter(|_| !saved.hides(name)) {
            Some(left) => {
                room = left;
                status.outputs.insert(name.clone(), value.clone());
            }
            None => status.withheld_outputs.push(name.clone()),
        }
    }
    if let Some(run) = &saved.run {
        let shown =
            |log: &Option<String>| log.as_ref().filter(|_| !saved.sensitive).map(|log| tail(log, SHOWN_LOG));
        status.stdout = shown(&run.report.stdout);
        status.stderr = shown(&run.report.stderr);
        status.run = Some(run.into());
        status.status_code = run.report.status_code;
    }
    status
}

pub async fn write(
    client: &Client,
    object: &ObjectMeta,
    status: &SoftwareDeploymentStatus,
) -> Result<(), Failure> {
    write_status(client, &resource_of(OwnerKind::Deployment), object, status).await.map_err(status_failure)
}

/// Writes a standalone deployment's status during and after one run.
pub struct DeploymentStatusWriter<'a> {
    operator: &'a Operator,

    pub run: CurrentRun,
    /// With the status that the API server has.
    object: Mutex<SoftwareDeployment>,
}

impl<'a> DeploymentStatusWriter<'a> {
    pub fn new(operator: &'a Operator, object: &SoftwareDeployment) -> Self {
        Self { operator, run: CurrentRun::default(), object: Mutex::new(object.clone()) }
    }

    /// What the deployment has saved. While its server is being replaced, that of the new one.
    pub fn state(&self) -> Option<deployment::DeploymentState> {
        let (name, record) = (self.object.lock().name_any(), self.run.record.get()?);
        let head = record.head();
        record
            .read(|entries| saved_state(entries.at(&name).next()?, &head.namespace, &self.operator.mailboxes))
    }

    /// Whether the status has the verdict on the latest run, and that run has not moved since.
    pub fn is_current(&self) -> bool {
        let run = self.state().and_then(|state| state.run.as_ref().map(RunStatus::from));
        let object = self.object.lock();
        let Some(status) = &object.status else { return false };
        let ready = Condition::find(&status.conditions, "Ready");
        status.observed_generation == object.metadata.generation
            && (status.run == run || self.run.record.get().is_none())
            && ready.is_some_and(|ready| {
                ["Succeeded", "ResourceFailed", "Timeout"].contains(&ready.reason.as_str())
            })
    }

    /// Keeps the status current while the run goes on. Never returns.
    pub async fn follow<T>(&self) -> T {
        let deleting = self.object.lock().metadata.deletion_timestamp.is_some();
        sleep(FIRST_WRITE).await;
        loop {
            let (failure, waiting) =
                self.run.progress.read(|report| (report.failure(), report.waiting_for()));
            let state = match (failure, waiting) {
                (Some(failure), _) => Some(ObjectState::Failed(failure)),
                (None, waiting) if deleting => waiting.map(ObjectState::Deleting),
                (None, _) if self.is_current() => None,
                (None, waiting) => {
                    Some(ObjectState::Progressing(waiting.unwrap_or_else(|| "starting".to_owned())))
                }
            };
            let written = match state {
                Some(state) => self.publish(&state).await.inspect_err(|failure| tracing::warn!("{failure}")),
                None => Ok(()),
            };
            sleep(BETWEEN_WRITES).await;
            if written.is_ok() {
                self.run.progress.changed().await;
            }
        }
    }

    pub async fn conclude(&self, state: &ObjectState) -> Result<(), Failure> {
        self.run
            .progress
            .read(|report| self.operator.metrics.reconciled("SoftwareDeployment", &state.reason(), report));
        self.publish(state).await
    }

    async fn publish(&self, state: &ObjectState) -> Result<(), Failure> {
        let _writing = self.run.status_lock.lock().await;
        let object = self.object.lock().clone();
        // The engine names the resource, which here is the object itself.
        let own = |message: &str| message.replacen(&format!("{}: ", object.name_any()), "", 1);
        let state = match state {
            ObjectState::Progressing(message) => ObjectState::Progressing(own(message)),
            ObjectState::Deleting(message) => ObjectState::Deleting(own(message)),
            ObjectState::Failed(failure) => {
                ObjectState::Failed(Failure::new(failure.reason, own(&failure.message)))
            }
            other => other.clone(),
        };
        let before = object.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let generation = object.metadata.generation.unwrap_or_default();
        let mut status = settle(generation, before, &state, self.state().as_ref());
        status.has_null_or_big_integer = crate::api::has_null_or_big_integer(&object.spec.run.input_values);
        if object.status.as_ref() != Some(&status) {
            write(&self.operator.client, &object.metadata, &status).await?;
            self.operator.events.publish_state_change(&object, before, &state);
            self.object.lock().status = Some(status);
        }
        Ok(())
    }
}
