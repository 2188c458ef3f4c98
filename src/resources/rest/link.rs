//! Types that only join two other things, and so have no item of their own to carry a marker.
//!
//! The ends are resolved and saved before the call. After a lost reply, a link between them is ours.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::claims::{clash, collides};
use super::import_checks::{check_project, is_made_up, other_ends, wrong_form};
use super::spelling::{if_resolved, maybe_same, with_only};
use super::{Collection, Usage, or_absent};
use crate::plan::{Claim, Difference, Holds, Impact, Permit, Rules};
use crate::record::Entry;
use crate::record::SavedData;
use crate::resources::resource_type::{Validate, WaitsFor};
use crate::resources::{
    Class, Context, Described, Error, Handover, HeatResource, Inspected, Key, Observed, Peer, Resource,
    ResourceType, Result, UpdateRequest, is_uuid,
};
use crate::template::{Map, Outcome, Properties, Schema, Value};

/// A [`Saved`], as those read it who do not know its type of link.
const LINK: Key<Value> = Key::new("link");

/// The resolved ends of one link. Its fields are stored data.
#[async_trait]
pub trait Link: Serialize + DeserializeOwned + PartialEq + Send + Sync + Sized + 'static {
    /// The properties that can name its ends. Two are set.
    const ENDS: &'static [&'static str];
    /// Whether the call to make one that exists is a fault, and not just a change of nothing.
    const EXCLUSIVE: bool = false;
    /// Whether it steps aside for another link that needs one of its ends.
    const GIVES_WAY: bool = false;
    /// See [`Rules::disrupts`].
    const DISRUPTS: bool = false;
    const VALIDATE: Validate = |_| Ok(());
    const WAITS_FOR: WaitsFor = |_, _| Vec::new();

    async fn resolve(cx: &Context) -> Result<Self>;

    /// Whether the two are one link, provided that `self` exists.
    fn is_same(&self, other: &Self) -> bool {
        self == other
    }

    /// What `get_resource` gives, where Heat makes it of the ends.
    fn id(&self) -> Option<String> {
        None
    }

    /// How the id for an import is written, such as `ROUTER:NETWORK`. Several types can share one link.
    fn id_form(schema: &Schema) -> &'static str;

    /// The properties that an id of that form gives.
    fn parse_id(schema: &Schema, id: &str) -> Option<Map>;

    /// Adds the live properties that the id does not give.
    async fn describe(&self, _cx: &Context, _properties: &mut Map) -> Result<()> {
        Ok(())
    }

    /// The end that the link is kept on, whose project it belongs to.
    fn holder(&self) -> (Collection<'static>, &str);

    async fn exists(&self, cx: &Context) -> Result<bool>;

    /// `None` when it is gone.
    async fn differences(&self, cx: &Context) -> Result<Option<Vec<Difference>>> {
        Ok(self.exists(cx).await?.then(Vec::new))
    }

    /// For an exclusive link: whether somebody else has made it.
    async fn is_taken(&self, cx: &Context) -> Result<bool> {
        self.exists(cx).await
    }

    async fn make(&self, cx: &Context) -> Result<()>;

    /// Must leave alone whatever has taken its place. `next` is about to be made by an update.
    async fn remove(&self, cx: &Context, next: Option<&Self>) -> Result<()>;

    /// Whether one of its ends makes the same link by now, with a property of its own.
    fn is_superseded(&self, _cx: &Context) -> bool {
        false
    }

    fn claims(properties: &Properties) -> Vec<Claim>;

    /// Whether the old one may stand in the way of its replacement although their claims do not clash.
    fn collides(_changed: &BTreeSet<String>) -> bool {
        false
    }

    fn usage(this: &Entry, other: &Entry) -> Usage {
        Usage::Required.when(this.mentions(other))
    }

    /// For a detachable link: whether it really keeps `other` from being deleted.
    async fn rests_on(&self, _cx: &Context, _other: &Peer) -> Result<bool> {
        Ok(true)
    }
}

#[derive(Serialize, Deserialize)]
struct Saved<L> {
    ends: L,
    /// Both ends are existing resources, so the link is only checked, and never made or removed.
    verified: bool,
}

/// The fields of the [`Link`] in this saved data, or null.
pub fn ends_of(data: &SavedData) -> &Value {
    data.get(LINK.name()).map_or(&Value::Null, |saved| &saved["ends"])
}

/// Whether the link with this saved data is Hotplate's to remove.
pub fn is_made_here(data: &SavedData) -> bool {
    data.get(LINK.name()).is_some_and(|saved| saved["verified"] == false)
}

pub type Linked<L> = ResourceType<PhantomData<L>>;

impl<L: Link> Linked<L> {
    const SAVED: Key<Saved<L>> = Key::new(LINK.name());

    pub fn boxed(schema: Schema) -> Box<dyn Resource> {
        Box::new(Self { validate: L::VALIDATE, waits_for: L::WAITS_FOR, ..Self::new(PhantomData, schema) })
    }

    async fn wanted(cx: &Context) -> Result<Saved<L>> {
        let ends = L::resolve(cx).await?;
        let peers = L::ENDS.iter().filter_map(|name| cx.record.peer(cx.properties.text(name)?));
        let verified = peers.filter(|peer| peer.external).count() == 2;
        if verified && !ends.exists(cx).await? {
            return Err(Error::invalid(
                "both ends are existing resources, which are never changed, and they are not linked",
            ));
        }
        Ok(Saved { ends, verified })
    }

    /// A link that was taken over from elsewhere has nothing saved.
    async fn applied(cx: &Context) -> Result<Saved<L>> {
        match cx.saved(Self::SAVED)? {
            Some(saved) => Ok(saved),
            None => Ok(Saved { ends: L::resolve(cx).await?, verified: false }),
        }
    }

    /// The context with the ends that its id names.
    fn named_by_id(&self, cx: &Context) -> Result<Context> {
        let given =
            L::parse_id(&self.schema, cx.id()?).ok_or_else(|| wrong_form(L::id_form(&self.schema)))?;
        let mut named = cx.clone();
        named.properties.values.retain(|name, _| !L::ENDS.contains(&name.as_str()));
        named.properties.values.extend(given);
        Ok(named)
    }

    /// The link that the context names, and how it differs, if it exists.
    async fn read_for_import(cx: &Context) -> Result<Option<(L, Vec<Difference>)>> {
        let ends = L::resolve(cx).await?;
        let (among, id) = ends.holder();
        let Some(holder) = among.read(cx, id).await? else { return Ok(None) };
        check_project(cx, &holder)?;
        let joins_them = |found: &Vec<Difference>| found.iter().all(|it| !L::ENDS.contains(&&*it.property));
        Ok(ends.differences(cx).await?.filter(joins_them).map(|found| (ends, found)))
    }

    async fn undo(cx: &Context, saved: &Saved<L>) -> Result<()> {
        if saved.verified {
            return Ok(());
        }
        or_absent(saved.ends.remove(cx, None).await)
    }

    async fn ensure(cx: &Context, saved: &Saved<L>) -> Result<()> {
        if saved.verified {
            return Ok(());
        }
        let Err(error) = saved.ends.make(cx).await else { return Ok(()) };
        // An earlier call of ours can land late.
        let duplicate = L::EXCLUSIVE && matches!(error.class, Class::Invalid | Class::Conflict);
        if duplicate && saved.ends.exists(cx).await? { Ok(()) } else { Err(error) }
    }
}

fn id_of(cx: &Context, ends: &impl Link) -> String {
    ends.id().unwrap_or_else(|| cx.marker.nonce().to_owned())
}

impl<L: Link> Rules for Linked<L> {
    fn holds(&self, _: &Properties) -> Holds {
        Holds::Nothing
    }

    fn impact(&self, old: &Properties, new: &Properties, changed: &BTreeSet<String>) -> Impact {
        match Impact::declared(&self.schema, changed) {
            Impact::Replace if L::collides(changed) || collides(L::claims, old, new, changed) => {
                Impact::DeleteThenCreate
            }
            other => other,
        }
    }

    fn disrupts(&self, _: &str, _: &Properties, _: &Properties) -> bool {
        L::DISRUPTS
    }

    fn claims(&self, properties: &Properties, _: &Map) -> Vec<Claim> {
        L::claims(properties)
    }

    fn overlaps(&self, this: &Entry, other: &Entry) -> bool {
        !ends_of(&this.data).is_null() && ends_of(&this.data) == ends_of(&other.data)
    }

    fn is_link(&self) -> bool {
        true
    }

    fn blocks(&self, this: &Entry, other: &Entry) -> bool {
        L::usage(this, other) != Usage::None
    }

    fn relinked_by(&self, this: &Entry, other: &Entry) -> &'static [&'static str] {
        L::usage(this, other).relinked_by()
    }
}

#[async_trait]
impl<L: Link> Resource for Linked<L> {
    async fn prepare(&self, cx: &Context) -> Result<()> {
        if cx.saved(Self::SAVED)?.is_some() {
            return Ok(());
        }
        let wanted = Self::wanted(cx).await?;
        let must_be_new = L::EXCLUSIVE && !wanted.verified && !cx.record.is_adopting();
        if must_be_new && wanted.ends.is_taken(cx).await? {
            return Err(Error::invalid(
                "this link exists already, and was not made by this resource; if that was renamed, use spec.renames",
            ));
        }
        cx.save(Self::SAVED, &wanted).await
    }

    async fn create(&self, cx: &Context) -> Result<String> {
        let saved = Self::applied(cx).await?;
        Self::ensure(cx, &saved).await?;
        Ok(id_of(cx, &saved.ends))
    }

    async fn find(&self, cx: &Context) -> Result<Option<Vec<String>>> {
        let Some(Saved { ends, .. }) = cx.saved(Self::SAVED)? else { return Ok(Some(Vec::new())) };
        Ok(Some(Vec::from_iter(ends.exists(cx).await?.then(|| id_of(cx, &ends)))))
    }

    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        cx.outcome([("show", Value::Null)])
    }

    async fn unchanged(&self, cx: &Context, change: &UpdateRequest) -> Result<BTreeSet<String>> {
        let Some(saved) = cx.saved(Self::SAVED)? else { return Ok(BTreeSet::new()) };
        let mut equivalent = BTreeSet::new();
        for name in maybe_same(cx, change) {
            let texts = [&change.old, &cx.properties].map(|properties| properties.text(name));
            let is_other_end = L::ENDS.contains(&name) && texts[0].is_some() != texts[1].is_some();
            if is_other_end || texts.iter().all(|text| text.is_some_and(is_uuid)) {
                continue;
            }
            // The old value may be a live one that has drifted from the saved ends.
            if let Some(ends) = if_resolved(L::resolve(&with_only(cx, change, &[name])).await)?
                && ends.is_same(&saved.ends)
                && ends.exists(cx).await?
            {
                equivalent.insert(name.to_owned());
            }
        }
        Ok(equivalent)
    }

    async fn update(&self, cx: &Context, _change: &UpdateRequest) -> Result<Outcome> {
        let (old, mut new) = (Self::applied(cx).await?, Self::wanted(cx).await?);
        if old.ends == new.ends {
            new.verified = old.verified;
        } else if !old.verified {
            old.ends.remove(cx, Some(&new.ends)).await?;
        }
        cx.save(Self::SAVED, &new).await?;
        Self::ensure(cx, &new).await?;
        cx.outcome([("show", Value::Null)])
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Observed>> {
        let Some(differences) = Self::applied(cx).await?.ends.differences(cx).await? else { return Ok(None) };
        Ok(Some(Observed {
            outcome: cx.outcome([("show", Value::Null)])?,
            differences,
            ..Observed::default()
        }))
    }

    async fn delete(&self, cx: &Context, _: &Permit) -> Result<()> {
        let saved = Self::applied(cx).await?;
        if saved.ends.is_superseded(cx) { Ok(()) } else { Self::undo(cx, &saved).await }
    }

    fn handover(&self) -> Option<&dyn Handover> {
        Some(self)
    }

    async fn note_imported(&self, cx: &Context, _: &HeatResource) -> Result<Option<Outcome>> {
        cx.note(Self::SAVED, &Self::applied(cx).await?).map(|()| None)
    }

    async fn inspect(&self, cx: &Context) -> Result<Option<Inspected>> {
        let named = if is_made_up(cx.id()?) { cx.clone() } else { self.named_by_id(cx)? };
        let Some((ends, differences)) = Self::read_for_import(&named).await? else { return Ok(None) };
        let wanted = Self::wanted(cx).await?;
        if !ends.is_same(&wanted.ends) {
            return Err(other_ends(L::id_form(&self.schema)));
        }
        cx.note(Self::SAVED, &wanted)?;
        let observed = Observed { outcome: self.complete(cx).await?, differences, ..Observed::default() };
        Ok(Some(Inspected { observed, marker: None }))
    }

    async fn describe(&self, cx: &Context) -> Result<Option<Described>> {
        let named = self.named_by_id(cx)?;
        let Some((ends, _)) = Self::read_for_import(&named).await? else { return Ok(None) };
        let mut properties = named.properties.values;
        ends.describe(cx, &mut properties).await?;
        Described::of(cx, properties).map(Some)
    }
}

#[async_trait]
impl<L: Link> Handover for Linked<L> {
    async fn release(&self, cx: &Context, next: &Properties) -> Result<()> {
        if L::GIVES_WAY && clash(&L::claims(&cx.properties), &L::claims(next)) {
            Self::undo(cx, &Self::applied(cx).await?).await?;
        }
        Ok(())
    }

    async fn restore(&self, cx: &Context) -> Result<()> {
        if L::GIVES_WAY { Self::ensure(cx, &Self::applied(cx).await?).await } else { Ok(()) }
    }

    async fn unlink(&self, cx: &Context, other: &Peer) -> Result<()> {
        let saved = Self::applied(cx).await?;
        if saved.ends.rests_on(cx, other).await? { Self::undo(cx, &saved).await } else { Ok(()) }
    }
}
