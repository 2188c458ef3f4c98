//! One user, one stack, and all that happens to them.

use std::fmt::Write;
use std::time::Duration;

use fastrand::Rng;

use super::checks::{Observer, Outcome, Round};
use super::specs::Spec;
use crate::engine::tests::{Bench, seed_engine};
use crate::engine::{self, ApplyRequest, ApplyResult, DeleteRequest, Failure};
use crate::plan::{Action, Approval, Change, Health, Plan};

const MOST_STEPS: usize = 8;
/// How many runs, each with an approval, a stack may take to converge.
const RUNS: usize = 7;

pub struct History {
    seed: u64,
    rng: Rng,
    widest_group: usize,
    /// The user also sets tokens, and most often has asked for rollbacks.
    operates: bool,
    bench: Bench,
    spec: Spec,
    request: ApplyRequest,
    earlier: Vec<(Spec, ApplyRequest)>,
    observer: Observer,
    log: String,
}

impl History {
    pub fn new(seed: u64, widest_group: usize, operates: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        seed_engine(seed);
        let mut bench = Bench::new(if rng.u8(..8) == 0 { Approval::Always } else { Approval::Destructive });
        bench.operations.rolls_back = operates && rng.u8(..4) > 0;
        let spec = Spec::random(&mut rng, widest_group);
        let (request, log) =
            (bench.request(&spec.template()), format!("{:?}\nspec {}\n", bench.approval, spec.template()));
        Self {
            seed,
            rng,
            widest_group,
            operates,
            bench,
            spec,
            request,
            earlier: Vec::new(),
            observer: Observer::default(),
            log,
        }
    }

    /// Tells what happened. The error names the check that failed, and has the history up to there.
    pub async fn run(mut self) -> Result<String, String> {
        self.live().await.map_err(|check| format!("seed {}: {check}\n{}", self.seed, self.log))?;
        Ok(self.log)
    }

    async fn live(&mut self) -> Result<(), String> {
        if self.rng.u8(..4) > 0 {
            self.converge().await?;
        }
        for _ in 0..self.rng.usize(2..=MOST_STEPS) {
            match self.rng.u8(..10) {
                0..=4 => {
                    let mut spec = self.spec.edited(&mut self.rng, self.widest_group);
                    if self.operates {
                        self.edit_tokens(&mut spec);
                    }
                    self.switch(self.bench.request(&spec.template()), spec);
                }
                5..=7 => self.revert(),
                _ => self.edit_by_hand(),
            }
            let troubled = self.rng.u8(..3) == 0;
            let held = self.reconcile(troubled).await? == Some(Ok(ApplyResult::Held));
            if held && self.rng.u8(..4) > 0 {
                self.approve();
                let troubled = self.rng.u8(..3) == 0;
                self.reconcile(troubled).await?;
            }
            if self.spec.failing.is_none() && self.rng.u8(..6) == 0 {
                self.converge().await?;
            }
        }
        if self.spec.failing.is_some() {
            let spec = Spec { failing: None, ..self.spec.clone() };
            self.bench.operations.tokens.clone_from(&self.request.operations.tokens);
            self.switch(self.bench.request(&spec.template()), spec);
        }
        if self.rng.u8(..4) > 0 {
            self.converge().await?;
        }
        self.delete().await
    }

    /// Sometimes sets a token, which may be one that was used before, and sometimes makes that the whole edit.
    fn edit_tokens(&mut self, spec: &mut Spec) {
        let is_new = self.rng.bool();
        if is_new && self.rng.bool() {
            spec.clone_from(&self.spec);
        }
        let (paths, tokens) = (spec.paths(), &mut self.bench.operations.tokens.replace);
        let named =
            paths.iter().map(String::as_str).chain(spec.resources.keys().copied()).collect::<Vec<_>>();
        tokens.retain(|path, _| named.contains(&path.as_str()));
        if let Some(path) = self.rng.choice(named).filter(|_| is_new) {
            tokens.insert(path.to_owned(), self.rng.u8(..3).to_string());
        }
    }

    fn switch(&mut self, request: ApplyRequest, spec: Spec) {
        let _ = writeln!(self.log, "spec {} {:?}", spec.template(), request.operations.tokens.replace);
        self.earlier
            .push((std::mem::replace(&mut self.spec, spec), std::mem::replace(&mut self.request, request)));
    }

    /// Most often to the revision before, or to the last that was applied.
    fn revert(&mut self) {
        let applied = self.earlier.iter().find(|(_, request)| self.observer.has_applied(&request.revision));
        let choices = [self.earlier.last(), applied, applied, self.rng.choice(&self.earlier)];
        if let Some((spec, request)) = self.rng.choice(choices).flatten().cloned() {
            self.switch(request, spec);
        }
    }

    fn edit_by_hand(&mut self) {
        let mut state = self.bench.world.state.lock();
        let Some(id) = self.rng.choice(state.items.keys()).cloned() else { return };
        let (is_used, edit) = (state.user_of(&id).is_some(), self.rng.u8(..9));
        let Some(item) = state.items.get_mut(&id) else { return };
        let mut set =
            |name: &str, value: serde_json::Value| drop(item.properties.insert(name.to_owned(), value));
        match edit {
            0 => set("soft", "by hand".into()),
            1 => set("flavor", "large".into()),
            2 => set("size", 5.into()),
            3 => set("open", false.into()),
            4 => item.health = Health::Broken("by hand".to_owned()),
            5 => {
                set("soft", "by hand".into());
                item.health = Health::Stopped("stopped".to_owned());
            }
            6 if !is_used => drop(state.items.remove(&id)),
            _ => item.pinned = true,
        }
        let _ = writeln!(self.log, "by hand: {id} is {:?}", state.items.get(&id));
    }

    fn approve(&mut self) {
        let plan = self.bench.plan();
        let _ = writeln!(self.log, "approve {:?}", plan.gated_steps());
        self.observer.approve(&plan);
        self.bench.approved.clone_from(&plan.id);
    }

    /// Lets faults and perhaps a crash hit the work. `None` after a crash.
    async fn endure<T>(&mut self, troubled: bool, work: impl AsyncFnOnce(&mut Bench) -> T) -> Option<T> {
        let world = self.bench.world.clone();
        if troubled {
            let mut state = world.state.lock();
            state.faults = self.rng.bool().then(|| self.rng.fork());
            state.crash_in = (self.rng.u8(..3) > 0).then(|| self.rng.usize(1..30 + 3 * self.widest_group));
        }
        let result = tokio::select! {
            biased;
            () = world.crashed.notified() => None,
            result = work(&mut self.bench) => Some(result),
        };
        let mut state = world.state.lock();
        (state.faults, state.crash_in) = (None, None);
        result
    }

    async fn reconcile(&mut self, troubled: bool) -> Result<Option<Result<ApplyResult, Failure>>, String> {
        let request = ApplyRequest { approved_plan: self.bench.approved.clone(), ..self.request.clone() };
        let shown: Option<Plan> = match troubled {
            true => None,
            false => engine::plan(self.bench.environment().await.unwrap(), &request).await.ok(),
        };
        let ended = self.endure(troubled, async |bench| bench.run(&request).await).await;
        // An approval that a crash left unused would otherwise still count when its plan comes up again.
        if ended == Some(Ok(ApplyResult::Applied)) {
            self.bench.approved = None;
        }
        let outcome = Outcome::Apply { shown, ended: ended.clone() };
        self.check(outcome).await.map(|()| ended)
    }

    async fn check(&mut self, outcome: Outcome) -> Result<(), String> {
        let record = self.bench.record().await.map_err(|error| error.to_string())?;
        let mut state = self.bench.world.state.lock();
        let writes = std::mem::take(&mut state.writes);
        let done: Vec<String> =
            writes.iter().map(|it| format!("{} {} {}", it.verb, it.path, it.id)).collect();
        let _ = writeln!(self.log, "  {outcome}\n    did {done:?}");
        let (spec, request, items) = (&self.spec, &self.request, &state.items);
        self.observer.check(Round {
            spec,
            request,
            outcome,
            writes,
            items,
            head: &record.head(),
            entries: record.snapshot(),
        })
    }

    /// With no more faults, and a user who approves everything.
    async fn converge(&mut self) -> Result<(), String> {
        let _ = writeln!(self.log, "converge");
        let mut expected = self.observer.survivors(&self.request, &self.bench.world.state.lock().items);
        for run in 0..RUNS {
            // A new attempt would give up the rollback that the user has just approved.
            if run == 0 || !self.observer.is_rolling_back() {
                self.bench.attempt += 1;
            }
            let ended = self.reconcile(false).await?.unwrap();
            // The way back may need an address that only a deletion frees. What is taken down for that is made anew.
            let is_taken_down =
                |step: &Change| step.action == Action::Replace && step.reason.ends_with("from being deleted");
            expected.take_if(|_| self.bench.plan().changes.iter().any(is_taken_down));
            match ended {
                Ok(ApplyResult::Held) => self.approve(),
                // Drift in an instance that was gone back to shows only in the next check.
                Ok(ApplyResult::Applied)
                    if self.bench.steps().iter().any(|step| step.starts_with("Restore")) => {}
                Ok(ApplyResult::Applied) => return self.check_converged(expected).await,
                Err(failure) => {
                    let names_outsider = |report: &engine::ProgressReport| {
                        report.notes.values().any(|it| it.message.contains("outsider"))
                    };
                    if !self.bench.progress.read(names_outsider) && !failure.message.contains("outsider") {
                        return Err(format!(
                            "converges: it fails with `{failure}`, and nothing outside is to blame"
                        ));
                    }
                    self.unpin();
                }
            }
        }
        Err(format!("converges: it has not after {RUNS} runs"))
    }

    fn unpin(&mut self) {
        let _ = writeln!(self.log, "the outsider leaves");
        self.bench.world.state.lock().items.values_mut().for_each(|item| item.pinned = false);
    }

    async fn check_converged(&mut self, expected: Option<Vec<String>>) -> Result<(), String> {
        self.observer.check_converged(&self.spec, &self.bench.world.state.lock().items, expected)?;
        let request = ApplyRequest { approved_plan: self.bench.approved.clone(), ..self.request.clone() };
        let verdict = self.bench.run(&request).await;
        match (verdict, self.bench.steps(), self.bench.writes()) {
            (Ok(ApplyResult::Applied), steps, writes) if steps.is_empty() && writes.is_empty() => Ok(()),
            again => Err(format!("converges: the run after it gives {again:?}")),
        }
    }

    async fn delete(&mut self) -> Result<(), String> {
        self.unpin();
        let deletion = DeleteRequest { spec: Some(self.request.clone()), ..Default::default() };
        for troubled in [true, true, false] {
            let work = async |bench: &mut Bench| {
                tokio::time::timeout(Duration::from_secs(300), bench.delete(&deletion)).await
            };
            let ended = self.endure(troubled, work).await.and_then(Result::ok);
            self.check(Outcome::Delete).await?;
            if ended == Some(Ok(())) && self.bench.store.present.lock().is_empty() {
                return Ok(());
            }
        }
        Err("converges: the deletion does not end".to_owned())
    }
}
