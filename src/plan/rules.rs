//! What the planner needs to know of a resource type. `resources` implements it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Claim;
use crate::record::Entry;
use crate::template::schema::OnChange;
use crate::template::{Definition, Invalid, Map, Node, Outcome, Properties, Schema, Value};

/// What a change of properties does to a resource, from mild to severe.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// Nothing is sent; the new values are only recorded.
    Ignore,
    Update,
    /// In place, but the disk is wiped.
    Rebuild,
    /// A new one is made, and the old one deleted once nothing uses it.
    Replace,
    /// The old one must go before the new one can be made, as when a unique name stays.
    DeleteThenCreate,
    /// Not allowed, and why.
    Refuse(String),
}

impl Impact {
    /// The most severe effect that the schema declares for any of these properties.
    pub fn declared<'a>(schema: &Schema, changed: impl IntoIterator<Item = &'a String>) -> Self {
        let impact = |name: &String| match schema.property(name).map(|property| property.on_change) {
            Some(OnChange::Update) | None => Self::Update,
            Some(OnChange::Replace) => Self::Replace,
            Some(OnChange::Refuse) => Self::Refuse(format!("{name} cannot be changed")),
        };
        changed.into_iter().map(impact).max().unwrap_or(Self::Update)
    }
}

/// What a resource holds that a new one with the same properties would lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Nothing,
    /// A public address or name.
    Address,
    /// An id to which things outside the stack belong, as servers do to a project.
    Identity,
    /// A generated key or password.
    Secret,
    /// The disk of a server, or an image of one.
    Disk,
    /// Data that is meant to outlive servers, as in a volume or a container.
    Storage,
}

impl Holds {
    pub fn is_irreplaceable(self) -> bool {
        self != Self::Nothing
    }

    /// Whether it is lost only when asked for by name, and not as part of a group's member.
    pub fn outlives_servers(self) -> bool {
        matches!(self, Self::Storage | Self::Identity)
    }

    pub fn is_data(self) -> bool {
        matches!(self, Self::Disk | Self::Storage)
    }
}

/// The state that a resource is in. The text says it in the cloud's words, as in "the server is SHUTOFF".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// It is at rest. Drift is repaired in this state alone.
    #[default]
    Ready,
    /// The cloud is at work on it, as during a migration.
    Busy(String),
    /// Somebody took it out of service, as by stopping or shelving a server. This is reported as drift.
    Stopped(String),
    /// It is of no use, as a server in `ERROR` is.
    Broken(String),
    /// The cloud has accepted a delete, which can no longer be called off.
    Deleting,
}

/// A property whose live value is not the one that was applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// A top-level property.
    pub property: String,
    /// The live value, in the form that a template would give it.
    pub actual: Value,
}

/// A resource that needs no cloud and that others refer to by id, such as a software config.
#[derive(Clone, Debug)]
pub struct ComputedResource {
    pub properties: Properties,
    pub outcome: Outcome,
}

/// What a type that needs no cloud may compute from.
pub struct ComputeInput<'a> {
    pub node: &'a Node,
    /// Secret and unique to this resource and these properties; the same in a preview and in its apply.
    pub seed: [u8; 32],
    /// Finds another such resource of the stack by its reference.
    pub config: &'a dyn Fn(&str) -> Option<Arc<ComputedResource>>,
}

impl ComputeInput<'_> {
    /// An id for the resource, shaped like a UUID. It does not reveal the seed.
    pub fn id(&self) -> String {
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &self.seed);
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&digest.as_ref()[..16]);
        uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
    }
}

/// What a type may judge the size of a resource by. Values may be unknown.
pub struct SizeInput<'a> {
    pub properties: &'a Properties,
    /// Finds a computed resource of the stack by its reference.
    pub config: &'a dyn Fn(&str) -> Option<Arc<ComputedResource>>,
}

/// The pure half of a resource type.
pub trait Rules: Definition {
    /// What it takes to get from `old` to `new`. A value in `new` may be unknown in a preview. `changed` has
    /// `"metadata"` for the property of that name only; see [`Rules::reads_metadata`].
    fn impact(&self, _old: &Properties, _new: &Properties, changed: &BTreeSet<String>) -> Impact {
        Impact::declared(self.schema(), changed)
    }

    /// Whether a change to the resource's own `metadata:` section calls for an update.
    fn reads_metadata(&self) -> bool {
        false
    }

    /// Whether it runs something again when its saved [`RERUN`](crate::record::key::RERUN) changes.
    fn can_rerun(&self) -> bool {
        false
    }

    /// What is lost with an instance that has these properties. Anything but [`Holds::Nothing`] makes it
    /// irreplaceable, so that its replacement, rebuild or deletion waits for approval.
    fn holds(&self, properties: &Properties) -> Holds;

    /// Whether a change of just these properties is how a user asks for a replacement, as a new `salt` is.
    fn asks_for_replacement(&self, _changed: &BTreeSet<String>) -> bool {
        false
    }

    /// Whether an instance can give all its [claims](Self::claims) to a replacement that no property calls for, and so
    /// stays until that one works.
    fn hands_over(&self, _old: &Properties, _new: &Properties) -> bool {
        false
    }

    /// The ids of the volumes that the cloud deletes together with an instance that has these properties.
    fn volumes_deleted_with<'a>(&self, _properties: &'a Properties) -> Vec<&'a str> {
        Vec::new()
    }

    /// Whether an update in place of this property restarts the resource, or detaches something from it. A
    /// drift repair that does so waits for approval.
    fn disrupts(&self, _property: &str, _old: &Properties, _new: &Properties) -> bool {
        false
    }

    /// What an instance holds that nothing else can hold at the same time. Values may be unknown. `attributes`
    /// is empty for an instance that is not made yet.
    fn claims(&self, _properties: &Properties, _attributes: &Map) -> Vec<Claim> {
        Vec::new()
    }

    /// The properties of an instance of this type that would want these claims. With them, `release` makes a
    /// resource give up what one of another type needs. `None` if the type cannot give them up.
    fn properties_claiming(&self, _claims: &[Claim]) -> Option<Properties> {
        None
    }

    /// Whether it only joins two other things, so that two with equal properties are the same one.
    fn is_link(&self) -> bool {
        false
    }

    /// Whether two instances of this type manage the same thing, for a type that has no id of the cloud's.
    fn overlaps(&self, _this: &Entry, _other: &Entry) -> bool {
        false
    }

    /// Whether `this` keeps `other`, on which it depends, from being deleted. The default looks for the id of
    /// `other` among the properties, attributes and saved data of `this`.
    fn blocks(&self, this: &Entry, other: &Entry) -> bool {
        this.mentions(other)
    }

    /// The properties that an update must send again after `this` was unlinked from `other`. If there are none,
    /// it cannot be unlinked, and is deleted to make way.
    fn relinked_by(&self, _this: &Entry, _other: &Entry) -> &'static [&'static str] {
        &[]
    }

    /// Whether one that was deleted outside Hotplate is made again without approval. An empty volume is no
    /// substitute for a lost one.
    fn is_recreated_without_approval(&self) -> bool {
        true
    }

    /// Whether a broken one can hand nothing over, and so is deleted before its replacement is made.
    fn is_deleted_first_if_broken(&self) -> bool {
        false
    }

    /// Whether making other resources can change this attribute, as a floating IP changes a server's
    /// addresses. Such attributes are read again before the outputs are computed.
    fn is_volatile(&self, _attribute: &str) -> bool {
        false
    }

    /// The reference of the server whose rebuild undoes this resource's work, and so calls for an update.
    fn runs_on<'a>(&self, _properties: &'a Properties) -> Option<&'a str> {
        None
    }

    /// Whether a replacement with the properties `next` takes a port or an address from this instance.
    fn loses_network_to(&self, _this: &Entry, _next: &Properties) -> bool {
        false
    }

    /// Whether deleting the instance runs something on the server that it [runs on](Self::runs_on).
    fn has_delete_action(&self, _this: &Entry) -> bool {
        false
    }

    /// Whether it reaches `host` at an address that may pass to the host's replacement, as a floating IP does.
    fn uses_movable_address(&self, _this: &Entry, _host: &Entry) -> bool {
        false
    }

    /// The attributes that an update of these properties can change. A preview keeps the rest.
    fn is_changed_by(&self, _attribute: &str, _changed: &BTreeSet<String>) -> bool {
        true
    }

    /// Refuses a resource that is sure to pass a limit of its cloud or its guest, before anything is made.
    fn check_size(&self, _input: &SizeInput<'_>) -> Result<(), Invalid> {
        Ok(())
    }

    /// The whole work of a type that needs no cloud and takes no time; `None` for any other type. All
    /// properties are known. If any of them, or any config that was looked up, is sensitive, every
    /// attribute is made so.
    fn compute(&self, _local: &ComputeInput<'_>) -> Option<Result<Outcome, Invalid>> {
        None
    }
}

/// The rules of every type, by [`Schema::name`].
pub trait RulesByType: Send + Sync {
    fn rules(&self, type_name: &str) -> Option<&dyn Rules>;

    /// Whether resources of the type are in a cloud. Only those can be in each other's way.
    fn needs_cloud(&self, type_name: &str) -> bool;
}
