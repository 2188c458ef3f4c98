//! Carrying out the decision about one resource.

use std::sync::Arc;

use super::attributes::complete_attributes;
use super::find_or_create::{find_or_create, resume};
use super::foreign_deletes::run_early_deletes;
use super::job::ResourceJob;
use super::observe::observe;
use super::remove::{Deletion, discard, remove, remove_all, unprotect};
use super::update::{repair, update};
use crate::engine::run::Run;
use crate::error::{Class, Error, Result};
use crate::plan::{Decision, Edit, Health, Observation};
use crate::record::{Entry, Marker, Phase, Role};
use crate::resources::deployment::guest;
use crate::template::{Map, Properties};

pub enum StepResult {
    /// This instance now stands for the resource.
    Applied(Marker),
    /// The instance itself had to make way, so the decision no longer holds.
    MadeWay,
    /// The instance still stands for it, and its drift could not be repaired.
    Unrepaired(Marker, Error),
    /// Nothing was done, since the instance to go back to is not as the planner believed.
    Unfit(Marker, Observation),
}

pub async fn apply_decision(run: &Arc<Run>, job: &ResourceJob) -> Result<StepResult> {
    if job.resolution.decision.kept().is_some_and(|kept| job.disturbed().any(|other| other == kept)) {
        return Box::pin(make_way(run, job)).await.map(|()| StepResult::MadeWay);
    }
    // Each branch is boxed, so that a resource which waits does not take the memory of the largest branch.
    let instance = match &job.resolution.decision {
        Decision::Create => {
            Box::pin(make_way(run, job)).await?;
            Box::pin(find_or_create(run, job)).await?
        }
        Decision::Keep(instance) => {
            Box::pin(make_way(run, job)).await?;
            Box::pin(keep(run, job, instance)).await?
        }
        Decision::Resume(instance, edit) => {
            let work = async {
                make_way(run, job).await?;
                resume(run, job, instance, edit).await
            };
            Box::pin(roll_back_on_failure(run, job, work)).await?
        }
        Decision::Update(instance, edit) => Box::pin(change(run, job, instance, edit)).await?,
        Decision::Rebuild(rebuilt, edit) => Box::pin(change(run, job, rebuilt.instance(), edit)).await?,
        Decision::Repair { instance, edit, disrupts } => {
            Box::pin(make_way(run, job)).await?;
            if let Err(error) = Box::pin(repair(run, job, instance, edit, *disrupts)).await {
                return Ok(StepResult::Unrepaired(Box::pin(keep(run, job, instance)).await?, error));
            }
            instance.clone()
        }
        Decision::Replace { .. } => Box::pin(replace(run, job)).await?,
        Decision::Recreate(_) => Box::pin(recreate(run, job)).await?,
        Decision::Restore { instance, edit, .. } => {
            return Box::pin(restore(run, job, instance, edit.as_ref())).await;
        }
    };
    Ok(StepResult::Applied(instance))
}

async fn keep(run: &Arc<Run>, job: &ResourceJob, instance: &Marker) -> Result<Marker> {
    complete_attributes(run, &run.entry(instance)?).await?;
    run.record().edit(instance, |entry| job.copy_to(entry));
    Ok(instance.clone())
}

async fn change(run: &Arc<Run>, job: &ResourceJob, instance: &Marker, edit: &Edit) -> Result<Marker> {
    make_way(run, job).await?;
    take_back(run, instance, Some(&job.node.properties)).await?;
    update(run, job, instance, edit, job.permit.as_ref()).await.map(|()| instance.clone())
}

/// Frees all that the step needs and another instance holds.
async fn make_way(run: &Arc<Run>, job: &ResourceJob) -> Result<()> {
    for holder in &job.claim_holders {
        if let Some(wanted) = &holder.wanted {
            run.record().edit(&holder.instance, |entry| entry.begin_update(&holder.changed, None));
            hand_over(run, &holder.instance, wanted).await?;
        }
    }
    for predecessor in &job.predecessors {
        give_way(run, job, predecessor).await?;
    }
    if job.obstacles.is_empty() {
        return Ok(());
    }
    for obstacle in &job.obstacles {
        let marker = obstacle.permit.instance();
        if run.record().entry(marker).is_some_and(|entry| !entry.was_ready()) {
            unprotect(run, marker);
        }
    }
    remove_all(run, &job.obstacles).await.failure.map_or(Ok(()), Err)
}

/// Has an instance hand over to the one that takes its place. DELETE actions that need its network run before that.
async fn give_way(run: &Arc<Run>, job: &ResourceJob, old: &Marker) -> Result<()> {
    let deployments: Vec<Deletion> = run.record().read(|entries| {
        let runs_on_old = |it: &&Deletion| {
            let host = entries.get(it.permit.instance()).and_then(|entry| {
                entries.by_reference(run.resource_type(&entry.type_name).ok()?.runs_on(&entry.properties)?)
            });
            host.is_some_and(|host| host.marker == *old)
        };
        job.obstacles.iter().filter(runs_on_old).cloned().collect()
    });
    if let Some(failure) = Box::pin(remove_all(run, &deployments)).await.failure {
        return Err(failure);
    }
    Box::pin(run_early_deletes(run, old, &job.node.properties)).await?;
    hand_over(run, old, &job.node.properties).await
}

async fn hand_over(run: &Arc<Run>, from: &Marker, wanted: &Properties) -> Result<()> {
    let Some(entry) = run.record().entry(from).filter(|entry| entry.role == Role::Own) else { return Ok(()) };
    run.record().flush().await;
    let (kind, cx) = (run.resource_type(&entry.type_name)?, run.context(&entry));
    let Some(handover) = kind.handover() else { return Ok(()) };
    let released = run.retry(&cx, || handover.release(&cx, wanted)).await;
    run.env.progress.clear_progress(&entry.path);
    released
}

/// Gives the instance what it handed over. If it is about to get other properties, what they no longer ask for may
/// have gone to another resource for good.
async fn take_back(run: &Arc<Run>, instance: &Marker, wanted: Option<&Properties>) -> Result<()> {
    const REFUSALS: u32 = 3;
    let entry = run.entry(instance)?;
    let kind = run.resource_type(&entry.type_name)?;
    if let Some(handover) = kind.handover().filter(|_| entry.is_released() && entry.role == Role::Own) {
        let mut cx = run.context(&entry);
        let claims = |properties| kind.claims(properties, &Map::new());
        let wants_others = wanted.is_some_and(|wanted| claims(wanted) != claims(&entry.properties));
        cx.properties.clone_from(wanted.unwrap_or(&entry.properties));
        match run.retry_while_in_use(&cx, wants_others.then_some(REFUSALS), || handover.restore(&cx)).await {
            Err(error) if error.class != Class::Conflict => return Err(error),
            _ => {}
        }
    }
    run.record().edit(instance, |taken| {
        // A server whose DELETE actions are undone counts as a fresh disk, also for this stack's deployments.
        if guest::disk(&taken.data) != guest::disk(&entry.data) {
            taken.count_rebuild();
        }
        taken.take_back();
    });
    Ok(())
}

async fn replace(run: &Arc<Run>, job: &ResourceJob) -> Result<Marker> {
    if let Some(why) = run.record().head().rolled_back(&job.node.path) {
        return Err(rolled_back(why));
    }
    let old = job.permit()?.instance();
    let work = async {
        run.record().edit(old, Entry::release);
        give_way(run, job, old).await?;
        make_way(run, job).await?;
        find_or_create(run, job).await
    };
    roll_back_on_failure(run, job, work).await
}

async fn recreate(run: &Arc<Run>, job: &ResourceJob) -> Result<Marker> {
    let permit = job.permit()?.clone();
    unprotect(run, permit.instance());
    remove(run, &Deletion { is_gone: true, ..permit.into() }).await?;
    make_way(run, job).await?;
    find_or_create(run, job).await
}

async fn restore(
    run: &Arc<Run>,
    job: &ResourceJob,
    instance: &Marker,
    edit: Option<&Edit>,
) -> Result<StepResult> {
    let entry = run.entry(instance)?;
    let stands =
        run.record().read(|entries| entries.usable(&entry.path).is_some_and(|it| it.marker == *instance));
    // The plan may have been made without a look at it, or while a delete was on its way.
    if !stands && run.is_in_cloud(&entry) {
        match run.retry(&run.context(&entry), || observe(run, &entry)).await?.map(|seen| seen.health) {
            None => return Ok(StepResult::Unfit(entry.marker, Observation::Gone)),
            Some(health @ (Health::Broken(_) | Health::Deleting)) => {
                return Ok(StepResult::Unfit(
                    entry.marker,
                    Observation::Present { health, differences: Vec::new() },
                ));
            }
            Some(_) => {}
        }
    }
    if let Some(newer) = job.permit.as_ref().map(|permit| permit.instance()) {
        run.record().edit(newer, Entry::release);
        match give_way(run, job, newer).await {
            // One that is gone holds nothing.
            Err(error) if error.class != Class::NotFound => return Err(error),
            _ => {}
        }
    }
    make_way(run, job).await?;
    let entry = run.entry(instance)?;
    if entry.phase() == Phase::Deleting {
        let (kind, cx) = (run.resource_type(&entry.type_name)?, run.context(&entry));
        run.retry(&cx, || kind.call_off_delete(&cx)).await?;
    }
    job.promote(run, instance);
    run.record().flush().await;
    take_back(run, instance, edit.map(|_| &job.node.properties)).await?;
    match edit {
        Some(edit) => update(run, job, instance, edit, None).await?,
        None => {
            keep(run, job, instance).await?;
        }
    }
    Ok(StepResult::Applied(instance.clone()))
}

/// If `work` fails and the path has an instance that it was to replace, goes back to that one.
async fn roll_back_on_failure(
    run: &Arc<Run>,
    job: &ResourceJob,
    work: impl Future<Output = Result<Marker>>,
) -> Result<Marker> {
    let error = match work.await {
        Err(error) if error.class != Class::Auth => error,
        result => return result,
    };
    let path = &job.node.path;
    let (old, new) =
        run.record().read(|entries| (entries.usable(path).cloned(), entries.current(path).cloned()));
    // A deployment that failed stays as it is: its logs are what the user needs.
    let Some(old) = old.filter(|old| old.is_released() && run.is_in_cloud(old)) else { return Err(error) };
    if let Some(new) = new.filter(|new| new.phase() == Phase::Creating) {
        discard(run, &new.marker).await?;
    }
    take_back(run, &old.marker, None).await?;
    if !run.resource_type(&old.type_name)?.holds(&old.properties).is_data() {
        return Err(error);
    }
    let why = run.scrub(path, &job.node.properties, &error);
    run.record().edit_head(|head| head.roll_back_replacement(path, &why));
    Err(rolled_back(&why))
}

fn rolled_back(why: &str) -> Error {
    Error::invalid(format!(
        "its replacement failed and was undone: {why}; change the spec or the hotplate.dev/reconcile \
         annotation to try again"
    ))
}
