//! Looking into the records of other Stacks.

use std::sync::Arc;

use crate::engine::run::Run;
use crate::engine::{Failure, Neighbour, Neighbours, Reason, RecordHandle};
use crate::record::{CloudScope, Entry, Marker, Role, Transfer};

pub fn refusal(path: &str, why: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::ImportRefused, format!("spec.imports names {path}, but {why}"))
}

pub fn neighbours(run: &Run) -> Result<&dyn Neighbours, Failure> {
    run.env.neighbours.as_deref().ok_or_else(Failure::crash)
}

/// The record of a Stack of this namespace.
pub async fn record_of(run: &Run, name: &str) -> Result<Option<Arc<RecordHandle>>, Failure> {
    neighbours(run)?.record(&Neighbour { namespace: run.env.namespace.clone(), name: name.to_owned() }).await
}

/// The auth URL is left out, since one cloud can have several.
pub fn is_here(run: &Run, pin: Option<&CloudScope>) -> bool {
    let place = |scope: &CloudScope| (scope.project_id.clone(), scope.region.clone());
    pin.map(place) == run.env.scope.as_ref().map(place)
}

/// Whether both stand for one resource.
pub fn is_same(run: &Run, one: &Entry, other: &Entry) -> bool {
    let overlaps = || run.resource_type(&one.type_name).is_ok_and(|kind| kind.overlaps(one, other));
    one.is_same_resource(other) || (&one.type_name, one.role) == (&other.type_name, other.role) && overlaps()
}

/// An id that is only a name, as a container's is, means another resource in another project.
fn has_unique_id(entry: &Entry) -> bool {
    entry.id.as_ref().is_none_or(|id| id.parse::<uuid::Uuid>().is_ok())
}

/// Forgets the resources that other Stacks have imported while the record was retained. Returns once that is stored.
pub async fn settle_retained(run: &Run) -> Result<(), Failure> {
    if run.record().head().was_retained {
        forget_imported_by_others(run).await?;
        run.record().flush().await;
        run.record().edit_head(|head| head.was_retained = false);
    }
    Ok(())
}

pub async fn forget_imported_by_others(run: &Run) -> Result<(), Failure> {
    let own =
        run.entries(|entry| entry.role == Role::Own && entry.transfer.is_none() && run.is_in_cloud(entry));
    let Some(neighbours) = run.env.neighbours.as_deref().filter(|_| !own.is_empty()) else { return Ok(()) };
    // The Stack that this one imported from may have been retained too, and have come back first.
    let others = match run.record().head().has_transfers() {
        true => neighbours.possible_owners(&[]).await?,
        false => neighbours.importers().await?,
    };
    for stack in others {
        let Some(record) = neighbours.record(&stack).await? else { continue };
        let (is_near, entries) = (is_here(run, record.head().pin.as_ref()), record.snapshot());
        let is_held =
            |it: &&Entry| it.role == Role::Own && !matches!(it.transfer(), Some(Transfer::Offered { .. }));
        for entry in own.iter().filter(|entry| is_near || has_unique_id(entry)) {
            if entries.iter().filter(is_held).any(|other| is_same(run, entry, other)) {
                run.record().remove(&entry.marker);
                let warning = format!("another Stack now has the resource that was {}", entry.path);
                tracing::warn!("{warning}");
                run.env.progress.edit(|report| report.warnings.push(warning));
            }
        }
    }
    Ok(())
}

/// A Stack that still claims something from this one. Without this record, it could not tell whether it has got that.
pub async fn last_claimant(run: &Run) -> Result<Option<String>, Failure> {
    let head = run.record().head();
    let claims = |it: &Entry| matches!(it.transfer(), Some(Transfer::Claimed { from: Some(giver) }) if giver.stack_id == head.stack_id);
    for stack in
        neighbours(run)?.possible_owners(&[]).await?.into_iter().filter(|it| it.namespace == head.namespace)
    {
        match neighbours(run)?.record(&stack).await {
            Ok(Some(record)) if record.read(|entries| entries.iter().any(claims)) => {
                return Ok(Some(stack.name));
            }
            Err(failure) if failure.reason != Reason::RecordUnusable => return Err(failure),
            _ => {}
        }
    }
    Ok(None)
}

/// Fails if another Stack has one of these resources. With `claims_count`, so does its wish to have one.
pub async fn check_unowned(
    run: &Run,
    wanted: &[Entry],
    markers: &[Marker],
    claims_count: bool,
) -> Result<(), Failure> {
    if wanted.is_empty() {
        return Ok(());
    }
    for stack in neighbours(run)?.possible_owners(markers).await? {
        let Some(record) = neighbours(run)?.record(&stack).await? else { continue };
        let (head, entries) = (record.head(), record.snapshot());
        let is_held = |other: &&Entry| match other.transfer() {
            Some(Transfer::Offered { .. }) => !head.has_handed_over(other),
            Some(Transfer::Claimed { .. }) => claims_count,
            _ => matches!(other.role, Role::Own | Role::Local),
        };
        for entry in wanted {
            let held = entries.iter().filter(is_held).find(|other| is_same(run, entry, other));
            let Some(other) = held.filter(|_| has_unique_id(entry) || is_here(run, head.pin.as_ref())) else {
                continue;
            };
            let (name, path) = (&stack.name, &other.path);
            // The namespace is the tenant, and learns no names from another.
            return Err(match stack.namespace == run.env.namespace {
                false => refusal(&entry.path, "a Stack in another namespace owns that resource"),
                true => refusal(
                    &entry.path,
                    format!(
                        "the Stack {name} owns that resource; to move it, import {{fromStack: {name}, resource: \
                         {path}}} here, and name it in spec.releases there"
                    ),
                ),
            });
        }
    }
    Ok(())
}
