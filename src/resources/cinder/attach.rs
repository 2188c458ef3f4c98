//! Attaching and detaching through Nova, as seen from Cinder. Each is safe to repeat.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use crate::openstack::Service::Compute;
use crate::resources::collections::{SERVERS, VOLUMES};
use crate::resources::rest::Polling;
use crate::resources::{Class, Context, Error, Result, items};
use crate::template::Value;

const MULTIATTACH: u32 = 60;
/// The first that detaches from a shelved server.
const SHELVED: u32 = 20;
const ASK_NOVA_AFTER: Duration = Duration::from_secs(5);
const DETACH_AGAIN_AFTER: Duration = Duration::from_secs(10);
/// The states that only a person ends, each with the status that Nova shows for it.
const RESTING: [(&str, &str); 7] = [
    ("stopped", "SHUTOFF"),
    ("paused", "PAUSED"),
    ("suspended", "SUSPENDED"),
    ("shelved", "SHELVED"),
    ("rescued", "in RESCUE"),
    ("soft-delete", "SOFT_DELETED"),
    ("error", "in ERROR"),
];
/// The kind of claim that attachments and servers have on a volume.
pub const CLAIM: &str = "volume";

/// Stops the retries of a call that conflicts with a state which only a person can end.
pub fn stop_retry_if_stuck(error: Error) -> Error {
    let resting = RESTING.iter().find(|(state, _)| error.message.contains(&format!("in vm_state {state}")));
    let Some((_, status)) = resting.filter(|_| error.class == Class::Conflict) else { return error };
    let advice = format!("the server is {status}, and has to be brought back into service first");
    error.with_class(Class::Invalid).context(advice)
}

/// Nova's record of the attachment. Cinder shows none while the server is shelved or moves to another host.
pub(super) async fn mapping(cx: &Context, server: &str, volume: &str) -> Result<Option<Value>> {
    let reply = cx.cloud()?.get(Compute, &["servers", server, "os-volume_attachments"]).optional().await?;
    let all = reply.map(|reply| reply.object("volumeAttachments")).transpose()?.unwrap_or_default();
    Ok(items(&all).iter().find(|it| it["volumeId"] == volume).cloned())
}

pub(super) fn attachment<'a>(volume: &'a Value, server: &str) -> Option<&'a Value> {
    items(&volume["attachments"]).iter().find(|attachment| attachment["server_id"] == server)
}

pub async fn attach(cx: &Context, server: &str, volume: &str, device: Option<&str>) -> Result<()> {
    request(cx, server, volume, device).await?;
    attached(cx, server, volume).await.map(drop)
}

/// Returns whether this call began the attachment, and did not find it there.
pub(super) async fn request(cx: &Context, server: &str, volume: &str, device: Option<&str>) -> Result<bool> {
    let cloud = cx.cloud()?;
    let mut body = json!({"volumeId": volume});
    if let Some(device) = device {
        body["device"] =
            if device.starts_with('/') { device.into() } else { format!("/dev/{device}").into() };
    }
    let request = cloud.post(Compute, &["servers", server, "os-volume_attachments"]);
    let version = cloud.microversion(Compute).await?.min(MULTIATTACH);
    let refusal = match request.microversion(version).json(&json!({"volumeAttachment": body})).send().await {
        Err(error) if error.status == Some(400) => error,
        other => return other.map(|_| true).map_err(stop_retry_if_stuck),
    };
    // Nova answers 400 also for what passes: an attachment that is there, or one that is on its way out.
    match VOLUMES.read(cx, volume).await? {
        Some(live) if attachment(&live, server).is_some() && live["status"] != "detaching" => Ok(false),
        Some(live) if live["status"] == "reserved" && mapping(cx, server, volume).await?.is_some() => {
            Ok(false)
        }
        Some(live) if live["status"] != "available" || refusal.message.contains("already attached") => {
            Err(refusal.with_class(Class::Conflict))
        }
        _ => Err(refusal),
    }
}

/// Waits for the attachment, and returns the volume.
pub(super) async fn attached(cx: &Context, server: &str, volume: &str) -> Result<Value> {
    cx.waiting_for(format!("waiting for volume {volume} to be attached"));
    let mut polling = Polling::QUICK.following("attach", !cx.resumed);
    loop {
        let began = Instant::now();
        let judge = |live: Option<&Value>| {
            let live = live.ok_or_else(|| Error::invalid(format!("volume {volume} is gone")))?;
            match (live["status"].as_str().unwrap_or_default(), attachment(live, server)) {
                ("in-use", Some(_)) => Ok(Some(live.clone())),
                ("in-use", None) if live["multiattach"] == true => {
                    Ok((began.elapsed() > ASK_NOVA_AFTER).then(|| live.clone()))
                }
                ("reserved", _) => Ok((began.elapsed() > ASK_NOVA_AFTER).then(|| live.clone())),
                (status @ ("available" | "in-use" | "error"), _) => Err(Error::new(
                    Class::Broken,
                    format!("Nova gave up attaching volume {volume}, which is {status}"),
                )),
                _ => Ok(None),
            }
        };
        let live = VOLUMES.wait(cx, volume, polling, judge).await?;
        // A shelved server only reserves its volumes, until it has a host again.
        let is_shelved = |server: Value| server["status"] == "SHELVED_OFFLOADED";
        if live["status"] == "in-use" && attachment(&live, server).is_some()
            || SERVERS.read(cx, server).await?.is_some_and(is_shelved)
        {
            return Ok(live);
        }
        // The other servers of a shared volume keep it `in-use`, so only Nova can tell that it has given up.
        if mapping(cx, server, volume).await?.is_none() {
            return Err(Error::new(Class::Broken, format!("Nova gave up attaching volume {volume}")));
        }
        polling = Polling::SLOW;
    }
}

pub async fn detach(cx: &Context, server: &str, volume: &str) -> Result<()> {
    if !Box::pin(request_detach(cx, server, volume)).await? {
        return Ok(());
    }
    cx.waiting_for(format!("waiting for volume {volume} to be detached"));
    let began = Instant::now();
    let judge = |live: Option<&Value>| match live {
        Some(live) if live["status"] == "detaching" => Ok(None),
        Some(live) if attachment(live, server).is_none() => Ok(Some(())),
        // A volume has one status for all its servers, so another's attach or detach can end `detaching` early.
        Some(live) if live["multiattach"] == true && began.elapsed() < DETACH_AGAIN_AFTER => Ok(None),
        Some(_) => {
            Err(Error::new(Class::Conflict, format!("server {server} did not let go of volume {volume}")))
        }
        None => Ok(Some(())),
    };
    VOLUMES.wait(cx, volume, Polling::QUICK.following("detach", true), judge).await
}

/// Returns whether there is a detach to wait for.
async fn request_detach(cx: &Context, server: &str, volume: &str) -> Result<bool> {
    let cloud = cx.cloud()?;
    let version = cloud.microversion(Compute).await?.min(SHELVED);
    loop {
        let request = cloud.delete(Compute, &["servers", server, "os-volume_attachments", volume]);
        let refusal = match request.microversion(version).optional().await {
            Err(error) if error.status == Some(400) => error,
            other => return other.map(|reply| reply.is_some()).map_err(stop_retry_if_stuck),
        };
        let Some(live) = VOLUMES.read(cx, volume).await? else { return Ok(false) };
        match live["status"].as_str().unwrap_or_default() {
            "available" => return Ok(true),
            "detaching" => {}
            // The status that Cinder objected to was another server's doing, and has passed.
            "in-use" if live["multiattach"] == true && refusal.message.contains("status") => {
                return Err(refusal.with_class(Class::Conflict));
            }
            "in-use" => return Err(refusal),
            _ => return Err(refusal.with_class(Class::Conflict)),
        }
        // Cinder takes one detach at a time, and does not show whose is under way.
        cx.waiting_for(format!("waiting for a detach of volume {volume} to end"));
        let is_still_attached = |live: Option<&Value>| match live {
            Some(live) if live["status"] == "detaching" => Ok(None),
            _ => Ok(Some(live.is_some_and(|live| attachment(live, server).is_some()))),
        };
        if !VOLUMES.wait(cx, volume, Polling::QUICK, is_still_attached).await? {
            return Ok(false);
        }
    }
}
