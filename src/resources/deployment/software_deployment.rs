//! `OS::Heat::SoftwareDeployment` and `OS::Heat::StructuredDeployment`.

use async_trait::async_trait;
use serde_json::json;

use super::mailbox_handle::{MAILBOX, MailboxHandle};
use super::run::Runner;
use super::state::{DeploymentState, ServerTarget, Wanted};
use super::{control, guest, push, rebuilds};
use crate::plan::{Holds, Permit, Rules, SizeInput};
use crate::record::Entry;
use crate::record::key::RERUN;
use crate::resources::{Context, Error, HeatResource, Observed, Resource, ResourceType, Result};
use crate::software::{Job, RunReport};
use crate::template::schema::{list, map, string};
use crate::template::value::is_unknown;
use crate::template::{Invalid, Outcome, Properties, Schema, Value};

pub struct Deployment;

pub fn plain() -> ResourceType<Deployment> {
    let summary = "Runs a config on a server, and again when it or its inputs change.";
    with_schema(schema("OS::Heat::SoftwareDeployment", summary))
}

pub fn structured() -> ResourceType<Deployment> {
    let summary = "A deployment that also puts its inputs wherever the config says `get_input`.";
    let schema = schema("OS::Heat::StructuredDeployment", summary).properties([
        string("input_key").default("get_input"),
        string("input_values_validate").one_of(["LAX", "STRICT"]).default("LAX"),
    ]);
    with_schema(schema)
}

fn with_schema(schema: Schema) -> ResourceType<Deployment> {
    ResourceType { validate: control::validate, ..ResourceType::new(Deployment, schema) }
}

fn schema(name: &'static str, summary: &'static str) -> Schema {
    let action = string("").one_of(["CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME"]);
    let transports = ["CFN_SIGNAL", "TEMP_URL_SIGNAL", "HEAT_SIGNAL", "NO_SIGNAL", "ZAQAR_SIGNAL"];
    Schema::new(name, summary)
        .properties([
            string("config").updatable(),
            string("server").required(),
            map("input_values").updatable(),
            list("actions").updatable().of(action).default(["CREATE", "UPDATE"]),
            string("name").updatable(),
            string("signal_transport").one_of(transports).default("CFN_SIGNAL"),
            push::property(),
        ])
        .properties(control::properties())
        .attributes(["deploy_stdout", "deploy_stderr", "deploy_status_code"])
        .open_attributes()
}

/// The config as Heat's API shows it, and whether it is sensitive.
fn source(cx: &Context) -> Result<(Value, bool)> {
    let Some(reference) = cx.properties.text("config") else { return Ok((json!({}), false)) };
    let config =
        cx.record.config(reference).filter(|config| config.outcome.attributes.contains_key("config"));
    let config = config.ok_or_else(|| {
        Error::invalid("`config` is not a software config of this stack; give one with get_resource")
    })?;
    let shown = config.outcome.attributes.get("show").and_then(Value::as_object);
    let mut source = shown.cloned().ok_or_else(|| Error::invalid("the record lacks the config's content"))?;
    source
        .retain(|key, _| ["name", "group", "config", "options", "inputs", "outputs"].contains(&key.as_str()));
    Ok((source.into(), !config.outcome.sensitive.is_empty() || !config.properties.sensitive.is_empty()))
}

async fn target(cx: &Context) -> Result<ServerTarget> {
    let server = cx.properties.text("server").ok_or_else(|| Error::invalid("`server` is empty"))?;
    let mut target = ServerTarget { server_id: server.to_owned(), ..ServerTarget::default() };

    match guest::own_server(cx, server) {
        Some(peer) => {
            target.mailbox = MAILBOX.get(&peer.data);
            target.disk = guest::disk(&peer.data);
        }
        None => {
            target.foreign = true;

            let known = Runner::load(cx)?
                .state
                .target
                .mailbox
                .or_else(|| Some(cx.metadata.text("mailbox")?.to_owned()));
            if !push::is_asked_for(&cx.properties) {
                target.mailbox = match known {
                    Some(known) => Some(known),
                    None => cx.guests.mailboxes.find(&cx.guests.namespace, server).await?,
                };
            }
            if cx.metadata.get("disk").is_some() {
                target.disk = guest::disk_named_by(cx);
            } else if let Some(id) = &target.mailbox {
                target.disk =
                    MailboxHandle::at(cx, id).read().await?.map(|mailbox| mailbox.disk).unwrap_or_default();
            }
        }
    }
    if push::is_asked_for(&cx.properties) {
        target.mailbox = None;
    } else if target.mailbox.is_none() {
        return Err(Error::invalid(format!(
            "the server {server} polls for no deployments: it must be made by a Stack of this namespace with \
             user_data_format: SOFTWARE_CONFIG, or be reached with `ssh`"
        )));
    }
    Ok(target)
}

/// The part of the job that follows from the properties and the config alone.
fn job_of(properties: &Properties, source: Value) -> Job {
    Job {
        source,
        input_values: properties.map("input_values").cloned().unwrap_or_default(),
        actions: properties.list("actions").to_vec(),
        input_key: properties.text("input_key").map(str::to_owned),
        strict: properties.text("input_values_validate") == Some("STRICT"),
        signal_transport: properties.text("signal_transport").unwrap_or_default().to_owned(),
        ..Job::default()
    }
}

async fn wanted(cx: &Context) -> Result<Wanted> {
    wanted_at(cx, target(cx).await?)
}

pub(super) fn wanted_at(cx: &Context, target: ServerTarget) -> Result<Wanted> {
    let properties = &cx.properties;
    let (source, sensitive) = source(cx)?;
    let name = properties.text("name").or(source["name"].as_str());
    let job = Job {
        name: name.map_or_else(|| cx.generated_name(255), str::to_owned),
        server_id: target.server_id.clone(),
        stack: format!("{}/{}", cx.stack_name, cx.stack_id),
        resource_name: cx.name.clone(),
        ..job_of(properties, source)
    };
    let sensitive =
        sensitive || ["input_values", "name"].into_iter().any(|name| properties.sensitive.contains(name));
    let [rerun, revision] =
        ["rerun", "revision"].map(|key| cx.metadata.get(key).and_then(Value::as_str).map(str::to_owned));
    let rerun = match cx.saved(RERUN)? {
        Some(serial) => Some(format!("{} {serial}", rerun.unwrap_or_default())),
        None => rerun,
    };
    Ok(Wanted { job, target, sensitive, rerun, revision: revision.unwrap_or_default() })
}

fn outcome(cx: &Context, state: &DeploymentState) -> Result<Outcome> {
    let id = cx.id()?;
    let mut attributes = state.attributes();
    let show = json!({"id": id, "server_id": state.target.server_id, "output_values": attributes});
    attributes.insert("show".to_owned(), show);
    let hidden = attributes
        .keys()
        .filter(|name| if *name == "show" { state.hides_anything() } else { state.hides(name) });
    Ok(Outcome { sensitive: hidden.cloned().collect(), ..Outcome::new(id, attributes) })
}

impl Rules for ResourceType<Deployment> {
    fn holds(&self, _: &Properties) -> Holds {
        Holds::Nothing
    }

    /// The keys `rerun`, `disk` and `revision` are how a standalone deployment or a group asks for another run.
    fn reads_metadata(&self) -> bool {
        true
    }

    fn can_rerun(&self) -> bool {
        true
    }

    fn runs_on<'a>(&self, properties: &'a Properties) -> Option<&'a str> {
        properties.text("server")
    }

    fn has_delete_action(&self, this: &Entry) -> bool {
        DeploymentState::within(&this.data).is_some_and(|state| state.has_delete_action())
    }

    fn uses_movable_address(&self, this: &Entry, host: &Entry) -> bool {
        push::is_asked_for(&this.properties) && push::uses_movable_address(&this.properties, host)
    }

    fn check_size(&self, input: &SizeInput<'_>) -> Result<(), Invalid> {
        let properties = input.properties;
        if push::is_asked_for(properties) || properties.get("ssh").is_some_and(is_unknown) {
            return Ok(());
        }
        let config = properties.text("config").and_then(input.config);
        let mut source = config.and_then(|it| it.outcome.attributes.get("show").cloned()).unwrap_or_default();
        // Values that are not known yet may take the place of large defaults.
        if properties.get("input_values").is_some_and(is_unknown) && source.is_object() {
            source["inputs"] = Value::Null;
        }
        job_of(properties, source).check_fits_mailbox().map_err(|error| Invalid::new(error.to_string()))
    }
}

#[async_trait]
impl Resource for ResourceType<Deployment> {
    fn needs_cloud(&self) -> bool {
        false
    }

    async fn create(&self, cx: &Context) -> Result<String> {
        Ok(cx.marker.nonce().to_owned())
    }

    async fn find(&self, _: &Context) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn complete(&self, cx: &Context) -> Result<Outcome> {
        let (mut runner, wanted) = (Runner::load(cx)?, wanted(cx).await?);
        rebuilds::follow_move(cx, &mut runner.state).await?;
        runner.apply(&wanted).await?;
        rebuilds::note_disk(cx, &wanted.target).await?;
        outcome(cx, &runner.state)
    }

    fn supersedes(&self) -> bool {
        true
    }

    async fn observe(&self, cx: &Context) -> Result<Option<Observed>> {
        let mut state = Runner::load(cx)?.state;
        rebuilds::follow_move(cx, &mut state).await?;
        if rebuilds::has_lost_its_disk(cx, &state.target).await? {
            return Ok(None);
        }
        rebuilds::note_disk(cx, &state.target).await?;
        Ok(Some(Observed { outcome: outcome(cx, &state)?, ..Observed::default() }))
    }

    async fn delete(&self, cx: &Context, _: &Permit) -> Result<()> {
        Runner::load(cx)?.delete().await
    }

    async fn clean_up(&self, cx: &Context) -> Result<()> {
        Runner::load(cx)?.clean_up().await
    }

    /// Heat's last run counts as the first here, so nothing runs again.
    async fn note_imported(&self, cx: &Context, heat: &HeatResource) -> Result<Option<Outcome>> {
        let (wanted, mut state) = (wanted(cx).await?, DeploymentState::default());
        let mut report = RunReport::read(&wanted.job.source, heat.output_values().await?);
        state.start_run_if_needed(&wanted, &cx.attempt);
        state.outputs.append(&mut report.outputs);
        state.finish(RunReport { failure: None, ..report }, &cx.attempt);
        cx.note(DeploymentState::KEY, &state).map(|()| None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::map_of;
    use crate::template::value::unknown;

    #[test]
    fn only_what_must_go_through_a_mailbox_is_refused_for_its_size() {
        let fits = |ssh: Value| {
            let values = json!({"a": "x".repeat(1_000_000)});
            let given = [("actions", json!(["CREATE"])), ("input_values", values), ("ssh", ssh)];
            plain().check_size(&SizeInput { properties: &map_of(given).into(), config: &|_| None }).is_ok()
        };
        assert!(!fits(Value::Null) && fits(unknown()) && fits(json!({"private_key": "k"})));
    }
}
