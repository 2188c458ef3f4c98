//! How a live server differs from what was applied. One that does not differ costs no further call.

use std::collections::BTreeSet;

use super::{FLAVOR_ID, IMAGE_ID, attributes, interfaces, nic, ports};
use crate::plan::Difference;
use crate::resources::key_values::{self, as_json};
use crate::resources::{Context, Result};
use crate::template::Value;

/// The MAC addresses that Nova showed when the interfaces were last known to be right.
const MACS: &str = "macAddresses";

pub(super) fn remember(cx: &Context, server: &Value) -> Result<()> {
    cx.note(MACS, &attributes::mac_addresses(server))
}

pub(super) async fn differences(cx: &Context, server: &Value) -> Result<Vec<Difference>> {
    let mut found =
        Vec::from_iter(key_values::drift(&cx.properties, "metadata", &server["metadata"], as_json));
    let mut differs =
        |property: &str, actual| found.push(Difference { property: property.to_owned(), actual });
    if cx.properties.text("name").is_some_and(|name| server["name"] != name.trim()) {
        differs("name", server["name"].clone());
    }
    // By id, since a name can come to mean another image without this server having changed.
    for (property, key) in [("flavor", FLAVOR_ID), ("image", IMAGE_ID)] {
        let live = &server[property]["id"];
        if live.is_string() && cx.saved::<String>(key)?.is_some_and(|applied| *live != applied) {
            differs(property, live.clone());
        }
    }
    let tags = attributes::user_tags(server);
    let set = |tags: &[Value]| tags.iter().map(Value::to_string).collect::<BTreeSet<_>>();
    if cx.properties.get("tags").is_some() && set(&tags) != set(cx.properties.list("tags")) {
        differs("tags", tags.into());
    }
    if let Some(remaining) = remaining_interfaces(cx, server).await? {
        differs("networks", remaining);
    }
    Ok(found)
}

/// The entries of `networks` that still have a port, if some do not.
async fn remaining_interfaces(cx: &Context, server: &Value) -> Result<Option<Value>> {
    let applied = interfaces::applied(cx)?;
    let shown = attributes::mac_addresses(server);
    let known: Vec<String> = cx.saved(MACS)?.unwrap_or_default();
    if applied.is_empty()
        || known.len() >= applied.len() && known.iter().all(|mac| shown.contains(&mac.as_str()))
    {
        return Ok(None);
    }
    let live = ports::attached(cx).await?;
    let assigned = nic::assign(&applied, &live);
    let entries = cx.properties.list("networks").iter().zip(&assigned);
    let remaining = entries.filter(|(_, port)| port.is_some()).map(|(entry, _)| entry.clone());
    Ok(assigned.contains(&None).then(|| remaining.collect()))
}
