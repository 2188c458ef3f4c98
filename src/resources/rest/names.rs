//! From the names in templates to ids.

use super::Collection;
use crate::openstack::Service;
use crate::record::SavedData;
use crate::resources::{Candidate, Class, Context, Error, Key, Result, is_uuid};
use crate::template::{Map, Selector, Value};

/// Saved data: the id that each name stood for when it was applied.
const RESOLVED: Key<Map> = Key::new("resolved");

/// How a name is turned into an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The one that it stood for when it was applied.
    Pinned,
    /// The one that it stands for now.
    Current,
    /// The one that it stands for now, which is pinned.
    Fresh,
}

impl Collection<'_> {
    pub async fn id_for(self, cx: &Context, name_or_id: &str, names: Lookup) -> Result<String> {
        // Boxed, since every body holds this future and few ever wait in it.
        match names {
            Lookup::Pinned => Box::pin(self.recall(cx, name_or_id)).await,
            Lookup::Current => Box::pin(self.resolve(cx, name_or_id)).await,
            Lookup::Fresh => Box::pin(self.pin(cx, name_or_id)).await,
        }
    }

    /// Every item with exactly this name.
    pub async fn named(self, cx: &Context, name: &str) -> Result<Vec<Value>> {
        if self.service.about().has_domains
            && let Some((name, domain)) = name.strip_suffix('}').and_then(|rest| rest.split_once('{'))
        {
            return self.named_in_domain(cx, name, domain).await;
        }
        let filter = self.name_filter(name);
        let filters = self.filters_names.then_some(("name", filter.as_str()));
        let mut items = self.list(cx, filters.as_slice()).await?;
        items.retain(|item| item["name"] == name);
        // Each project has a group named `default`, and an administrator sees them all.
        let project = cx.cloud()?.project_id();
        let own = |item: &Value| item["project_id"] == project;
        if self.plural == "security_groups" && items.iter().any(own) {
            items.retain(own);
        }
        Ok(items)
    }

    /// The value of the `name` filter that matches this very text.
    fn name_filter(self, name: &str) -> String {
        if self.service.about().filters_names_by_regex {
            regex::escape(name)
        } else if self.service == Service::Image && name.contains(':') {
            // Glance takes what precedes a colon for an operator. After `eq`, commas and quotes mean nothing.
            format!("eq:{name}")
        } else {
            name.to_owned()
        }
    }

    /// Heat's `name{domain}`, where the domain is a name or an id.
    async fn named_in_domain(self, cx: &Context, name: &str, domain: &str) -> Result<Vec<Value>> {
        let domains =
            cx.cloud()?.get(self.service, &["domains"]).query("name", domain).list("domains").await?;
        let id = domains.first().and_then(|found| found["id"].as_str()).unwrap_or(domain);
        self.list(cx, &[("name", name), ("domain_id", id)]).await
    }

    /// The item with this name or id, as it was a moment ago.
    pub async fn item(self, cx: &Context, name_or_id: &str) -> Result<Value> {
        if !is_uuid(name_or_id) {
            return self.search(cx, name_or_id).await;
        }
        let absent = || Error::invalid(format!("there is no {} `{name_or_id}`", self.noun()));
        let read = async { self.read(cx, name_or_id).await?.ok_or_else(absent) };
        cx.cloud()?.cached(format!("{}\0{name_or_id}", self.names_key()), read).await
    }

    /// What a selector matches, in a collection whose items have names and no addresses.
    pub async fn look_up(self, cx: &Context, selector: &Selector) -> Result<Vec<Candidate>> {
        let items = match selector {
            Selector::Id(id) => Vec::from_iter(self.read(cx, id).await?),
            Selector::Name(name) => self.named(cx, name).await?,
            Selector::Address(_) => return Err(Error::invalid(format!("no {} has an address", self.noun()))),
        };
        Ok(items.iter().map(Candidate::of).collect())
    }

    /// The id of the one item with this name or id. A UUID is returned unchecked, which saves a call.
    pub async fn resolve(self, cx: &Context, name_or_id: &str) -> Result<String> {
        if is_uuid(name_or_id) {
            return Ok(name_or_id.to_owned());
        }
        Ok(Candidate::of(&self.search(cx, name_or_id).await?).id)
    }

    pub async fn resolve_if_set(self, cx: &Context, name_or_id: Option<&str>) -> Result<Option<String>> {
        let Some(name_or_id) = name_or_id else { return Ok(None) };
        self.resolve(cx, name_or_id).await.map(Some)
    }

    async fn search(self, cx: &Context, name_or_id: &str) -> Result<Value> {
        let search = async {
            let mut items = self.named(cx, name_or_id).await?;
            // Flavors, domains and regions have ids of any shape.
            if items.is_empty() && self.service.about().has_free_form_ids {
                items.extend(self.read(cx, name_or_id).await?);
            }
            let ids: Vec<_> = items.iter().map(|item| Candidate::of(item).id).collect();
            let (noun, all) = (self.noun(), ids.join(", "));
            match ids.len() {
                1 => Ok(items.remove(0)),
                0 => Err(Error::invalid(format!("there is no {noun} `{name_or_id}`"))),
                _ => Err(Error::invalid(format!(
                    "more than one {noun} is named `{name_or_id}`; use one of {all}"
                ))),
            }
        };
        cx.cloud()?.cached(format!("{}{name_or_id}", self.names_key()), search).await
    }

    /// The id of what this property names.
    pub async fn named_by(self, cx: &Context, property: &str) -> Result<String> {
        let name =
            cx.properties.text(property).ok_or_else(|| Error::invalid(format!("{property} is not set")))?;
        self.resolve(cx, name).await.map_err(|error| error.context(property))
    }

    /// As [`resolve`](Self::resolve), and notes the answer for [`recall`](Self::recall).
    pub async fn pin(self, cx: &Context, name_or_id: &str) -> Result<String> {
        let id = self.resolve(cx, name_or_id).await?;
        if !is_uuid(name_or_id) {
            let mut resolved = cx.saved_or_default(RESOLVED)?;
            resolved.insert(self.pin_key(name_or_id), id.as_str().into());
            cx.note(RESOLVED, &resolved)?;
        }
        Ok(id)
    }

    /// The id that the name stood for when it was applied. Names can pass to other things, or be given twice.
    pub async fn recall(self, cx: &Context, name_or_id: &str) -> Result<String> {
        let resolved = cx.saved_or_default(RESOLVED)?;
        match resolved.get(&self.pin_key(name_or_id)).and_then(Value::as_str) {
            Some(id) => Ok(id.to_owned()),
            None => self.resolve(cx, name_or_id).await,
        }
    }

    /// What [`pin`](Self::pin) noted in this saved data.
    pub(super) fn pinned<'a>(self, data: &'a SavedData, name: &str) -> Option<&'a str> {
        data.get(RESOLVED.name())?.get(self.pin_key(name))?.as_str()
    }

    fn pin_key(self, name: &str) -> String {
        format!("{}/{name}", self.plural)
    }
}

/// The id of an item that a service has just shown or made.
pub fn id_of(item: &Value) -> Result<String> {
    let id = Some(Candidate::of(item).id).filter(|id| !id.is_empty());
    id.ok_or_else(|| Error::new(Class::Uncertain, "the cloud's reply has no id"))
}
