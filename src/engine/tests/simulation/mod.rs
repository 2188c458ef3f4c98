//! Seeded histories of edits, reverts, approvals, faults, hand edits and crashes, with a check after each step.
//!
//! `HOTPLATE_SEEDS` is how many are run, and `HOTPLATE_FIRST_SEED` where they begin. A failure prints its history.

mod checks;
mod history;
mod specs;
mod transfers;

use self::history::History;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

/// Each history has a runtime of its own, so that its clock starts anew.
fn on_a_new_clock<T>(history: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(history)
}

fn live_through(seed: u64, widest_group: usize, operates: bool) -> Result<String, String> {
    on_a_new_clock(async { History::new(seed, widest_group, operates).run().await })
}

fn simulate(seeds: impl Iterator<Item = u64>, widest_group: usize, operates: bool) -> Vec<String> {
    let run = |seed| live_through(seed, widest_group, operates).err();
    // The record's invariants are checked at each edit, by a panic.
    let caught =
        |seed| std::panic::catch_unwind(|| run(seed)).unwrap_or(Some(format!("seed {seed} panicked")));
    seeds.filter_map(caught).take(3).collect()
}

fn simulate_many(operates: bool) {
    let (first, count) = (setting("HOTPLATE_FIRST_SEED", 0), setting("HOTPLATE_SEEDS", 1000));
    let count = if operates { count / 4 } else { count };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let failures: Vec<String> = std::thread::scope(|scope| {
        let share = |offset| {
            scope.spawn(move || simulate((first..first + count).skip(offset).step_by(threads), 3, operates))
        };
        (0..threads).map(share).collect::<Vec<_>>().into_iter().flat_map(|it| it.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn no_history_loses_doubles_or_deadlocks_anything() {
    simulate_many(false);
}

#[test]
fn nor_one_with_tokens_and_rollbacks() {
    simulate_many(true);
}

#[test]
fn nor_do_the_rare_ones_in_which_steps_take_each_other_down_or_a_rebuilt_server_is_replaced() {
    let failures = simulate([92_011, 99_967].into_iter(), 3, false);
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn nor_do_the_rare_ones_in_which_a_rollback_cannot_keep_a_volume_or_a_token_is_withdrawn_after_a_crash() {
    let seeds = [583, 961, 1_627, 2_523, 4_576, 5_744, 10_106, 16_992, 17_927, 22_171, 24_212, 24_786];
    let failures = simulate(seeds.into_iter(), 3, true);
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn no_import_or_move_leaves_a_resource_with_two_owners_or_none() {
    let first = setting("HOTPLATE_FIRST_SEED", 0);
    // In these, an offer is taken back or changes its taker just as it is claimed.
    let rare = [194, 200];
    for seed in (first..first + setting("HOTPLATE_SEEDS", 1000) / 10).chain(rare) {
        on_a_new_clock(transfers::simulate(seed)).unwrap_or_else(|failure| panic!("{failure}"));
    }
}

#[test]
fn a_seed_gives_the_same_history_each_time() {
    for seed in 0..setting("HOTPLATE_SEEDS", 1000) / 100 {
        let [first, second] = [(); 2].map(|()| live_through(seed, 3, true).unwrap());
        assert!(first == second, "seed {seed} gave\n{first}\nand then\n{second}");
    }
}

#[test]
fn nor_when_the_record_has_several_shards() {
    let failures = simulate(0..3, 110, false);
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
