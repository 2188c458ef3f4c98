//! Finds the secret or container that a create call made.
//!
//! The name is the only free text in such a call, and programs find things by it. So the marker is the name where the
//! template gives none. Otherwise the item is the one with all the wanted values that the login has made since the call.

use crate::record::Marker;
use crate::resources::rest::Collection;
use crate::resources::{Candidate, Context, Key, Result};
use crate::template::Value;

/// Saved data: the items of that name that were there before the create call.
const EARLIER: Key<Vec<String>> = Key::new("earlier");

pub fn name(cx: &Context) -> &str {
    cx.properties.text("name").map(str::trim).filter(|name| !name.is_empty()).unwrap_or(cx.marker.as_str())
}

pub fn is_named_by_marker(cx: &Context) -> bool {
    name(cx) == cx.marker.as_str()
}

pub fn marker_in_name(item: &Value) -> Option<Marker> {
    Marker::within(item["name"].as_str()?)
}

/// Those of the login's project.
pub async fn named(among: Collection<'_>, cx: &Context, name: &str) -> Result<Vec<Value>> {
    // The filter is a pattern of SQL, which Barbican unquotes twice.
    let pattern = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let mut items = among.list(cx, &[("name", &pattern)]).await?;
    items.retain(|item| {
        item["name"].as_str().or(item["meta"]["name"].as_str()).map(str::trim) == Some(name.trim())
    });
    Ok(items)
}

pub async fn is_listed(among: Collection<'_>, cx: &Context, live: &Value) -> Result<bool> {
    let listed = match live["name"].as_str().filter(|name| live["id"] != *name) {
        Some(name) => named(among, cx, name).await?,
        None => among.list(cx, &[]).await?,
    };
    Ok(listed.iter().any(|item| item["id"] == live["id"]))
}

pub async fn save_earlier(among: Collection<'_>, cx: &Context) -> Result<()> {
    if is_named_by_marker(cx) || cx.saved(EARLIER)?.is_some() {
        return Ok(());
    }
    // What an earlier record made is to be found again.
    let earlier = if cx.record.is_adopting() { Vec::new() } else { named(among, cx, name(cx)).await? };
    cx.save(EARLIER, &Vec::from_iter(earlier.iter().map(|item| Candidate::of(item).id))).await
}

/// Whether no other resource of the Stack has this item.
pub fn is_free(cx: &Context, id: &str) -> bool {
    cx.record.peer(id).is_none_or(|peer| peer.marker == cx.marker)
}

/// The items that the create call may have made, by their name alone.
pub async fn candidates(among: Collection<'_>, cx: &Context) -> Result<Vec<Value>> {
    let mut items = named(among, cx, name(cx)).await?;
    if !is_named_by_marker(cx) {
        let (earlier, user) = (cx.saved(EARLIER)?, cx.cloud()?.user_id());
        let is_new =
            |id: &String| earlier.as_ref().is_some_and(|earlier| !earlier.contains(id)) && is_free(cx, id);
        items.retain(|item| item["creator_id"] == user && is_new(&Candidate::of(item).id));
    }
    Ok(items)
}
