//! What a server gives up for another or before its end, and takes back if its replacement fails.

use async_trait::async_trait;
use serde_json::json;

use super::disks::{Disk, existing_volumes};
use super::{Server, interfaces, nic, ports, state, unlink};
use crate::openstack::Service::Compute;
use crate::plan::{Health, Permit};
use crate::resources::cinder::attach;
use crate::resources::deployment::guest;
use crate::resources::{Context, Error, Handover, Peer, ResourceType, Result};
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

/// For just before a delete. A volume of the stack goes with the server only if it may be deleted itself, and one
/// that the server's replacement needs never does.
pub(super) async fn spare_volumes(cx: &Context, permit: &Permit) -> Result<()> {
    let stays = |(volume, _): &(&str, Disk)| {
        cx.record.peer(volume).map_or(permit.spares(volume), |peer| !peer.doomed)
    };
    let staying: Vec<_> = existing_volumes(&cx.properties).into_iter().filter(stays).collect();
    if staying.is_empty() {
        return Ok(());
    }
    let Some(server) = state::read(cx).await? else { return Ok(()) };
    for (volume, disk) in staying {
        let Some(mapping) = state::mapped_volumes(&server).find(|it| it["id"] == volume) else { continue };
        if mapping["delete_on_termination"].as_bool().unwrap_or(disk.dies_with_server()) {
            spare(cx, volume).await?;
        }
    }
    Ok(())
}

async fn spare(cx: &Context, volume: &str) -> Result<()> {
    if !can_spare_volumes(cx).await? {
        return Err(Error::invalid(format!(
            "volume {volume} has to outlast this server, but Nova would delete the two together, and a cloud \
             older than Nova 2.85 cannot undo delete_on_termination; detach the volume, or let it go too"
        )));
    }
    set_dies_with_server(cx, volume, false).await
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

/// Attaches what is missing, and gives each volume the `delete_on_termination` that the template sets.
pub(super) async fn restore_volumes(cx: &Context) -> Result<()> {
    let volumes = existing_volumes(&cx.properties);
    if volumes.is_empty() {
        return Ok(());
    }
    let server = state::read(cx).await?.unwrap_or_default();
    for (volume, disk) in volumes {
        let mapping = state::mapped_volumes(&server).find(|it| it["id"] == volume);
        if mapping.is_none() {
            attach::attach(cx, cx.id()?, volume, disk.text("device_name")).await?;
        }
        let dies = mapping.is_some_and(|it| it["delete_on_termination"] == true);
        if disk.asks_to_die() == Some(!dies) && can_spare_volumes(cx).await? {
            set_dies_with_server(cx, volume, !dies).await?;
        }
    }
    Ok(())
}

#[async_trait]
impl Handover for ResourceType<Server> {
    async fn release(&self, cx: &Context, next: &Properties) -> Result<()> {
        if cx.id.is_none() {
            return ports::delete_idle_ports(cx).await;
        }
        let wanted = nic::resolve(cx, next).await?;
        let carried = existing_volumes(next);
        let Some(server) = state::read(cx).await? else { return Ok(()) };
        // Nova detaches nothing from a broken server, which is why such a one goes before its replacement.
        let detaches = !matches!(state::health(&server), Health::Broken(_));
        for (volume, disk) in existing_volumes(&cx.properties) {
            if carried.iter().all(|(id, _)| *id != volume) {
                continue;
            }
            if !disk.boots() && detaches {
                attach::detach(cx, cx.id()?, volume).await?;
            } else if disk.dies_with_server() {
                spare(cx, volume).await?;
            }
        }
        if !detaches {
            return Ok(());
        }
        let (applied, live) = (nic::applied(cx)?, ports::attached(cx).await?);
        let served = nic::assign(&applied, &live);
        for port in live.iter().filter(|port| wanted.iter().any(|nic| nic.claims(port))) {
            match served.iter().position(|it| *it == Some(port)).filter(|at| applied[*at].port.is_none()) {
                Some(index) => unlink::detach_and_delete_port(cx, port, index).await?,
                None => ports::detach(cx, port).await?,
            }
        }
        // An earlier call may have detached a port of Hotplate's, and not got as far as deleting it.
        ports::delete_idle_ports(cx).await
    }

    async fn restore(&self, cx: &Context) -> Result<()> {
        guest::reopen(cx).await?;
        let applied = nic::applied(cx)?;
        if !applied.is_empty() {
            interfaces::converge(cx, &applied).await.map_err(attach::stop_retry_if_stuck)?;
        }
        restore_volumes(cx).await.map_err(attach::stop_retry_if_stuck)
    }

    async fn unlink(&self, cx: &Context, other: &Peer) -> Result<()> {
        unlink::from(cx, other).await
    }
}
