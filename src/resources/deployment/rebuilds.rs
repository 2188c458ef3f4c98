//! Finding out that another Stack has rebuilt a deployment's server, or has kept it after running the DELETE actions. A template
//! has only the server's id, so none of the deployment's inputs change then.

use super::deletion::nova_server;
use super::guest;
use super::mailbox_handle::MailboxHandle;
use super::state::{DeploymentState, ServerTarget, is_fresh_disk};
use crate::openstack::Service;
use crate::resources::{Context, Key, Result, is_uuid, items};

/// Nova's request id for the last rebuild before the deployment first ran, or nothing if there was none.
const LAST_REBUILD: Key<String> = Key::new("lastRebuild");
/// The disk as the server's Stack named it then. That also changes when DELETE actions are undone, of which Nova knows nothing.
const PRODUCERS_DISK: Key<String> = Key::new("producersDisk");

/// A standalone deployment or a group is told of a rebuild through its metadata.
fn is_unannounced(cx: &Context, target: &ServerTarget) -> bool {
    target.foreign && cx.metadata.get("disk").is_none()
}

/// A server without a mailbox can move between Stacks under a deployment that stays as it is. Its disk goes with it.
pub async fn follow_move(cx: &Context, state: &mut DeploymentState) -> Result<()> {
    let target = &mut state.target;
    let own = guest::own_server(cx, &target.server_id);
    if target.server_id.is_empty() || target.mailbox.is_some() || target.foreign == own.is_none() {
        return Ok(());
    }
    target.foreign = own.is_none();
    if let Some(server) = own {
        if let Some(noted) = cx.saved(PRODUCERS_DISK)? {
            target.disk = noted;
        } else if cx.saved(LAST_REBUILD)? == last_rebuild(cx, &target.server_id).await? {
            target.disk = guest::disk(&server.data);
        }
        cx.forget(PRODUCERS_DISK)?;
        cx.forget(LAST_REBUILD)?;
    } else if cx.record.peer(&target.server_id).is_none() {
        cx.note(PRODUCERS_DISK, &target.disk)?;
    }
    cx.note(DeploymentState::KEY, state)
}

/// For after a run or a check. A server without a mailbox cannot itself tell one disk from the next. The first disk seen counts
/// as the deployment's, even for one of an earlier release, since an upgrade must run nothing.
pub async fn note_disk(cx: &Context, target: &ServerTarget) -> Result<()> {
    if !is_unannounced(cx, target) || target.mailbox.is_some() {
        return Ok(());
    }
    if cx.saved(PRODUCERS_DISK)?.is_none() {
        cx.note_or_forget(PRODUCERS_DISK, cx.record.producers_disk(&target.server_id).await?)?;
    }
    if cx.saved(LAST_REBUILD)?.is_none() {
        cx.note_or_forget(LAST_REBUILD, last_rebuild(cx, &target.server_id).await?)?;
    }
    Ok(())
}

pub async fn has_lost_its_disk(cx: &Context, target: &ServerTarget) -> Result<bool> {
    if !is_unannounced(cx, target) {
        return Ok(false);
    }
    if let Some(id) = &target.mailbox {
        let mailbox = MailboxHandle::at(cx, id).read().await?;
        return Ok(
            mailbox.is_some_and(|it| is_fresh_disk(&target.disk, &it.disk) && it.presence.booted.is_some())
        );
    }
    if let Some(noted) = cx.saved(PRODUCERS_DISK)?
        && cx.record.producers_disk(&target.server_id).await?.is_some_and(|disk| is_fresh_disk(&noted, &disk))
    {
        return Ok(true);
    }
    let Some(noted) = cx.saved(LAST_REBUILD)? else { return Ok(false) };
    if last_rebuild(cx, &target.server_id).await?.is_none_or(|last| last.is_empty() || last == noted) {
        return Ok(false);
    }
    // Until the rebuild has ended, the old system may still answer.
    Ok(nova_server(cx, &target.server_id).await?.is_some_and(|server| server["status"] != "REBUILD"))
}

/// `None` for a machine that this Stack's login cannot see in Nova.
async fn last_rebuild(cx: &Context, server: &str) -> Result<Option<String>> {
    let Some(cloud) = cx.cloud.as_ref().filter(|it| it.has(Service::Compute) && is_uuid(server)) else {
        return Ok(None);
    };
    let reply =
        match cloud.get(Service::Compute, &["servers", server, "os-instance-actions"]).optional().await {
            Ok(Some(reply)) => reply,
            Err(error) if error.status != Some(403) => return Err(error),
            _ => return Ok(None),
        };
    // Nova lists the newest first, and gives a message only to one that failed.
    let actions = reply.json()?;
    let last = items(&actions["instanceActions"])
        .iter()
        .find(|it| it["action"] == "rebuild" && it["message"].is_null());
    Ok(Some(last.and_then(|it| it["request_id"].as_str()).unwrap_or_default().to_owned()))
}
