//! Three Stacks that import one hand-made volume and move it between them. They run at once, and any run may crash.

use std::fmt::Write;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::engine::tests::types::DISK;
use crate::engine::tests::{Bench, crash_after, disk, seed_engine, thing};
use crate::engine::{ApplyResult, DeleteRequest, Failure};
use crate::plan::Approval;
use crate::record::{ImportSource, Transfer, TransferFact};

const NAMES: [&str; 3] = ["web", "second", "third"];
const PATH: &str = "volume";
const STEPS: usize = 14;

struct Party {
    bench: Bench,
    wants_it: bool,
    /// Its template has a resource that the cloud refuses.
    fails: bool,
    is_deleted: bool,
}

impl Party {
    fn template(&self) -> Value {
        let mut resources =
            json!({"other": thing(json!({"fixed": if self.fails { "refused" } else { "x" }}))});
        if self.wants_it {
            resources[PATH] = disk(json!({"size": 1}));
        }
        resources
    }

    async fn reconcile(&mut self) -> Result<ApplyResult, Failure> {
        if !self.is_deleted {
            return self.bench.apply(&self.template()).await;
        }
        let deletion =
            DeleteRequest { releases: self.bench.operations.releases.clone(), ..Default::default() };
        let ended = tokio::time::timeout(Duration::from_secs(300), self.bench.delete(&deletion)).await;
        ended.unwrap_or_else(|_| Err(Failure::crash())).map(|()| ApplyResult::Applied)
    }

    fn take(&mut self, source: ImportSource) {
        self.bench.operations.imports = [(PATH.to_owned(), source)].into();
        self.bench.operations.releases.clear();
        (self.wants_it, self.is_deleted) = (true, false);
    }

    fn give(&mut self, to: &str) {
        self.bench.operations.releases = [(PATH.to_owned(), to.to_owned())].into();
        self.bench.operations.imports.clear();
        self.wants_it = false;
    }
}

fn from(name: &str) -> ImportSource {
    ImportSource::Stack { name: name.to_owned(), path: PATH.to_owned() }
}

/// By the stored records alone, the parties that would act on the volume, or will once they have read their giver's.
async fn owners(parties: &[Party], id: &str) -> Vec<usize> {
    let mut records = Vec::new();
    for party in parties {
        records.push(party.bench.record().await.unwrap());
    }
    let is_handed_over =
        |giver: usize, offer: &str| records[giver].head().remembers(TransferFact::HandedOver { offer });
    let (mut owners, mut heirs) = (Vec::new(), Vec::new());
    for (index, record) in records.iter().enumerate() {
        for entry in record.snapshot().iter().filter(|entry| entry.id.as_deref() == Some(id)) {
            match entry.transfer() {
                Some(Transfer::Offered { offer, .. }) if is_handed_over(index, offer) => {}
                Some(Transfer::Claimed { from: None }) => {}
                Some(Transfer::Claimed { from: Some(giver) }) => {
                    let at = NAMES.iter().position(|name| *name == giver.stack).unwrap();
                    owners.extend(is_handed_over(at, &giver.offer).then_some(index));
                    heirs.extend((records[at].head().stack_id != giver.stack_id).then_some(index));
                }
                _ => owners.push(index),
            }
        }
    }
    if owners.is_empty() { heirs.into_iter().take(1).collect() } else { owners }
}

pub async fn simulate(seed: u64) -> Result<(), String> {
    let mut log = String::new();
    live(seed, &mut log).await.map_err(|check| format!("seed {seed}: {check}\n{log}"))
}

async fn live(seed: u64, log: &mut String) -> Result<(), String> {
    let mut rng = Rng::with_seed(seed);
    seed_engine(seed);
    let first = Bench::new(Approval::Destructive);
    let (world, id) = (first.world.clone(), first.make_by_hand(DISK, json!({"size": 1})));
    let others = [first.neighbour(NAMES[1]), first.neighbour(NAMES[2])];
    let party = |bench| Party { bench, wants_it: false, fails: false, is_deleted: false };
    let mut parties: Vec<Party> = [first].into_iter().chain(others).map(party).collect();
    for party in &mut parties {
        party.bench.operations.rolls_back = rng.bool();
        party.take(ImportSource::Id(id.clone()));
    }
    let mut has_had_owner = false;
    for step in 0..STEPS + 12 {
        let is_calm = step >= STEPS;
        let (owner, other) = (owners(&parties, &id).await.first().copied(), rng.usize(..3));
        let is_settled = match owner {
            Some(owner) => {
                let record = parties[owner].bench.record().await.unwrap();
                let entry = record.read(|entries| entries.current(PATH).cloned()).unwrap();
                !matches!(entry.transfer(), Some(Transfer::Claimed { .. } | Transfer::Taken { .. }))
            }
            None => false,
        };
        has_had_owner |= is_settled;
        match owner.filter(|owner| is_settled && *owner != other) {
            _ if is_calm => parties.iter_mut().for_each(|party| party.fails = false),
            Some(owner) if rng.u8(..3) == 0 => {
                parties[owner].give(NAMES[other]);
                parties[owner].is_deleted |= rng.u8(..4) == 0;
                parties[other].take(from(NAMES[owner]));
                parties[other].fails = rng.u8(..4) == 0;
                let _ = writeln!(log, "{owner} gives to {other}, deleted {}", parties[owner].is_deleted);
            }
            Some(owner) if rng.u8(..6) == 0 && !parties[owner].is_deleted => {
                parties[owner].take(ImportSource::Id(id.clone()));
                let _ = writeln!(log, "{owner} wants it back");
            }
            _ => parties[other].fails = false,
        }
        world.state.lock().faults = (!is_calm && rng.u8(..4) == 0).then(|| rng.fork());
        let polls = NAMES.map(|_| if is_calm || rng.bool() { usize::MAX } else { rng.usize(..40) });
        let runs = parties.iter_mut().zip(polls).map(|(party, polls)| {
            let delay = rng.usize(..12);
            async move {
                for _ in 0..delay {
                    tokio::task::yield_now().await;
                }
                crash_after(polls, Box::pin(party.reconcile())).await
            }
        });
        let ended = futures::future::join_all(runs).await;
        let owners = owners(&parties, &id).await;
        let _ = writeln!(log, "  {ended:?}\n  owners {owners:?}");
        let is_harmed = world.state.lock().writes.iter().any(|write| write.item.type_name == DISK);
        match owners.len() {
            _ if is_harmed => return Err("a volume is written to, made or deleted".to_owned()),
            0 if has_had_owner => return Err("it has no owner".to_owned()),
            2.. => return Err("it has two owners".to_owned()),
            _ => {}
        }
        if step == STEPS + 11 {
            let owner = *owners.first().ok_or("nobody has imported it")?;
            let marker = parties[owner]
                .bench
                .record()
                .await
                .unwrap()
                .read(|all| all.current(PATH).map(|it| it.marker.clone()));
            let is_waiting = parties[owner].bench.operations.releases.get(PATH).is_some_and(|to| {
                let taker = &parties[NAMES.iter().position(|name| name == to).unwrap()];
                taker.bench.operations.imports.get(PATH) == Some(&from(NAMES[owner]))
            });
            if is_waiting || marker.as_ref() != Some(&world.state.lock().items[&id].marker) {
                return Err("the move is not complete".to_owned());
            }
        }
    }
    Ok(())
}
