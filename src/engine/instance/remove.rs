//! Deleting instances. It takes the record, the login and a permit for each, and nothing else.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Mutex;

use super::create::{delete_copies, settle_intent};
use super::foreign_deletes::run_pushed_deletes;
use crate::engine::Activity;
use crate::engine::run::Run;
use crate::error::{Class, Error, Result};
use crate::plan::{DeletionOrder, Permit, Unlink};
use crate::record::{Entry, Marker, Role};
use crate::template::DeletionPolicy;

/// An instance that is to leave the record.
#[derive(Clone, Debug)]
pub struct Deletion {
    pub permit: Permit,
    /// What must let go of it first.
    pub unlinks: Vec<Unlink>,
    /// Its resource is known to be gone, and is sent nothing.
    pub is_gone: bool,
    /// After this many refusals for being in use it is left as it is. `None` tries until the run ends.
    pub refusals: Option<u32>,
}

impl From<Permit> for Deletion {
    fn from(permit: Permit) -> Self {
        Self { permit, unlinks: Vec::new(), is_gone: false, refusals: None }
    }
}

/// What [`remove_all`] left. What depends on these for its turn is left too.
#[derive(Debug, Default)]
pub struct Undeleted {
    pub in_use: Vec<Marker>,
    /// The first of the failures, which are all in the progress report.
    pub failure: Option<Error>,
}

impl Undeleted {
    fn fail(&mut self, run: &Run, entry: &Entry, error: Error) {
        run.fail(&entry.path, &entry.type_name, run.failure_of(&entry.path, &entry.properties, &error));
        self.failure
            .get_or_insert(run.scrubbed(entry, error).context(format_args!("deleting {}", entry.path)));
    }
}

/// Deletes each of these once all that needs it is gone.
pub async fn remove_all(run: &Arc<Run>, doomed: &[Deletion]) -> Undeleted {
    let mut undeleted = Undeleted::default();
    // These come first, because SSH needs the floating IPs and routes that are deleted before their server.
    let present: Vec<_> = doomed.iter().filter(|it| !it.is_gone).map(|it| it.permit.instance()).collect();
    for (server, error) in Box::pin(run_pushed_deletes(run, &present)).await {
        undeleted.fail(run, &server, error);
    }
    if undeleted.failure.is_some() {
        return undeleted;
    }
    let markers: Vec<Marker> = doomed.iter().map(|it| it.permit.instance().clone()).collect();
    let by_marker: HashMap<&Marker, &Deletion> = markers.iter().zip(doomed).collect();
    // One resource can hold on to several, and must not be changed by two calls at once.
    let holders = doomed.iter().flat_map(|it| &it.unlinks).map(|unlink| (&unlink.instance, Mutex::new(())));
    let holders: &HashMap<&Marker, Mutex<()>> = &holders.collect();
    run.doomed.lock().extend(markers.iter().cloned());
    let mut order = run.record().read(|entries| DeletionOrder::new(entries, &markers));
    let mut running = FuturesUnordered::new();
    loop {
        while let Some(marker) = order.next_ready() {
            let entry = run.record().entry(&marker).filter(|entry| entry.role == Role::Own);
            let Some((entry, doomed)) = entry.zip(by_marker.get(&marker).copied()) else {
                run.record().remove(&marker);
                order.finish(&marker);
                continue;
            };
            running.push(async move {
                let unlink_one = |one| unlink(run, holders, one, &entry);
                let unlinked = futures::future::try_join_all(doomed.unlinks.iter().map(unlink_one)).await;
                let result = match unlinked {
                    Ok(_) => remove(run, doomed).await,
                    Err(error) => Err(error),
                };
                (result, entry)
            });
        }
        match running.next().await {
            Some((Ok(()), entry)) => {
                run.env.progress.clear_progress(&entry.path);
                order.finish(&entry.marker);
            }
            Some((Err(error), entry)) if error.class == Class::Conflict => {
                run.env.progress.clear_progress(&entry.path);
                undeleted.in_use.push(entry.marker);
            }
            Some((Err(error), entry)) => undeleted.fail(run, &entry, error),
            None => return undeleted,
        }
    }
}

async fn unlink(
    run: &Arc<Run>,
    holders: &HashMap<&Marker, Mutex<()>>,
    unlink: &Unlink,
    from: &Entry,
) -> Result<()> {
    let Some(holder) = holders.get(&unlink.instance) else { return Ok(()) };
    let _alone = holder.lock().await;
    let Some(entry) = run.record().entry(&unlink.instance).filter(Entry::is_live) else { return Ok(()) };
    run.record().edit(&entry.marker, |entry| entry.begin_update(&unlink.relinked_by, None));
    run.record().flush().await;
    run.report_progress(&entry.marker, Activity::Waiting, &unlink.step.reason);
    let (kind, cx) = (run.resource_type(&entry.type_name)?, run.context(&entry));
    let other = run.record().read(|entries| run.peer_of(entries, from));
    let handover = kind.handover().ok_or_else(|| Error::invalid("its type cannot be unlinked"))?;
    let unlinked = run.retry(&cx, || handover.unlink(&cx, &other)).await;
    run.env.progress.clear_progress(&entry.path);
    tracing::info!(resource = entry.path, from = from.path, "unlinked");
    unlinked.map_err(|error| run.scrubbed(&entry, error).context(format_args!("unlinking {}", entry.path)))
}

/// Deletes an instance that never became usable. Any other is left as it is, and the answer is false.
pub async fn discard(run: &Arc<Run>, marker: &Marker) -> Result<bool> {
    let Some(permit) = Permit::for_unfinished(&run.entry(marker)?) else { return Ok(false) };
    unprotect(run, marker);
    remove(run, &permit.into()).await.map(|()| true)
}

/// No deletion policy saves an instance that never became usable and is in the way, or one that is gone.
pub fn unprotect(run: &Run, marker: &Marker) {
    run.record().edit(marker, |entry| {
        entry.deletion_policy = DeletionPolicy::Delete;
        entry.parent = None;
    });
}

pub async fn remove(run: &Arc<Run>, doomed: &Deletion) -> Result<()> {
    let entry = run.entry(doomed.permit.instance())?;
    if entry.role == Role::Own {
        if !doomed.is_gone {
            run.record().edit(&entry.marker, Entry::begin_delete);
            run.record().flush().await;
        }
        run.report_progress(&entry.marker, Activity::Waiting, "being deleted");
        delete(run, &entry, doomed).await?;
        let id = entry.id.as_deref().map(|id| run.scrub(&entry.path, &entry.properties, id));
        tracing::info!(resource = entry.path, id, "removed");
    }
    run.record().remove(&entry.marker);
    Ok(())
}

async fn delete(run: &Arc<Run>, entry: &Entry, doomed: &Deletion) -> Result<()> {
    let kind = run.resource_type(&entry.type_name)?;
    let mut cx = run.context(entry);
    if run.record().read(|entries| entries.is_retained(entry)) {
        return run.retry(&cx, || kind.abandon(&cx)).await;
    }
    if entry.has_open_intent() {
        cx.id = settle_intent(run, kind, &cx).await?;
    }
    if cx.id.is_some() && !doomed.is_gone {
        if entry.deletion_policy == DeletionPolicy::Snapshot && entry.was_ready() {
            run.retry(&cx, || kind.snapshot(&cx)).await?;
        }
        run.retry_while_in_use(&cx, doomed.refusals, || kind.delete(&cx, &doomed.permit)).await?;
    }
    let entry = run.entry(&entry.marker)?;
    if entry.doubted().is_some() {
        delete_copies(run, &entry, false).await?;
    }
    run.retry(&cx, || kind.clean_up(&cx)).await
}
