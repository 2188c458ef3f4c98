//! Deleting a Stack.

use std::sync::Arc;

use kube::ResourceExt;
use kube::api::{ObjectMeta, Patch, PatchParams};

use super::status::StackStatusWriter;
use super::{StackReconciler, protection};
use crate::api::{Stack, StackDeletionPolicy, UNRECORDED_ANNOTATION};
use crate::controller::conditions::ObjectState;
use crate::controller::index::{CONSUMERS_FOLLOW, is_recent};
use crate::controller::reconciler::{login_failed, run_until_superseded};
use crate::engine::{self, DeleteRequest, Failure, Reason, RecordHandle};
use crate::inputs::{SourceReader, StackInputs, releases_of};
use crate::store::{Owner, finalizer, kubernetes_failure};

/// Set to the Stack's UID before its record is erased, so that after a crash the record does not seem lost.
const EMPTIED_ANNOTATION: &str = "hotplate.dev/emptied";

impl StackReconciler {
    /// `None` when the Stack is gone, or has changed.
    pub(super) async fn delete(
        &self,
        stack: &Stack,
        inputs: Result<StackInputs, Failure>,
        writer: &StackStatusWriter<'_>,
        superseded: impl Future<Output = ()>,
    ) -> Result<Option<ObjectState>, Failure> {
        if stack.spec.deletion_protection {
            return Err(protection::refusal());
        }
        // Without the finalizer it was never applied, and only its protection kept it.
        if !finalizer::is_on(&stack.metadata) {
            return Ok(None);
        }
        if stack.spec.deletion_policy == StackDeletionPolicy::Retain {
            self.finish_releases(stack, writer).await?;
            return self.retain(&stack.metadata).await.map(|()| None);
        }
        // Opening the record comes first, which gives discovery time to learn of a CRD that is being deleted.
        let record = self.open(stack, Default::default(), &writer.run).await;
        if self.is_being_uninstalled().await? {
            return self.retain(&stack.metadata).await.map(|()| None);
        }
        let (record, mut metadata) = (record?, stack.metadata.clone());
        if Self::owns(stack, &record) {
            if record.exists()
                && !is_emptied(stack)
                && let Some(waiting) = self.wait_for_consumers(stack, writer)
            {
                return Ok(Some(waiting));
            }
            let destroy = self.destroy(stack, inputs, &record, writer);
            if run_until_superseded(&record, destroy, superseded).await?.is_none() {
                return Ok(None);
            }
            writer.show_deployments(usize::MAX).await;
            if record.exists() {
                metadata = self.mark_emptied(stack).await?;
                record.erase().await?;
            }
            self.stop_consuming().await?;
        }
        self.set_finalizer(&metadata, false).await?;
        tracing::info!("deleted");
        Ok(None)
    }

    async fn destroy(
        &self,
        stack: &Stack,
        inputs: Result<StackInputs, Failure>,
        record: &Arc<RecordHandle>,
        writer: &StackStatusWriter<'_>,
    ) -> Result<(), Failure> {
        let unchecked = stack.spec.cloud.is_some()
            && Some(&record.head().owner) != stack.metadata.uid.as_ref()
            && stack.annotations().get(UNRECORDED_ANNOTATION).is_none_or(|choice| choice != "Ignore")
            && !is_emptied(stack);
        let log_in = async { self.log_in(inputs?.login.as_ref()).await.map_err(login_failed) };
        let cloud = match log_in.await {
            Ok(cloud) => cloud,
            Err(failure) if engine::reaches_cloud(record) => return Err(failure),
            Err(failure) if unchecked => {
                let message = format!(
                    "{failure}. The record is missing or may be old, so the cloud must be searched for this \
                     Stack's resources; to leave any there, annotate with {UNRECORDED_ANNOTATION}=Ignore"
                );
                return Err(Failure { message, ..failure });
            }
            // Credentials that are broken or gone must not hold a Stack that has nothing in the cloud.
            Err(_) => None,
        };
        let look_for_unrecorded = match cloud.as_ref().filter(|_| unchecked) {
            Some(cloud) => !self.has_same_name_at(stack, &cloud.scope()).await?,
            None => false,
        };
        let reader = SourceReader::new(&self.operator.client, &self.owner);
        let spec = StackInputs::for_deletion(reader, stack).await?;
        let deletion = DeleteRequest { spec, look_for_unrecorded, releases: releases_of(&stack.spec) };
        engine::destroy(self.stack_environment(stack, record, &writer.run, cloud), &deletion).await
    }

    /// Retain is the way out for a record that cannot be read, so that stops only a Stack which has releases.
    async fn finish_releases(&self, stack: &Stack, writer: &StackStatusWriter<'_>) -> Result<(), Failure> {
        let record = match self.record_secrets.open(&stack.stack_name()).await {
            Ok(record) if record.exists() && Self::owns(stack, &record) => record,
            Err(error) if !stack.spec.releases.is_empty() => return Err(error.into()),
            _ => return Ok(()),
        };
        let environment = self.stack_environment(stack, &record, &writer.run, None);
        record.with_write_behind(engine::finish_releases(environment, &releases_of(&stack.spec))).await?
    }

    /// Returns the Stack's metadata as it is afterwards.
    async fn mark_emptied(&self, stack: &Stack) -> Result<ObjectMeta, Failure> {
        if stack.spec.cloud.is_none() {
            return Ok(stack.metadata.clone());
        }
        let uid = stack.uid();
        let patch = serde_json::json!({"metadata": {"uid": uid, "annotations": {EMPTIED_ANNOTATION: uid}}});
        let patched =
            self.api.patch_metadata(&self.owner.name, &PatchParams::default(), &Patch::Merge(patch)).await;
        patched
            .map(|stack| stack.metadata)
            .map_err(|error| kubernetes_failure("annotating the Stack", &error))
    }

    /// Their resources sit on this Stack's, as a server does on a network. The watch tells when one stops.
    fn wait_for_consumers(&self, stack: &Stack, writer: &StackStatusWriter<'_>) -> Option<ObjectState> {
        let is_just_deleted = is_recent(stack.metadata.deletion_timestamp.as_ref()?.0);
        let deletion_blockers = self.operator.index.deletion_blockers(&self.owner);
        if deletion_blockers.is_empty() {
            return None;
        }
        let name = |(Owner { kind, name, .. }, _): &(Owner, bool)| format!("the {} {name}", kind.name());
        let names = deletion_blockers.iter().map(name).collect::<Vec<_>>().join(", ");
        let waiting =
            ObjectState::Deleting(format!("waiting for what uses this Stack to be deleted: {names}"));
        if deletion_blockers.iter().all(|(_, going)| *going) {
            return Some(waiting);
        }
        if is_just_deleted {
            writer.run.progress.requeue_after(CONSUMERS_FOLLOW);
            return Some(waiting);
        }
        let message = format!(
            "nothing is deleted while this Stack is used by {names}. Delete each or apply it without the \
             reference, or set deletionPolicy: Retain here to leave the resources"
        );
        Some(ObjectState::Failed(Failure::new(Reason::DeleteBlocked, message)))
    }
}

fn is_emptied(stack: &Stack) -> bool {
    stack.annotations().get(EMPTIED_ANNOTATION).is_some_and(|uid| Some(uid) == stack.metadata.uid.as_ref())
}
