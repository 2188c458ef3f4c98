//! The DELETE action of another object's SSH deployment, which the server's Stack runs before it deletes the server.
//!
//! A server that polls finds such actions in its mailbox. Over SSH they are only in the record of their own object. The run has
//! the id that is saved there, so the server carries it out once even if that object sends it too.

use super::deletion::{nova_server, skips_delete};
use super::push;
use super::run::Runner;
use super::state::DeploymentState;
use crate::record::Entry;
use crate::resources::{Context, Key, Result};
use crate::template::Properties;

/// In the server's entry: the state of the deployment whose action is under way, and that action's first id.
const STATE: Key<DeploymentState> = Key::new("pushedDelete");
const CURRENT: Key<String> = Key::new("pushedDeleteId");
const FINISHED: Key<Vec<String>> = Key::new("pushedDeletesFinished");

pub struct PushedDelete {
    id: String,
    properties: Properties,
    state: DeploymentState,
}

impl PushedDelete {
    /// `None` unless the entry is a deployment that has logged in to a server of another stack, and has a DELETE action.
    pub fn of(entry: &Entry) -> Option<Self> {
        let state = DeploymentState::within(&entry.data)?;
        let id = state.delete_action.as_ref()?.id.clone();
        let has_logged_in = state.target.mailbox.is_none() && (state.created || state.transport.is_some());
        (state.target.foreign && has_logged_in).then(|| Self {
            id,
            properties: entry.properties.clone(),
            state,
        })
    }

    pub fn server_id(&self) -> &str {
        &self.state.target.server_id
    }

    /// Safe to repeat.
    pub async fn run(&self, server: &Context) -> Result<()> {
        let mut finished = server.saved_or_default(FINISHED)?;
        let cx = &Context { properties: self.properties.clone(), ..server.clone() };
        if skips_delete(cx) || finished.contains(&self.id) || !has_address(cx).await? {
            return Ok(());
        }
        if cx.saved(CURRENT)?.as_ref() != Some(&self.id) {
            cx.note(STATE, &self.state)?;
            cx.note(CURRENT, &self.id)?;
        }
        let ran = Runner::load_from(cx, STATE)?.run_delete_action().await;
        let name = self.state.delete_action.as_ref().map_or("", |action| &action.job.resource_name);
        ran.map_err(|error| error.context(format_args!("the deployment {name}")))?;
        finished.push(self.id.clone());
        cx.forget(STATE)?;
        cx.forget(CURRENT)?;
        cx.save(FINISHED, &finished).await
    }
}

/// A server that has handed its address to its replacement will never get it back, so waiting would not help.
async fn has_address(cx: &Context) -> Result<bool> {
    if push::given_address(&cx.properties).is_some() {
        return Ok(true);
    }
    let server = nova_server(cx, cx.id()?).await?;
    Ok(server.is_some_and(|server| push::address(&cx.properties, &server["addresses"]).is_ok()))
}
