//! The engine against an in-memory store and a small cloud, with paused time.

mod behaviour;
mod operations;
mod records;
mod simulation;
mod types;
mod world;

use std::cell::RefCell;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::Duration;

use serde_json::{Value, json};

use self::world::{Store, Street, World};
use super::environment::Clock;
use super::*;
use crate::plan::{Approval, Plan};
use crate::record::Head;
use crate::record::{CloudScope, Renames};
use crate::resources::Registry;
use crate::software::{GuestAccess, fingerprint};
use crate::template::{File, Program, Sources};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::with(types::all()));

thread_local! {
    static NONCES: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(0)) };
}

fn nonce() -> u128 {
    NONCES.with_borrow_mut(|nonces| nonces.u128(..))
}

/// Fixes what the engine draws at random on this thread: its markers, its salt, and the pauses between its tries.
fn seed_engine(seed: u64) {
    NONCES.set(fastrand::Rng::with_seed(seed));
    fastrand::seed(seed);
}

struct Bench {
    world: World,
    street: Street,
    operations: Operations,
    store: Arc<Store>,
    clock: Clock,
    approval: Approval,
    approved: Option<String>,
    renames: Renames,
    /// Stands for the `hotplate.dev/reconcile` annotation.
    attempt: usize,
    /// Of the last run.
    progress: Arc<Progress>,
}

impl Bench {
    fn new(approval: Approval) -> Self {
        let world = World::default();
        types::WORLD.set(world.clone());
        Self::at(Street { name: "web", stores: Arc::default() }, world, approval)
    }

    /// Another Stack of the namespace, on the same cloud.
    fn neighbour(&self, name: &'static str) -> Self {
        Self::at(Street { name, ..self.street.clone() }, self.world.clone(), self.approval)
    }

    fn at(street: Street, world: World, approval: Approval) -> Self {
        let store = Arc::new(Store { world: world.clone(), ..Store::default() });
        street.stores.lock().insert(street.name, store.clone());
        Self {
            store,
            street,
            operations: Operations { keeps_history: true, ..Operations::default() },
            world,
            clock: Clock::start(),
            approval,
            approved: None,
            renames: Renames::new(),
            attempt: 0,
            progress: Arc::default(),
        }
    }

    async fn record(&self) -> Result<Arc<RecordHandle>, StoreError> {
        let mut head = Head::new("team", &format!("team-{}", self.street.name));
        head.salt = format!("{:064x}", nonce());
        RecordHandle::open(self.store.clone(), head).await.map(Arc::new)
    }

    async fn environment(&mut self) -> Result<RunEnvironment, StoreError> {
        self.progress = Arc::default();
        let environment =
            RunEnvironment::new(self.record().await?, self.progress.clone(), None, GuestAccess::default());
        let (scope, attempt) = (Some(CloudScope::default()), self.attempt.to_string());
        Ok(RunEnvironment {
            registry: &REGISTRY,
            neighbours: Some(Arc::new(self.street.clone())),
            scope,
            attempt,
            clock: self.clock,
            settle: Duration::from_secs(3),
            nonce,
            ..environment
        })
    }

    fn request(&self, resources: &Value) -> ApplyRequest {
        let text = json!({"heat_template_version": "2021-04-16", "resources": resources}).to_string();
        let files =
            [("t.yaml".to_owned(), File { content: text.clone().into_bytes(), sensitive: false })].into();
        let sources = Sources { template_path: "t.yaml".to_owned(), files, ..Sources::default() };
        let Operations { tokens, imports, releases, .. } = &self.operations;
        ApplyRequest {
            operations: Operations {
                sources: Some(sources.pack(|_| true).unwrap().into()),
                ..self.operations.clone()
            },
            program: Program::load(sources, &*REGISTRY).unwrap(),
            revision: fingerprint(format!("{text} {:?} {tokens:?} {imports:?} {releases:?}", self.renames)),
            owner: "uid".to_owned(),
            approval: self.approval,
            approved_plan: self.approved.clone(),
            renames: self.renames.clone(),
            drift: DriftPolicy { check: true, repair: true, ignore: Vec::new() },
            unrecorded: UnrecordedPolicy::Refuse,
            has_consumers: false,
            timeout: Duration::from_secs(120),
        }
    }

    async fn run(&mut self, request: &ApplyRequest) -> Result<ApplyResult, Failure> {
        let environment = self.environment().await?;
        environment.record.clone().with_write_behind(Box::pin(apply(environment, request))).await?
    }

    async fn apply(&mut self, resources: &Value) -> Result<ApplyResult, Failure> {
        self.run(&self.request(resources)).await
    }

    /// Applies, and approves the plan that must be held first.
    async fn approve(&mut self, resources: &Value) -> Result<ApplyResult, Failure> {
        assert_eq!(self.apply(resources).await, Ok(ApplyResult::Held));
        self.approved = self.plan().id.clone();
        self.apply(resources).await
    }

    async fn delete(&mut self, deletion: &DeleteRequest) -> Result<(), Failure> {
        let environment = self.environment().await?;
        let record = environment.record.clone();
        record.with_write_behind(Box::pin(destroy(environment, deletion))).await??;
        Ok(record.erase().await?)
    }

    async fn destroy(&mut self) -> Result<(), Failure> {
        self.delete(&DeleteRequest::default()).await
    }

    fn plan(&self) -> Arc<Plan> {
        self.progress.read(|report| report.plan.clone()).unwrap_or_default()
    }

    fn steps(&self) -> Vec<String> {
        self.plan().changes.iter().map(|change| change.step()).collect()
    }

    /// The cloud's writes since the last call.
    fn writes(&self) -> Vec<String> {
        self.world
            .state
            .lock()
            .writes
            .drain(..)
            .map(|write| format!("{} {}", write.verb, write.path))
            .collect()
    }

    fn ids(&self) -> Vec<String> {
        self.world.state.lock().items.keys().cloned().collect()
    }
}

/// Drops the work, as a crash would, when it has been polled this often.
async fn crash_after<T>(polls: usize, work: impl Future<Output = T>) -> Option<T> {
    let (mut work, mut left) = (pin!(work), polls);
    std::future::poll_fn(|cx| match left.checked_sub(1) {
        Some(rest) => {
            left = rest;
            work.as_mut().poll(cx).map(Some)
        }
        None => Poll::Ready(None),
    })
    .await
}

fn thing(properties: Value) -> Value {
    json!({"type": "Test::Thing", "properties": properties})
}

fn disk(properties: Value) -> Value {
    json!({"type": "Test::Disk", "properties": properties})
}

fn server(properties: Value) -> Value {
    json!({"type": "Test::Server", "properties": properties})
}

fn group(count: usize, member: Value) -> Value {
    json!({"type": "OS::Heat::ResourceGroup", "properties": {"count": count, "resource_def": member}})
}
