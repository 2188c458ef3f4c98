//! A load balancer and its address.

use super::{LOAD_BALANCERS, declare};
use crate::openstack::Service::LoadBalancer;
use crate::resources::neutron::SUBNETS;
use crate::resources::rest::{Collection, Rest};
use crate::template::Schema;
use crate::template::schema::string;

const FLAVORS: Collection = Collection::new(LoadBalancer, &["lbaas", "flavors"], "flavor", "flavors");

pub(super) fn load_balancer() -> Rest {
    let schema = Schema::new("OS::Octavia::LoadBalancer", "A load balancer with an address on a subnet.")
        .properties([
            string("name").updatable(),
            string("description").updatable().default(""),
            string("vip_subnet").required().custom("neutron.subnet"),
            string("vip_address").custom("ip_addr"),
            string("provider"),
            string("flavor").custom("octavia.flavor"),
            string("availability_zone").custom("octavia.availabilityzone"),
            string("tenant_id").custom("keystone.project"),
        ])
        .attributes(["vip_address", "vip_port_id", "vip_subnet_id", "pools", "flavor_id"]);
    declare(schema, LOAD_BALANCERS)
        .refers("vip_subnet", SUBNETS, "vip_subnet_id")
        .refers("flavor", FLAVORS, "flavor_id")
        .shifting(&["pools"])
        .by_address("vip_address=")
        .quota("loadbalancer")
}
