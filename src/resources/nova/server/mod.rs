//! `OS::Nova::Server`.
//!
//! The marker is in the server's metadata, which every Nova takes in the create call, and where the cloud is
//! new enough also in its tags, by which Nova can filter.

mod attributes;
mod boot;
mod disks;
mod drift;
mod failed_boot;
mod groups;
mod handover;
mod interfaces;
mod nic;
mod password;
mod ports;
mod rules;
mod schema;
mod spelling;
mod state;
mod takeover;
mod unlink;
mod update;
mod usage;

pub use state::STOPPED;

pub(super) use rules::server;

use std::collections::BTreeSet;

use async_trait::async_trait;

use crate::openstack::Service::{self, Compute};
use crate::plan::Permit;
use crate::resources::cinder::attach;
use crate::resources::collections::SERVERS;
use crate::resources::deployment::guest;
use crate::resources::deployment::mailbox_handle::MailboxHandle;
use crate::resources::rest::Polling;
use crate::resources::{
    Candidate, Class, Context, Described, Error, Handover, HeatResource, Inspected, Key, MarkedResource,
    Observed, Resource, ResourceType, Result, UpdateRequest, edits, key_values,
};
use crate::software::Purpose;
use crate::template::{Outcome, Selector, Value};

/// Leaves room in a host name for the domain that Nova adds.
const NAME_LIMIT: usize = 53;
const FLAVOR_ID: Key<Value> = Key::new("flavorId");
const IMAGE_ID: Key<Value> = Key::new("imageId");

pub struct Server;

/// The end of a create and of an update.
async fn finish(cx: &Context, server: &Value, change: Option<&UpdateRequest>) -> Result<Outcome> {
    // What an update did not look at may have drifted, and must not pass for right from now on.
    let is_right = |property| change.is_none_or(|change| change.has(property));
    if is_right("networks") {
        drift::remember(cx, server)?;
    }
    if is_right("security_groups") {
        groups::remember(cx, server)?;
    }
    password::fetch(cx, cx.id()?).await?;
    attributes::outcome(cx, server).await
}

/// Notes what the create saved or would have, from the server as it is now.
async fn recall(cx: &Context) -> Result<Value> {
    let live = SERVERS.read(cx, cx.id()?).await?.filter(|server| !state::is_deleted(server));
    let server = live.ok_or_else(|| Error::invalid("the cloud no longer has it"))?;
    cx.note(FLAVOR_ID, &server["flavor"]["id"])?;
    cx.note(IMAGE_ID, &server["image"]["id"])?;
    if let Some(name) = server["name"].as_str() {
        cx.note_name(name)?;
    }
    cx.note(nic::APPLIED, &nic::resolve(cx, &cx.properties).await?)?;
    drift::remember(cx, &server)?;
    Ok(server)
}

/// The outcome of a server that is taken over. One whose guest polls gets its mailbox with the first apply.
async fn imported(cx: &Context, server: &Value) -> Result<Outcome> {
    let mut outcome = attributes::outcome(cx, server).await?;
    if guest::polls(cx) {
        guest::reserve(cx, &mut outcome)?;
    }
    Ok(outcome)
}

async fn marked(cx: &Context, tag: &str) -> Result<Vec<MarkedResource>> {
    let tagged = cx.cloud()?.microversion(Compute).await? >= state::TAGS_AT_BOOT;
    let filter = [("tags", tag)];
    SERVERS.marked(cx, if tagged { &filter } else { &[] }, key_values::marker).await
}

#[async_trait]
impl Resource for ResourceType<Server> {
    fn service(&self) -> Option<Service> {
        Some(Compute)
    }

    async fn prepare(&self, cx: &Context) -> Result<()> {
        boot::prepare(cx).await
    }

    async fn create(&self, cx: &Context) -> Result<String> {
        cx.note_or_forget(ports::CONTESTED, cx.resumed.then_some(true))?;
        boot::create(cx).await
    }

    async fn find(&self, cx: &Context) -> Result<Option<Vec<String>>> {
        Ok(Some(key_values::own(cx, marked(cx, cx.marker.as_str()).await?)))
    }

    async fn find_marked(&self, cx: &Context) -> Result<Vec<MarkedResource>> {
        if cx.cloud()?.has(Compute) { marked(cx, cx.marker.stack()).await } else { Ok(Vec::new()) }
    }

    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        guest::bind(cx).await?;
        let mut server =
            state::settled(cx, Polling::SLOW.following("boot", !cx.resumed), Class::Broken).await?;
        if attributes::user_tags(&server).is_empty() && !cx.properties.list("tags").is_empty() {
            update::set_tags(cx).await?;
            server["tags"] = boot::tags(cx).into();
        }
        ports::check_kept(cx).await?;
        ports::sweep_duplicates(cx).await?;
        interfaces::associate_floating_ips(cx, &nic::applied(cx)?).await?;
        let outcome = finish(cx, &server, None).await?;
        // What follows changes the mappings of existing volumes, and so takes another read.
        if disks::existing_volumes(&cx.properties).is_empty() {
            cx.read_back(Box::pin(drift::differences(cx, &server)).await);
        }
        // Last, because a server that fails before this is deleted, and must not take the volumes along.
        handover::adopt_volumes(cx).await.map(|()| outcome)
    }

    async fn update(&self, cx: &Context, change: &UpdateRequest) -> Result<Outcome> {
        if cx.record.is_adopting() && cx.saved(FLAVOR_ID)?.is_none() {
            // Hotplate made it under a record that is lost, and may have made ports for it.
            recall(cx).await?;
            cx.note(ports::MADE, &true)?;
        }
        let change = &key_values::begin(cx, change, &["metadata"]).await?;
        update::apply(cx, change).await.map_err(attach::stop_retry_if_stuck)?;
        guest::bind(cx).await?;
        let server = state::settled(cx, Polling::QUICK, Class::Invalid).await?;
        let outcome = finish(cx, &server, Some(change)).await?;
        cx.forget(key_values::IN_DOUBT)?;
        cx.forget(spelling::APPLIED_AS)?;
        cx.read_back(Box::pin(drift::differences(cx, &server)).await);
        Ok(outcome)
    }

    async fn unchanged(&self, cx: &Context, change: &UpdateRequest) -> Result<BTreeSet<String>> {
        edits::unchanged(cx, change, |name| async move { spelling::is_same(cx, change, &name).await }).await
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Observed>> {
        let live = state::read(cx).await?;
        let Some(server) = live.filter(|it| !(cx.external && state::is_deleted(it))) else { return Ok(None) };
        let differences = if cx.external { Vec::new() } else { drift::differences(cx, &server).await? };
        let outcome = attributes::outcome(cx, &server).await?;
        Ok(Some(Observed { outcome, differences, health: state::health(&server) }))
    }

    async fn delete(&self, cx: &Context, permit: &Permit) -> Result<()> {
        handover::spare_volumes(cx, permit).await?;
        guest::run_delete_actions(cx).await?;
        failed_boot::save_volumes(cx).await?;
        state::delete(cx, permit).await?;
        failed_boot::delete_volumes(cx, permit).await
    }

    async fn call_off_delete(&self, cx: &Context) -> Result<()> {
        guest::reopen(cx).await
    }

    async fn clean_up(&self, cx: &Context) -> Result<()> {
        ports::delete_all(cx).await?;
        MailboxHandle::close(cx, false).await
    }

    async fn sweep(&self, cx: &Context) -> Result<()> {
        ports::sweep_duplicates(cx).await
    }

    async fn abandon(&self, cx: &Context) -> Result<()> {
        MailboxHandle::close(cx, true).await
    }

    async fn snapshot(&self, cx: &Context) -> Result<()> {
        state::snapshot(cx).await
    }

    fn handover(&self) -> Option<&dyn Handover> {
        Some(self)
    }

    async fn look_up(&self, cx: &Context, selector: &Selector) -> Result<Vec<Candidate>> {
        // Nova's own filters are regular expressions, and the one for addresses misses floating ones.
        let mut servers = match selector {
            Selector::Id(id) => Vec::from_iter(SERVERS.read(cx, id).await?),
            Selector::Name(_) | Selector::Address(_) => SERVERS.list(cx, &[]).await?,
        };
        servers.retain(|server| match selector {
            Selector::Id(_) => !state::is_deleted(server),
            Selector::Name(name) => server["name"] == *name,
            Selector::Address(address) => {
                attributes::addresses(server).any(|entry| entry["addr"] == *address)
            }
        });
        let found: Vec<_> = servers.iter().map(Candidate::of).collect();
        // The attributes of an existing server are recorded once, right after this, and must have the password.
        if let [only] = found.as_slice() {
            password::fetch(cx, &only.id).await?;
        }
        Ok(found)
    }

    fn check(&self, cx: &Context) -> Result<()> {
        guest::check(cx)
    }

    async fn try_out(&self, cx: &Context) -> Result<()> {
        guest::try_out(cx).await
    }

    async fn quota(&self, cx: &Context) -> Result<Vec<(Service, &'static str, i64)>> {
        boot::quota(cx).await
    }

    async fn note_imported(&self, cx: &Context, _: &HeatResource) -> Result<Option<Outcome>> {
        imported(cx, &recall(cx).await?).await.map(Some)
    }

    async fn inspect(&self, cx: &Context) -> Result<Option<Inspected>> {
        if takeover::read(cx).await?.is_none() {
            return Ok(None);
        }
        let server = recall(cx).await?;
        let differences = takeover::differences(cx, &server).await?;
        let observed =
            Observed { outcome: imported(cx, &server).await?, differences, health: state::health(&server) };
        Ok(Some(Inspected { observed, marker: key_values::marker(&server) }))
    }

    async fn describe(&self, cx: &Context) -> Result<Option<Described>> {
        let Some(server) = takeover::read(cx).await? else { return Ok(None) };
        takeover::describe(cx, &server).await.map(Some)
    }

    async fn finish_import(&self, cx: &Context) -> Result<()> {
        guest::finish_import(cx, Purpose::Server).await
    }

    async fn mark(&self, cx: &Context) -> Result<()> {
        takeover::mark(cx).await
    }
}
