//! Running other objects' DELETE actions on the servers that are about to be deleted or replaced.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;

use crate::engine::run::Run;
use crate::error::{Error, Result};
use crate::record::{Entry, Marker, Role};
use crate::resources::deployment::{PushedDelete, guest};
use crate::template::Properties;

/// Returns the servers among `doomed` for which that failed.
pub async fn run_pushed_deletes(run: &Arc<Run>, doomed: &[&Marker]) -> Vec<(Entry, Error)> {
    let servers = servers_among(run, doomed);
    let Some(first) = servers.first() else { return Vec::new() };
    let by_server = match run.retry(&run.context(first), || find(run)).await {
        Ok(found) => found,
        Err(error) => return vec![(first.clone(), error)],
    };
    let run_all = async |server: &Entry| {
        for action in server.id.as_ref().and_then(|id| by_server.get(id)).into_iter().flatten() {
            if let Err(error) = run_one(run, server, action).await {
                return Some((server.clone(), error));
            }
        }
        None
    };
    join_all(servers.iter().map(run_all)).await.into_iter().flatten().collect()
}

/// For a server that is about to hand over to one with the properties `next`. Runs the actions that could not reach it later.
pub async fn run_early_deletes(run: &Arc<Run>, old: &Marker, next: &Properties) -> Result<()> {
    let Some(server) = servers_among(run, &[old]).pop() else { return Ok(()) };
    let (cx, kind) = (run.context(&server), run.resource_type(&server.type_name)?);
    // Without a hand-over, nothing would undo the actions if the replacement failed.
    if kind.handover().is_none() {
        return Ok(());
    }
    let is_cut_off = kind.loses_network_to(&server, next);
    let by_server = run.pushed_deletes.get_or_try_init(|| run.retry(&cx, || find(run))).await?;
    for action in by_server.get(cx.id()?).into_iter().flatten() {
        if (is_cut_off || action.uses_movable_address(&server)) && is_runnable(run, &server, action).await? {
            run.retry(&cx, || action.run(&cx)).await?;
        }
    }
    if is_cut_off { run.retry(&cx, || guest::run_delete_actions(&cx)).await } else { Ok(()) }
}

/// The servers that will be lost.
fn servers_among(run: &Run, doomed: &[&Marker]) -> Vec<Entry> {
    run.record().read(|entries| {
        let is_lost = |it: &&Entry| it.role == Role::Own && it.was_ready() && !entries.is_retained(it);
        let all = doomed.iter().filter_map(|marker| entries.get(marker));
        all.filter(|entry| guest::is_server(&entry.type_name)).filter(is_lost).cloned().collect()
    })
}

async fn run_one(run: &Arc<Run>, server: &Entry, action: &PushedDelete) -> Result<()> {
    if !is_runnable(run, server, action).await? {
        return Ok(());
    }
    // From here on a revert has something to undo.
    run.record().edit(&server.marker, Entry::begin_delete);
    let cx = run.context(server);
    run.retry(&cx, || action.run(&cx)).await
}

/// Whether the action is due and can reach the server. Warns of one that never can.
async fn is_runnable(run: &Arc<Run>, server: &Entry, action: &PushedDelete) -> Result<bool> {
    let cx = run.context(server);
    if !action.is_due(&cx) {
        return Ok(false);
    }
    run.note_secret(&action.login());
    let is_replaced = run.record().read(|all| all.at(&server.path).any(|it| it.serial() > server.serial()));
    if !run.retry(&cx, || action.can_reach(&cx, is_replaced)).await? {
        let (name, path) = (action.name(), &server.path);
        let warning = format!("the DELETE action of {name} did not run: the old {path} has lost its address");
        tracing::warn!("{warning}");
        run.env.progress.edit(|report| report.warnings.push(warning));
        return Ok(false);
    }
    Ok(true)
}

/// By the id of their server.
async fn find(run: &Run) -> Result<HashMap<String, Vec<PushedDelete>>> {
    let mut by_server: HashMap<String, Vec<PushedDelete>> = HashMap::new();
    let Some(neighbours) = &run.env.neighbours else { return Ok(by_server) };
    for action in neighbours.pushed_deletes().await.map_err(|failure| Error::transient(failure.message))? {
        by_server.entry(action.server_id().to_owned()).or_default().push(action);
    }
    Ok(by_server)
}
