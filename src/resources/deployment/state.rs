//! What a deployment saves in the record, and when that calls for a new run. Pure. This is stored data.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::control::Retry;
use super::run_state::{RunPhase, RunState};
use crate::record::SavedData;
use crate::resources::Key;
use crate::software::{EndedBy, Job, RunAction, RunReport, fingerprint_of};
use crate::template::{Map, Value};

/// With the latest, so many runs are kept.
pub const RUNS_KEPT: usize = 5;
/// The attributes that every deployment has. A config has no say in whether they are sensitive.
const LOGS: [&str; 3] = ["deploy_stdout", "deploy_stderr", "deploy_status_code"];

/// What a DELETE action will run. Its id is fixed beforehand, since its server may start it too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeleteAction {
    pub id: String,
    pub job: Job,
}

/// How the server is reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ServerTarget {
    pub server_id: String,
    /// `None` for SSH.
    pub mailbox: Option<String>,
    /// The server is not of the deployment's own stack.
    pub foreign: bool,
    /// Changes with each rebuild.
    pub disk: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DeploymentState {
    pub target: ServerTarget,
    /// The latest run.
    pub run: Option<RunState>,
    /// As in Heat, an output that a later run leaves out keeps its value.
    pub outputs: Map,
    /// Whether logs and outputs may hold something sensitive.
    pub sensitive: bool,
    /// The job that was last taken up.
    pub(super) print: String,
    pub(super) inputs: BTreeMap<String, String>,
    /// A standalone deployment's request for another run.
    pub(super) rerun: String,
    /// Its CREATE is behind it, on this disk.
    pub(super) created: bool,
    /// The latest run is the one that the job calls for.
    pub(super) due: bool,
    #[serde(rename = "farewell")]
    pub(super) delete_action: Option<DeleteAction>,
    pub(super) host_key: Option<String>,
    /// The runs before the latest, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<RunState>,
    /// The outputs of which the config says whether they are sensitive.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) sensitivity: BTreeMap<String, bool>,
    /// The outputs that an earlier config called sensitive, until a run of a later one has set them anew.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) withheld: BTreeSet<String>,
    /// As of the latest run that the server has taken up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_version: Option<String>,
    /// `Endpoint`, `TempURL` or `SSH`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// For a member of a group, stands for the job and the server that were last taken up.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) revision: String,
}

/// What a deployment is asked to bring about.
pub(super) struct Wanted {
    pub job: Job,
    pub target: ServerTarget,
    pub sensitive: bool,
    /// `None` leaves the last request for another run as it is.
    pub rerun: Option<String>,
    pub revision: String,
}

/// A rebuild always names its disk. No name says nothing, since a server that is adopted or imported by its id loses it.
pub(super) fn is_fresh_disk(before: &str, now: &str) -> bool {
    !now.is_empty() && now != before
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl DeploymentState {
    pub const KEY: Key<Self> = Key::new("deployment");

    /// The state in a record entry's data, if the entry is a deployment that has begun.
    pub fn within(data: &SavedData) -> Option<Self> {
        Self::KEY.get(data)
    }

    /// Decides whether a new run is needed. Asked again for the same thing, it changes nothing. If
    /// `replace_on_change` makes this a new deployment, gives the old one, which is yet to be deleted.
    pub(super) fn start_run_if_needed(&mut self, wanted: &Wanted, attempt: &str) -> Option<Self> {
        let Wanted { job, target, .. } = wanted;
        let print = fingerprint_of(job);
        let rebuilt = !self.print.is_empty() && is_fresh_disk(&self.target.disk, &target.disk);
        let rerun = wanted.rerun.as_ref().is_some_and(|asked| *asked != self.rerun);
        let moved = self.target.mailbox != target.mailbox;
        self.revision.clone_from(&wanted.revision);
        if self.print == print && !rebuilt && !rerun && !moved {
            self.sensitive |= wanted.sensitive;
            self.retry(attempt);
            return None;
        }
        let mut replaced = None;
        let had_run = self.run.is_some();
        if rebuilt {
            self.created = false;
            self.host_key = None;
        } else if self.created && job.replaces(&self.inputs) {
            replaced = Some(Self { earlier: Vec::new(), ..self.clone() });
            self.created = false;
            self.outputs.clear();
        }
        let usual = if self.created { RunAction::Update } else { RunAction::Create };
        // A fresh disk, or a user who asks for it, gets a run even if only the other action has one.
        let others =
            [RunAction::Create, RunAction::Update].into_iter().filter(|_| had_run && (rebuilt || rerun));
        let action = std::iter::once(usual).chain(others).find(|action| job.runs_for(*action));
        let declared: HashSet<&str> = job.output_names().collect();
        self.outputs.retain(|name, _| declared.contains(name.as_str()));
        match action {
            Some(action) => {
                self.sensitive = wanted.sensitive || self.sensitive && !self.outputs.is_empty();
                self.begin(new_id(), action, attempt);
            }
            None => {
                self.sensitive |= wanted.sensitive;
                self.created = true;
                self.due = false;
            }
        }
        self.delete_action =
            job.runs_for(RunAction::Delete).then(|| DeleteAction { id: new_id(), job: job.clone() });
        self.print = print;
        self.inputs = job.input_fingerprints();
        self.target = target.clone();
        let before = std::mem::replace(&mut self.sensitivity, job.output_sensitivity().collect());
        self.withheld.extend(before.into_iter().filter_map(|(name, sensitive)| sensitive.then_some(name)));
        self.withheld
            .retain(|name| declared.contains(name.as_str()) && self.sensitivity.get(name) != Some(&true));
        wanted.rerun.iter().for_each(|asked| self.rerun.clone_from(asked));
        replaced
    }

    pub(super) fn begin(&mut self, id: String, action: RunAction, attempt: &str) {
        self.due = true;
        let number = self.run.as_ref().map_or(1, |last| last.number + 1);
        if let Some(last) = self.run.replace(RunState::new(id, number, action, attempt)) {
            self.earlier.insert(0, last.into_earlier());
            self.earlier.truncate(RUNS_KEPT - 1);
        }
    }

    /// Under a new attempt, repeats a run that failed or was cancelled. One that may still be going is repeated only
    /// if the attempt says `rerun`.
    pub(super) fn retry(&mut self, attempt: &str) {
        let Some(run) = self.run.as_ref().filter(|run| self.due && run.attempt != attempt) else { return };
        if run.has_failed() || run.is_open() && attempt.starts_with("rerun") {
            self.repeat(attempt, 0);
        }
    }

    /// Begins the latest run's action again. `retries` counts the failures in a row that have led to this.
    pub(super) fn repeat(&mut self, attempt: &str, retries: u32) {
        let Some((id, action)) = self.run.as_ref().map(|run| (new_id(), run.action)) else { return };
        if let Some(delete_action) = self.delete_action.as_mut().filter(|_| action == RunAction::Delete) {
            delete_action.id.clone_from(&id);
        }
        self.begin(id, action, attempt);
        self.run.iter_mut().for_each(|run| run.retries = retries);
    }

    /// Notes when the latest run is to be repeated, if it has failed and attempts are left.
    pub(super) fn schedule_retry(&mut self, retry: Retry) {
        let Some(run) = &mut self.run else { return };
        let pause = retry.pause_after(run.retries).filter(|_| run.phase == RunPhase::Failed);
        run.retry_at = pause.and_then(|pause| run.finished.unwrap_or(run.at).checked_add(pause).ok());
    }

    /// The latest run, if it is awaited or about to be repeated.
    pub fn unfinished_run(&self) -> Option<&RunState> {
        self.run.as_ref().filter(|run| run.is_open() || run.retry_at.is_some())
    }

    /// The runs right before the latest whose results never came, newest first.
    fn unconfirmed(&self) -> impl Iterator<Item = &RunState> {
        self.earlier.iter().take_while(|run| run.unconfirmed)
    }

    /// The ids of the runs that the latest follows, and of those among them that were cancelled. Cancelling a run also
    /// cancels those that it follows.
    pub(super) fn follows_and_cancels(&self) -> (Vec<String>, Vec<String>) {
        let cancelled = self.unconfirmed().skip_while(|run| run.report.ended_by != Some(EndedBy::Cancel));
        (
            self.unconfirmed().map(|run| run.id.clone()).collect(),
            cancelled.map(|run| run.id.clone()).collect(),
        )
    }

    /// Whether one of its runs has begun, and has not been heard to end.
    pub(super) fn may_hold_server(&self) -> bool {
        let Some(run) = self.run.as_ref().filter(|run| run.is_open() || run.unconfirmed) else {
            return false;
        };
        run.phase == RunPhase::Fetched || run.is_unheard() || self.unconfirmed().any(RunState::is_unheard)
    }

    /// For a deployment over SSH. A push saves its transport once it has logged in, and before it sends the run.
    pub(super) fn may_have_been_pushed(&self) -> bool {
        self.created || self.transport.is_some()
    }

    /// Whether deleting it runs anything.
    pub fn has_delete_action(&self) -> bool {
        self.delete_action.is_some()
    }

    /// Whether the latest run is that of a DELETE action.
    pub(super) fn is_deleting(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.action == RunAction::Delete)
    }

    pub(super) fn finish(&mut self, mut report: RunReport, attempt: &str) {
        let Some(run) = &mut self.run else { return };
        // A run that is not due is one of an earlier config.
        self.withheld.retain(|name| !(self.due && report.outputs.contains_key(name)));
        self.outputs.append(&mut report.outputs);
        self.agent_version = report.agent_version.take();
        if let Some((id, report)) = report.superseded.take().map(|earlier| *earlier)
            && let Some(earlier) = self.earlier.iter_mut().find(|run| run.id == id && run.unconfirmed)
        {
            earlier.finish(report);
        }
        run.finish(report);
        run.attempt = attempt.to_owned();
        self.created |= run.phase == RunPhase::Succeeded;
    }

    /// Why the latest run has failed, in words that hold no secret.
    pub fn failure(&self) -> Option<String> {
        let RunState { number, action, report, phase, .. } = self.run.as_ref()?;
        let why = report.failure.as_ref()?;
        if *phase == RunPhase::Cancelled {
            return Some(format!("run {number} ({action}) did not finish: {why}"));
        }
        let detail = match report.output_tail() {
            Some(_) if self.sensitive => " (its output is sensitive: see `hotplate logs`)".to_owned(),
            Some(words) => format!(": {words}"),
            None => String::new(),
        };
        Some(format!("run {number} ({action}) failed: {why}{detail}"))
    }

    /// Whether this output or log may be only in Secrets.
    pub fn hides(&self, attribute: &str) -> bool {
        let declared = self.sensitivity.get(attribute).copied();
        match attribute {
            "deploy_status_code" => false,
            _ if LOGS.contains(&attribute) => self.sensitive,
            _ => self.withheld.contains(attribute) || declared.unwrap_or(self.sensitive),
        }
    }

    pub fn hides_anything(&self) -> bool {
        self.sensitive || !self.withheld.is_empty() || self.sensitivity.values().any(|sensitive| *sensitive)
    }

    /// The outputs, with the logs and the exit status beside them.
    pub fn attributes(&self) -> Map {
        let report = self.run.as_ref().map(|run| &run.report);
        let logs: [(&str, Value); 3] = [
            ("deploy_stdout", report.and_then(|report| report.stdout.clone()).into()),
            ("deploy_stderr", report.and_then(|report| report.stderr.clone()).into()),
            ("deploy_status_code", report.and_then(|report| report.status_code).into()),
        ];
        self.outputs.clone().into_iter().chain(logs.map(|(name, value)| (name.to_owned(), value))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wanted(value: &str, actions: &[&str]) -> Wanted {
        let job = Job {
            source: json!({"inputs": [{"name": "a"}]}),
            input_values: Map::from_iter([("a".to_owned(), value.into())]),
            actions: actions.iter().map(|action| json!(action)).collect(),
            ..Job::default()
        };
        Wanted {
            job,
            target: ServerTarget::default(),
            sensitive: false,
            rerun: None,
            revision: String::new(),
        }
    }

    const BOTH: &[&str] = &["CREATE", "UPDATE"];

    /// Takes it up, ends the run as told, and says which run that was.
    fn step(
        state: &mut DeploymentState,
        wanted: &Wanted,
        attempt: &str,
        report: RunReport,
    ) -> (u64, RunAction) {
        state.start_run_if_needed(wanted, attempt);
        state.finish(report, attempt);
        state.run.as_ref().map(|run| (run.number, run.action)).unwrap()
    }

    #[test]
    fn there_and_back_runs_three_times_and_a_repeat_never() {
        let mut state = DeploymentState::default();
        let runs = ["A", "A", "B", "A"].map(|v| step(&mut state, &wanted(v, BOTH), v, RunReport::default()));
        assert_eq!(
            runs,
            [(1, RunAction::Create), (1, RunAction::Create), (2, RunAction::Update), (3, RunAction::Update)]
        );
    }

    #[test]
    fn a_failure_is_repeated_only_when_asked_and_stays_a_create() {
        let mut state = DeploymentState::default();
        let mut fail =
            |value, attempt| step(&mut state, &wanted(value, BOTH), attempt, RunReport::failed("no"));
        let runs = [fail("A", ""), fail("A", ""), fail("A", "again"), fail("B", "again")];
        assert_eq!(runs, [1, 1, 2, 3].map(|number| (number, RunAction::Create)));
    }

    #[test]
    fn five_runs_are_kept_and_a_superseded_one_gets_its_report_late() {
        let mut state = DeploymentState::default();
        for value in ["A", "B", "C", "D", "E", "F"] {
            state.start_run_if_needed(&wanted(value, BOTH), "");
        }
        let late = RunReport { stdout: Some("done".to_owned()), ..RunReport::default() };
        let superseded = Some(Box::new((state.earlier[1].id.clone(), late)));
        state.finish(RunReport { superseded, ..RunReport::default() }, "");
        let kept: Vec<_> = state.earlier.iter().map(|run| (run.number, run.phase)).collect();
        let cancelled = RunPhase::Cancelled;
        assert_eq!(kept, [(5, cancelled), (4, RunPhase::Succeeded), (3, cancelled), (2, cancelled)]);
    }

    #[test]
    fn a_config_can_show_or_hide_an_output() {
        let mut job = wanted("A", BOTH);
        job.job.source["outputs"] =
            json!([{"name": "a", "sensitive": false}, {"name": "b", "sensitive": true}, {"name": "c"}]);
        for (sensitive, hidden) in [(true, [false, true, true, true]), (false, [false, true, false, false])] {
            let mut state = DeploymentState::default();
            job.sensitive = sensitive;
            state.start_run_if_needed(&job, "");
            assert_eq!(["a", "b", "c", "deploy_stdout"].map(|name| state.hides(name)), hidden);
        }
    }

    #[test]
    fn a_create_only_job_runs_again_on_a_fresh_disk_alone() {
        let mut state = DeploymentState::default();
        let mut job = wanted("B", &["CREATE"]);
        step(&mut state, &wanted("A", &["CREATE"]), "", RunReport::default());
        assert_eq!(step(&mut state, &job, "", RunReport::default()).0, 1);
        job.target.disk = "new".to_owned();
        assert_eq!(step(&mut state, &job, "", RunReport::default()), (2, RunAction::Create));
        job.target.disk.clear();
        assert_eq!(step(&mut state, &job, "", RunReport::default()).0, 2);
    }

    #[test]
    fn only_the_logs_ignore_what_the_config_says_of_them() {
        let (mut state, mut job) = (DeploymentState::default(), wanted("A", BOTH));
        let names = ["deploy_key", "deploy_stdout", "deploy_stderr", "deploy_status_code"];
        job.job.source["outputs"] =
            names.iter().map(|name| json!({"name": name, "sensitive": true})).collect();
        state.start_run_if_needed(&job, "");
        assert_eq!(names.map(|name| state.hides(name)), [true, false, false, false]);
    }

    #[test]
    fn a_secret_stays_hidden_until_a_run_has_replaced_it() {
        let sets = |value: &str| RunReport {
            outputs: Map::from_iter([("password".to_owned(), value.into())]),
            ..RunReport::default()
        };
        let (mut state, mut job) = (DeploymentState::default(), wanted("A", BOTH));
        job.job.source["outputs"] = json!([{"name": "password", "sensitive": true}]);
        step(&mut state, &job, "", sets("secret"));
        job.job.source["outputs"] = json!([{"name": "password"}]);
        step(&mut state, &job, "", RunReport::default());
        assert!(state.hides("password") && state.hides_anything());
        job.job.source["config"] = json!("another");
        state.start_run_if_needed(&job, "");
        assert!(state.hides("password"));
        state.finish(sets("harmless"), "");
        assert!(!state.hides("password") && !state.hides_anything());
    }

    #[test]
    fn a_cancel_reaches_back_and_never_forward() {
        let (mut state, mut ids) = (DeploymentState::default(), Vec::new());
        for value in ["hung", "cancelled", "healthy", "latest"] {
            state.start_run_if_needed(&wanted(value, BOTH), "");
            let run = state.run.as_mut().unwrap();
            ids.insert(0, run.id.clone());
            if value == "cancelled" {
                run.give_up(EndedBy::Cancel, false);
            }
        }
        assert_eq!(state.follows_and_cancels(), (ids[1..].to_vec(), ids[2..].to_vec()));
    }

    #[test]
    fn only_a_run_that_has_begun_is_missed() {
        let mut state = DeploymentState::default();
        state.start_run_if_needed(&wanted("A", BOTH), "");
        state.run.as_mut().unwrap().give_up(EndedBy::Cancel, false);
        assert_eq!(state.failure().unwrap(), "run 1 (CREATE) did not finish: it was cancelled");
        assert!(!state.may_hold_server());
        state.start_run_if_needed(&wanted("B", BOTH), "");
        state.run.as_mut().unwrap().phase = RunPhase::Fetched;
        state.start_run_if_needed(&wanted("C", BOTH), "");
        assert!(state.may_hold_server() && state.earlier[0].is_unheard());
        state.finish(RunReport::default(), "");
        assert!(!state.may_hold_server());
    }
}
