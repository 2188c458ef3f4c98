//! Writes a group's status and the views of its members, during and after one rollout.

use kube::ResourceExt;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::summary::{Server, group_state, servers, totals};
use crate::api::{
    MemberState, MemberStatus, RECONCILE_ANNOTATION, SoftwareDeploymentGroup, SoftwareDeploymentGroupStatus,
};
use crate::controller::Operator;
use crate::controller::conditions::{ObjectState, shorten, status_failure, write_status};
use crate::controller::deployment::{VIEW_WRITES, ViewContent, Views, saved_state};
use crate::controller::index::resource_of;
use crate::controller::reconciler::{BETWEEN_WRITES, CurrentRun, FIRST_WRITE};
use crate::engine::{Failure, MemberReport, ProgressReport, Reason, RolloutReport};
use crate::inputs::GroupInputs;
use crate::resources::deployment::DeploymentState;
use crate::store::OwnerKind;

const MOST_MEMBERS: usize = 200;
const MOST_WARNINGS: usize = 10;
const MEMBER_MESSAGE: usize = 700;

pub struct GroupStatusWriter<'a> {
    operator: &'a Operator,
    object: &'a SoftwareDeploymentGroup,
    pub run: CurrentRun,
    views: Views,
    awaited: Option<String>,
    unread_stack: Option<String>,
    /// Why the config or the inputs cannot be read.
    fault: Option<Failure>,
    warnings: Vec<String>,
    /// As the API server has it.
    written: Mutex<SoftwareDeploymentGroupStatus>,
}

impl<'a> GroupStatusWriter<'a> {
    pub fn new(
        operator: &'a Operator,
        object: &'a SoftwareDeploymentGroup,
        inputs: Option<&GroupInputs>,
    ) -> Self {
        Self {
            operator,
            object,
            run: CurrentRun::default(),
            awaited: inputs.and_then(|inputs| inputs.awaited.clone()),
            unread_stack: inputs.and_then(|inputs| inputs.unread_stack.clone()),
            fault: inputs.and_then(|inputs| inputs.job.as_ref()?.as_ref().err().cloned()),
            views: Views::new(operator.client.clone(), OwnerKind::Group, object),
            warnings: inputs
                .into_iter()
                .flat_map(|inputs| &inputs.warnings)
                .take(MOST_WARNINGS)
                .cloned()
                .collect(),
            written: Mutex::new(object.status.clone().unwrap_or_default()),
        }
    }

    /// Whether the status is about the present spec.
    pub fn is_observed(&self) -> bool {
        self.written.lock().observed_generation == self.object.metadata.generation
    }

    pub fn is_complete(&self) -> bool {
        self.run.progress.read(|progress| progress.rollout.as_ref().is_some_and(RolloutReport::is_complete))
    }

    pub fn left_overdue_run(&self) -> bool {
        self.run.progress.read(|progress| progress.rollout.as_ref().is_some_and(|it| it.has_left_overdue))
    }

    fn saved(&self, server: Server<'_>) -> Option<DeploymentState> {
        let namespace = self.object.metadata.namespace.as_deref().unwrap_or_default();
        let (path, mailboxes) = (&server.report.path, &self.operator.mailboxes);
        self.run.record.get()?.read(|entries| saved_state(entries.at(path).next()?, namespace, mailboxes))
    }

    /// `None` until the rollout has begun.
    pub fn state(&self) -> Option<ObjectState> {
        let (is_suspended, is_deleting) =
            (self.object.spec.suspend, self.object.metadata.deletion_timestamp.is_some());
        let state = self.run.progress.read(|progress| {
            let state_of = |server: Server<'_>| server.state(progress, self.saved(server).as_ref());
            Some(group_state(progress.rollout.as_ref()?, is_suspended, is_deleting, state_of))
        })?;
        if let Some(fault) = &self.fault {
            return Some(ObjectState::Failed(fault.clone()));
        }
        Some(match (state, &self.unread_stack, &self.awaited) {
            (ObjectState::Ready(_), Some(why), _) => {
                ObjectState::Failed(Failure::new(Reason::RecordUnusable, why.clone()))
            }
            (ObjectState::Ready(_), _, Some(stack)) => {
                ObjectState::Progressing(format!("waiting for the Stack {stack} to be made"))
            }
            (state, ..) => state,
        })
    }

    /// Keeps the status current while the rollout goes on. Never returns.
    pub async fn follow<T>(&self) -> T {
        sleep(FIRST_WRITE).await;
        loop {
            let starting = (!self.is_observed()).then(|| ObjectState::Progressing("starting".to_owned()));
            let mut is_current = true;
            if let Some(state) = self.state().or(starting) {
                let written = self.write(&state).await.inspect_err(|failure| tracing::warn!("{failure}"));
                is_current = written.is_ok() && self.show_members(VIEW_WRITES).await;
            }
            sleep(BETWEEN_WRITES).await;
            if is_current {
                self.run.progress.changed().await;
            }
        }
    }

    pub async fn conclude(&self, state: &ObjectState) -> Result<(), Failure> {
        self.run.progress.read(|report| {
            self.operator.metrics.reconciled(OwnerKind::Group.name(), &state.reason(), report)
        });
        self.write(state).await
    }

    /// See [`Views::sync`].
    pub async fn show_members(&self, most_writes: usize) -> bool {
        let listed = self.run.progress.read(|progress| {
            let mut all: Vec<Server> = servers(progress.rollout.as_ref()?).collect();
            // Those that only wait, or are done, come last.
            all.sort_by_key(|server| server.member_state() >= MemberState::Pending);
            Some(all.into_iter().map(|server| (server.report.clone(), server.is_leaving)).collect::<Vec<_>>())
        });
        let Some(listed) = listed else { return true };
        let view = |(report, is_leaving): (MemberReport, bool)| {
            let server = Server { report: &report, is_leaving };
            let saved = self.saved(server);
            let state = self.run.progress.read(|progress| server.state(progress, saved.as_ref()));
            (report.name, ViewContent { state, saved })
        };
        self.views.sync(listed.into_iter().map(view), most_writes).await
    }

    fn members(&self, progress: &ProgressReport) -> Vec<MemberStatus> {
        let mut all: Vec<Server> = progress.rollout.iter().flat_map(servers).collect();
        all.sort_by_key(|server| server.member_state());
        let status = |server: Server<'_>| {
            let (saved, state) = (self.saved(server), server.member_state());
            let message = shorten(server.state(progress, saved.as_ref()).message(), MEMBER_MESSAGE);
            let DeploymentState { run, agent_version, .. } = saved.unwrap_or_default();
            let (run, message) = (
                run.map(|run| run.number.cast_signed()),
                Some(message).filter(|_| state != MemberState::Succeeded),
            );
            MemberStatus { name: server.report.name.clone(), state, run, agent_version, message }
        };
        all.into_iter().take(MOST_MEMBERS).map(status).collect()
    }

    async fn write(&self, state: &ObjectState) -> Result<(), Failure> {
        let _writing = self.run.status_lock.lock().await;
        let (before, generation) =
            (self.written.lock().clone(), self.object.metadata.generation.unwrap_or_default());
        let status = self.run.progress.read(|progress| SoftwareDeploymentGroupStatus {
            observed_generation: Some(generation),
            last_handled_reconcile: self.object.annotations().get(RECONCILE_ANNOTATION).cloned(),
            conditions: state.conditions(&before.conditions, generation),
            totals: progress.rollout.as_ref().map(totals),
            members: self.members(progress),
            warnings: self.warnings.clone(),
            has_null_or_big_integer: crate::api::has_null_or_big_integer(&self.object.spec.run.input_values),
        });
        if status == before {
            return Ok(());
        }
        let (client, events) = (&self.operator.client, &self.operator.events);
        write_status(client, &resource_of(OwnerKind::Group), &self.object.metadata, &status)
            .await
            .map_err(status_failure)?;
        events.publish_state_change(self.object, &before.conditions, state);
        let new = status.warnings.iter().filter(|warning| !before.warnings.contains(warning));
        new.for_each(|warning| events.publish(self.object, true, "NoServers", warning));
        *self.written.lock() = status;
        Ok(())
    }
}
