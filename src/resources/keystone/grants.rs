//! The roles of a user or group. Only those that the template grants are ever revoked or missed.

use std::collections::BTreeSet;

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{DOMAINS, PROJECTS, ROLES};
use crate::openstack::Request;
use crate::openstack::Service::Identity;
use crate::plan::{Claim, Difference};
use crate::record::SavedData;
use crate::resources::rest::{claim_in, if_resolved};
use crate::resources::{Context, Key, Result, difference};
use crate::template::schema::{Property, list, string};
use crate::template::value::is_known;
use crate::template::{Invalid, Properties, Value};

const PROPERTY: &str = "roles";
/// The template's entries in their order, by id.
const APPLIED: Key<Vec<RoleGrant>> = Key::new("grants");
/// Those that Hotplate granted, or was about to.
const GRANTED: Key<Vec<RoleGrant>> = Key::new("granted");

/// Who holds roles: `user` or `group`, and an id.
#[derive(Clone, Copy)]
pub(super) struct Actor<'a>(pub &'a str, pub &'a str);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct RoleGrant {
    role: String,
    /// `project` or `domain`.
    scope: String,
    target: String,
}

pub(super) fn property() -> Property {
    list(PROPERTY).updatable().of_maps([
        string("role").required().custom("keystone.role"),
        string("project").custom("keystone.project"),
        string("domain").custom("keystone.domain"),
    ])
}

pub(super) fn validate(properties: &Properties) -> Result<(), Invalid> {
    let unclear = |entry: &Value| is_known(entry) && entry["project"].is_null() == entry["domain"].is_null();
    let Some(index) = properties.list(PROPERTY).iter().position(unclear) else { return Ok(()) };
    Err(Invalid::at(PROPERTY, format!("roles[{index}] needs exactly one of project and domain")))
}

/// Two resources that grant the same role would revoke it for each other.
pub(super) fn claims(properties: &Properties, holder: &Value) -> Vec<Claim> {
    let claim = |it: &Value| claim_in("role grant", holder, &[&it["role"], &it["project"], &it["domain"]]);
    properties.list(PROPERTY).iter().filter_map(claim).collect()
}

async fn resolve(cx: &Context, entry: &Value) -> Result<RoleGrant> {
    let (scope, targets) =
        if entry["project"].is_null() { ("domain", DOMAINS) } else { ("project", PROJECTS) };
    let text = |key: &str| entry[key].as_str().unwrap_or_default();
    let (role, target) = futures::try_join!(ROLES.pin(cx, text("role")), targets.pin(cx, text(scope)))?;
    Ok(RoleGrant { role, scope: scope.to_owned(), target })
}

async fn resolve_all(cx: &Context) -> Result<Vec<RoleGrant>> {
    futures::future::try_join_all(cx.properties.list(PROPERTY).iter().map(|entry| resolve(cx, entry))).await
}

fn request(cx: &Context, method: Method, Actor(kind, id): Actor<'_>, grant: &RoleGrant) -> Result<Request> {
    let (targets, actors) = (format!("{}s", grant.scope), format!("{kind}s"));
    Ok(cx.cloud()?.request(method, Identity, &[&targets, &grant.target, &actors, id, "roles", &grant.role]))
}

async fn live(cx: &Context, Actor(kind, id): Actor<'_>) -> Result<BTreeSet<RoleGrant>> {
    let request = cx.cloud()?.get(Identity, &["role_assignments"]).query(&format!("{kind}.id"), id);
    let grant = |assignment: &Value| {
        let scopes = &assignment["scope"];
        let scope = ["project", "domain"].into_iter().find(|scope| scopes.get(scope).is_some())?;
        let (role, target) = (assignment["role"]["id"].as_str()?, scopes[scope]["id"].as_str()?);
        let inherited = scopes.get("OS-INHERIT:inherited_to").is_some();
        (!inherited).then(|| RoleGrant { role: role.into(), scope: scope.into(), target: target.into() })
    };
    Ok(request.list("role_assignments").await?.iter().filter_map(grant).collect())
}

/// A role that the actor held beforehand stays when the template drops it.
pub(super) async fn converge(cx: &Context, actor: Actor<'_>) -> Result<()> {
    let mut granted = BTreeSet::from_iter(cx.saved_or_default(GRANTED)?);
    if cx.properties.list(PROPERTY).is_empty() && granted.is_empty() {
        return cx.forget(APPLIED);
    }
    let wanted = resolve_all(cx).await?;
    let held = live(cx, actor).await?;
    let missing: BTreeSet<&RoleGrant> = wanted.iter().filter(|grant| !held.contains(grant)).collect();
    granted.extend(missing.iter().copied().cloned());
    // What the lost record had granted looks like anybody's.
    if cx.record.is_adopting() && cx.saved(APPLIED)?.is_none() {
        granted.extend(wanted.iter().cloned());
    }
    let granted = Vec::from_iter(granted);
    cx.save(GRANTED, &granted).await?;
    for grant in missing {
        request(cx, Method::PUT, actor, grant)?.send().await?;
    }
    let (kept, dropped): (Vec<RoleGrant>, Vec<RoleGrant>) =
        granted.into_iter().partition(|grant| wanted.contains(grant));
    for grant in &dropped {
        request(cx, Method::DELETE, actor, grant)?.optional().await?;
    }
    cx.note(GRANTED, &kept)?;
    cx.note(APPLIED, &wanted)
}

/// Whether the entries only spell the applied grants differently.
pub(super) async fn are_applied(cx: &Context, old: &Properties) -> Result<bool> {
    let applied = cx.saved_or_default(APPLIED)?;
    // Drift shows as fewer old entries.
    if cx.properties.list(PROPERTY).len() != applied.len() || old.list(PROPERTY).len() != applied.len() {
        return Ok(false);
    }
    Ok(if_resolved(resolve_all(cx).await)? == Some(applied))
}

/// All that the template names is Hotplate's to revoke from now on, whoever granted it.
pub(super) async fn note_imported(cx: &Context) -> Result<()> {
    let grants = resolve_all(cx).await?;
    cx.note(GRANTED, &grants)?;
    cx.note(APPLIED, &grants)
}

/// Whether the saved data of two resources have a grant in common.
pub(super) fn overlap(one: &SavedData, other: &SavedData) -> bool {
    let [one, other] = [one, other].map(|data| GRANTED.get(data).unwrap_or_default());
    one.iter().any(|grant| other.contains(grant))
}

pub(super) async fn revoke_all(cx: &Context, actor: Actor<'_>) -> Result<()> {
    for grant in &cx.saved_or_default(GRANTED)? {
        request(cx, Method::DELETE, actor, grant)?.optional().await?;
    }
    Ok(())
}

pub(super) async fn drift(cx: &Context, actor: Actor<'_>) -> Result<Option<Difference>> {
    let applied = cx.saved_or_default(APPLIED)?;
    if applied.is_empty() {
        return Ok(None);
    }
    let held = live(cx, actor).await?;
    let entries = cx.properties.list(PROPERTY).iter().zip(&applied);
    let kept = entries.filter(|(_, grant)| held.contains(grant));
    let actual: Vec<Value> = kept.map(|(entry, _)| entry.clone()).collect();
    Ok((actual.len() < applied.len()).then(|| difference(PROPERTY, actual)))
}

/// The roles that the actor holds, as the entries of the property.
pub(super) async fn describe(cx: &Context, actor: Actor<'_>) -> Result<Vec<Value>> {
    let entry = |RoleGrant { role, scope, target }| json!({"role": role, scope: target});
    Ok(live(cx, actor).await?.into_iter().map(entry).collect())
}
