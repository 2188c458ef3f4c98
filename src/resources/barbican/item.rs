//! The life of a secret, an order or a container. None of them takes an update, and each is referred to by its URL.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{BARBICAN, id_in, lookalikes};
use crate::openstack::Service;
use crate::plan::{Difference, Health, Holds, Permit, Rules};
use crate::record::{Entry, Marker};
use crate::resources::rest::{Collection, Polling, id_of, import_checks, maybe_same};
use crate::resources::{
    Candidate, Class, Context, Described, Error, Inspected, MarkedResource, Observed, Resource, ResourceType,
    Result, UpdateRequest, difference, is_blank, is_uuid,
};
use crate::template::{Map, Outcome, Properties, Selector, Value};

/// What differs between them. `live` is the item as Barbican shows it.
#[async_trait]
pub trait Kind: Send + Sync {
    const ITEMS: Collection<'static>;
    /// The field that has its URL.
    const LINK: &'static str;
    const HOLDS: Holds;

    /// The properties, with one spelling for each value.
    fn canonical(&self, properties: &Properties) -> Map;

    /// The same of an item, less the secret ones.
    fn shown(&self, live: &Value) -> Result<Map>;

    /// Whether a secret property has this value.
    async fn hides(&self, _cx: &Context, _live: &Value, _value: &Value) -> Result<bool> {
        Ok(false)
    }

    async fn prepare(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    async fn body(&self, cx: &Context) -> Result<Map>;

    async fn find(&self, cx: &Context) -> Result<Vec<String>>;

    async fn find_marked(&self, cx: &Context) -> Result<Vec<MarkedResource>>;

    async fn marker(&self, cx: &Context, live: &Value) -> Result<Option<Marker>>;

    /// Marks an item that was just made, if the create call could not.
    async fn claim(&self, _cx: &Context, _live: &Value) -> Result<()> {
        Ok(())
    }

    async fn mark(&self, _cx: &Context, _live: &Value) -> Result<()> {
        Ok(())
    }

    /// Whether it is in the login's project. An ACL lets a user read those of others.
    async fn is_in_project(&self, cx: &Context, live: &Value) -> Result<bool>;

    async fn health(&self, _cx: &Context, _live: &Value) -> Result<Health> {
        Ok(Health::Ready)
    }

    /// Those that are no fields of the item, and which of them are sensitive.
    async fn attributes(&self, cx: &Context, live: &Value) -> Result<Outcome>;

    async fn delete(&self, cx: &Context, id: &str) -> Result<()> {
        Self::ITEMS.delete(cx, id).await
    }
}

pub struct Item<K>(pub K);

/// An id that Heat gave is a URL.
pub fn own_id(cx: &Context) -> Result<&str> {
    cx.id().map(id_in)
}

/// Equal resources of one Stack can find the same item after a lost call, and Barbican may let both mark it at once.
fn is_a_siblings(cx: &Context) -> Result<bool> {
    Ok(!lookalikes::is_free(cx, own_id(cx)?) && !cx.record.was_ready(&cx.marker))
}

/// The item at this URL or id. Barbican says of any other text that it is missing, or fails on it.
pub async fn read(among: Collection<'_>, cx: &Context, reference: &str) -> Result<Option<Value>> {
    if is_uuid(id_in(reference)) { among.read(cx, id_in(reference)).await } else { Ok(None) }
}

impl<K: Kind> ResourceType<Item<K>> {
    async fn live(&self, cx: &Context) -> Result<Option<Value>> {
        read(K::ITEMS, cx, cx.id()?).await
    }

    /// Those of `names` that the template sets, and that the item has otherwise.
    async fn differences(&self, cx: &Context, live: &Value, names: &[&str]) -> Result<Vec<Difference>> {
        let (kind, mut found) = (&self.kind.0, Vec::new());
        let (wanted, shown) = (kind.canonical(&cx.properties), kind.shown(live)?);
        for (name, value) in names.iter().filter_map(|name| Some((*name, wanted.get(*name)?))) {
            if self.schema.property(name).is_some_and(|property| property.secret) {
                found.extend((!kind.hides(cx, live, value).await?).then(|| difference(name, "another")));
            } else if shown.get(name) != Some(value) {
                found.push(difference(name, shown.get(name).cloned().unwrap_or_default()));
            }
        }
        Ok(found)
    }

    async fn observed(&self, cx: &Context, live: &Value, differences: Vec<Difference>) -> Result<Observed> {
        let health = self.kind.0.health(cx, live).await?;
        let mut outcome = self.kind.0.attributes(cx, live).await?;
        outcome.reference = live[K::LINK].clone();
        let is_field = |name: &&&str| **name == "status" || name.ends_with("_ref");
        outcome.attributes.extend(
            self.schema.attributes.iter().filter(is_field).map(|it| (it.to_string(), live[it].clone())),
        );
        outcome.attributes.entry("show").or_insert_with(|| live.clone());
        if let Some(name) = cx.properties.text("name") {
            cx.note_name(name)?;
        }
        Ok(Observed { outcome, differences, health })
    }

    async fn read_for_import(&self, cx: &Context) -> Result<Option<Value>> {
        let Some(live) = self.live(cx).await? else { return Ok(None) };
        if cx.id()?.contains('/') {
            return Err(import_checks::wrong_form("UUID, which is the end of its URL"));
        }
        if !self.kind.0.is_in_project(cx, &live).await? {
            let advice = "to use it without owning it, give its id as external_id";
            return Err(Error::invalid(format!("it belongs to another project; {advice}")));
        }
        Ok(import_checks::exactly(cx, Some(live)))
    }
}

impl<K: Kind> Rules for ResourceType<Item<K>> {
    fn holds(&self, _: &Properties) -> Holds {
        K::HOLDS
    }

    /// An id that Heat gave is a URL, and that of an import is only its end.
    fn overlaps(&self, this: &Entry, other: &Entry) -> bool {
        this.id.as_deref().zip(other.id.as_deref()).is_some_and(|(one, other)| id_in(one) == id_in(other))
    }

    /// Barbican deletes a secret that a container has.
    fn blocks(&self, _: &Entry, _: &Entry) -> bool {
        false
    }

    /// A new key opens nothing that the lost one has locked, and a secret may have expired as it was meant to.
    fn is_recreated_without_approval(&self) -> bool {
        !K::HOLDS.is_irreplaceable()
    }
}

#[async_trait]
impl<K: Kind> Resource for ResourceType<Item<K>> {
    fn service(&self) -> Option<Service> {
        Some(BARBICAN)
    }

    async fn prepare(&self, cx: &Context) -> Result<()> {
        self.kind.0.prepare(cx).await
    }

    async fn create(&self, cx: &Context) -> Result<String> {
        id_of(&K::ITEMS.create(cx, self.kind.0.body(cx).await?).await?)
    }

    async fn find(&self, cx: &Context) -> Result<Option<Vec<String>>> {
        self.kind.0.find(cx).await.map(Some)
    }

    async fn find_marked(&self, cx: &Context) -> Result<Vec<MarkedResource>> {
        if cx.cloud()?.has(BARBICAN) { self.kind.0.find_marked(cx).await } else { Ok(Vec::new()) }
    }

    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        let judge = |live: Option<&Value>| match live {
            None => Err(Error::new(Class::Broken, "it vanished while it was being made")),
            Some(live) if live["status"] == "ERROR" => {
                let reason = live["error_reason"].as_str().unwrap_or("no reason");
                Err(Error::new(Class::Broken, format!("Barbican could not make it: {reason}")))
            }
            Some(live) => Ok((live["status"] != "PENDING").then(|| live.clone())),
        };
        let live = K::ITEMS.wait(cx, own_id(cx)?, Polling::QUICK, judge).await?;
        if is_a_siblings(cx)? {
            return Err(Error::new(Class::Broken, "another resource has taken it for its own"));
        }
        self.kind.0.claim(cx, &live).await?;
        Ok(self.observed(cx, &live, Vec::new()).await?.outcome)
    }

    async fn unchanged(&self, cx: &Context, change: &UpdateRequest) -> Result<BTreeSet<String>> {
        let [old, new] = [&change.old, &cx.properties].map(|properties| self.kind.0.canonical(properties));
        let (mut same, mut others): (Vec<_>, Vec<_>) =
            maybe_same(cx, change).into_iter().partition(|name| old.get(*name) == new.get(*name));
        // A template may begin to state what an imported item has.
        others.retain(|name| !old.contains_key(*name));
        if !others.is_empty()
            && cx.id.is_some()
            && let Some(live) = self.live(cx).await?
        {
            let differences = self.differences(cx, &live, &others).await?;
            same.extend(others.iter().filter(|name| differences.iter().all(|it| it.property != **name)));
        }
        Ok(same.into_iter().map(str::to_owned).collect())
    }

    /// All that can be changed by hand is which secrets a generic container has.
    async fn observe(&self, cx: &Context) -> Result<Option<Observed>> {
        let Some(live) = self.live(cx).await? else { return Ok(None) };
        let is_compared = !cx.external && cx.properties.get("secrets").is_some();
        let differences =
            if is_compared { self.differences(cx, &live, &["secrets"]).await? } else { Vec::new() };
        self.observed(cx, &live, differences).await.map(Some)
    }

    async fn delete(&self, cx: &Context, _: &Permit) -> Result<()> {
        if is_a_siblings(cx)? { Ok(()) } else { self.kind.0.delete(cx, own_id(cx)?).await }
    }

    async fn look_up(&self, cx: &Context, selector: &Selector) -> Result<Vec<Candidate>> {
        let found = match selector {
            Selector::Id(reference) => Vec::from_iter(read(K::ITEMS, cx, reference).await?),
            Selector::Name(name) => lookalikes::named(K::ITEMS, cx, name).await?,
            Selector::Address(_) => return K::ITEMS.look_up(cx, selector).await,
        };
        Ok(found.iter().filter(|live| self.kind.0.shown(live).is_ok()).map(Candidate::of).collect())
    }

    async fn inspect(&self, cx: &Context) -> Result<Option<Inspected>> {
        let Some(live) = self.read_for_import(cx).await? else { return Ok(None) };
        let names = Vec::from_iter(self.schema.properties.iter().map(|property| property.name));
        let differences = self.differences(cx, &live, &names).await?;
        // The planner takes a default for no wish, but these say what the item is.
        let is_default = |it: &&Difference| {
            self.schema
                .property(&it.property)
                .is_some_and(|p| p.default.as_ref() == cx.properties.get(p.name) && p.default.is_some())
        };
        if let Some(Difference { property, actual }) = differences.iter().find(is_default) {
            return Err(Error::invalid(format!(
                "its {property} is {actual}, which only a replacement could change"
            )));
        }
        let marker = self.kind.0.marker(cx, &live).await?;
        Ok(Some(Inspected { observed: self.observed(cx, &live, differences).await?, marker }))
    }

    async fn describe(&self, cx: &Context) -> Result<Option<Described>> {
        let Some(live) = self.read_for_import(cx).await? else { return Ok(None) };
        let mut properties = self.kind.0.shown(&live)?;
        // These are not valid without the payload, which no command prints unasked.
        if live.get("content_types").is_some() {
            properties.retain(|name, _| !name.starts_with("payload_"));
        }
        Described::filled(cx, properties).map(Some)
    }

    async fn mark(&self, cx: &Context) -> Result<()> {
        let Some(live) = self.live(cx).await? else { return Ok(()) };
        self.kind.0.mark(cx, &live).await
    }
}

/// The fields of these names that have a value, with a time in one spelling, and without a name that is only a marker.
pub fn filled<'a>(field: impl Fn(&str) -> Option<&'a Value>, names: &[&str]) -> Map {
    let spelt = |name: &&str| {
        let value = match (*name, field(name).filter(|value| !is_blank(value))?) {
            ("expiration", value) => crate::resources::moment(value),
            ("name", Value::String(text)) if Marker::within(text).is_some_and(|it| it.as_str() == text) => {
                return None;
            }
            ("name", Value::String(text)) => text.trim().into(),
            (_, value) => value.clone(),
        };
        Some((name.to_string(), value))
    };
    names.iter().filter_map(spelt).collect()
}
