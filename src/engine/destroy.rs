//! Deleting a stack, and the plan of that.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::instance::remove::{Deletion, remove_all};
use super::ownership::check_record;
use super::planning::moves::{finish_moves, replay_moves, store_protections};

use super::planning::unrecorded::find_any_unrecorded;
use super::run::Run;
use super::transfer::claims::settle_claims;
use super::transfer::offers::{drop_handed_over, hand_over_all};
use super::transfer::owners::{forget_imported_by_others, settle_retained};
use super::{ApplyRequest, DeleteRequest, Failure, Reason, RecordHandle, RunEnvironment, evaluate};
use crate::plan::{
    Action, Change, DeletionOrder, Moves, Permit, Planner, Protection, Visited, protections_in,
};
use crate::record::{Entry, Head, Marker, Role};
use crate::resources::Registry;
use crate::resources::deployment::{DeploymentState, SKIP_DELETE_ACTIONS};
use crate::template::DeletionPolicy;

/// The reason of a step in the plan of a deletion, where there is no more to say.
pub const WITH_THE_STACK: &str = "the Stack is deleted";

/// Deletes everything in the record. Run it within `with_write_behind`.
pub async fn destroy(environment: RunEnvironment, deletion: &DeleteRequest) -> Result<(), Failure> {
    let run = Run::for_deletion(environment, deletion);
    check_record(&run)?;
    run.env.progress.edit(|report| report.deleting = true);
    finish_moves(run.record()).await;
    settle_retained(&run).await?;
    settle_claims(&run).await?;
    hand_over_all(&run, &deletion.releases, true).await?;
    if deletion.look_for_unrecorded && run.env.scope.is_some() {
        let unrecorded = find_any_unrecorded(&run).await?;
        if !unrecorded.is_empty() {
            return Err(unrecorded.refusal_to_delete(&run.env.stack_name));
        }
    }
    protect(&run, deletion).await?;
    let all: Vec<Deletion> =
        run.record().read(Permit::for_deleted_stack).into_iter().map(Deletion::from).collect();
    remove_all(&run, &all).await;
    run.failure().map_err(|failure| match failure.reason {
        Reason::ResourceFailed => Failure { reason: Reason::DeleteBlocked, ..failure },
        _ => failure,
    })
}

/// For a stack that is deleted and leaves its record: it could never hand anything over afterwards.
pub async fn finish_releases(
    environment: RunEnvironment,
    releases: &BTreeMap<String, String>,
) -> Result<(), Failure> {
    hand_over_all(&Run::new(environment, None), releases, false).await
}

/// What [`destroy`] would do, in an order in which it could. The record is only edited in memory.
pub async fn plan_destroy(
    environment: RunEnvironment,
    deletion: &DeleteRequest,
) -> Result<Vec<Change>, Failure> {
    let run = Run::for_deletion(environment, deletion);
    check_record(&run)?;
    replay_moves(run.record());
    if run.record().head().was_retained {
        forget_imported_by_others(&run).await?;
    }
    drop_handed_over(&run);
    protect(&run, deletion).await?;
    let entries = run.record().snapshot();
    let planner =
        Planner { releases: deletion.releases.clone(), ..Planner::new(run.env.registry, Vec::new()) };
    let removals = planner.removals(&entries, &Visited::default());
    let markers: Vec<Marker> = removals.iter().map(|it| it.destruction.instance().clone()).collect();
    let by_marker: HashMap<&Marker, _> = markers.iter().zip(&removals).collect();
    let release = |(path, to): (&String, &String)| {
        let reason = format!("nothing is deleted until the Stack {to} has imported it");
        Some(Change::new(path, &entries.current(path)?.type_name, Action::Release, reason))
    };
    let mut steps: Vec<Change> = deletion.releases.iter().filter_map(release).collect();
    let mut order = DeletionOrder::new(&entries, &markers);
    while let Some(marker) = order.next_ready() {
        order.finish(&marker);
        if let Some((removal, entry)) =
            by_marker.get(&marker).filter(|it| it.is_shown).zip(entries.get(&marker))
        {
            let step = removal.destruction.step();
            steps.push(Change { reason: reason(&run, entry, step), ..step.clone() });
        }
    }
    Ok(steps)
}

/// The planner's reason speaks of a template that has changed. What it says after that is about the resource.
fn reason(run: &Run, entry: &Entry, step: &Change) -> String {
    let runs_script = DeploymentState::within(&entry.data).is_some_and(|state| state.has_delete_action())
        && !run.env.attempt.starts_with(SKIP_DELETE_ACTIONS);
    let cause = match step.action {
        Action::Forget if entry.role == Role::External => "Hotplate did not make it",
        Action::Forget if entry.transfer.is_some() => "its import is unfinished",
        Action::Forget => "deletion_policy is Retain",
        _ if entry.deletion_policy == DeletionPolicy::Snapshot && entry.was_ready() => {
            "a snapshot is taken first"
        }
        _ if runs_script => "its DELETE action runs first",
        _ => WITH_THE_STACK,
    };
    step.reason.split_once("; ").map_or_else(|| cause.to_owned(), |(_, losses)| format!("{cause}; {losses}"))
}

async fn protect(run: &Arc<Run>, deletion: &DeleteRequest) -> Result<(), Failure> {
    if let Some(spec) = deletion.spec.clone() {
        let shared = run.clone();
        store_protections(run.record(), &evaluate(move || protections(&shared, &spec)).await?);
    }
    Ok(())
}

/// What the spec protects, under the names that it has there. The spec may never have been applied.
fn protections(run: &Arc<Run>, spec: &ApplyRequest) -> Vec<Protection> {
    let (head, recorded) = (run.record().head(), run.record().snapshot());
    let renamed =
        Moves::new(recorded.clone(), &spec.renames, head.renames()).map_or(recorded, |moves| moves.entries);
    let mut head = Head::clone(&head);
    head.immutable_parameters.clear();
    let walk =
        crate::record::walk(&head, spec.program.clone(), &renamed, run.env.scope.clone(), Default::default());
    walk.map(|walk| protections_in(&renamed, walk)).unwrap_or_default()
}

/// Whether deleting what is in the record takes a login.
pub fn reaches_cloud(record: &RecordHandle) -> bool {
    let in_cloud =
        |entry: &Entry| Registry::global().get(&entry.type_name).is_some_and(|kind| kind.needs_cloud());
    record.read(|entries| entries.iter().any(|entry| entry.role == Role::Own && in_cloud(entry)))
}
