//! An apply from start to end, and the plan of one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::completion::{ApplyResult, finish, hold, replan_and_hold};
use super::execution::prune::{prune, put_off_blocked_deletes};
use super::execution::scheduler::Execution;
use super::execution::traversal::mask_type;
use super::forecast::Forecast;
use super::import::finish_import;
use super::instance::attributes::refresh_latest;
use super::instance::create::delete_late_copies;
use super::instance::normalised::reading_back;
use super::ownership::check_record;
use super::planning::approval::{identify_and_approve, must_wait};
use super::planning::moves::{finish_moves, replay_moves, store_moves, store_protections};
use super::planning::predict::{Planned, make_plan, plan_with_drift, touches_cloud};
use super::planning::preflight::{preflight, try_out};
use super::planning::unrecorded::{UnrecordedResources, find_unrecorded};
use super::planning::zones::read_zones;
use super::run::Run;
use super::transfer::claims::{claim, settle_claims, wait_for_giver};
use super::transfer::draft::{Draft, draft_imports};
use super::transfer::offers::{drop_handed_over, hand_over_applied, hand_over_or_warn, offer};
use super::transfer::owners::{forget_imported_by_others, settle_retained};
use super::{ApplyRequest, Failure, ProgressReport, Reason, RunEnvironment, UnrecordedPolicy, history};
use crate::plan::{Plan, Preview};
use crate::record::{Entry, Role, Started};

/// Once the time-out has passed, each retry still gets this long, so that a stack recovers unaided.
const GRACE: Duration = Duration::from_secs(60);

/// What an apply would do now. The record is only edited in memory.
pub async fn plan(environment: RunEnvironment, request: &ApplyRequest) -> Result<Plan, Failure> {
    Ok(forecast(environment, request, &BTreeSet::new()).await?.plan)
}

/// As [`plan`], with what would come of it. `coming` has the names of what other stacks are about to make.
pub async fn forecast(
    environment: RunEnvironment,
    request: &ApplyRequest,
    coming: &BTreeSet<String>,
) -> Result<Forecast, Failure> {
    let run = Run::new(environment, Some(request.program.clone()));
    check_record(&run)?;
    replay_moves(run.record());
    // Only the operator notes that a record was retained, and it may not have seen this one yet.
    if run.record().head().owner != request.owner {
        forget_imported_by_others(&run).await?;
    }
    read_zones(&run, request).await?;
    let (run, planned) = match draft_imports(&run, request).await? {
        Some(Draft { run, planned, unoffered }) => {
            run.env.progress.edit(|report| report.warnings.extend(unoffered));
            (run, planned)
        }
        None => (run.clone(), plan_with_drift(&run, request).await?),
    };
    let mut forecast = Forecast::of(&run, request, planned, coming).await?;
    identify_and_approve(run.record(), request, &mut forecast.plan);
    Ok(forecast)
}

/// Applies one revision. The run says how far that got.
pub(super) async fn apply_revision(
    environment: RunEnvironment,
    request: &ApplyRequest,
) -> (Arc<Run>, Result<ApplyResult, Failure>) {
    let adopting =
        request.unrecorded == UnrecordedPolicy::Adopt && environment.record.head().owner != request.owner;
    let run = Run::new(RunEnvironment { adopting, ..environment }, Some(request.program.clone()));
    let result = apply_in(&run, request).await;
    if let Err(failure) = &result {
        history::fail(&run, request, failure);
    }
    (run, result)
}

/// Finishes what an earlier run left between two writes.
async fn recover(run: &Arc<Run>, request: &ApplyRequest) -> Result<(), Failure> {
    let record = run.record();
    record.edit_head(|head| {
        head.history.supersede(&request.revision, run.now());
        head.rollback.take_if(|_| request.operations.undoing.is_none());
    });
    for composite in run.entries(Entry::is_composite) {
        record.edit(&composite.marker, |entry| mask_type(run, entry));
    }
    finish_moves(record).await;
    settle_retained(run).await?;
    drop_handed_over(run);
    if !record.head().is_settled_on(&request.revision) {
        hand_over_applied(run, &request.operations.releases).await;
    }
    settle_claims(run).await
}

/// Takes in what `spec.imports` names. Returns the plan instead, if that must be approved first.
async fn import_resources(run: &Arc<Run>, request: &ApplyRequest) -> Result<Option<Plan>, Failure> {
    let Some(Draft { run: draft, planned, unoffered }) = Box::pin(draft_imports(run, request)).await? else {
        return Ok(None);
    };
    let mut preview = planned.preview;
    identify_and_approve(run.record(), request, &mut preview.plan);
    if must_wait(run.record(), request, &preview) {
        return Ok(Some(preview.plan));
    }
    run.env.progress.edit(|report| report.plan = Some(Arc::new(preview.plan.clone())));
    if let Some(why) = unoffered.into_iter().next() {
        return Err(wait_for_giver(run, why));
    }
    preflight(&draft, &preview).await?;
    claim(run, request, draft.record()).await.map(|()| None)
}

async fn apply_in(run: &Arc<Run>, request: &ApplyRequest) -> Result<ApplyResult, Failure> {
    check_record(run)?;
    let (record, progress) = (run.record(), &run.env.progress);
    let warnings = request.program.warnings().iter().map(ToString::to_string).collect();
    progress.edit(|report| report.warnings = warnings);
    let prepare = async {
        recover(run, request).await?;
        read_zones(run, request).await?;
        let held = import_resources(run, request).await?;
        finish_import(run).await.map(|()| held)
    };
    let prepared = tokio::time::timeout(request.timeout, Box::pin(prepare)).await;
    if let Some(plan) = prepared.map_err(|_| timed_out(run, request))?? {
        return Ok(hold(run, plan));
    }
    handle_signals(run).await;

    let mut planned = plan_with_drift(run, request).await?;
    store_protections(record, &planned.preview.protections);
    identify_and_approve(record, request, &mut planned.preview.plan);
    // An edit or a revert that needs approval is held as a whole. Drift repairs that need none go ahead.
    if must_wait(record, request, &planned.preview) && !record.head().is_settled_on(&request.revision) {
        return Ok(hold(run, planned.preview.plan));
    }
    let changes = !planned.preview.plan.changes.is_empty();
    if changes {
        progress.edit(|report| report.plan = Some(Arc::new(planned.preview.plan.clone())));
    }

    let started = start_time(run, request);
    let allowed = request.timeout.saturating_sub(run.time_since(started.at)).max(GRACE.min(request.timeout));
    let work = async {
        let unrecorded = check_cloud(run, request, &planned.preview).await?;
        try_out(run, &planned.preview).await?;
        history::begin(run, request, &planned.preview.plan);
        begin(run, request, changes.then_some(started));
        offer(run, &request.operations.releases, &planned.preview.releases.offers);
        carry_out(run, request, planned, &unrecorded).await
    };
    tokio::time::timeout(allowed, work).await.unwrap_or_else(|_| Err(timed_out(run, request)))
}

/// A signal stays where it is until it has been acted on, so a failure here only puts that off.
async fn handle_signals(run: &Arc<Run>) {
    const RETRY: Duration = Duration::from_secs(30);
    let entries = run.entries(|entry| entry.role == Role::Own && entry.is_live() && !run.is_in_cloud(entry));
    for entry in entries {
        let (Ok(kind), cx) = (run.resource_type(&entry.type_name), run.context(&entry)) else { continue };
        if let Err(error) = run.backoff().retry_briefly(|| kind.react(&cx)).await {
            let why = run.scrub(&entry.path, &entry.properties, error.message);
            let warning = format!("{}: its signals cannot be read now: {why}", entry.path);
            tracing::warn!("{warning}");
            run.env.progress.edit(|report| report.warnings.insert(0, warning));
            run.env.progress.requeue_after(RETRY);
        }
    }
}

fn start_time(run: &Run, request: &ApplyRequest) -> Started {
    let now = Started { at: run.now(), revision: request.revision.clone(), attempt: run.env.attempt.clone() };
    let same = |earlier: &Started| (&earlier.revision, &earlier.attempt) == (&now.revision, &now.attempt);
    run.record().head().started().cloned().filter(same).unwrap_or(now)
}

fn timed_out(run: &Run, request: &ApplyRequest) -> Failure {
    run.failure().err().unwrap_or_else(|| {
        let waiting = run.env.progress.read(ProgressReport::waiting_for);
        let limit = jiff::SignedDuration::try_from(request.timeout).unwrap_or_default();
        let what = waiting.unwrap_or_else(|| "the cloud did not answer".to_owned());
        Failure::new(Reason::Timeout, format!("not done within {limit:#}: {what}"))
    })
}

/// All that is asked of the cloud before the first write. Returns what is to be adopted.
async fn check_cloud(
    run: &Arc<Run>,
    request: &ApplyRequest,
    preview: &Preview,
) -> Result<UnrecordedResources, Failure> {
    let unchecked = run.record().head().owner != request.owner && run.env.scope.is_some();
    match request.unrecorded {
        UnrecordedPolicy::Adopt if unchecked => {
            let unrecorded = find_unrecorded(run, preview).await?;
            if unrecorded.is_empty() {
                preflight(run, preview).await?;
            }
            Ok(unrecorded)
        }
        UnrecordedPolicy::Refuse if unchecked => {
            let (unrecorded, ready) = tokio::join!(find_unrecorded(run, preview), preflight(run, preview));
            let unrecorded = unrecorded?;
            if unrecorded.is_empty() {
                ready.map(|()| unrecorded)
            } else {
                Err(unrecorded.refusal(&run.env.stack_name))
            }
        }
        _ => preflight(run, preview).await.map(|()| UnrecordedResources::default()),
    }
}

fn begin(run: &Run, request: &ApplyRequest, started: Option<Started>) {
    run.record().edit_head(|head| {
        // An adoption that is cut short must look for the rest again.
        if request.unrecorded != UnrecordedPolicy::Adopt {
            head.owner.clone_from(&request.owner);
        }
        head.begin_apply(&request.revision, started);
        head.tokens.note(&request.operations.tokens, &request.renames, false);
        head.pin.clone_from(&run.env.scope);
    });
}

async fn carry_out(
    run: &Arc<Run>,
    request: &ApplyRequest,
    mut planned: Planned,
    unrecorded: &UnrecordedResources,
) -> Result<ApplyResult, Failure> {
    let touches_cloud = touches_cloud(run, &planned.preview);

    let execution = loop {
        let Planned { planner, preview } = planned;
        let (lookahead, paths) = preview.into_lookahead();
        if !paths.is_empty() || !run.record().head().is_settled_on(&request.revision) {
            store_moves(run.record(), request, paths).await;
        }
        let mut execution = Execution::new(run, request, planner, lookahead, unrecorded).await?;
        reading_back(run, Box::pin(execution.build())).await;
        delete_late_copies(run).await?;
        if !execution.needs_another_walk && execution.is_complete() && run.failure().is_ok() {
            tokio::select! {
                biased;
                () = prune(&mut execution) => {}
                () = put_off_blocked_deletes(run), if request.has_consumers => {}
            }
        }
        if !execution.needs_another_walk {
            break execution;
        }
        planned = make_plan(run, request, execution.planner).await?;
    };
    run.failure()?;
    let held = execution.held || !execution.is_complete();
    let Execution { planner, traversal, .. } = execution;
    if !held {
        if touches_cloud {
            refresh_latest(run).await?;
        }
        finish(run, request, traversal.walk).await?;
        hand_over_or_warn(run).await;
    }
    if held || run.env.progress.read(ProgressReport::has_drift) {
        replan_and_hold(run, request, planner, held).await
    } else {
        Ok(ApplyResult::Applied)
    }
}
