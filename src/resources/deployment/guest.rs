//! What a server type calls so that its guest can be reached. Each is safe to repeat.

use std::borrow::Cow;

use serde_json::json;

use super::deletion::{SKIP_DELETE, skips_delete};
use super::mailbox_handle::{MAILBOX, MailboxHandle, lost};
use super::{poll, pushed_delete};
use crate::plan::{ComputedResource, SizeInput};
use crate::record::SavedData;
use crate::resources::{Context, Error, Key, Peer, Result, map_of};
use crate::software::boot::{self, Format};
use crate::software::{Mailbox, Purpose, RunProgress, agent};
use crate::template::{Invalid, Map, Outcome, Properties, Value, value};

/// Where a server saves what changes with each rebuild.
const DISK: Key<String> = Key::new("disk");
const COLLECTOR: Key<Value> = Key::new("os_collect_config");

/// The values of `software_config_transport`.
pub const TRANSPORTS: [&str; 4] = ["POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"];

/// The property that only a server which stands for an `AWS::EC2::Instance` has.
pub const IS_EC2: &str = "ec2_user";

pub fn is_server(type_name: &str) -> bool {
    matches!(type_name, "OS::Nova::Server" | "OS::Heat::DeployedServer")
}

/// `None` for a server that the template only refers to, since its owner decides when it is rebuilt.
pub fn own_server(cx: &Context, id: &str) -> Option<Peer> {
    let is_own = |peer: &Peer| !peer.external || has_mailbox(&peer.data);
    cx.record.peer(id).filter(|peer| is_server(&peer.type_name) && is_own(peer))
}

/// What changes with each rebuild, from a server's saved data.
pub fn disk(data: &SavedData) -> String {
    DISK.get(data).unwrap_or_default()
}

/// The same for a server of another stack, which the deployment's metadata describes.
pub fn disk_named_by(cx: &Context) -> String {
    cx.metadata.text(DISK.name()).unwrap_or_default().to_owned()
}

fn format(properties: &Properties) -> Format {
    match properties.text("user_data_format") {
        Some("RAW") => Format::Raw,
        Some("SOFTWARE_CONFIG") => Format::SoftwareConfig,
        _ if properties.flag(IS_EC2) == Some(true) => Format::Ec2,
        _ => Format::HeatCfnTools,
    }
}

fn names_temp_url(cx: &Context) -> bool {
    cx.properties.text("software_config_transport") == Some("POLL_TEMP_URL")
}

/// Fails if the server needs a transport and none is usable. Makes no call.
pub fn check(cx: &Context) -> Result<()> {
    if polls(cx) { check_transport(cx) } else { Ok(()) }
}

pub(super) fn check_transport(cx: &Context) -> Result<()> {
    if cx.properties.map("deployment_swift_data").is_some_and(|data| data.values().any(|v| !v.is_null())) {
        return Err(Error::invalid(
            "deployment_swift_data is not supported: each server gets a container of its own, \
             and the attribute os_collect_config has its URL",
        ));
    }
    cx.guests.choose(cx.cloud.as_ref(), names_temp_url(cx)).map(drop)
}

/// As [`check`], and tries a signed URL if the server is to poll Swift.
pub async fn try_out(cx: &Context) -> Result<()> {
    if polls(cx) { try_transport(cx).await } else { Ok(()) }
}

pub(super) async fn try_transport(cx: &Context) -> Result<()> {
    MailboxHandle::try_out(cx, names_temp_url(cx)).await.map(drop)
}

/// `agent` is the version of the one in the user data.
pub(super) async fn open(cx: &Context, purpose: Purpose, agent: Option<&str>) -> Result<Mailbox> {
    if MailboxHandle::own(cx)?.is_none() {
        check_transport(cx)?;
    }
    let mailbox = MailboxHandle::open(cx, purpose, names_temp_url(cx), agent).await?;
    cx.note(COLLECTOR, &mailbox.collector())?;
    Ok(mailbox)
}

/// The content of the config that `given` names, or else `given` itself.
fn own_text<'a>(format: Format, given: &'a str, config: Option<&'a ComputedResource>) -> Cow<'a, str> {
    let config = config.filter(|_| format != Format::HeatCfnTools);
    match config.and_then(|config| config.outcome.attributes.get("config")) {
        Some(Value::String(text)) => Cow::Borrowed(text.as_str()),
        Some(Value::Null) => Cow::Borrowed(""),
        Some(structured) => Cow::Owned(structured.to_string()),
        None => Cow::Borrowed(given),
    }
}

/// Fails for user data that Nova is sure to refuse. The agent does not count: a release with a larger one must
/// not refuse to change a server that has booted already.
pub fn check_user_data(input: &SizeInput<'_>) -> Result<(), Invalid> {
    let properties = input.properties;
    let (format, given) = (format(properties), properties.text("user_data").unwrap_or_default());
    // Under `IGNORE`, a server that exists is never sent its new user data.
    let is_sent = matches!(properties.text("user_data_update_policy"), None | Some("REPLACE" | "REBUILD"));
    if !is_sent || properties.get("user_data_format").is_some_and(value::is_unknown) {
        return Ok(());
    }
    let (config, document) = ((input.config)(given), (format == Format::SoftwareConfig).then(|| json!({})));
    let text = own_text(format, given, config.as_deref());
    boot::user_data(format, &text, document.as_ref()).map(drop).map_err(|why| Invalid::at("user_data", why))
}

/// Opens the mailbox if the server needs one, and returns the user data for Nova, not yet in base64. It
/// reads `user_data`, `user_data_format`, `software_config_transport` and the `metadata:` section.
pub async fn user_data(cx: &Context) -> Result<Option<String>> {
    let format = format(&cx.properties);
    let given = cx.properties.text("user_data").unwrap_or_default();
    let config = cx.record.config(given);
    let text = own_text(format, given, config.as_deref());
    let document = match format {
        Format::Raw if text.is_empty() => return Ok(None),
        Format::SoftwareConfig => {
            let mailbox =
                open(cx, Purpose::Server, boot::has_agent(&text).then(|| agent::VERSION.as_str())).await?;
            Some(mailbox.boot_document())
        }
        Format::HeatCfnTools | Format::Ec2 if !cx.metadata.values.is_empty() => {
            Some(cx.metadata.values.clone().into())
        }
        _ => None,
    };
    boot::user_data(format, &text, document.as_ref()).map(Some).map_err(Error::invalid)
}

/// Makes the mailbox findable by the server's id, and publishes the `metadata:` section. For the end of a
/// create and of every update.
pub async fn bind(cx: &Context) -> Result<()> {
    bind_to(cx, true).await
}

async fn bind_to(cx: &Context, may_boot: bool) -> Result<()> {
    let (Some(handle), id) = (MailboxHandle::own(cx)?, cx.id()?) else { return Ok(()) };
    let bound = handle.publish(|mailbox| {
        if may_boot && (mailbox.server_id.is_none() || mailbox.presence.rebuilding) {
            mailbox.presence.boot(jiff::Timestamp::now());
        }
        mailbox.server_id = Some(id.to_owned());
        mailbox.metadata = cx.metadata.values.clone();
    });
    cx.note(COLLECTOR, &bound.await?.ok_or_else(lost)?.collector())
}

/// For just before a rebuild: the fresh disk must not run what the old one ran.
pub async fn forget_runs(cx: &Context) -> Result<()> {
    let disk = uuid::Uuid::new_v4().to_string();
    cx.save(DISK, &disk).await?;
    let Some(handle) = MailboxHandle::own(cx)? else { return Ok(()) };
    let emptied = handle.publish(|mailbox| {
        mailbox.disk.clone_from(&disk);
        mailbox.presence.begin_rebuild();
        mailbox.runs.clear();
        mailbox.delete_runs.clear();
    });
    emptied.await.map(drop)
}

/// For just before a delete: runs the DELETE actions of deployments from outside the stack. The stack's
/// own have gone by then.
pub async fn run_delete_actions(cx: &Context) -> Result<()> {
    const ATTEMPT: Key<String> = Key::new("farewellAttempt");
    let Some(handle) = MailboxHandle::own(cx)?.filter(|_| !skips_delete(cx)) else { return Ok(()) };
    // A copy that a late create call made shares the mailbox, and its end is not the server's.
    if handle.read().await?.is_none_or(|mailbox| mailbox.delete_runs.is_empty() || mailbox.server_id != cx.id)
    {
        return Ok(());
    }
    let retry = cx.saved(ATTEMPT)?.is_some_and(|attempt| attempt != cx.attempt);
    cx.save(ATTEMPT, &cx.attempt).await?;
    let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let published = handle.publish(|mailbox| {
        mailbox.closing = true;
        for (key, mut run) in mailbox.delete_runs.clone() {
            let progress = mailbox.run(&run.id).map(|run| &run.progress);
            if retry && matches!(progress, Some(RunProgress::Signalled(report)) if report.failure.is_some()) {
                run.id = uuid::Uuid::new_v4().to_string();
                run.entry["id"] = run.id.clone().into();
            }
            run.entry["creation_time"] = now.clone().into();
            mailbox.publish(&key, &run);
            mailbox.delete_runs.insert(key, run);
        }
    });
    for run in published.await?.into_iter().flat_map(|mailbox| mailbox.delete_runs.into_values()) {
        if let Some(why) =
            poll::wait(cx, &handle, &run.id, true, &mut |_| Ok(())).await?.and_then(|r| r.failure)
        {
            let name = run.resource_name();
            return Err(Error::invalid(format!("the DELETE action of {name} failed: {why}; {SKIP_DELETE}")));
        }
    }
    Ok(())
}

/// For a deletion that is called off. If DELETE actions have begun, the deployments of other objects must start afresh, as
/// they do after a rebuild.
pub async fn reopen(cx: &Context) -> Result<()> {
    let handle = MailboxHandle::own(cx)?;
    let is_closing = match &handle {
        Some(handle) => handle.read().await?.is_some_and(|mailbox| mailbox.closing),
        None => false,
    };
    if !is_closing && !pushed_delete::has_begun(cx)? {
        return Ok(());
    }
    let disk = uuid::Uuid::new_v4().to_string();
    cx.save(DISK, &disk).await?;
    if let Some(handle) = handle {
        let reopened = handle.publish(|mailbox| {
            mailbox.disk.clone_from(&disk);
            mailbox.closing = false;
            for key in std::mem::take(&mut mailbox.delete_runs).keys() {
                mailbox.runs.remove(key);
            }
        });
        reopened.await?;
    }
    pushed_delete::forget(cx)
}

pub fn polls(cx: &Context) -> bool {
    format(&cx.properties) == Format::SoftwareConfig
}

/// For a guest that polls Heat: its mailbox comes with [`finish_import`].
pub fn reserve(cx: &Context, outcome: &mut Outcome) -> Result<()> {
    outcome.attributes.insert(COLLECTOR.name().to_owned(), value::unknown());
    MailboxHandle::reserve(cx)
}

pub async fn finish_import(cx: &Context, purpose: Purpose) -> Result<()> {
    if MailboxHandle::own(cx)?.is_some() {
        open(cx, purpose, None).await?;
    }
    bind_to(cx, false).await
}

/// `data` is that of a record's entry.
pub fn has_mailbox(data: &SavedData) -> bool {
    data.contains_key(MAILBOX.name())
}

/// The id of a server's mailbox, from its entry's data.
pub fn mailbox(data: &SavedData) -> Option<String> {
    MAILBOX.get(data)
}

/// What a server's agent polls with, from its entry's data.
pub fn collector(data: &SavedData) -> Option<&Value> {
    data.get(COLLECTOR.name())
}

/// The server's attributes that come from here, such as `os_collect_config`, and which of them are sensitive.
pub fn attributes(cx: &Context) -> Result<(Map, Vec<String>)> {
    let collector = cx.saved(COLLECTOR)?;
    let sensitive = collector.iter().map(|_| COLLECTOR.name().to_owned()).collect();
    Ok((map_of([(COLLECTOR.name(), collector.unwrap_or_else(|| json!({})))]), sensitive))
}
