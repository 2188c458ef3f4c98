//! What a mailbox holds, and the document that follows from it. Pure. These shapes are stored data.

use std::collections::BTreeMap;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::presence::Presence;
use super::route::{KEY, NAMED_SIGNALS, SignalStorage};
use super::{OWN_KEY, Route, RunReport, job};
use crate::template::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MailboxAddress {
    pub namespace: String,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A Nova server's, which can be asked whether it still exists.
    Server,
    DeployedServer,
    /// Collects signals for wait conditions.
    Handle,
    /// Collects signals that start a run of the stack.
    Trigger,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunProgress {
    #[default]
    Published,
    Fetched,
    Signalled(RunReport),
    /// Nothing more is awaited, and the report has moved to the record.
    Collected,
}

/// A derived config, and how far the guest has got with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GuestRun {
    pub id: String,
    /// Without the URLs, which follow from the mailbox.
    pub entry: Value,
    /// False under `NO_SIGNAL`.
    pub signals: bool,
    pub progress: RunProgress,
    /// The guest is to end it or never begin it, and still to say what became of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// An idle agent was waiting when it was published. So it counts as having reached the server, and the notice
    /// that it has begun need not be stored at once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub taken_at_once: bool,
}

impl GuestRun {
    pub fn new(id: &str, entry: Value, signals: bool) -> Self {
        let progress = RunProgress::Published;
        Self { id: id.to_owned(), entry, signals, progress, cancelled: false, taken_at_once: false }
    }

    pub fn is_awaited(&self) -> bool {
        self.signals && matches!(self.progress, RunProgress::Published | RunProgress::Fetched)
    }

    /// Whether the server has begun it, or may have.
    pub fn may_have_begun(&self) -> bool {
        self.taken_at_once || self.progress != RunProgress::Published
    }

    pub fn name(&self) -> &str {
        self.entry["name"].as_str().unwrap_or_default()
    }

    /// The name of its deployment, for the messages of others. The run's own name may be sensitive.
    pub fn resource_name(&self) -> &str {
        let mut inputs = self.entry["inputs"].as_array().into_iter().flatten();
        let input = inputs.rfind(|input| input["name"] == "deploy_resource_name");
        input.and_then(|input| input["value"].as_str()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    /// Counts from 1 and is never used again.
    pub number: u64,
    pub at: Timestamp,
    pub body: Map,
    /// Tells a retry from a new signal with the same body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call: Option<String>,
}

/// What became of a run's signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Stored,
    /// The run has been replaced or withdrawn.
    Stale,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mailbox {
    /// Never leaves the operator. Each URL carries a token derived from it that is good for that URL alone.
    key: String,
    pub purpose: Purpose,
    pub route: Route,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_id: Option<String>,
    /// Changes with each rebuild.
    #[serde(default)]
    pub disk: String,
    /// The server's `metadata:` section.
    #[serde(default)]
    pub metadata: Map,
    /// By the key of their deployment, which alone writes there.
    #[serde(default)]
    pub runs: BTreeMap<String, GuestRun>,
    /// The DELETE runs of deployments outside the server's stack, in case the server goes first.
    #[serde(default, rename = "farewells")]
    pub delete_runs: BTreeMap<String, GuestRun>,
    /// The server is being deleted, and takes no run but a DELETE.
    #[serde(default)]
    pub closing: bool,
    #[serde(default)]
    pub signals: Vec<Signal>,
    #[serde(default)]
    pub signal_count: u64,
    /// Its `curl_cli` retries and brings a CA. That of an older handle must stay as it is in user data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) curl_retries: bool,
    #[serde(default, skip_serializing_if = "Presence::is_unknown")]
    pub presence: Presence,
}

impl Mailbox {
    /// What tokens are for, besides a run's id.
    pub const DOCUMENT: &str = "document";
    pub const SIGNAL: &str = "signal";
    /// The object in Swift that a trigger's POSTs go to.
    pub(super) const WEBHOOK: &str = "webhook";

    pub fn new(purpose: Purpose, route: Route) -> Self {
        Self {
            key: [uuid::Uuid::new_v4(), uuid::Uuid::new_v4()].map(|half| half.simple().to_string()).concat(),
            purpose,
            route,
            server_id: None,
            disk: String::new(),
            metadata: Map::new(),
            runs: BTreeMap::new(),
            delete_runs: BTreeMap::new(),
            closing: false,
            signals: Vec::new(),
            signal_count: 0,
            curl_retries: purpose == Purpose::Handle,
            presence: Presence::default(),
        }
    }

    pub fn token(&self, subject: &str) -> String {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.key.as_bytes()), subject.as_bytes());
        hex::encode(&tag.as_ref()[..20])
    }

    pub fn admits(&self, subject: &str, token: &str) -> bool {
        verify_slices_are_equal(self.token(subject).as_bytes(), token.as_bytes()).is_ok()
    }

    fn url(&self, method: &str, subject: &str, suffix: &str) -> String {
        match &self.route {
            Route::Endpoint { url, .. } => format!("{url}/{subject}{suffix}/{}", self.token(subject)),
            Route::TempUrl(container) => {
                container.sign(&self.token(KEY), method, &format!("{subject}{suffix}"))
            }
        }
    }

    /// Where a handle's or trigger's signals go.
    pub fn signal_url(&self) -> String {
        self.url("PUT", Self::SIGNAL, "")
    }

    /// Where a trigger takes a POST.
    pub fn webhook_url(&self) -> String {
        match self.route {
            Route::Endpoint { .. } => self.signal_url(),
            Route::TempUrl(_) => self.url("POST", Self::WEBHOOK, ""),
        }
    }

    /// The two ends of a URL for signals that each need an object of their own.
    pub(super) fn named_signal_url(&self) -> Option<(String, String)> {
        match &self.route {
            Route::TempUrl(container) if container.signal_storage == SignalStorage::Names => {
                Some(container.sign_prefix(&self.token(KEY), NAMED_SIGNALS))
            }
            _ => None,
        }
    }

    /// Where the output of a run goes while somebody follows it. Only the endpoint takes that.
    pub fn output_url(&self, run_id: &str) -> String {
        self.url("PUT", run_id, ".output")
    }

    /// The part of the guest's URLs that may be shown.
    pub fn origin(&self) -> String {
        url::Url::parse(self.route.url()).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }

    /// What must not be shown of a run's logs: the secret part of each URL that its guest knows.
    pub fn secrets(&self, run_id: &str) -> Vec<String> {
        let urls = [
            self.url("GET", Self::DOCUMENT, ""),
            self.url("PUT", run_id, ""),
            self.url("PUT", run_id, START),
        ];
        let named = self.named_signal_url().map(|(_, query)| query);
        urls.iter().chain(&named).filter_map(|url| url.rsplit(['/', '=']).next()).map(str::to_owned).collect()
    }

    /// The agent's own settings, with any that the `metadata:` section adds.
    pub fn collector(&self) -> Value {
        let mut request = json!({"metadata_url": self.url("GET", Self::DOCUMENT, "")});
        if let Some(pem) = self.route.ca_certificate() {
            request["ca_certificate_pem"] = json!(pem);
        }
        let mut settings =
            self.metadata.get(COLLECTOR).and_then(Value::as_object).cloned().unwrap_or_default();
        settings.insert("collectors".to_owned(), json!(["request", "local"]));
        settings.insert("request".to_owned(), request);
        settings.into()
    }

    /// The copy in the user data.
    pub fn boot_document(&self) -> Value {
        let mut document = self.metadata.clone();
        document.insert(COLLECTOR.to_owned(), self.collector());
        document.insert("deployments".to_owned(), json!([]));
        document.into()
    }

    /// What the guest polls. A run's progress does not change it.
    pub fn document(&self) -> Value {
        let (cancelled, mut runs): (Vec<&GuestRun>, Vec<_>) =
            self.runs.values().partition(|run| run.cancelled);
        runs.sort_by_key(|run| run.name());
        let mut document = self.boot_document();
        let mut entries: Vec<Value> =
            runs.into_iter().map(|run| self.with_urls(run, run.entry.clone())).collect();
        if self.presence.agent.is_none() {
            entries.iter_mut().for_each(super::sequence_guard::guard);
        }
        document["deployments"] = entries.into();
        // Apart from the others, so that an agent that cannot cancel at least does not begin them.
        if !cancelled.is_empty() {
            let stub = |run: &GuestRun| {
                let control = &run.entry[OWN_KEY];
                self.with_urls(run, json!({"id": run.id, "inputs": [], "cancelled": true, OWN_KEY: control}))
            };
            document[OWN_KEY] = json!({"cancelled": cancelled.into_iter().map(stub).collect::<Value>()});
        }
        document
    }

    fn with_urls(&self, run: &GuestRun, mut entry: Value) -> Value {
        if let Some(inputs) = entry.get_mut("inputs").and_then(Value::as_array_mut).filter(|_| run.signals) {
            // PUT, because heat-agents retry it after a 5xx and do not retry POST.
            inputs.extend([
                job::input("deploy_signal_id", self.url("PUT", &run.id, "")),
                job::input("deploy_signal_verb", "PUT"),
                job::input("deploy_start_url", self.url("PUT", &run.id, START)),
                job::input("deploy_start_verb", "PUT"),
            ]);
        }
        entry
    }

    /// Puts a run under a key. If it is there already, only its control can change.
    pub fn publish(&mut self, key: &str, run: &GuestRun) {
        match self.runs.get_mut(key).filter(|present| present.id == run.id) {
            None => {
                let replaced = self.runs.insert(key.to_owned(), run.clone());
                // The notice of its start may not be stored yet, and would come too late.
                if let Some(old) = replaced
                    .filter(|old| old.taken_at_once && old.signals && old.progress == RunProgress::Published)
                {
                    let since = old.entry["creation_time"].as_str().and_then(|time| time.parse().ok());
                    self.presence.begin(&old.id, old.resource_name(), since.unwrap_or_default());
                }
            }
            Some(present) => {
                if let Some((control, wanted)) = present.entry.get_mut(OWN_KEY).zip(run.entry.get(OWN_KEY)) {
                    control.clone_from(wanted);
                }
            }
        }
    }

    /// Whether the server has Hotplate's agent, and nothing to do.
    pub fn has_idle_agent(&self) -> bool {
        self.presence.agent.is_some()
            && self.presence.busy.is_none()
            && !self.runs.values().any(GuestRun::is_awaited)
    }

    pub fn cancel(&mut self, id: &str) {
        self.runs.values_mut().filter(|run| run.id == id).for_each(|run| run.cancelled = true);
    }

    pub fn set_delete_run(&mut self, key: &str, delete_action: Option<&GuestRun>) {
        match delete_action {
            Some(run) => self.delete_runs.insert(key.to_owned(), run.clone()),
            None => self.delete_runs.remove(key),
        };
    }

    pub fn run(&self, id: &str) -> Option<&GuestRun> {
        self.runs.values().find(|run| run.id == id)
    }

    /// The run that has the server, if that has been withdrawn or cancelled.
    pub fn busy_with_withdrawn(&self) -> Option<&str> {
        let id = self.presence.busy.as_ref()?.run.as_str();
        self.run(id).is_none_or(|run| run.cancelled).then_some(id)
    }

    /// Whether the server is at work on a run that this one follows.
    pub fn is_busy_before(&self, id: &str) -> bool {
        let follows = self.run(id).and_then(|run| run.entry[OWN_KEY]["follows"].as_array());
        follows.into_iter().flatten().filter_map(Value::as_str).any(|id| self.presence.is_busy_with(id))
    }

    /// As [`advance`](Self::advance), for what the guest itself says. That also tells what it is doing.
    pub fn hear(&mut self, id: &str, mut progress: RunProgress, now: Timestamp) -> Delivery {
        let awaited = self.runs.values().find(|run| run.id == id && run.is_awaited());
        match (&mut progress, awaited) {
            (RunProgress::Fetched, Some(run)) => self.presence.begin(id, run.resource_name(), now),
            (RunProgress::Signalled(report), Some(_)) => {
                if self.is_busy_before(id) {
                    self.presence.busy = None;
                }
                self.presence.end(id, now);
                // A script may signal by itself. At the endpoint, the polls tell which agent there is.
                if report.agent_version.is_none() && matches!(self.route, Route::Endpoint { .. }) {
                    report.agent_version.clone_from(&self.presence.agent);
                }
                self.presence.report(&report.agent_version);
            }
            (RunProgress::Signalled(_), None) if self.presence.is_busy_with(id) => self.presence.end(id, now),
            _ => {}
        }
        self.advance(id, progress)
    }

    /// Moves an awaited run on. Of two signals for one run, the first counts.
    pub fn advance(&mut self, id: &str, progress: RunProgress) -> Delivery {
        let Some(run) = self.runs.values_mut().find(|run| run.id == id) else { return Delivery::Stale };
        if run.is_awaited() || progress == RunProgress::Collected {
            run.progress = progress;
        }
        Delivery::Stored
    }

    pub fn add_signal(&mut self, body: Map, at: Timestamp) {
        self.add_signal_once(None, body, at);
    }

    /// Adds a signal, unless the same call has brought the same body before.
    pub fn add_signal_once(&mut self, call: Option<&str>, body: Map, at: Timestamp) {
        let is_same = |signal: &Signal| signal.call.as_deref() == call && signal.body == body;
        if call.is_none() || !self.signals.iter().any(is_same) {
            self.signal_count += 1;
            self.signals.push(Signal { number: self.signal_count, at, body, call: call.map(str::to_owned) });
        }
    }
}

const COLLECTOR: &str = "os-collect-config";
/// After a run's id, names the notice that the run has begun.
pub(super) const START: &str = ".start";

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn mailbox() -> Mailbox {
        let url = "http://operator:8080/v1/team/box".to_owned();
        Mailbox::new(Purpose::Server, Route::Endpoint { url, ca_certificate: None })
    }

    pub fn run(id: &str, name: &str) -> GuestRun {
        let entry = json!({"id": id, "name": name, "inputs": []});
        GuestRun::new(id, entry, true)
    }

    fn signalled(code: i64) -> RunProgress {
        RunProgress::Signalled(RunReport { status_code: Some(code), ..RunReport::default() })
    }

    #[test]
    fn the_document_is_in_name_order_and_ignores_progress() {
        let mut mailbox = mailbox();
        mailbox.publish("a", &run("1", "20-late"));
        mailbox.publish("b", &run("2", "10-early"));
        let before = mailbox.document();
        assert_eq!(before["deployments"][0]["id"], "2");
        mailbox.advance("2", signalled(0));
        assert_eq!(mailbox.document(), before);
    }

    #[test]
    fn a_signal_counts_once_and_for_its_own_run() {
        let mut mailbox = mailbox();
        mailbox.publish("a", &run("1", "x"));
        mailbox.publish("a", &run("2", "x"));
        assert_eq!(mailbox.advance("1", signalled(0)), Delivery::Stale);
        mailbox.advance("2", signalled(1));
        mailbox.advance("2", signalled(0));
        mailbox.advance("2", RunProgress::Fetched);
        mailbox.publish("a", &run("2", "x"));
        assert_eq!(mailbox.runs["a"].progress, signalled(1));
    }

    #[test]
    fn a_cancelled_run_is_offered_to_no_agent_and_can_still_be_reported() {
        let mut mailbox = mailbox();
        mailbox.publish("a", &run("1", "x"));
        mailbox.cancel("1");
        let document = mailbox.document();
        assert_eq!(
            (&document["deployments"], &document[OWN_KEY]["cancelled"][0]["id"]),
            (&json!([]), &json!("1"))
        );
        assert_eq!(mailbox.hear("1", signalled(143), Timestamp::UNIX_EPOCH), Delivery::Stored);
    }

    #[test]
    fn a_run_that_was_taken_at_once_has_the_server_even_if_it_is_replaced_before_its_notice() {
        let mut mailbox = mailbox();
        mailbox.publish("a", &GuestRun { taken_at_once: true, ..run("1", "x") });
        assert!(mailbox.runs["a"].may_have_begun());
        mailbox.publish("a", &run("2", "x"));
        assert_eq!(mailbox.busy_with_withdrawn(), Some("1"));
    }

    #[test]
    fn the_server_is_busy_with_a_replaced_run_until_that_reports() {
        let (mut mailbox, now) = (mailbox(), Timestamp::UNIX_EPOCH);
        mailbox.publish("a", &run("1", "x"));
        mailbox.hear("1", RunProgress::Fetched, now);
        mailbox.publish("a", &run("2", "x"));
        assert!(mailbox.presence.is_busy_with("1"));
        assert_eq!(mailbox.hear("1", signalled(0), now), Delivery::Stale);
        assert_eq!(mailbox.presence.busy, None);
    }

    #[test]
    fn only_the_same_body_from_the_same_call_is_a_retry() {
        let mut mailbox = mailbox();
        let other: Map = [("data".to_owned(), json!(1))].into_iter().collect();
        for (call, body, count) in [
            (Some("/a"), Map::new(), 1),
            (Some("/a"), Map::new(), 1),
            (Some("/a"), other, 2),
            (Some("/b"), Map::new(), 3),
            (None, Map::new(), 4),
            (None, Map::new(), 5),
        ] {
            mailbox.add_signal_once(call, body, Timestamp::UNIX_EPOCH);
            assert_eq!(mailbox.signals.len(), count);
        }
    }

    #[test]
    fn a_token_opens_one_thing_of_one_mailbox() {
        let (mine, yours) = (mailbox(), mailbox());
        let token = mine.token("1");
        assert!(mine.admits("1", &token) && mine.secrets("1").contains(&token));
        assert!(
            !mine.admits(Mailbox::DOCUMENT, &token) && !yours.admits("1", &token) && !mine.admits("1", "")
        );
    }

    #[test]
    fn a_run_waits_behind_one_that_it_follows_and_its_report_ends_both() {
        let (mut mailbox, now, mut next) = (mailbox(), Timestamp::UNIX_EPOCH, run("2", "x"));
        next.entry[OWN_KEY] = json!({"follows": ["1"]});
        mailbox.publish("a", &run("1", "x"));
        mailbox.hear("1", RunProgress::Fetched, now);
        assert_eq!(mailbox.busy_with_withdrawn(), None);
        mailbox.publish("a", &next);
        assert_eq!((mailbox.is_busy_before("2"), mailbox.busy_with_withdrawn()), (true, Some("1")));
        mailbox.cancel("2");
        assert_eq!(mailbox.document()[OWN_KEY]["cancelled"][0][OWN_KEY]["follows"], json!(["1"]));
        mailbox.hear("2", signalled(143), now);
        assert_eq!(mailbox.presence.busy, None);
    }

    #[test]
    fn a_script_that_signals_by_itself_leaves_the_version_of_the_agent() {
        let mut mailbox = mailbox();
        mailbox.presence.boot_with(Some("1"));
        mailbox.publish("a", &run("1", "x"));
        mailbox.hear("1", signalled(0), Timestamp::UNIX_EPOCH);
        let RunProgress::Signalled(report) = &mailbox.runs["a"].progress else { panic!("no report") };
        assert_eq!([report.agent_version.as_deref(), mailbox.presence.agent.as_deref()], [Some("1"); 2]);
    }
}
