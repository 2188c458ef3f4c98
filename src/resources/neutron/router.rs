//! A router.

use super::hooks::Agents;
use super::{NETWORKS, ROUTERS, SUBNETS, declare, edges};
use crate::resources::rest::{Compare, Rest, rules};
use crate::template::schema::{boolean, list, map, string};
use crate::template::{Invalid, Map, Properties, Schema};

pub(super) fn router() -> Rest {
    let address = [string("ip_address").custom("ip_addr"), string("subnet").custom("neutron.subnet")];
    let schema = Schema::new(edges::ROUTER, "A router between subnets, and to an external network.")
        .properties([
            string("name").updatable(),
            map("external_gateway_info").updatable().fields([
                string("network").required().updatable(),
                boolean("enable_snat").updatable(),
                list("external_fixed_ips").updatable().of_maps(address),
            ]),
            boolean("admin_state_up").updatable().default(true),
            boolean("distributed"),
            boolean("ha"),
            string("l3_agent_id").updatable(),
            list("l3_agent_ids").updatable().of_strings(),
            list("availability_zone_hints").updatable(),
            string("tenant_id"),
            list("tags").updatable().of_strings(),
            map("value_specs").updatable().default(Map::new()),
        ])
        .attributes(["status", "external_gateway_info", "name", "admin_state_up", "tenant_id"]);
    declare(schema, ROUTERS)
        .refers("external_gateway_info.network", NETWORKS, "network_id")
        .refers("external_gateway_info.external_fixed_ips.subnet", SUBNETS, "subnet_id")
        .compare("external_gateway_info", Compare::AtLeast)
        .unsent("l3_agent_id")
        .unsent("l3_agent_ids")
        .quota("router")
        .validate(validate)
        .waits_for(|this, siblings| {
            edges::subnets_of(&edges::get(this, "external_gateway_info")["network"], siblings)
        })
        .hook(Agents {
            collection: ROUTERS,
            properties: &["l3_agent_ids", "l3_agent_id"],
            paths: ("l3-agents", "l3-routers"),
            id_key: "router_id",
        })
}

fn validate(properties: &Properties) -> Result<(), Invalid> {
    rules::not_both(properties, "l3_agent_id", "l3_agent_ids")?;
    let distributed = properties.flag("distributed") == Some(true);
    for name in ["l3_agent_id", "l3_agent_ids"] {
        rules::forbids(properties, name, distributed, "the router is distributed")?;
    }
    match properties.get("ha").map_or(Some(false), |ha| ha.as_bool()) {
        Some(true) if distributed => Err(Invalid::at("ha", "ha and distributed cannot both be true")),
        Some(false) if properties.list("l3_agent_ids").len() > 1 => {
            Err(Invalid::at("l3_agent_ids", "only a router with `ha: true` can have several agents"))
        }
        _ => Ok(()),
    }
}
