//! A port that carries other ports as VLANs.

use async_trait::async_trait;
use http::Method;
use serde_json::json;

use super::{PORTS, declare, items};
use crate::openstack::Service::Network;
use crate::resources::rest::{Collection, Compare, Hooks, Rest};
use crate::resources::{Change, Context, Result};
use crate::template::schema::{boolean, integer, list, string};
use crate::template::{Map, Schema, Value};

const TRUNKS: Collection = Collection::new(Network, &["trunks"], "trunk", "trunks");

pub(super) fn trunk() -> Rest {
    let schema = Schema::new("OS::Neutron::Trunk", "A port that carries other ports as VLANs.")
        .properties([
            string("name").updatable(),
            string("description").updatable(),
            string("port").required().immutable().custom("neutron.port"),
            list("sub_ports").updatable().of_maps([
                string("port").required().custom("neutron.port"),
                string("segmentation_type").required().one_of(["vlan"]),
                integer("segmentation_id").required().range(1, 4094),
            ]),
            boolean("admin_state_up").updatable(),
        ])
        .attributes(["port_id"]);
    declare(schema, TRUNKS)
        .refers("port", PORTS, "port_id")
        .refers("sub_ports.port", PORTS, "port_id")
        .reset("admin_state_up", Some(true.into()))
        .quota("trunk")
        .hook(SubPorts)
}

struct SubPorts;

#[async_trait]
impl Hooks for SubPorts {
    /// An update call takes no sub-ports; they have calls of their own, which a disabled trunk refuses.
    async fn updating(&self, cx: &Context, _change: &Change, _wanted: &Map, body: &mut Map) -> Result<()> {
        let Some(wanted) = body.shift_remove("sub_ports") else { return Ok(()) };
        let (cloud, id) = (cx.cloud()?, cx.id()?);
        let live = if body.get("admin_state_up") == Some(&true.into()) {
            TRUNKS.update(cloud, id, body.clone()).await?
        } else {
            TRUNKS.read(cloud, id).await?.unwrap_or_default()
        };
        let (wanted, live) = (items(&wanted), items(&live["sub_ports"]));
        let lacks =
            |list: &[Value], port: &Value| !list.iter().any(|other| Compare::Loosely.agrees(port, other));
        let stale: Vec<_> = live.iter().filter(|port| lacks(wanted, port)).collect();
        let missing: Vec<_> = wanted.iter().filter(|port| lacks(live, port)).collect();
        for (action, ports) in [("remove_subports", stale), ("add_subports", missing)] {
            if !ports.is_empty() {
                TRUNKS
                    .request(cloud, Method::PUT, &[id, action])
                    .await?
                    .json(&json!({"sub_ports": ports}))
                    .send()
                    .await?;
            }
        }
        Ok(())
    }
}
