//! `OS::Cinder::Volume`. The marker is in its metadata.

mod compare;
mod rules;
mod update;

pub(super) use rules::volume;

use std::collections::BTreeSet;

use async_trait::async_trait;
use serde_json::json;

use crate::openstack::Service::{self, Volume as Cinder};
use crate::plan::{Health, Permit};
use crate::resources::collections::VOLUMES;
use crate::resources::key_values;
use crate::resources::rest::import_checks::{check_project, exactly};
use crate::resources::rest::{Collection, Polling, id_of};
use crate::resources::{
    Candidate, Class, Context, Described, Error, HeatResource, Inspected, Key, MarkedResource, Observed,
    Resource, ResourceType, Result, UpdateRequest, edits, glance, items,
};
use crate::template::{Map, Outcome, Selector, Value, python};

const BACKUPS: Collection =
    Collection::new(Cinder, &["backups"], "backup", "backups").listed_at(&["backups", "detail"]);
const NAME_LIMIT: usize = 255;
const FROM_BACKUP: u32 = 47;
/// As Cinder shows it, which need not be as the template names it.
const TYPE_NAME: Key<Value> = Key::new("volumeType");

pub struct Volume;

fn status(volume: &Value) -> &str {
    volume["status"].as_str().unwrap_or_default()
}

fn health(volume: &Value) -> Health {
    match status(volume) {
        "available" | "in-use" => Health::Ready,
        "deleting" => Health::Deleting,
        status @ ("error" | "error_deleting") => Health::Broken(format!("the volume is in {status}")),
        // One step failed, as in error_extending. The data is still there, so this is no reason to replace it.
        status if status.starts_with("error") => Health::Stopped(format!("the volume is in {status}")),
        status => Health::Busy(format!("the volume is {status}")),
    }
}

/// The volume once Cinder has nothing under way for it. One in error is an error of the given class.
async fn settled(cx: &Context, failure: Class) -> Result<Value> {
    let judge = |live: Option<&Value>| {
        let volume = live.ok_or_else(|| Error::new(failure, "the volume was deleted outside Hotplate"))?;
        match status(volume) {
            // It is reserved for as long as its server is shelved.
            "available" | "in-use" | "reserved" => Ok(Some(volume.clone())),
            status if status.starts_with("error") => {
                Err(Error::new(failure, format!("the volume is in {status}")))
            }
            status => {
                cx.waiting_for(format!("waiting for the volume to leave {status}"));
                Ok(None)
            }
        }
    };
    // Filling a volume takes far longer than making an empty one.
    let filled = ["image", "snapshot_id", "source_volid", "backup_id"].map(|key| cx.properties.text(key));
    let work = if filled == [None; 4] { "empty volume" } else { "filled volume" };
    let polling = Polling::QUICK.following(work, !cx.resumed);
    match VOLUMES.wait(cx, cx.id()?, polling, judge).await {
        Err(error) if error.class == failure && error.status.is_none() => Err(explained(cx, error).await),
        other => other,
    }
}

/// A volume has no fault field; Cinder leaves its reason in a list of messages.
async fn explained(cx: &Context, mut error: Error) -> Error {
    const FILTERED_MESSAGES: u32 = 5;
    let latest = async {
        let request = cx.cloud().ok()?.get(Cinder, &["messages"]).query("resource_uuid", cx.id().ok()?);
        let messages = request.microversion(FILTERED_MESSAGES).object("messages").await.ok()?;
        messages[0]["user_message"].as_str().map(str::to_owned)
    };
    error.message.extend(latest.await.map(|reason| format!(": {reason}")));
    error
}

/// Notes what later drift checks compare with.
fn remember(cx: &Context, volume: &Value) -> Result<()> {
    cx.note(TYPE_NAME, &volume["volume_type"])?;
    compare::remember(cx, volume)
}

fn outcome(cx: &Context, volume: &Value) -> Result<Outcome> {
    let metadata = Value::from(key_values::unmarked(&volume["metadata"]));
    let printed = rules::PRINTED.map(|name| (name, python::text(&volume[name]).into()));
    let others = [
        ("display_name", volume["name"].clone()),
        ("display_description", volume["description"].clone()),
        ("metadata", python::json(&metadata, false).into()),
        ("metadata_values", metadata),
        ("attachments_list", volume["attachments"].clone()),
        ("show", volume.clone()),
    ];
    cx.outcome(printed.into_iter().chain(others))
}

/// Deletes the volume, and waits until it is gone.
pub async fn delete_volume(cx: &Context, id: &str, _: &Permit) -> Result<()> {
    let refusal = match cx.cloud()?.delete(Cinder, &["volumes", id]).optional().await {
        Ok(None) => return Ok(()),
        Ok(Some(_)) => None,
        Err(error) if error.status == Some(400) => Some(error),
        Err(error) => return Err(error),
    };
    let judge = |live: Option<&Value>| {
        let Some(volume) = live else { return Ok(Some(())) };
        let holder =
            items(&volume["attachments"]).iter().find_map(|attachment| attachment["server_id"].as_str());
        let obstacle = match (status(volume), holder, &refusal) {
            ("deleting", ..) => return Ok(None),
            (_, Some(server), _) => Error::invalid(format!("the volume is attached to server {server}")),
            (_, None, Some(refusal)) => refusal.clone(),
            (status, None, None) => Error::invalid(format!("the volume is in {status}")),
        };
        Err(obstacle.with_class(Class::Conflict))
    };
    VOLUMES.wait(cx, id, Polling::QUICK.following("volume deletion", refusal.is_none()), judge).await
}

#[async_trait]
impl Resource for ResourceType<Volume> {
    fn service(&self) -> Option<Service> {
        Some(Cinder)
    }

    async fn create(&self, cx: &Context) -> Result<String> {
        let (cloud, properties) = (cx.cloud()?, &cx.properties);
        let name = cx.physical_name(NAME_LIMIT);
        cx.note_name(&name)?;
        let metadata =
            key_values::marked_with_stack(cx, key_values::wanted(properties, "metadata", python::text));
        let mut volume = json!({"name": name, "size": properties.integer("size"), "metadata": metadata});
        for key in
            ["description", "volume_type", "availability_zone", "snapshot_id", "source_volid", "backup_id"]
        {
            if let Some(text) = properties.text(key) {
                volume[key] = text.into();
            }
        }
        if let Some(image) = properties.text("image") {
            volume["imageRef"] = glance::IMAGES.resolve(cx, image).await?.into();
        }
        if properties.flag("multiattach") == Some(true) {
            volume["multiattach"] = true.into();
        }
        let mut body = json!({"volume": volume});
        if let Some(hints) = properties.map("scheduler_hints") {
            body["OS-SCH-HNT:scheduler_hints"] = json!(hints);
        }
        let version = if properties.text("backup_id").is_some() { FROM_BACKUP } else { 0 };
        id_of(&cloud.post(Cinder, &["volumes"]).microversion(version).json(&body).object("volume").await?)
    }

    async fn find(&self, cx: &Context) -> Result<Option<Vec<String>>> {
        // Operators can switch the metadata filter off, and then it matches nothing or everything.
        Ok(Some(key_values::own(cx, self.find_marked(cx).await?)))
    }

    async fn find_marked(&self, cx: &Context) -> Result<Vec<MarkedResource>> {
        if !cx.cloud()?.has(Cinder) {
            return Ok(Vec::new());
        }
        VOLUMES.marked(cx, &[], key_values::marker).await
    }

    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        let mut volume = settled(cx, Class::Broken).await?;
        if cx.properties.flag("read_only").is_some() {
            update::set_read_only(cx).await?;
            // The wait that follows is no longer the one for its creation.
            volume = settled(&Context { resumed: true, ..cx.clone() }, Class::Broken).await?;
        }
        remember(cx, &volume)?;
        cx.read_back(compare::differences(cx, &volume).await);
        outcome(cx, &volume)
    }

    async fn update(&self, cx: &Context, change: &UpdateRequest) -> Result<Outcome> {
        update::apply(cx, &key_values::begin(cx, change, &["metadata"]).await?).await?;
        let volume = settled(cx, Class::Invalid).await?;
        // A type that the update did not look at may have drifted.
        if change.has("volume_type") || cx.saved(TYPE_NAME)?.is_none() {
            cx.note(TYPE_NAME, &volume["volume_type"])?;
        }
        cx.forget(key_values::IN_DOUBT)?;
        cx.forget(compare::RESTORED)?;
        cx.read_back(compare::differences(cx, &volume).await);
        outcome(cx, &volume)
    }

    async fn unchanged(&self, cx: &Context, change: &UpdateRequest) -> Result<BTreeSet<String>> {
        edits::unchanged(cx, change, |name| async move { compare::is_same(cx, change, &name).await }).await
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Observed>> {
        let Some(volume) = VOLUMES.read(cx, cx.id()?).await? else { return Ok(None) };
        let outcome = outcome(cx, &volume)?;
        let differences = if cx.external { Vec::new() } else { compare::differences(cx, &volume).await? };
        Ok(Some(Observed { outcome, differences, health: health(&volume) }))
    }

    async fn delete(&self, cx: &Context, permit: &Permit) -> Result<()> {
        delete_volume(cx, cx.id()?, permit).await
    }

    async fn snapshot(&self, cx: &Context) -> Result<()> {
        update::back_up(cx).await
    }

    async fn look_up(&self, cx: &Context, selector: &Selector) -> Result<Vec<Candidate>> {
        VOLUMES.look_up(cx, selector).await
    }

    async fn quota(&self, cx: &Context) -> Result<Vec<(Service, &'static str, i64)>> {
        let size = cx.properties.integer("size").unwrap_or(0);
        Ok(vec![(Cinder, "volumes", 1), (Cinder, "gigabytes", size)])
    }

    async fn note_imported(&self, cx: &Context, _: &HeatResource) -> Result<Option<Outcome>> {
        remember(cx, &VOLUMES.live(cx).await?).map(|()| None)
    }

    async fn inspect(&self, cx: &Context) -> Result<Option<Inspected>> {
        let Some(volume) = exactly(cx, VOLUMES.read(cx, cx.id()?).await?) else { return Ok(None) };
        check_project(cx, &volume)?;
        remember(cx, &volume)?;
        cx.note_name(volume["name"].as_str().unwrap_or_default())?;
        let differences =
            [compare::differences(cx, &volume).await?, compare::origin(cx, &volume).await?].concat();
        let observed = Observed { outcome: outcome(cx, &volume)?, differences, health: health(&volume) };
        Ok(Some(Inspected { observed, marker: key_values::marker(&volume) }))
    }

    /// What it was filled from is left out, since that may be gone and says nothing about its data now.
    async fn describe(&self, cx: &Context) -> Result<Option<Described>> {
        let Some(volume) = VOLUMES.read(cx, cx.id()?).await? else { return Ok(None) };
        let plain = ["name", "description", "size", "volume_type", "availability_zone", "multiattach"];
        let mut properties: Map =
            plain.map(|name| (name.to_owned(), volume[name].clone())).into_iter().collect();
        let mut metadata = key_values::unmarked(&volume["metadata"]);
        // Cinder writes these itself.
        metadata.retain(|key, _| !["readonly", "attached_mode", "src_backup_id"].contains(&key.as_str()));
        properties.insert("metadata".to_owned(), metadata.into());
        properties.insert("read_only".to_owned(), compare::is_read_only(&volume).then_some(true).into());
        Described::filled(cx, properties).map(Some)
    }

    async fn mark(&self, cx: &Context) -> Result<()> {
        update::set_metadata(cx, Map::new()).await
    }
}
