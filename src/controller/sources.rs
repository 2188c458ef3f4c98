//! Reading the Secrets, ConfigMaps and Stacks that an object names. None is in another namespace.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Debug;

use aws_lc_rs::digest::{self, SHA256};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ObjectMeta;
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::kubernetes_failure;
use super::tasks::{Source, Tasks};
use crate::api::{CloudReference, SourceKind, Stack, ValuesFrom};
use crate::engine::{Failure, Reason};
use crate::openstack::Credentials;
use crate::store::{Kind, Owner, Record};
use crate::template::{Supplied, Value};

pub type Data = BTreeMap<String, Vec<u8>>;
/// Objects that are read in place of the cluster's, by kind, namespace and name.
pub type StandIns = BTreeMap<[String; 3], Value>;

/// A credentials Secret.
#[derive(Clone)]
pub struct Login {
    pub credentials: Credentials,
    pub secret: ObjectMeta,
    /// Changes with the content. Never shown.
    pub digest: String,
}

pub struct Reader<'a> {
    client: &'a Client,
    owner: &'a Owner,
    /// Told of each source before it is read, so that no change is missed.
    tasks: Option<&'a Tasks>,
    stand_ins: Option<&'a StandIns>,
    read: HashSet<Source>,
    revision: digest::Context,
}

pub fn missing(message: String) -> Failure {
    Failure::new(Reason::InputMissing, message)
}

impl<'a> Reader<'a> {
    /// For a single look, as from the command line.
    pub fn new(client: &'a Client, owner: &'a Owner) -> Self {
        let revision = digest::Context::new(&SHA256);
        Self { client, owner, tasks: None, stand_ins: None, read: HashSet::new(), revision }
    }

    pub fn with(self, stand_ins: &'a StandIns) -> Self {
        Self { stand_ins: Some(stand_ins), ..self }
    }

    pub(super) fn following(self, tasks: &'a Tasks) -> Self {
        Self { tasks: Some(tasks), ..self }
    }

    /// Makes this part of the revision.
    pub fn mix(&mut self, part: impl AsRef<[u8]>) {
        self.revision.update(&(part.as_ref().len() as u64).to_be_bytes());
        self.revision.update(part.as_ref());
    }

    /// The revision of all that was mixed in. Sources that were not read are no longer followed.
    pub fn finish(self) -> String {
        self.tasks.inspect(|tasks| tasks.follow_only(self.owner, &self.read));
        hex::encode(&self.revision.finish().as_ref()[..10])
    }

    pub fn follow(&mut self, kind: &'static str, name: &str) {
        let source = Source { kind, namespace: self.owner.namespace.clone(), name: name.to_owned() };
        self.tasks.inspect(|tasks| tasks.follow(self.owner, source.clone()));
        self.read.insert(source);
    }

    pub async fn get<K>(&mut self, kind: &'static str, name: &str) -> Result<Option<K>, Failure>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        self.follow(kind, name);
        let key = [kind, &self.owner.namespace, name].map(str::to_owned);
        if let Some(object) = self.stand_ins.and_then(|all| all.get(&key)) {
            // The cause could quote a Secret.
            return K::deserialize(object)
                .map(Some)
                .map_err(|_| missing(format!("the {kind} {name} is malformed")));
        }
        let api: Api<K> = Api::namespaced(self.client.clone(), &self.owner.namespace);
        api.get_opt(name)
            .await
            .map_err(|error| kubernetes_failure(format!("reading the {kind} {name}"), &error))
    }

    /// The keys of a Secret or ConfigMap. A Secret's UID goes into the revision, which would otherwise let
    /// anyone who can read the status test guesses at a password.
    pub async fn data(&mut self, secret: bool, name: &str) -> Result<Option<Data>, Failure> {
        if secret {
            let Some(secret) = self.get::<Secret>("Secret", name).await? else { return Ok(None) };
            self.mix(secret.uid().unwrap_or_default());
            return Ok(Some(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()));
        }
        let Some(map) = self.get::<ConfigMap>("ConfigMap", name).await? else { return Ok(None) };
        let text = map.data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
        Ok(Some(
            text.chain(map.binary_data.into_iter().flatten().map(|(key, value)| (key, value.0))).collect(),
        ))
    }

    pub async fn login(&mut self, cloud: Option<&CloudReference>) -> Result<Option<Login>, Failure> {
        let Some(cloud) = cloud else { return Ok(None) };
        let name = &cloud.secret_ref.name;
        let absent = || missing(format!("spec.cloud.secretRef: the Secret {name} does not exist"));
        let secret = self.get::<Secret>("Secret", name).await?.ok_or_else(absent)?;
        let mut data = secret.data.unwrap_or_default();
        let digest = crate::software::fingerprint(format!("{data:?}"));
        let mut take = |key: &str| data.remove(key).map(|value| value.0);
        let keyless = || missing(format!("spec.cloud.secretRef: the Secret {name} has no key clouds.yaml"));
        let credentials = Credentials {
            clouds_yaml: take("clouds.yaml").ok_or_else(keyless)?,
            secure_yaml: take("secure.yaml"),
            cacert: take("cacert"),
            cloud_name: cloud.cloud_name.clone(),
            region: cloud.region.clone(),
        };
        Ok(Some(Login { credentials, secret: secret.metadata, digest }))
    }

    /// The values that the entries of `field` give, in order.
    pub async fn values(
        &mut self,
        field: &str,
        sources: &[ValuesFrom],
    ) -> Result<Vec<(String, Supplied)>, Failure> {
        let mut all = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            let ValuesFrom { kind, name, key, rename, optional } = source;
            let place = format!("{field}[{index}]: the {kind:?} {name}");
            let mut offered = match self.offered(source, &place).await? {
                Some(offered) => offered,
                None if *optional == Some(true) => continue,
                None => return Err(missing(format!("{place} does not exist"))),
            };
            if let Some(key) = key {
                let keys = offered.keys().take(20).cloned().collect::<Vec<_>>().join(", ");
                offered = match offered.remove(key) {
                    Some(value) => {
                        [(rename.as_ref().unwrap_or(key).clone(), Supplied { if_declared: false, ..value })]
                            .into()
                    }
                    None if *optional == Some(true) => continue,
                    None => return Err(missing(format!("{place} has no `{key}`; it has: {keys}"))),
                };
            }
            all.extend(offered);
        }
        for (name, Supplied { value, sensitive, if_declared }) in &all {
            self.mix(serde_json::json!([name, value, sensitive, if_declared]).to_string());
        }
        Ok(all)
    }

    async fn offered(
        &mut self,
        source: &ValuesFrom,
        place: &str,
    ) -> Result<Option<BTreeMap<String, Supplied>>, Failure> {
        let supplied = |value, sensitive| Supplied { value, sensitive, if_declared: true };
        if source.kind != SourceKind::Stack {
            let secret = source.kind == SourceKind::Secret;
            let Some(data) = self.data(secret, &source.name).await? else { return Ok(None) };
            let mut offered = BTreeMap::new();
            for (key, bytes) in data {
                match String::from_utf8(bytes) {
                    Ok(text) => drop(offered.insert(key, supplied(Value::String(text), secret))),
                    Err(_) if source.key.as_ref() != Some(&key) => {}
                    Err(_) => return Err(missing(format!("{place} has a `{key}` that is not UTF-8 text"))),
                }
            }
            return Ok(Some(offered));
        }
        let Some(stack) = self.get::<Stack>("Stack", &source.name).await? else { return Ok(None) };
        let record =
            Record::new(self.client.clone(), Owner::new(Kind::Stack, &self.owner.namespace, &source.name));
        let unready = || missing(format!("{place} is not Ready yet"));
        if !stack.is_ready() {
            return Err(unready());
        }
        let head =
            record.head().await.map_err(|error| missing(format!("{place}: {error}")))?.ok_or_else(unready)?;
        if head.outputs.values().any(|output| output.sensitive) {
            self.mix(&head.salt);
        }
        Ok(Some(
            head.outputs
                .into_iter()
                .map(|(name, output)| (name, supplied(output.value, output.sensitive)))
                .collect(),
        ))
    }
}
