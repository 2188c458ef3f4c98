//! Properties that several Neutron types set through calls of their own.

use std::collections::BTreeSet;

use async_trait::async_trait;
use http::Method;
use serde_json::json;

use super::items;
use crate::openstack::Service::Network;
use crate::plan::Difference;
use crate::resources::rest::{Collection, Compare, Hooks};
use crate::resources::{Change, Context, Result};
use crate::template::{Properties, Value};

pub(super) struct Tags(pub Collection<'static>);

#[async_trait]
impl Hooks for Tags {
    async fn finish(&self, cx: &Context, live: &Value, change: Option<&Change>) -> Result<bool> {
        let tags = Value::from(cx.properties.list("tags"));
        let due = change.map_or(!items(&tags).is_empty(), |change| change.has("tags"));
        if !due || Compare::Loosely.agrees(&tags, &live["tags"]) {
            return Ok(false);
        }
        self.0
            .request(cx.cloud()?, Method::PUT, &[cx.id()?, "tags"])
            .await?
            .json(&json!({"tags": tags}))
            .send()
            .await?;
        Ok(cx.host.reads_attribute("show"))
    }

    async fn differences(&self, cx: &Context, live: &Value) -> Result<Vec<Difference>> {
        Ok(differs(&cx.properties, "tags", &live["tags"]))
    }
}

/// The agents that host a network's DHCP or a router.
pub(super) struct Agents {
    pub collection: Collection<'static>,
    /// The list of agents, then any older property that names just one.
    pub properties: &'static [&'static str],
    /// The agents below the resource, and the resources below an agent.
    pub paths: (&'static str, &'static str),
    pub id_key: &'static str,
}

impl Agents {
    fn wanted<'a>(&self, properties: &'a Properties) -> BTreeSet<&'a str> {
        let listed =
            |name: &&str| properties.list(name).iter().filter_map(Value::as_str).chain(properties.text(name));
        self.properties.iter().flat_map(listed).collect()
    }

    async fn hosts(&self, cx: &Context) -> Result<BTreeSet<String>> {
        let request = self.collection.request(cx.cloud()?, Method::GET, &[cx.id()?, self.paths.0]).await?;
        Ok(request
            .list("agents")
            .await?
            .iter()
            .filter_map(|agent| agent["id"].as_str())
            .map(str::to_owned)
            .collect())
    }
}

#[async_trait]
impl Hooks for Agents {
    async fn finish(&self, cx: &Context, _live: &Value, change: Option<&Change>) -> Result<bool> {
        let wanted = self.wanted(&cx.properties);
        if !change.map_or(!wanted.is_empty(), |change| self.properties.iter().any(|name| change.has(name))) {
            return Ok(false);
        }
        let (cloud, id, hosts) = (cx.cloud()?, cx.id()?, self.hosts(cx).await?);
        for agent in hosts.iter().filter(|agent| !wanted.contains(agent.as_str())) {
            cloud.delete(Network, &["agents", agent, self.paths.1, id]).optional().await?;
        }
        for agent in wanted.iter().filter(|agent| !hosts.contains(**agent)) {
            cloud
                .post(Network, &["agents", agent, self.paths.1])
                .json(&json!({self.id_key: id}))
                .send()
                .await?;
        }
        Ok(false)
    }
}

/// The drift of one property that is set.
pub(super) fn differs(properties: &Properties, name: &str, actual: &Value) -> Vec<Difference> {
    let drifted = properties.get(name).is_some_and(|wanted| !Compare::Loosely.agrees(wanted, actual));
    Vec::from_iter(drifted.then(|| Difference { property: name.to_owned(), actual: actual.clone() }))
}
