//! Identity. Keystone keeps any field that it is sent, so the marker has one of its own.

mod application_credential;
mod assignment;
mod catalog;
mod grants;
mod people;
mod tenancy;

use super::Resource;
use super::rest::{Collection, Marking, Rest};
use crate::openstack::Service::Identity;
use crate::plan::Holds;
use crate::template::Schema;
use crate::template::schema::{Property, boolean, string};

pub(super) const PROJECTS: Collection = Collection::new(Identity, &["projects"], "project", "projects");
/// A directory can hold too many to list.
pub(super) const USERS: Collection = Collection::new(Identity, &["users"], "user", "users").read_singly();
const GROUPS: Collection = Collection::new(Identity, &["groups"], "group", "groups").read_singly();
const DOMAINS: Collection = Collection::new(Identity, &["domains"], "domain", "domains");
const ROLES: Collection = Collection::new(Identity, &["roles"], "role", "roles");

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![
        tenancy::domain().holding(Holds::Nothing),
        tenancy::project().holding(Holds::Identity),
        tenancy::role().holding(Holds::Nothing),
        people::user().holding(Holds::Identity),
        people::group().holding(Holds::Nothing),
        Box::new(assignment::of_user()),
        Box::new(assignment::of_group()),
        application_credential::application_credential().holding(Holds::Secret),
        catalog::region().holding(Holds::Nothing),
        catalog::service().holding(Holds::Nothing),
        catalog::endpoint().holding(Holds::Nothing),
    ]
}

fn declare(schema: Schema, collection: Collection<'static>) -> Rest {
    Rest::new(schema, collection, Marking::Field("hotplate_marker"))
}

/// What has a name within a domain.
fn in_domain(schema: Schema, collection: Collection<'static>) -> Rest {
    let schema = schema.properties([
        string("name").updatable(),
        string("domain").updatable().default("default").custom("keystone.domain"),
        string("description").updatable().default(""),
    ]);
    declare(schema, collection)
        .refers("domain", DOMAINS, "domain_id")
        .name_limit(NAME_LIMIT)
        .unique_in("domain", &["name"])
}

const NAME_LIMIT: usize = 64;

fn enabled() -> Property {
    boolean("enabled").updatable().default(true)
}
