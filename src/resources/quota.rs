//! A project's quotas in one service. Nova, Cinder, Neutron and Octavia differ only in names.

use std::collections::BTreeSet;

use async_trait::async_trait;
use http::Method;
use serde_json::json;

use super::rest::import_checks::{holder, named_holder};
use super::rest::{claim_in, if_resolved, maybe_same, value};
use super::{
    Context, Described, HeatResource, Inspected, Key, Observed, Resource, ResourceType, Result,
    UpdateRequest, difference, keystone,
};
use crate::openstack::{Request, Service};
use crate::plan::{Claim, Health, Holds, Impact, Permit, Rules};
use crate::record::Entry;
use crate::template::schema::{Property, integer, string};
use crate::template::{Invalid, Map, Outcome, Properties, Schema, Value};

const PROJECT: &str = "project";
const ID_FORM: &str = "PROJECT:quota";
const PROJECT_ID: Key<String> = Key::new("projectId");

pub(super) struct QuotaSet(Service);

pub(super) fn quota_set(schema: Schema, service: Service, limits: &[&'static str]) -> Box<dyn Resource> {
    let project = string(PROJECT).required().custom("keystone.project");
    let schema =
        schema.properties([project]).properties(limits.iter().map(|name| integer(name).updatable().min(-1)));
    Box::new(ResourceType { validate, ..ResourceType::new(QuotaSet(service), schema) })
}

fn validate(properties: &Properties) -> Result<(), Invalid> {
    limits(properties).next().map(drop).ok_or_else(|| Invalid::new("set at least one quota"))
}

impl ResourceType<QuotaSet> {
    fn request(&self, cx: &Context, method: Method) -> Result<Request> {
        self.request_at(cx, method, &[&cx.saved_or_default(PROJECT_ID)?])
    }

    fn request_at(&self, cx: &Context, method: Method, below: &[&str]) -> Result<Request> {
        let collection: Vec<&str> = self.kind.0.about().quota_set.0.split('/').collect();
        Ok(cx.cloud()?.request(method, self.kind.0, &[&collection, below].concat()))
    }

    /// The project's quotas, and the cloud's defaults.
    async fn live_and_defaults(&self, cx: &Context, project: &str) -> Result<(Value, Value)> {
        let (service, key) = (self.kind.0, self.kind.0.about().quota_set.1);
        let below =
            if matches!(service, Service::Compute | Service::Volume) { "defaults" } else { "default" };
        let live = self.request_at(cx, Method::GET, &[project])?.object(key).await?;
        Ok((live, self.request_at(cx, Method::GET, &[project, below])?.object(key).await?))
    }

    /// Returns the quotas named in `own`, but not those that `kept` sets, to their defaults. The call for that resets all of the
    /// project's, so it is made only if nobody else has set any.
    async fn reset(&self, cx: &Context, own: &BTreeSet<&String>, kept: &Properties) -> Result<()> {
        let project = cx.saved_or_default(PROJECT_ID)?;
        let (live, defaults) = match self.live_and_defaults(cx, &project).await {
            Err(_) if keystone::PROJECTS.read(cx, &project).await?.is_none() => Default::default(),
            result => result?,
        };
        // Octavia shows some quotas under two names, such as `loadbalancer` and `load_balancer`.
        let is_own = |name: &str| own.iter().any(|own| own.replace('_', "") == name.replace('_', ""));
        let mut set =
            live.as_object().into_iter().flatten().filter(|(name, it)| it.is_i64() && defaults[name] != **it);
        if set.all(|(name, _)| is_own(name)) {
            return self.request(cx, Method::DELETE)?.optional().await.map(drop);
        }
        let dropped = own.iter().copied().filter(|name| kept.get(name).is_none());
        let mut wanted: Map = dropped.map(|name| (name.clone(), defaults[name].clone())).collect();
        if self.kind.0 == Service::Compute {
            // Nova otherwise refuses a limit below what is in use, which a reset does not.
            wanted.insert("force".to_owned(), true.into());
        }
        let key = self.kind.0.about().quota_set.1;
        self.request(cx, Method::PUT)?.json(&json!({key: wanted})).send().await.map(drop)
    }
}

fn limits(properties: &Properties) -> impl Iterator<Item = (&String, &Value)> {
    properties.values.iter().filter(|(name, value)| *name != PROJECT && !value.is_null())
}

impl Rules for ResourceType<QuotaSet> {
    fn holds(&self, _: &Properties) -> Holds {
        Holds::Nothing
    }

    fn overlaps(&self, this: &Entry, other: &Entry) -> bool {
        PROJECT_ID.get(&this.data).is_some_and(|project| PROJECT_ID.get(&other.data) == Some(project))
    }

    fn claims(&self, properties: &Properties, _: &Map) -> Vec<Claim> {
        Vec::from_iter(claim_in(self.schema.name, value(properties, PROJECT), &[]))
    }

    /// A name may yet turn out to mean the same project, whose new quotas a later delete would reset.
    fn impact(&self, _: &Properties, _: &Properties, changed: &BTreeSet<String>) -> Impact {
        if changed.contains(PROJECT) { Impact::DeleteThenCreate } else { Impact::Update }
    }
}

#[async_trait]
impl Resource for ResourceType<QuotaSet> {
    fn service(&self) -> Option<Service> {
        Some(self.kind.0)
    }

    async fn prepare(&self, cx: &Context) -> Result<()> {
        cx.save(PROJECT_ID, &keystone::PROJECTS.named_by(cx, PROJECT).await?).await
    }

    async fn create(&self, cx: &Context) -> Result<String> {
        Ok(cx.marker.nonce().to_owned())
    }

    async fn find(&self, _: &Context) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        let key = self.kind.0.about().quota_set.1;
        let wanted: Map = limits(&cx.properties).map(|(name, value)| (name.clone(), value.clone())).collect();
        let live = self.request(cx, Method::PUT)?.json(&json!({key: wanted})).object(key).await?;
        cx.outcome([("show", live)])
    }

    async fn unchanged(&self, cx: &Context, change: &UpdateRequest) -> Result<BTreeSet<String>> {
        let same = maybe_same(cx, change).contains(&PROJECT)
            && if_resolved(keystone::PROJECTS.named_by(cx, PROJECT).await)?
                .is_some_and(|id| cx.saved(PROJECT_ID).is_ok_and(|saved| saved == Some(id)));
        Ok(same.then(|| PROJECT.to_owned()).into_iter().collect())
    }

    async fn update(&self, cx: &Context, change: &UpdateRequest) -> Result<Outcome> {
        if change.changed.iter().any(|name| cx.properties.get(name).is_none()) {
            // An update that did not finish may have set a quota that the record does not show.
            let changed = change.changed.iter().filter(|name| *name != PROJECT);
            let own = limits(&change.old).map(|(name, _)| name).chain(changed).collect();
            self.reset(cx, &own, &cx.properties).await?;
        }
        self.complete(cx).await
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Observed>> {
        let live = self.request(cx, Method::GET)?.object(self.kind.0.about().quota_set.1).await?;
        let differences = limits(&cx.properties)
            .filter_map(|(name, wanted)| Some((name, live.get(name).filter(|actual| *actual != wanted)?)))
            .map(|(name, actual)| difference(name, actual.clone()))
            .collect();
        Ok(Some(Observed { outcome: cx.outcome([("show", live)])?, differences, health: Health::Ready }))
    }

    async fn delete(&self, cx: &Context, _: &Permit) -> Result<()> {
        let own = limits(&cx.properties).map(|(name, _)| name).collect();
        self.reset(cx, &own, &Properties::default()).await
    }

    async fn note_imported(&self, cx: &Context, _: &HeatResource) -> Result<Option<Outcome>> {
        self.prepare(cx).await.map(|()| None)
    }

    async fn inspect(&self, cx: &Context) -> Result<Option<Inspected>> {
        let Some(project) = named_holder(cx, keystone::PROJECTS, PROJECT, ID_FORM).await? else {
            return Ok(None);
        };
        cx.note(PROJECT_ID, &project)?;
        Ok(self.observe(cx).await?.map(|observed| Inspected { observed, marker: None }))
    }

    /// Gives the limits that are not the cloud's defaults. A template needs at least one, so failing that it gives all.
    async fn describe(&self, cx: &Context) -> Result<Option<Described>> {
        let project = holder(cx.id()?, ID_FORM)?;
        let (live, defaults) = self.live_and_defaults(cx, project).await?;
        let limit = |it: &Property| Some((it.name.to_owned(), live.get(it.name)?.clone()));
        let mut properties: Map = self.schema.properties.iter().filter_map(limit).collect();
        if properties.iter().any(|(name, value)| defaults[name] != *value) {
            properties.retain(|name, value| defaults[name] != *value);
        }
        properties.insert(PROJECT.to_owned(), project.into());
        Described::of(cx, properties).map(Some)
    }
}
