//! The DELETE action of another object's SSH deployment, which the server's Stack runs before it deletes the server.
//!
//! A server that polls finds such actions in its mailbox. Over SSH they are only in the record of their own object. The run has
//! the id that is saved there, so the server carries it out once even if that object sends it too.

use super::deletion::{nova_server, skips_delete};
use super::push;
use super::run::Runner;
use super::state::DeploymentState;
use crate::record::Entry;
use crate::resources::{Context, Key, Result, address_entries};
use crate::template::{Properties, Value};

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
        let has_logged_in = state.target.mailbox.is_none() && state.may_have_been_pushed();
        (state.target.foreign && has_logged_in).then(|| Self {
            id,
            properties: entry.properties.clone(),
            state,
        })
    }

    pub fn server_id(&self) -> &str {
        &self.state.target.server_id
    }

    /// Its login, which the server's Stack does not know to be sensitive.
    pub fn login(&self) -> Value {
        let part = |name| self.properties.map("ssh").and_then(|ssh| ssh.get(name)).cloned();
        ["user", "address", "private_key"].into_iter().filter_map(part).collect()
    }

    /// False if the server has handed the action's address to its replacement. It will never get that back, so waiting would not help.
    pub async fn can_reach(&self, server: &Context, is_replaced: bool) -> Result<bool> {
        let given = push::given_address(&self.properties);
        if given.is_some() && !is_replaced {
            return Ok(true);
        }
        let Some(live) = nova_server(server, server.id()?).await? else { return Ok(false) };
        Ok(match given {
            Some(given) => address_entries(&live["addresses"]).any(|it| it["addr"] == given),
            None => push::address(&self.properties, &live["addresses"]).is_ok(),
        })
    }

    /// Whether its address may pass to the replacement of `server`.
    pub fn uses_movable_address(&self, server: &Entry) -> bool {
        push::uses_movable_address(&self.properties, server)
    }

    pub fn name(&self) -> &str {
        self.state.delete_action.as_ref().map_or("", |action| &action.job.resource_name)
    }

    pub fn is_due(&self, server: &Context) -> bool {
        !skips_delete(server)
            && !server.saved(FINISHED).is_ok_and(|all| all.is_some_and(|all| all.contains(&self.id)))
    }

    /// Safe to repeat.
    pub async fn run(&self, server: &Context) -> Result<()> {
        let mut finished = server.saved_or_default(FINISHED)?;
        let cx = &Context { properties: self.properties.clone(), ..server.clone() };
        if cx.saved(CURRENT)?.as_ref() != Some(&self.id) {
            cx.note(STATE, &self.state)?;
            cx.note(CURRENT, &self.id)?;
        }
        let ran = Runner::load_from(cx, STATE)?.run_delete_action().await;
        ran.map_err(|error| error.context(format_args!("the deployment {}", self.name())))?;
        finished.push(self.id.clone());
        cx.forget(STATE)?;
        cx.forget(CURRENT)?;
        cx.save(FINISHED, &finished).await
    }
}

/// Whether any such action has begun on the server.
pub fn has_begun(server: &Context) -> Result<bool> {
    Ok(server.saved(CURRENT)?.is_some() || server.saved(FINISHED)?.is_some())
}

pub fn forget(server: &Context) -> Result<()> {
    server.forget(STATE)?;
    server.forget(CURRENT)?;
    server.forget(FINISHED)
}
