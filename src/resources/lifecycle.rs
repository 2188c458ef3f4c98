//! The calls that the engine makes to a resource type.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{Class, Context, Error, HeatResource, Peer, Result, is_blank};
use crate::openstack::Service;
use crate::plan::{Difference, Health, Permit, Rules};
use crate::record::Marker;
use crate::template::{Map, Outcome, Properties, Selector, Value};

/// A resource in the cloud that carries a marker.
#[derive(Clone, Debug)]
pub struct MarkedResource {
    pub id: String,
    pub marker: Marker,
}

/// A match for a [`Selector`].
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: String,
    pub name: String,
}

impl Candidate {
    /// From an item as a service shows it.
    pub fn of(item: &Value) -> Self {
        let id = match &item["id"] {
            Value::Number(number) => number.to_string(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        Self { id, name: item["name"].as_str().unwrap_or_default().to_owned() }
    }
}

/// A resource as it is now.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub outcome: Outcome,
    /// Only for properties that have a value. The engine drops those whose value is only the schema's default.
    pub differences: Vec<Difference>,
    pub health: Health,
}

/// A resource that somebody else made, beside the properties that a template gives it.
#[derive(Clone, Debug, Default)]
pub struct Inspected {
    /// Its differences include those in properties that cannot be changed in place.
    pub observed: Observed,
    /// The marker that it carries, if some stack has had it.
    pub marker: Option<Marker>,
}

/// A resource that exists, as a template would give it.
#[derive(Clone, Debug)]
pub struct Described {
    /// For `spec.imports`.
    pub id: String,
    /// They may include defaults, and nulls for what is not set.
    pub properties: Map,
    /// What the user should know about them, in whole sentences.
    pub notes: Vec<String>,
}

impl Described {
    pub(super) fn of(cx: &Context, properties: Map) -> Result<Self> {
        Ok(Self { id: cx.id()?.to_owned(), properties, notes: Vec::new() })
    }

    /// As [`of`](Self::of), where an empty value means that the property is not set.
    pub(super) fn filled(cx: &Context, mut properties: Map) -> Result<Self> {
        properties.retain(|_, value| !is_blank(value));
        Self::of(cx, properties)
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

/// What an update has to do. The wanted values are [`Context::properties`].
#[derive(Clone, Debug)]
pub struct UpdateRequest {
    /// As last applied; in a drift repair, with the live values laid over.
    pub old: Properties,
    /// After an interrupted update this can name a property whose old and new values are equal, and whose
    /// live value is neither. It is empty when only the `metadata:` section changed, or on a rerun.
    pub changed: BTreeSet<String>,
    /// The part of `changed` whose live value is in doubt, after an interrupted update or an unlinking.
    pub unsettled: BTreeSet<String>,
    /// Set if the step is a rebuild that the gate has let through.
    pub permit: Option<Permit>,
}

impl UpdateRequest {
    pub fn has(&self, property: &str) -> bool {
        self.changed.contains(property)
    }

    /// For a call that overwrites data. It fails if the planner did not take the change for a rebuild.
    pub fn permit(&self) -> Result<&Permit> {
        self.permit
            .as_ref()
            .ok_or_else(|| Error::invalid("this change would overwrite data, and has no permit"))
    }
}

/// The half of a resource type that acts. [`Rules`] is the half that the planner asks.
///
/// To add a type, take the first of these that fits:
///
/// - It maps onto one REST collection: declare a [`Rest`](super::rest::Rest).
/// - It only joins two other things: implement [`Link`](super::rest::Link).
/// - [`Rules::compute`] does all its work: mark it as [`Computed`](super::resource_type::Computed).
/// - Otherwise, implement this trait for a [`ResourceType`](super::ResourceType). `create`, `find`, `observe`
///   and `delete` have no defaults, because a type that forgot one would leak what it makes.
///
/// A new resource goes through `prepare`, `create` and `complete`. Any call can be dropped at any await, and is
/// then made again, maybe by another process. So all but [`create`](Self::create) must be safe to repeat, and
/// the engine retries them by error class.
#[async_trait]
pub trait Resource: Rules {
    /// Whether it can only work with a cloud login.
    fn needs_cloud(&self) -> bool {
        true
    }

    /// The service that makes it. A plan is refused before its first write if the cloud lacks that.
    fn service(&self) -> Option<Service> {
        None
    }

    /// The alias of an extension of that service which not every cloud has. A plan is refused likewise without it.
    fn extension(&self) -> Option<&'static str> {
        None
    }

    /// Fails if the stack's settings leave no way to make it. Asked before a plan's first write, so values may
    /// be unknown, and nothing can be called or saved.
    fn check(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Fails if a trial shows that the cloud leaves no way to make it. Follows [`check`](Self::check), but only
    /// in an apply, so it may write what it removes again.
    async fn try_out(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Whatever must exist or be saved before the create call: generated keys, a mailbox, ports.
    async fn prepare(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Sends the one call that makes the resource, with [`Context::marker`] inside, and returns its id
    /// without waiting. After an uncertain end the engine uses [`find`](Self::find) before it calls again.
    /// A type that makes nothing with an id of its own returns the marker's nonce.
    async fn create(&self, cx: &Context) -> Result<String>;

    /// The ids of whatever [`create`](Self::create) may have made for this context. Never by resemblance.
    /// `None` when the create call is safe to repeat, so that there is nothing to look for or wait out.
    async fn find(&self, cx: &Context) -> Result<Option<Vec<String>>>;

    /// All resources of this type that carry a marker of this stack ([`Marker::stack`]). The context's
    /// properties may be unknown.
    async fn find_marked(&self, _cx: &Context) -> Result<Vec<MarkedResource>> {
        Ok(Vec::new())
    }

    /// Does what could not go in the create call, and waits until the resource is usable.
    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        let gone = || Error::new(Class::Broken, "it vanished while it was being made");
        Ok(self.observe(cx).await?.ok_or_else(gone)?.outcome)
    }

    /// Which of the changed properties only spell differently what the resource has already: an id for a name,
    /// or a default that is written out or left out. The engine records their new values and sends nothing.
    /// It writes nothing to the cloud, and only notes saved data, such as what names stand for. It is not asked about
    /// unknown values. An unsettled property counts only if the cloud or saved data show that it is as wanted.
    async fn unchanged(&self, _cx: &Context, _change: &UpdateRequest) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }

    /// Changes the resource in place and waits for the result. Also repairs drift.
    async fn update(&self, cx: &Context, _change: &UpdateRequest) -> Result<Outcome> {
        self.complete(cx).await
    }

    /// Whether an update may take the place of an unfinished [`complete`](Self::complete), as a new run of
    /// a deployment does. Otherwise the create is finished first.
    fn supersedes(&self) -> bool {
        false
    }

    /// Reads the resource and writes nothing. `None` when it is gone.
    async fn observe(&self, cx: &Context) -> Result<Option<Observed>>;

    /// Deletes [`Context::id`] and waits until it is gone; one that is gone already is a success. Uses
    /// nothing but the id and saved data: no look-up by name, no new Kubernetes object.
    async fn delete(&self, cx: &Context, permit: &Permit) -> Result<()>;

    /// Undoes what a `delete` that did not finish has begun.
    async fn call_off_delete(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Removes what [`prepare`](Self::prepare) made. Follows every delete, also when no id was ever known.
    async fn clean_up(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Removes the copies that late calls of [`prepare`](Self::prepare) made. Called for a finished resource,
    /// for a while after one of its calls went unanswered.
    async fn sweep(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Takes the place of `delete` and `clean_up` when the cloud's resource is to stay: releases only what
    /// Hotplate holds for it in the cluster.
    async fn abandon(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// For `deletion_policy: Snapshot`, before the delete.
    async fn snapshot(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// `None` for a type that must be deleted to free what it holds.
    fn handover(&self) -> Option<&dyn Handover> {
        None
    }

    /// Everything in the cloud that the selector matches.
    async fn look_up(&self, _cx: &Context, _selector: &Selector) -> Result<Vec<Candidate>> {
        Err(Error::invalid(format!("an existing {} cannot be used", self.schema().name)))
    }

    /// What one resource with the context's properties takes from quotas, such as `(Service::Compute, "cores", 2)`.
    /// Values may be unknown, and nothing can be saved.
    async fn quota(&self, _cx: &Context) -> Result<Vec<(Service, &'static str, i64)>> {
        Ok(Vec::new())
    }

    /// Notes what a create would have saved, for a resource that Heat made. It writes nothing to the cloud.
    /// Without an outcome from here, the resource is observed or computed. An attribute that only
    /// [`finish_import`](Self::finish_import) can supply is given as unknown.
    async fn note_imported(&self, _cx: &Context, _heat: &HeatResource) -> Result<Option<Outcome>> {
        Ok(None)
    }

    /// Reads [`Context::id`] for `spec.imports`, and notes what a create would have saved. It writes nothing to the
    /// cloud. `None` if there is no such resource.
    async fn inspect(&self, cx: &Context) -> Result<Option<Inspected>> {
        let Some(observed) = self.observe(cx).await? else { return Ok(None) };
        let marker =
            observed.outcome.attributes.get("show").and_then(|show| Marker::within(&show.to_string()));
        Ok(Some(Inspected { observed, marker }))
    }

    /// The live properties of [`Context::id`], with which [`inspect`](Self::inspect) finds no difference. The context
    /// has no properties. It writes nothing to the cloud. `None` if there is no such resource.
    async fn describe(&self, _cx: &Context) -> Result<Option<Described>> {
        Err(Error::invalid(format!("an existing {} cannot be described", self.schema().name)))
    }

    /// Makes what Hotplate holds for a resource that was taken over, such as a mailbox.
    async fn finish_import(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Puts the marker on a resource that was taken over, in place of any earlier one, and changes nothing else of it.
    async fn mark(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    /// Acts on signals that came in while no run was waiting, as a scaling policy does. Called for every
    /// finished resource before each plan, so it must cost nothing when there is nothing to do.
    async fn react(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }
}

/// For a type whose instances can give up what another resource needs, and stay.
#[async_trait]
pub trait Handover: Sync {
    /// Frees what another instance of this type, with the properties `next`, needs: ports, addresses, volumes.
    /// That is its replacement, or a resource with which it swaps [claims](Rules::claims). In the second case
    /// an update follows, and no `restore`.
    async fn release(&self, cx: &Context, next: &Properties) -> Result<()>;

    /// Undoes [`release`](Self::release), after the replacement failed and was removed.
    async fn restore(&self, cx: &Context) -> Result<()>;

    /// Lets go of `other`, which is about to be deleted, and stays otherwise as it is. An update of the
    /// properties in [`Rules::relinked_by`] follows.
    async fn unlink(&self, _cx: &Context, _other: &Peer) -> Result<()> {
        Ok(())
    }
}
