//! Whatever is edited, fails or crashes, the cloud ends up with exactly one of each resource.

use fastrand::Rng;

use super::*;
use crate::plan::{Phase, Role};

/// Resources that refer to earlier ones, and how many things they make in all.
fn random_resources(rng: &mut Rng, widest_group: usize) -> (Value, usize) {
    let (mut resources, mut count) = (serde_json::Map::new(), 0);
    for name in ["a", "b", "c", "d", "e"] {
        let plain: Vec<&String> = resources
            .iter()
            .filter(|(_, it)| it["type"] != "OS::Heat::ResourceGroup")
            .map(|(name, _)| name)
            .collect();
        let uses: Vec<Value> =
            plain.iter().filter(|_| rng.bool()).map(|name| json!({"get_resource": name})).collect();
        let fixed = match rng.choice(&plain).filter(|_| rng.u8(..4) == 0) {
            Some(name) => json!({"get_resource": name}),
            None => json!(rng.u8(..2).to_string()),
        };
        let properties = json!({"fixed": fixed, "soft": rng.u8(..3).to_string(), "uses": uses});
        let size = rng.usize(..=widest_group);
        let (resource, things) = match rng.u8(..8) {
            0 => continue,
            1 => (json!({"type": "OS::Heat::RandomString"}), 0),
            2 => (group(size, thing(properties)), size),
            3 => (disk(properties), 1),
            _ => (thing(properties), 1),
        };
        resources.insert(name.to_owned(), resource);
        count += things;
    }
    (resources.into(), count)
}

async fn assert_converged(bench: &mut Bench, resources: &Value, count: usize, seed: u64) {
    assert_eq!(bench.apply(resources).await, Ok(Verdict::Applied), "seed {seed}");
    let (entries, items) = (bench.ledger().await.unwrap().snapshot(), bench.world.0.lock().items.clone());
    let own: Vec<_> = entries.iter().filter(|entry| entry.role == Role::Own).collect();
    assert_eq!((items.len(), own.len()), (count, count), "seed {seed}: {items:#?}");
    for entry in own {
        let item = &items[entry.id.as_ref().unwrap()];
        assert_eq!((entry.phase, &item.properties), (Phase::Ready, &entry.properties.values), "seed {seed}");
        let mut used =
            entry.properties.list("uses").iter().filter_map(Value::as_str).filter(|id| id.starts_with("id-"));
        assert!(used.all(|id| items.contains_key(id)), "seed {seed}: {} uses what is gone", entry.path);
    }
    bench.writes();
    bench.apply(resources).await.unwrap();
    assert_eq!((bench.steps(), bench.writes()), (vec![], vec![]), "seed {seed}");
}

async fn history(seed: u64, widest_group: usize, longest_run: usize) {
    let (mut rng, mut bench) = (Rng::with_seed(seed), Bench::new(Approval::Never));
    bench.world.0.lock().faults = Some(rng.fork());
    for _ in 0..5 {
        let (resources, count) = random_resources(&mut rng, widest_group);
        for _ in 0..rng.usize(..4) {
            let ended = crash_after(rng.usize(..longest_run), bench.apply(&resources)).await;
            assert!(ended.as_ref().is_none_or(Result::is_ok), "seed {seed}: {ended:?}");
        }
        if rng.bool() {
            assert_converged(&mut bench, &resources, count, seed).await;
        }
    }
    while crash_after(rng.usize(..longest_run), bench.destroy()).await.map(Result::unwrap).is_none() {}
    assert_eq!((bench.ids(), bench.store.present.lock().len()), (vec![], 0), "seed {seed}");
}

#[tokio::test]
async fn edits_faults_and_crashes_never_lose_or_double_a_resource() {
    let seeds = std::env::var("HOTPLATE_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        history(seed, 3, 40).await;
    }
}

#[tokio::test]
async fn nor_when_the_record_has_several_shards() {
    for seed in 0..4 {
        history(seed, 120, 60).await;
    }
}
