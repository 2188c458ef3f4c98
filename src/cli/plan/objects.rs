//! The objects of the manifests, and the way to what the cluster and the cloud have for them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::api::{SoftwareConfig, SoftwareDeployment, SoftwareDeploymentGroup, Stack};
use crate::cli::cluster::{self, ClusterArgs};
use crate::cli::manifest::{KINDS, Object};
use crate::engine::{Failure, Progress, Reason, RecordHandle, RunEnvironment};
use crate::inputs::{ClusterNeighbours, CredentialsSecret, Forecasts, Overrides, SourceReader};
use crate::openstack::{Cloud, Clouds, Options};
use crate::resources::Registry;
use crate::software::GuestAccess;
use crate::store::{self, Owner, OwnerKind, PART_LABEL};

/// By namespace.
pub type AllForecasts = BTreeMap<String, Forecasts>;

/// Each object has its namespace.
pub struct Objects {
    pub client: Client,
    /// Its answers have `managedFields`.
    pub unpruned: Client,
    clouds: Clouds,
    pub stacks: Vec<Stack>,
    pub configs: Vec<SoftwareConfig>,
    pub deployments: Vec<SoftwareDeployment>,
    pub groups: Vec<SoftwareDeploymentGroup>,
    pub overrides: Overrides,
}

impl Objects {
    pub async fn new(manifest: &[Object], target: &ClusterArgs) -> Result<Self> {
        if manifest.iter().all(|object| !KINDS.contains(&object.kind.as_str())) {
            bail!("the manifest has no Stack, SoftwareConfig, SoftwareDeployment or SoftwareDeploymentGroup");
        }
        let (client, unpruned) = target.connect_with_unpruned().await?;
        // Of two with one name the later counts, as it does for kubectl.
        let mut by_key = IndexMap::new();
        for object in manifest {
            let namespace =
                object.body["metadata"]["namespace"].as_str().unwrap_or(client.default_namespace());
            let namespace = cluster::object_name(namespace).map_err(|why| object.fault(why))?;
            if let Some(asked) = target.namespace.as_ref().filter(|asked| **asked != namespace) {
                return Err(object.fault(format_args!("its namespace is {namespace}, but -n says {asked}")));
            }
            by_key.insert([object.kind.clone(), namespace, object.name.clone()], object);
        }
        let (stacks, configs, deployments, groups, overrides) = Default::default();
        let clouds = Clouds::new(Options::default(), Registry::global().services());
        let mut objects = Self { client, unpruned, clouds, stacks, configs, deployments, groups, overrides };
        for (key, object) in by_key {
            objects.add(key, object).await?;
        }
        // A view runs nothing.
        objects.deployments.retain(|deployment| deployment.spec.managed_by.is_none());
        Ok(objects)
    }

    async fn add(&mut self, key: [String; 3], object: &Object) -> Result<()> {
        fn placed<K: Resource + DeserializeOwned>(object: &Object, namespace: &str) -> Result<K> {
            let mut typed: K = object.typed()?;
            typed.meta_mut().namespace = Some(namespace.to_owned());
            Ok(typed)
        }
        let namespace = key[1].as_str();
        match object.kind.as_str() {
            "Stack" => self.stacks.push(placed(object, namespace)?),
            "SoftwareDeployment" => self.deployments.push(placed(object, namespace)?),
            "SoftwareDeploymentGroup" => self.groups.push(placed(object, namespace)?),
            "SoftwareConfig" => {
                let config: SoftwareConfig = placed(object, namespace)?;
                self.overrides.insert(key, json!(config));
                self.configs.push(config);
            }
            kind => {
                let mut stored = object.stored()?;
                if kind == "Secret" {
                    // It is part of the revision, and applying the manifest keeps it.
                    let secrets: Api<Secret> = Api::namespaced(self.client.clone(), namespace);
                    let live = secrets.get_metadata_opt(&object.name).await;
                    let live =
                        live.map_err(cluster::failed(format!("reading the Secret {}", object.name)))?;
                    stored["metadata"]["uid"] = live.and_then(|live| live.uid()).into();
                }
                self.overrides.insert(key, stored);
            }
        }
        Ok(())
    }

    /// The cluster's object of this kind and name.
    pub async fn live<K>(&self, wanted: &K) -> Result<Option<K>>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + DeserializeOwned,
    {
        let (namespace, name) = (wanted.namespace().unwrap_or_default(), wanted.name_any());
        let found = store::get(&self.client, &namespace, &name).await;
        found.map_err(cluster::failed(format!("reading the {} {namespace}/{name}", K::kind(&()))))
    }

    /// Reads the sources as they will be once the manifest is applied.
    pub fn reader<'a>(&'a self, owner: &'a Owner, forecasts: &'a AllForecasts) -> SourceReader<'a> {
        let reader = SourceReader::new(&self.client, owner).with(&self.overrides);
        match forecasts.get(&owner.namespace) {
            Some(forecasts) => reader.expecting(forecasts),
            None => reader,
        }
    }

    pub async fn log_in(&self, login: Option<CredentialsSecret>) -> Result<Option<Cloud>, Failure> {
        let Some(login) = login else { return Ok(None) };
        let cloud = self.clouds.login(&login.credentials).await;
        cloud
            .map(Some)
            .map_err(|error| Failure::new(Reason::LoginFailed, format!("logging in to the cloud: {error}")))
    }

    pub fn environment(
        &self,
        owner: &Owner,
        record: Arc<RecordHandle>,
        cloud: Option<Cloud>,
    ) -> RunEnvironment {
        let guests = GuestAccess {
            // Only the operator knows whether it has one. No URL is made here.
            url: Some(String::new()),
            ..GuestAccess::new(store::mailbox::open(self.client.clone()), &owner.namespace)
        };
        let environment = RunEnvironment::new(record, Arc::new(Progress::default()), cloud, guests);
        let neighbours = ClusterNeighbours { client: self.client.clone(), owner: owner.clone(), known: None };
        RunEnvironment {
            namespace: owner.namespace.clone(),
            neighbours: Some(Arc::new(neighbours)),
            ..environment
        }
    }
}

pub fn owner_of(kind: OwnerKind, object: &impl ResourceExt) -> Owner {
    Owner::new(kind, &object.namespace().unwrap_or_default(), &object.name_any())
}

/// All of them but the views.
pub async fn list<K: Resource + Clone + DeserializeOwned + Debug>(
    api: Api<K>,
    kind: OwnerKind,
) -> Result<Vec<K>> {
    const PAGE: u32 = 100;
    let (mut all, mut page) =
        (Vec::new(), ListParams::default().labels(&format!("{PART_LABEL}!=view")).limit(PAGE));
    loop {
        let listed =
            api.list(&page).await.map_err(cluster::failed(format!("listing the {}s", kind.name())))?;
        all.extend(listed.items);
        match listed.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(all),
        }
    }
}

/// The object after the apply, which keeps the metadata that others have set on it.
pub fn laid_over<K: Resource + Clone>(wanted: &K, live: Option<&K>) -> K {
    let mut object = wanted.clone();
    let Some(live) = live else { return object };
    object.meta_mut().clone_from(live.meta());
    object.labels_mut().extend(wanted.labels().clone());
    object.annotations_mut().extend(wanted.annotations().clone());
    object
}
