//! What the reconcilers of all kinds share.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kube::api::ObjectMeta;
use kube::core::NamespaceResourceScope;
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::Operator;
use super::index::metadata_fingerprint;
use super::tasks::ChangeNotifier;
use crate::api::{Guest, SHARD_LABEL};
use crate::engine::{Failure, Progress, Reason, RecordHandle, RunEnvironment};
use crate::error::Error;
use crate::inputs::{CredentialsSecret, SourceReader, SourceValues};
use crate::openstack::Cloud;
use crate::software::GuestAccess;
use crate::store::inputs::{ConsumedOutputs, InputsSecret};
use crate::store::{self, Owner, RecordSecrets, finalizer, kubernetes_failure};

/// A run that ends sooner than this writes its status once.
pub const FIRST_WRITE: Duration = Duration::from_millis(400);
pub const BETWEEN_WRITES: Duration = Duration::from_secs(1);

/// The reconciler of one object of the kind `K`. `S` is what that kind keeps from one run to the next.
pub struct Reconciler<K, S = ()> {
    pub operator: Arc<Operator>,
    pub owner: Owner,
    pub api: Api<K>,
    pub record_secrets: RecordSecrets,
    pub state: S,
}

/// What one run shares with the writer of its status.
#[derive(Default)]
pub struct CurrentRun {
    pub progress: Arc<Progress>,
    pub record: OnceLock<Arc<RecordHandle>>,
    /// Held during a status write.
    pub status_lock: tokio::sync::Mutex<()>,
}

impl<K, S: Default> Reconciler<K, S>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    pub fn new(operator: Arc<Operator>, owner: Owner) -> Self {
        let api = Api::namespaced(operator.client.clone(), &owner.namespace);
        let record_secrets = RecordSecrets::new(operator.client.clone(), owner.clone());
        Self { operator, owner, api, record_secrets, state: S::default() }
    }

    /// The object as it is now, unless it is gone or another shard's.
    pub async fn get(&self) -> Result<Option<K>, Failure> {
        let found = store::get::<K>(&self.operator.client, &self.owner.namespace, &self.owner.name).await;
        let found =
            found.map_err(|error| kubernetes_failure(format!("reading the {}", K::kind(&())), &error))?;
        Ok(found.filter(|object| object.labels().get(SHARD_LABEL) == self.operator.config.shard.as_ref()))
    }

    /// A change of whatever it reads notifies this object's task.
    pub fn reader(&self) -> SourceReader<'_> {
        SourceReader::new(&self.operator.client, &self.owner).following(&self.operator.tasks)
    }

    /// Returns whether the finalizer is on, which it cannot be made on an object that is being deleted.
    pub async fn set_finalizer(&self, metadata: &ObjectMeta, on: bool) -> Result<bool, Failure> {
        let step = if on { "adding the finalizer" } else { "removing the finalizer" };
        finalizer::set(&self.api, metadata, on).await.map_err(|error| kubernetes_failure(step, &error))
    }

    /// Whether the kind's CRD is being deleted. That deletes every object, and nobody means it to empty the cloud.
    ///
    /// Discovery shows it as a kind that cannot be created, and needs no right to read CRDs.
    pub async fn is_being_uninstalled(&self) -> Result<bool, Failure> {
        let listed = self.operator.client.list_api_group_resources(&K::api_version(&())).await;
        let listed =
            listed.map_err(|error| kubernetes_failure("asking whether the CRD is being deleted", &error))?;
        let kind = listed.resources.iter().find(|it| it.name == K::plural(&()));
        Ok(kind.is_none_or(|it| !it.verbs.iter().any(|verb| verb == "create")))
    }

    /// Lets a deleted object go, and leaves its record for a later one of the same name.
    pub async fn retain(&self, metadata: &ObjectMeta) -> Result<(), Failure> {
        self.record_secrets.protect(false).await?;
        self.set_finalizer(metadata, false).await?;
        tracing::info!("deleted, and its record is kept");
        Ok(())
    }

    pub async fn log_in(&self, login: Option<&CredentialsSecret>) -> Result<Option<Cloud>, Error> {
        let Some(login) = login else { return Ok(None) };
        self.operator.clouds.login(&login.credentials).await.map(Some)
    }

    /// What a run works with, as far as the kinds agree on it.
    pub fn environment(
        &self,
        guest: &Guest,
        record: &Arc<RecordHandle>,
        run: &CurrentRun,
        cloud: Option<Cloud>,
    ) -> RunEnvironment {
        let config = &self.operator.config;
        let guests = GuestAccess {
            labels: self.owner.labels("mailbox"),
            transport: guest.transport,
            url: guest.url.clone().or_else(|| config.guest_url.clone()),
            ca_certificate: config.guest_ca.clone(),
            addresses: config.cloud.addresses.clone(),
            followers: self.operator.followers.clone(),
            ..GuestAccess::new(self.operator.mailboxes.clone(), &self.owner.namespace)
        };
        let usual = RunEnvironment::new(record.clone(), run.progress.clone(), cloud, guests);
        RunEnvironment { settle: config.settle, ..usual }
    }

    fn inputs_secret(&self) -> InputsSecret<'_> {
        InputsSecret::new(&self.operator.client, &self.owner)
    }

    /// Stores what the object takes from its sources, before anything is built on that.
    pub async fn begin_consuming(&self, record: &RecordHandle, values: &SourceValues) -> Result<(), Failure> {
        record.edit_head(|head| head.provenance.add(&values.given));
        if values.consumed.producers.is_empty() {
            return Ok(());
        }
        self.inputs_secret().add(&values.consumed).await
    }

    /// Once the revision is applied, nothing rests on earlier sources any more.
    pub async fn finish_consuming(
        &self,
        record: &RecordHandle,
        values: &SourceValues,
    ) -> Result<(), Failure> {
        record.edit_head(|head| head.provenance.given.clone_from(&values.given));
        if values.consumed.producers.is_empty() && !self.operator.index.has_inputs_secret(&self.owner) {
            return Ok(());
        }
        record.flush().await;
        self.inputs_secret().replace(&values.consumed).await
    }

    /// For an object that has nothing left in the cloud.
    pub async fn stop_consuming(&self) -> Result<(), Failure> {
        self.inputs_secret().replace(&ConsumedOutputs::default()).await
    }
}

impl CurrentRun {
    /// Does the work while `updates`, which never ends, writes status. A write that is under way is seen
    /// through: if it were dropped, it could land after the last one and stay.
    pub fn with_status_updates<T>(
        &self,
        work: impl Future<Output = T>,
        updates: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        // Each async layer keeps room for its own copy of a future that is passed on, so it is boxed first.
        let work = Box::pin(work);
        let work = async {
            let result = work.await;
            drop(self.status_lock.lock().await);
            result
        };
        async {
            tokio::select! {
                biased;
                result = work => result,
                never = updates => never,
            }
        }
    }
}

/// A text that changes with anything that a run depends on. `inputs` are the revision and the login. A failed call to
/// Kubernetes says nothing of those, and is an error.
pub fn fingerprint(
    metadata: &ObjectMeta,
    inputs: Result<(&String, &Option<CredentialsSecret>), &Failure>,
) -> Result<String, Failure> {
    let content = match inputs {
        Ok((revision, login)) => format!("{revision} {:?}", login.as_ref().map(|login| &login.digest)),
        Err(failure) if failure.reason == Reason::KubernetesError => return Err(failure.clone()),
        Err(failure) => failure.message.clone(),
    };
    Ok(format!("{} {content}", metadata_fingerprint(metadata)))
}

/// Returns once `current`, which reads the object's fingerprint, gives another or none. The guests' work goes on regardless.
pub async fn until_changed<F>(fingerprint: &str, notifier: &ChangeNotifier, current: impl Fn() -> F)
where
    F: Future<Output = Result<Option<String>, Failure>>,
{
    loop {
        let notification = notifier.take_notification().await;
        match current().await {
            Ok(Some(now)) if now == fingerprint => notification.handled(),
            Ok(_) => return,
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

pub fn login_failed(error: Error) -> Failure {
    Failure::new(Reason::LoginFailed, error.to_string())
}

/// Does the work unless `stop` comes first. Either way, what it has put in the record is stored.
pub fn run_until_superseded<T>(
    record: &RecordHandle,
    work: impl Future<Output = Result<T, Failure>>,
    stop: impl Future<Output = ()>,
) -> impl Future<Output = Result<Option<T>, Failure>> {
    // They are boxed for the same reason as in `with_status_updates`.
    let (work, stop) = (Box::pin(work), Box::pin(stop));
    let raced = async {
        tokio::select! {
            biased;
            result = work => result.map(Some),
            () = stop => Ok(None),
        }
    };
    async { record.with_write_behind(raced).await? }
}
