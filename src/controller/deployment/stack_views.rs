//! What the views of a Stack's own deployments are to say.

use std::collections::BTreeMap;

use super::status::{saved_state, succeeded};
use super::views::ViewContent;
use crate::controller::conditions::ObjectState;
use crate::engine::{Activity, Failure, Progress, Reason, RecordHandle, ResourceProgress};
use crate::record::{Entry, Phase};
use crate::resources::deployment::{self, is_deployment};
use crate::software::Mailboxes;

/// By path.
pub fn views_of_stack(
    record: &RecordHandle,
    progress: &Progress,
    mailboxes: &Mailboxes,
) -> BTreeMap<String, ViewContent> {
    let (entries, head) = (record.snapshot(), record.head());
    let newest =
        |entry: &&Entry| entries.at(&entry.path).next().is_some_and(|new| new.marker == entry.marker);
    let show = |entry: &Entry| {
        let note = progress.read(|report| report.notes.get(entry.shown_path()).cloned());
        let saved = saved_state(entry, &head.namespace, mailboxes);
        (entry.shown_path().to_owned(), ViewContent { state: state(entry, note, saved.as_ref()), saved })
    };
    entries.iter().filter(|entry| is_deployment(&entry.type_name)).filter(newest).map(show).collect()
}

fn state(
    entry: &Entry,
    note: Option<ResourceProgress>,
    saved: Option<&deployment::DeploymentState>,
) -> ObjectState {
    let deleting = entry.phase() == Phase::Deleting;
    match note {
        Some(ResourceProgress { activity: Activity::Failed(reason), message, .. }) => {
            ObjectState::Failed(Failure::new(reason, message))
        }
        Some(note) if deleting => ObjectState::Deleting(note.message),
        Some(note) => ObjectState::Progressing(note.message),
        None if entry.phase() == Phase::Ready => succeeded(saved),
        None => match saved.and_then(|saved| saved.run.as_ref()?.report.failure.clone()) {
            Some(why) => ObjectState::Failed(Failure::new(
                Reason::ResourceFailed,
                format!("its last run failed: {why}"),
            )),
            None => ObjectState::Progressing("waiting for its Stack".to_owned()),
        },
    }
}
