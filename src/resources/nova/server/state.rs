//! Waiting for Nova, and ending a server.

use serde_json::json;

use crate::openstack::Request;
use crate::openstack::Service::Compute;
use crate::plan::{Health, Permit};
use crate::resources::collections::SERVERS;
use crate::resources::rest::{Collection, Polling, id_of};
use crate::resources::{Class, Context, Error, Result, glance, items};
use crate::template::Value;

const BUSY: [&str; 9] = [
    "BUILD",
    "REBUILD",
    "RESIZE",
    "REVERT_RESIZE",
    "MIGRATING",
    "REBOOT",
    "HARD_REBOOT",
    "PASSWORD",
    "UNKNOWN",
];

/// The statuses in which a guest does no work.
pub const STOPPED: [&str; 6] = ["SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE"];
pub(super) const VOLUMES: &str = "os-extended-volumes:volumes_attached";
pub(super) const ZONE: &str = "OS-EXT-AZ:availability_zone";
pub(super) const DISK_CONFIG: &str = "OS-DCF:diskConfig";
pub(super) const TAGS_AT_BOOT: u32 = 52;
const TASK: &str = "OS-EXT-STS:task_state";

pub(super) fn status(server: &Value) -> &str {
    server["status"].as_str().unwrap_or("UNKNOWN")
}

fn has_task(server: &Value) -> bool {
    !server[TASK].is_null()
}

pub(super) fn is_deleted(server: &Value) -> bool {
    matches!(status(server), "DELETED" | "SOFT_DELETED")
}

/// Why the server is in `ERROR`, if it is.
pub(super) fn fault(server: &Value) -> Option<String> {
    let reason = server["fault"]["message"].as_str().unwrap_or("Nova gives no reason");
    (status(server) == "ERROR").then(|| format!("the server is in ERROR: {}", reason.trim()))
}

pub(super) fn health(server: &Value) -> Health {
    let (status, task) = (status(server), server[TASK].as_str());
    let said = format!("the server is {status}");
    match task {
        Some("deleting" | "soft-deleting") => Health::Deleting,
        Some(task) => Health::Busy(format!("{said}, with the task {task}")),
        // It still holds its ports and volumes.
        None if status == "SOFT_DELETED" => {
            Health::Broken(format!("{said}, and can be restored for a while"))
        }
        None if BUSY.contains(&status) || status == "VERIFY_RESIZE" => Health::Busy(said),
        None if STOPPED.contains(&status) => Health::Stopped(said),
        None => fault(server).map_or(Health::Ready, Health::Broken),
    }
}

/// Nova's own record of the volumes, which stands while the server is shelved or on its way to another host.
pub(super) fn mapped_volumes(server: &Value) -> impl Iterator<Item = &Value> {
    items(&server[VOLUMES]).iter()
}

/// `None` once it is deleted for good.
pub(super) async fn read(cx: &Context) -> Result<Option<Value>> {
    let live = servers(cx).await?.read(cx, cx.id()?).await?;
    Ok(live.filter(|server| status(server) != "DELETED"))
}

/// For reads: the servers of one stack share a list call, which leaves the rest of the project out.
pub(super) async fn servers(cx: &Context) -> Result<Collection<'_>> {
    let tagged = cx.cloud()?.microversion(Compute).await? >= TAGS_AT_BOOT && !cx.external;
    Ok(if tagged { SERVERS.among("tags", cx.marker.stack()) } else { SERVERS })
}

pub(super) fn action(cx: &Context, body: &Value) -> Result<Request> {
    Ok(cx.cloud()?.post(Compute, &["servers", cx.id()?, "action"]).json(body))
}

/// The server once Nova has nothing under way for it. One in `ERROR` is an error of the given class.
pub(super) async fn settled(cx: &Context, polling: Polling, failure: Class) -> Result<Value> {
    let judge = |live: Option<&Value>| {
        let server = live.filter(|server| status(server) != "DELETED");
        let server = server.ok_or_else(|| Error::new(failure, "the server was deleted outside Hotplate"))?;
        if let Health::Broken(why) = health(server) {
            return Err(Error::new(failure, why));
        }
        let busy = has_task(server) || BUSY.contains(&status(server));
        if busy {
            cx.waiting_for(format!("waiting for the server to leave {}", status(server)));
        }
        Ok((!busy).then(|| server.clone()))
    };
    servers(cx).await?.wait(cx, cx.id()?, polling, judge).await
}

pub(super) async fn delete(cx: &Context, _: &Permit) -> Result<()> {
    let id = cx.id()?;
    if cx.cloud()?.delete(Compute, &["servers", id]).optional().await?.is_none() {
        return Ok(());
    }
    cx.waiting_for("waiting for the server to be deleted");
    // A soft-deleted server still holds its ports and volumes.
    if wait_until_deleted(cx, true).await? {
        if action(cx, &json!({"forceDelete": null}))?.optional().await?.is_none() {
            return Err(Error::transient("Nova shows the soft-deleted server, and cannot find it"));
        }
        wait_until_deleted(cx, false).await?;
    }
    Ok(())
}

/// Whether it is only soft-deleted.
async fn wait_until_deleted(cx: &Context, or_softly: bool) -> Result<bool> {
    let judge = |live: Option<&Value>| match live {
        None => Ok(Some(false)),
        Some(server) if has_task(server) => Ok(None),
        Some(server) => match status(server) {
            "DELETED" => Ok(Some(false)),
            "SOFT_DELETED" => Ok(or_softly.then_some(true)),
            _ => fault(server).map_or(Ok(None), |fault| Err(Error::new(Class::Conflict, fault))),
        },
    };
    servers(cx).await?.wait(cx, cx.id()?, Polling::QUICK.following("server deletion", or_softly), judge).await
}

/// Makes an image of the server. Its name holds the marker's nonce, so that it is found after a lost reply.
pub(super) async fn snapshot(cx: &Context) -> Result<()> {
    let name = cx.snapshot_name(255);
    let earlier = glance::IMAGES.named(cx, &name).await?;
    let image = match earlier.iter().find(|image| image["status"] != "killed") {
        Some(image) => id_of(image)?,
        None => {
            let Some(server) = read(cx).await? else { return Ok(()) };
            can_be_imaged(&server)?;
            let reply = action(cx, &json!({"createImage": {"name": name}}))?.send().await?;
            let id = reply.header("location").and_then(|url| url.rsplit('/').next());
            id.ok_or_else(|| Error::new(Class::Uncertain, "Nova did not say which image it makes"))?
                .to_owned()
        }
    };
    glance::usable(cx, &image, Class::Invalid).await.map(drop)
}

fn can_be_imaged(server: &Value) -> Result<()> {
    let why = match health(server) {
        Health::Broken(why) => why,
        Health::Stopped(why) if !["SHUTOFF", "PAUSED", "SUSPENDED"].contains(&status(server)) => why,
        _ => return Ok(()),
    };
    Err(Error::invalid(format!(
        "the server is kept, because its deletion_policy is Snapshot and Nova can take none: {why}; bring it \
         back into service, delete it by hand, or change its deletion_policy"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_has_its_health() {
        for (status, task, expected) in [
            ("ACTIVE", None, "Ready"),
            ("ACTIVE", Some("image_uploading"), "Busy"),
            ("MIGRATING", None, "Busy"),
            ("VERIFY_RESIZE", None, "Busy"),
            ("SHELVED_OFFLOADED", None, "Stopped"),
            ("ERROR", Some("deleting"), "Deleting"),
            ("ERROR", None, "Broken"),
            ("SOFT_DELETED", None, "Broken"),
        ] {
            let health = format!("{:?}", health(&json!({"status": status, TASK: task})));
            assert!(health.starts_with(expected), "{status} {task:?}: {health}");
        }
    }
}
