//! Attaching and detaching through Nova, as seen from Cinder. Each is safe to repeat.

use serde_json::json;

use super::VOLUMES;
use crate::openstack::Service::Compute;
use crate::resources::rest::Pace;
use crate::resources::{Class, Context, Error, Result};
use crate::template::Value;

const MULTIATTACH: u32 = 60;

pub(super) fn attachments(volume: &Value) -> impl Iterator<Item = &Value> {
    volume["attachments"].as_array().into_iter().flatten()
}

pub(super) fn attachment<'a>(volume: &'a Value, server: &str) -> Option<&'a Value> {
    attachments(volume).find(|attachment| attachment["server_id"] == server)
}

pub(in crate::resources) async fn attach(
    cx: &Context,
    server: &str,
    volume: &str,
    device: Option<&str>,
) -> Result<()> {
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
        other => return other.map(|_| true),
    };
    // Nova answers 400 also for what passes: an attachment that is there, or one that is on its way out.
    match VOLUMES.read(cloud, volume).await? {
        Some(live) if attachment(&live, server).is_some() && live["status"] != "detaching" => Ok(false),
        Some(live) if live["status"] != "available" || refusal.message.contains("already attached") => {
            Err(refusal.with_class(Class::Conflict))
        }
        _ => Err(refusal),
    }
}

/// Waits for the attachment, and returns Cinder's record of it.
pub(super) async fn attached(cx: &Context, server: &str, volume: &str) -> Result<Value> {
    cx.waiting_for(format!("waiting for volume {volume} to be attached"));
    let judge = |live: Option<&Value>| {
        let live = live.ok_or_else(|| Error::invalid(format!("volume {volume} is gone")))?;
        match (live["status"].as_str().unwrap_or_default(), attachment(live, server)) {
            ("in-use", Some(attachment)) => Ok(Some(attachment.clone())),
            ("in-use", None) if live["multiattach"] == true => Ok(None),
            (status @ ("available" | "in-use" | "error"), _) => Err(Error::new(
                Class::Broken,
                format!("Nova gave up attaching volume {volume}, which is {status}"),
            )),
            _ => Ok(None),
        }
    };
    VOLUMES.wait(cx, volume, Pace::QUICK.following("attach"), judge).await
}

pub(in crate::resources) async fn detach(cx: &Context, server: &str, volume: &str) -> Result<()> {
    let cloud = cx.cloud()?;
    match cloud.delete(Compute, &["servers", server, "os-volume_attachments", volume]).optional().await {
        Ok(None) => return Ok(()),
        Ok(Some(_)) => {}
        Err(refusal) if refusal.status == Some(400) => match VOLUMES.read(cloud, volume).await? {
            Some(live) if live["status"] == "in-use" => return Err(refusal),
            Some(live) if live["status"] != "detaching" && live["status"] != "available" => {
                return Err(refusal.with_class(Class::Conflict));
            }
            _ => {}
        },
        Err(error) => return Err(error),
    }
    cx.waiting_for(format!("waiting for volume {volume} to be detached"));
    let judge = |live: Option<&Value>| match live {
        Some(live) if live["status"] == "detaching" => Ok(None),
        Some(live) if attachment(live, server).is_some() && live["multiattach"] == true => Ok(None),
        Some(live) if attachment(live, server).is_some() => {
            Err(Error::new(Class::Conflict, format!("server {server} did not let go of volume {volume}")))
        }
        _ => Ok(Some(())),
    };
    VOLUMES.wait(cx, volume, Pace::QUICK, judge).await
}
