//! Comparing the cloud with the record.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use wildmatch::WildMatchPattern;

use crate::engine::instance::attributes::note_latest;
use crate::engine::instance::normalised;
use crate::engine::instance::observe::observe;
use crate::engine::run::Run;
use crate::engine::{Drift, DriftPolicy, DriftReport};
use crate::plan::{Action, Change, Difference, Health, Observation, Preview, PropertyChange};
use crate::record::{Entry, Marker, Role, ancestry};
use crate::resources::Observed;
use crate::template::Outage;

/// Before an edit of a stack of up to so many resources, all are looked at, which takes about one call for each type.
const LOOKED_AT_WHOLE: usize = 100;

/// Looks at every resource that was finished, all at once so that those of a kind can share a call. The drift
/// that is found goes in the progress report. Instances on their way out have none, but may yet be gone back to.
pub async fn observe_all(
    run: &Arc<Run>,
    preview: &Preview,
    policy: &DriftPolicy,
) -> HashMap<Marker, Observation> {
    let (all, ignore) = (&preview.moves.entries, &policy.ignore[..]);
    let is_real = |entry: &&Entry| matches!(entry.role, Role::Own | Role::External) && entry.was_ready();
    let mut entries: Vec<&Entry> =
        all.iter().filter(is_real).filter(|entry| all.is_current(entry) || run.is_in_cloud(entry)).collect();
    if !policy.check && entries.len() > LOOKED_AT_WHOLE {
        keep_updated(&mut entries, &preview.plan.changes);
    }
    let seen = futures::future::join_all(entries.iter().map(|entry| observe(run, entry))).await;
    let (mut observations, mut report) = (HashMap::new(), DriftReport::default());
    for (entry, seen) in entries.into_iter().zip(seen) {
        let is_current = all.is_current(entry);
        let defaulted = preview.defaulted.get(&entry.marker).map_or(&[][..], Vec::as_slice);
        match seen.map(|seen| judge(run, entry, seen, if is_current { ignore } else { &[] }, defaulted)) {
            Ok(Some(observation)) => {
                if is_current {
                    report.add(&entry.path, describe(entry, &observation));
                }
                run.outages.lock().extend(outage(&observation).map(|outage| (entry.marker.clone(), outage)));
                observations.insert(entry.marker.clone(), observation);
            }
            Err(error) if is_current => {
                report.unread.get_or_insert_with(|| {
                    format!("{}: {}", entry.path, run.scrub(&entry.path, &entry.properties, error))
                });
            }
            _ => {}
        }
    }
    run.env.progress.edit(|progress| progress.drift = Some(report));
    observations
}

/// If a plan only updates in place, the rest of the stack can wait for the next check. A group is looked at whole, since
/// the health of its other members paces a rolling update.
fn keep_updated(entries: &mut Vec<&Entry>, changes: &[Change]) {
    if changes.iter().all(|change| change.action == Action::Update && !change.gated) {
        let updated: HashSet<_> = changes.iter().map(|change| ancestry(&change.name).next()).collect();
        entries.retain(|entry| updated.contains(&ancestry(&entry.path).next()));
    }
}

fn outage(observation: &Observation) -> Option<Outage> {
    match observation {
        Observation::Present { health: Health::Ready | Health::Busy(_), .. } => None,
        Observation::Present { health: Health::Stopped(_), .. } => Some(Outage::Stopped),
        _ => Some(Outage::Broken),
    }
}

/// `None` if it is as recorded, in all that counts.
fn judge(
    run: &Run,
    entry: &Entry,
    seen: Option<Observed>,
    ignore: &[String],
    defaulted: &[&str],
) -> Option<Observation> {
    let ignored =
        |property: Option<&str>| ignore.iter().any(|pattern| covers(pattern, &entry.path, property));
    let Some(Observed { outcome, mut differences, mut health }) = seen else {
        return (!ignored(None)).then_some(Observation::Gone);
    };
    note_latest(run, entry, &outcome);
    if entry.role == Role::External || ignored(None) {
        // Whatever is joined to it must still be left alone while it is not at rest.
        let is_busy = matches!(health, Health::Busy(_) | Health::Stopped(_));
        return is_busy
            .then(|| Observation::Present { health: Health::Busy(String::new()), differences: Vec::new() });
    }
    normalised::discount(run, entry, &health, &mut differences);
    // An unfinished update or replacement explains its own differences.
    let is_explained = |name: &String| entry.is_released() || entry.unsettled().contains(name);
    differences.retain(|Difference { property, .. }| {
        !is_explained(property) && !ignored(Some(property)) && !defaulted.contains(&property.as_str())
    });
    if let Health::Broken(why) | Health::Stopped(why) | Health::Busy(why) = &mut health {
        *why = run.scrub(&entry.path, &entry.properties, &why);
    }
    (health != Health::Ready || !differences.is_empty())
        .then_some(Observation::Present { health, differences })
}

fn describe(entry: &Entry, observation: &Observation) -> Vec<Drift> {
    let whole = |what: String| Drift { property: None, what, repaired: false };
    let (health, differences) = match observation {
        Observation::Gone => return vec![whole("deleted outside Hotplate".to_owned())],
        Observation::Present { health, differences } => (health, differences),
    };
    let state = match health {
        Health::Ready | Health::Busy(_) => None,
        Health::Stopped(why) => Some(why.clone()),
        Health::Broken(why) => Some(format!("broken: {why}")),
        Health::Deleting => Some("being deleted outside Hotplate".to_owned()),
    };
    let mut live = entry.properties.clone();
    live.values.extend(differences.iter().map(|one| (one.property.clone(), one.actual.clone())));
    let differs = |one: &Difference| {
        let PropertyChange { name, old, new } =
            PropertyChange::between(&one.property, &live, &entry.properties);
        Drift { what: format!("{name} is {old}, not {new}"), property: Some(name), repaired: false }
    };
    state.map(whole).into_iter().chain(differences.iter().map(differs)).collect()
}

/// Whether an entry of `drift.ignore` takes in the resource, or this property of it.
fn covers(pattern: &str, path: &str, property: Option<&str>) -> bool {
    // A path may contain a question mark, so only the star is special.
    let pattern = WildMatchPattern::<'*', '\0'>::new(pattern);
    match property {
        Some(property) => pattern.matches(&format!("{path}.{property}")),
        None => ancestry(path).any(|path| pattern.matches(path)),
    }
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn a_pattern_names_resources_or_properties() {
        for (pattern, path, property, expected) in [
            ("group", "group/0/server", None, true),
            ("group", "group2", None, false),
            ("server.metadata", "server", Some("metadata"), true),
            ("server.metadata", "server", Some("name"), false),
            ("server.metadata", "server", None, false),
            ("*.tags", "group/0/port", Some("tags"), true),
            ("group/*/port", "group/7/port", None, true),
            ("a*a", "a", None, false),
        ] {
            assert_eq!(covers(pattern, path, property), expected, "{pattern} {path} {property:?}");
        }
    }
}
