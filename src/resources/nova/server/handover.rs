//! What a server gives up for its replacement, and takes back if that fails.

use serde_json::json;

use super::disks::{self, Disk};
use super::{interfaces, nic, ports, state};
use crate::openstack::Service::Compute;
use crate::resources::cinder::attach;
use crate::resources::nova::SERVERS;
use crate::resources::{Context, Error, Result};
use crate::template::Properties;

const CHANGE_DELETE_ON_TERMINATION: u32 = 85;

pub(super) async fn can_spare_volumes(cx: &Context) -> Result<bool> {
    Ok(cx.cloud()?.microversion(Compute).await? >= CHANGE_DELETE_ON_TERMINATION)
}

async fn set_dies_with_server(cx: &Context, volume: &str, dies: bool) -> Result<()> {
    let request = cx.cloud()?.put(Compute, &["servers", cx.id()?, "os-volume_attachments", volume]);
    let body = json!({"volumeAttachment": {"volumeId": volume, "delete_on_termination": dies}});
    request.microversion(CHANGE_DELETE_ON_TERMINATION).json(&body).optional().await.map(drop)
}

fn existing_volumes(properties: &Properties) -> Vec<(&str, Disk<'_>)> {
    disks::all(properties).filter_map(|disk| Some((disk.text("volume_id")?, disk))).collect()
}

/// Gives the template's `delete_on_termination` effect, now that the server runs.
pub(super) async fn adopt_volumes(cx: &Context) -> Result<()> {
    for (volume, disk) in existing_volumes(&cx.properties) {
        if disk.dies_with_server() && can_spare_volumes(cx).await? {
            set_dies_with_server(cx, volume, true).await?;
        }
    }
    Ok(())
}

pub(super) async fn release(cx: &Context, next: &Properties) -> Result<()> {
    let wanted = nic::resolve(cx, next).await?;
    let carried = existing_volumes(next);
    // Nova detaches nothing from a server in ERROR, which is why such a one goes before its replacement.
    let Some(server) = SERVERS.read(cx.cloud()?, cx.id()?).await? else { return Ok(()) };
    let detaches = state::fault(&server).is_none();
    for (volume, disk) in existing_volumes(&cx.properties) {
        if carried.iter().all(|(id, _)| *id != volume) {
            continue;
        }
        if !disk.boots() && detaches {
            attach::detach(cx, cx.id()?, volume).await?;
        } else if disk.dies_with_server() && can_spare_volumes(cx).await? {
            set_dies_with_server(cx, volume, false).await?;
        } else if disk.dies_with_server() {
            return Err(Error::invalid(format!(
                "the new server has volume {volume}, which Nova would delete with the old one; \
                 a cloud older than Nova 2.85 cannot undo delete_on_termination"
            )));
        }
    }
    for port in ports::attached(cx).await? {
        if detaches && wanted.iter().any(|nic| nic.claims(&port)) {
            interfaces::detach(cx, &port).await?;
        }
    }
    Ok(())
}

pub(super) async fn restore(cx: &Context) -> Result<()> {
    let applied = interfaces::applied(cx)?;
    if !applied.is_empty() {
        interfaces::converge(cx, &applied).await?;
    }
    for (volume, disk) in existing_volumes(&cx.properties) {
        attach::attach(cx, cx.id()?, volume, disk.text("device_name")).await?;
    }
    adopt_volumes(cx).await
}
