//! The context that all steps of one run share. Resource types reach the record through it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryFutureExt;
use futures::channel::mpsc::UnboundedSender;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::{Activity, ApplyRequest, DeleteRequest, Failure, ProgressReport, RecordHandle, RunEnvironment};
use crate::backoff::Backoff;
use crate::error::{Class, Error, Result};
use crate::plan::{ComputedResource, ComputedResources, Difference};
use crate::record;
use crate::record::{Entries, Entry, Marker, PastApply, Role};
use crate::resources::deployment::PushedDelete;
use crate::resources::{Context, Peer, RecordAccess, Resource};
use crate::template::{DeletionPolicy, Map, Outage, Outcome, Program, Properties, Scrubber, Value, Walk};

/// A group's deployments share one reading of the producers' records, but a long run must see a rebuild.
const DISKS_SHARED_FOR: Duration = Duration::from_secs(2);

/// An instance that has just been written.
pub(super) struct Written {
    pub marker: Marker,
    /// The properties that an update sent, with the values that they had. A create sends all.
    pub replaced: Option<Map>,
}

pub(super) struct Run {
    pub env: RunEnvironment,
    /// A deletion has none.
    pub program: Option<Arc<Program>>,
    pub configs: Mutex<ComputedResources>,
    /// The instances that this run has a permit to delete, and is about to.
    pub doomed: Mutex<HashSet<Marker>>,
    /// The paths whose instances have made way for another resource, and are yet to be made again.
    pub taken_down: Mutex<HashSet<String>>,
    /// Takes the instances that are to be read back, while resources are being built.
    pub written: Mutex<Option<UnboundedSender<Written>>>,
    /// How written instances differ from what was sent, for those whose types have read them back themselves.
    pub shown: Mutex<HashMap<Marker, Vec<Difference>>>,
    /// The instances that the cloud has shown to be out of service.
    pub outages: Mutex<HashMap<Marker, Outage>>,
    /// The apply as the history is to show it, once it has begun.
    pub past: Mutex<Option<PastApply>>,
    /// Other objects' DELETE actions over SSH, by server. A group's replacements share one reading of their records.
    pub pushed_deletes: OnceCell<HashMap<String, Vec<PushedDelete>>>,
    /// The disks of the producers' servers, by server, and when they were read.
    producers_disks: tokio::sync::Mutex<Option<(Instant, HashMap<String, String>)>>,
    /// The program, or in a deletion the spec where it can be read. It knows the hidden parameters.
    secrets: Option<Arc<Program>>,
    /// It knows the random strings. A property may have one deep inside, where it is not looked for by itself.
    generated: Mutex<Scrubber>,
}

impl Run {
    pub fn new(env: RunEnvironment, program: Option<Arc<Program>>) -> Arc<Self> {
        Self::with_secrets(env, program.clone(), program)
    }

    pub fn for_deletion(env: RunEnvironment, deletion: &DeleteRequest) -> Arc<Self> {
        Self::with_secrets(env, None, deletion.spec.as_ref().map(|spec| spec.program.clone()))
    }

    fn with_secrets(
        env: RunEnvironment,
        program: Option<Arc<Program>>,
        secrets: Option<Arc<Program>>,
    ) -> Arc<Self> {
        let configs = Mutex::new(env.record.read(ComputedResources::recorded));
        let (doomed, taken_down, written, shown, outages, past, generated) = Default::default();
        let run = Self {
            env,
            program,
            configs,
            doomed,
            taken_down,
            written,
            shown,
            outages,
            past,
            pushed_deletes: OnceCell::new(),
            producers_disks: tokio::sync::Mutex::default(),
            secrets,
            generated,
        };
        let is_computed = |entry: &&Entry| entry.role == Role::Local;
        run.record()
            .snapshot()
            .iter()
            .filter(is_computed)
            .for_each(|entry| run.note_generated(&entry.outcome));
        Arc::new(run)
    }

    /// For the outcome of a computed resource.
    pub fn note_generated(&self, outcome: &Outcome) {
        if outcome.sensitive_reference {
            self.note_secret(&outcome.reference);
        }
    }

    /// Has the value masked in all messages of this run.
    pub fn note_secret(&self, value: &Value) {
        self.generated.lock().add_value(value);
    }

    pub fn record(&self) -> &RecordHandle {
        &self.env.record
    }

    pub fn resource_type(&self, type_name: &str) -> Result<&'static dyn Resource> {
        self.env.registry.get(type_name).ok_or_else(|| Error::invalid(format!("unknown type {type_name}")))
    }

    pub fn needs_cloud(&self, type_name: &str) -> bool {
        self.resource_type(type_name).is_ok_and(|kind| kind.needs_cloud())
    }

    pub fn is_in_cloud(&self, entry: &Entry) -> bool {
        matches!(entry.role, Role::Own | Role::External) && self.needs_cloud(&entry.type_name)
    }

    pub fn entry(&self, marker: &Marker) -> Result<Entry> {
        self.record().entry(marker).ok_or_else(|| Error::invalid("it has left the record"))
    }

    /// Copies of the entries that pass the test.
    pub fn entries(&self, test: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        self.record().read(|entries| entries.iter().filter(|entry| test(entry)).cloned().collect())
    }

    pub fn new_marker(&self, path: &str) -> Marker {
        Marker::new(&self.env.stack_name, path, &(self.env.nonce)().to_be_bytes())
    }

    /// Makes a new entry the newest instance at its path, and notes when it came.
    pub fn place(&self, entry: &mut Entry) {
        entry.set_serial(self.record().read(|entries| entries.next_serial(&entry.path)));
        entry.last_token = self.record().head().tokens.last_serial();
    }

    pub fn context(self: &Arc<Self>, entry: &Entry) -> Context {
        let cloud = self.env.member_clouds.get(&entry.path).or(self.env.cloud.as_ref());
        Context {
            path: entry.path.clone(),
            name: entry.name.clone(),
            stack_name: entry.stack_name.clone(),
            stack_id: entry.stack_id.clone(),
            marker: entry.marker.clone(),
            properties: entry.properties.clone(),
            metadata: entry.metadata.clone(),
            id: entry.id.clone(),
            external: entry.role == Role::External,
            resumed: true,
            attempt: self.env.attempt.clone(),
            cloud: cloud
                .map(|cloud| entry.region.as_ref().map_or_else(|| cloud.clone(), |to| cloud.in_region(to))),
            guests: self.env.guests.clone(),
            record: self.clone(),
        }
    }

    pub fn peer_of(&self, entries: &Entries, entry: &Entry) -> Peer {
        let is_unprotected = entry.deletion_policy == DeletionPolicy::Delete && !entries.is_retained(entry);
        Peer {
            id: entry.id.clone(),

            type_name: entry.type_name.clone(),
            marker: entry.marker.clone(),
            properties: entry.properties.clone(),
            outcome: entry.outcome.clone(),
            data: entry.data.clone(),
            external: entry.role == Role::External,
            doomed: entry.role == Role::Own && is_unprotected && self.doomed.lock().contains(&entry.marker),
        }
    }

    pub fn walk(&self, request: &ApplyRequest, entries: &Entries) -> Result<Walk, Failure> {
        let (mut head, outages) = (self.record().head(), self.outages_in(entries));
        // Only a repair can change a value then, such as the id of a network that it makes again.
        if head.applied() == Some(&request.revision) && !head.immutable_parameters.is_empty() {
            Arc::make_mut(&mut head).immutable_parameters.clear();
        }
        let walk = record::walk(&head, request.program.clone(), entries, self.env.scope.clone(), outages);
        walk.map_err(|faults| Failure::invalid(&faults))
    }

    /// By path, those of the observed outages whose instances have not been replaced since.
    pub fn outages_in(&self, entries: &Entries) -> BTreeMap<String, Outage> {
        let current = |(marker, outage): (&Marker, &Outage)| {
            Some((entries.get(marker).filter(|entry| entries.is_current(entry))?.path.clone(), *outage))
        };
        self.outages.lock().iter().filter_map(current).collect()
    }

    pub fn now(&self) -> Timestamp {
        self.env.clock.now()
    }

    pub fn time_since(&self, then: Timestamp) -> Duration {
        self.now().duration_since(then).try_into().unwrap_or_default()
    }

    pub fn backoff(&self) -> Backoff {
        Backoff::new(self.env.backoff, self.env.backoff * 32)
    }

    /// Shows the error, and waits before the next try.
    pub async fn pause_after(&self, cx: &Context, error: &Error, backoff: &mut Backoff) {
        let message = self.scrub(&cx.path, &cx.properties, error);
        tracing::info!(resource = cx.path, "trying again after: {message}");
        self.report_progress(&cx.marker, Activity::Retrying(error.class), message);
        tokio::time::sleep(backoff.next_pause()).await;
    }

    /// Makes a call that is safe to repeat until it works or waiting cannot help.
    pub async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        cx: &Context,
        call: impl Fn() -> F,
    ) -> Result<T> {
        self.retry_while_in_use(cx, None, call).await
    }

    /// As [`retry`](Self::retry), but gives up after so many conflicts.
    pub async fn retry_while_in_use<T, F>(
        &self,
        cx: &Context,
        most: Option<u32>,
        call: impl Fn() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut backoff = self.backoff();
        let (mut failed, mut conflicts) = (false, 0);
        loop {
            let result = call().await;
            conflicts += u32::from(result.as_ref().is_err_and(|error| error.class == Class::Conflict));
            match result {
                Err(error) if error.is_retryable() && most.is_none_or(|most| conflicts < most) => {
                    self.pause_after(cx, &error, &mut backoff).await;
                }
                result => {
                    if failed {
                        self.recovered(&cx.marker);
                    }
                    return result;
                }
            }
            failed = true;
        }
    }

    /// Reports that an error has passed.
    pub fn recovered(&self, marker: &Marker) {
        self.report_progress(marker, Activity::Waiting, "in progress");
    }

    /// The first failure that was reported.
    pub fn failure(&self) -> Result<(), Failure> {
        self.env.progress.read(ProgressReport::failure).map_or(Ok(()), Err)
    }

    /// Masks the stack's hidden parameters in a text about the resource at `path`, and all that is sensitive in these
    /// properties and in those that its instances have or had.
    pub fn scrub(&self, path: &str, properties: &Properties, text: impl Display) -> String {
        let mut own = Scrubber::of(properties);
        self.record().read(|entries| {
            for entry in entries.at(path).filter(|entry| !entry.properties.sensitive.is_empty()) {
                entry
                    .possible_properties()
                    .filter(|it| it != properties)
                    .for_each(|it| own.add_properties(&it));
                entry.sensitive_selector().into_iter().for_each(|selector| own.add_text(selector));
            }
        });
        self.scrub_also(&own, text)
    }

    pub fn scrub_also(&self, own: &Scrubber, text: impl Display) -> String {
        let generated = self.generated.lock();
        let all: Vec<&Scrubber> =
            self.secrets.iter().map(|program| program.scrubber()).chain([own, &generated]).collect();
        Scrubber::scrub_with(&all, &text.to_string())
    }

    /// For an error that is passed on to the step of another resource, which does not know this one's secrets.
    pub fn scrubbed(&self, entry: &Entry, error: Error) -> Error {
        Error { message: self.scrub(&entry.path, &entry.properties, &error.message), ..error }
    }

    /// The error of a call for the resource at `path`, as it may be shown.
    pub fn failure_of(&self, path: &str, properties: &Properties, error: &Error) -> Failure {
        Failure::of_call(error, self.scrub(path, properties, error))
    }

    /// The same with the path in front, for a failure of the whole run.
    pub fn failure_at(&self, path: &str, properties: &Properties, error: &Error) -> Failure {
        let Failure { reason, message } = self.failure_of(path, properties, error);
        Failure::new(reason, if path.is_empty() { message } else { format!("{path}: {message}") })
    }

    /// Works on all the entries at once. The first error fails the run.
    pub async fn for_each<'a, T, F: Future<Output = Result<T>>>(
        &self,
        entries: &'a [Entry],
        work: impl Fn(&'a Entry) -> F,
    ) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        for entry in entries {
            all.push(work(entry).map_err(|error| self.failure_at(&entry.path, &entry.properties, &error)));
        }
        futures::future::try_join_all(all).await
    }

    /// Reports a resource's failure.
    pub fn fail(&self, path: &str, type_name: &str, Failure { reason, message }: Failure) {
        tracing::warn!(resource = path, "{message}");
        self.env.progress.note(path, type_name, Activity::Failed(reason), message);
    }

    /// Says what an instance is waiting for, in words that hold no secret.
    pub fn report_progress(&self, marker: &Marker, activity: Activity, message: impl Into<String>) {
        let about = |entry: &Entry| (entry.path.clone(), entry.type_name.clone());
        if let Some((path, type_name)) = self.record().read(|entries| entries.get(marker).map(about)) {
            self.env.progress.note(&path, &type_name, activity, message.into());
        }
    }
}

#[async_trait]
impl RecordAccess for Run {
    fn saved(&self, marker: &Marker, key: &str) -> Option<Value> {
        self.record().read(|entries| entries.get(marker)?.data.read(key))
    }

    fn set(&self, marker: &Marker, key: &str, value: Value) {
        self.record().edit(marker, |entry| {
            if value.is_null() {
                entry.data.remove(key);
            } else {
                entry.data.insert(key, &value);
            }
        });
    }

    async fn flush(&self) -> Result<()> {
        self.record().flush().await;
        Ok(())
    }

    fn peer(&self, reference: &str) -> Option<Peer> {
        self.record()
            .read(|entries| entries.by_reference(reference).map(|entry| self.peer_of(entries, entry)))
    }

    async fn producers_disk(&self, server: &str) -> Result<Option<String>> {
        let Some(neighbours) = &self.env.neighbours else { return Ok(None) };
        let mut shared = self.producers_disks.lock().await;
        if shared.as_ref().is_none_or(|(at, _)| at.elapsed() > DISKS_SHARED_FOR) {
            let disks = neighbours.disks(&self.env.producers).await;
            *shared = Some((Instant::now(), disks.map_err(|failure| Error::transient(failure.message))?));
        }
        Ok(shared.as_ref().and_then(|(_, disks)| disks.get(server).cloned()))
    }

    fn was_ready(&self, marker: &Marker) -> bool {
        self.record().read(|entries| entries.get(marker).is_none_or(Entry::was_ready))
    }

    fn read_back(&self, marker: &Marker, differences: Vec<Difference>) {
        self.shown.lock().insert(marker.clone(), differences);
    }

    fn config(&self, reference: &str) -> Option<Arc<ComputedResource>> {
        self.configs.lock().get(reference)
    }

    fn reads_attribute(&self, name: &str) -> bool {
        self.program.as_ref().is_some_and(|program| program.reads_attribute(name))
    }

    fn revision(&self) -> String {
        self.record().head().started().map(|started| started.revision.clone()).unwrap_or_default()
    }

    fn is_adopting(&self) -> bool {
        self.env.adopting
    }

    fn progress(&self, marker: &Marker, message: String) {
        if let Some(path) = self.record().read(|entries| Some(entries.get(marker)?.path.clone())) {
            self.report_progress(
                marker,
                Activity::Waiting,
                self.scrub(&path, &Properties::default(), message),
            );
        }
    }

    fn requeue_after(&self, after: Duration) {
        self.env.progress.requeue_after(after);
    }
}
