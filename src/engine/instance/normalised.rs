//! What a cloud makes of a value that Hotplate sends is not drift.
//!
//! A cloud may round a size up, change the case of a name, or add to a list. So each resource is read back after a write,
//! and the values that differ then are remembered. Any other value is drift as usual.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::BoxFuture;

use crate::engine::run::{Run, Written};
use crate::plan::{Difference, Health, Impact};
use crate::record::key::Key;
use crate::record::{Entry, Marker, Phase};
use crate::resources::UpdateRequest;
use crate::software::fingerprint_of;
use crate::template::{Map, Value};

/// Saved data: by property, a digest of the value that the cloud showed right after it was sent another.
const NORMALISED: Key<Map> = Key::new("normalised");

/// Does the work, and reads back what it writes. The reads run beside it, so that no dependent waits for one.
pub fn reading_back<'a>(run: &'a Arc<Run>, work: BoxFuture<'a, ()>) -> BoxFuture<'a, ()> {
    let (sender, written) = mpsc::unbounded();
    *run.written.lock() = Some(sender);
    let reads = read_all(run.clone(), written);
    Box::pin(async move {
        let work = async move {
            work.await;
            run.written.lock().take();
        };
        tokio::join!(work, reads);
    })
}

fn read_all(run: Arc<Run>, written: mpsc::UnboundedReceiver<Written>) -> BoxFuture<'static, ()> {
    let read =
        move |written: Written| -> BoxFuture<'static, ()> { Box::pin(read_back(run.clone(), written)) };
    Box::pin(written.for_each_concurrent(None, read))
}

/// For an instance that this run has made from start to end. One that it took up may have been edited by hand.
pub fn after_create(run: &Run, marker: &Marker) {
    after_write(run, Written { marker: marker.clone(), replaced: None });
}

/// What its type said of the instance before an update is not about that update.
pub fn before_update(run: &Run, marker: &Marker) {
    run.shown.lock().remove(marker);
}

/// An update may send only the edited part of a property, and leave a change by hand in another part as it is. So a
/// property that had drifted is not read back.
pub fn after_update(run: &Run, marker: &Marker, path: &str, mut change: UpdateRequest) {
    run.env.progress.read(|report| {
        change.changed.retain(|name| !report.drift.as_ref().is_some_and(|drift| drift.has(path, name)));
    });
    after_repair(run, marker, change);
}

pub fn after_repair(run: &Run, marker: &Marker, UpdateRequest { old, changed, .. }: UpdateRequest) {
    let replaced = changed.iter().map(|name| (name.clone(), old.get(name).cloned().unwrap_or_default()));
    after_write(run, Written { marker: marker.clone(), replaced: Some(replaced.collect()) });
}

fn after_write(run: &Run, written: Written) {
    let shown = run.shown.lock().remove(&written.marker);
    if run.env.adopting || written.replaced.as_ref().is_some_and(Map::is_empty) {
        return;
    }
    if let Some(differences) = shown {
        remember(run, &written, differences);
    } else if let Some(sender) = run.written.lock().as_ref() {
        // The receiver lives for as long as the sender is there.
        let _sent = sender.unbounded_send(written);
    }
}

/// After a read that fails, a normalised value shows as drift, which is the safer mistake.
async fn read_back(run: Arc<Run>, written: Written) {
    let Some(entry) = run.record().entry(&written.marker) else { return };
    // A link has no values but its ends, and another end is never the same link.
    let kind = run.resource_type(&entry.type_name).ok();
    let Some(kind) = kind.filter(|kind| kind.needs_cloud() && !kind.is_link()) else { return };
    let cx = run.context(&entry);
    let seen = run.backoff().retry_briefly(|| kind.observe(&cx)).await;
    if let Ok(Some(seen)) = seen {
        remember(&run, &written, seen.differences);
    }
}

fn remember(run: &Run, Written { marker, replaced }: &Written, differences: Vec<Difference>) {
    // Another step may have had it give something up meanwhile.
    let is_at_rest = |entry: &Entry| entry.phase() == Phase::Ready && !entry.is_released();
    let Some(entry) = run.record().entry(marker).filter(is_at_rest) else { return };
    let mut known = NORMALISED.get(&entry.data).unwrap_or_default();
    let is_result = |one: &&Difference| {
        let Some(replaced) = replaced else { return true };
        replaced.get(&one.property).is_some_and(|before| {
            is_known(&known, one) || !(was_ignored(&entry, before, one) || is_refused(run, &entry, one))
        })
    };
    // The opposite of a flag is never another form of it, and may leave a port or a network open.
    let results = differences.iter().filter(|one| !one.actual.is_boolean()).filter(is_result);
    let results: Map = results.map(|one| (one.property.clone(), digest(one).into())).collect();
    known.retain(|name, _| replaced.as_ref().is_some_and(|replaced| !replaced.contains_key(name)));
    known.extend(results);
    store(run, marker, known);
}

/// A write that leaves a value as it was has had no effect, unless the two differ only in case or padding. To accept that
/// value would hide a failed repair for good.
fn was_ignored(entry: &Entry, before: &Value, Difference { property, actual }: &Difference) -> bool {
    let texts = entry.properties.text(property).zip(actual.as_str());
    actual == before && !texts.is_some_and(|(sent, shown)| sent.trim().eq_ignore_ascii_case(shown.trim()))
}

/// No update sends what its type refuses, such as a smaller size to a volume that has grown.
fn is_refused(run: &Run, entry: &Entry, Difference { property, actual }: &Difference) -> bool {
    let mut live = entry.properties.clone();
    live.values.insert(property.clone(), actual.clone());
    let changed = BTreeSet::from([property.clone()]);
    let impact =
        run.resource_type(&entry.type_name).map(|kind| kind.impact(&live, &entry.properties, &changed));
    matches!(impact, Ok(Impact::Refuse(_)))
}

/// Takes the normalised values out of what a drift check has found.
pub fn discount(run: &Run, entry: &Entry, health: &Health, differences: &mut Vec<Difference>) {
    let Some(mut known) = NORMALISED.get(&entry.data) else { return };
    // A cloud that now shows what it was sent was only slow to, and the earlier value would be drift.
    if *health == Health::Ready {
        known.retain(|name, _| differences.iter().any(|one| one.property == *name));
    }
    differences.retain(|one| !is_known(&known, one));
    store(run, &entry.marker, known);
}

fn is_known(known: &Map, difference: &Difference) -> bool {
    known.get(&difference.property).is_some_and(|known| *known == digest(difference))
}

/// The value itself could be large, or hold an id that would pass for a dependency.
fn digest(difference: &Difference) -> String {
    fingerprint_of(&difference.actual)
}

fn store(run: &Run, marker: &Marker, known: Map) {
    run.record().edit(marker, |entry| {
        if known.is_empty() {
            entry.data.remove(NORMALISED.name());
        } else {
            NORMALISED.set(&mut entry.data, known);
        }
    });
}
