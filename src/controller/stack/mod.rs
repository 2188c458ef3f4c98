//! The controller of one Stack.

mod delete;
mod inputs;
mod status;
mod view;

use std::sync::Arc;
use std::time::Duration;

pub use inputs::{Inputs, setting_of};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Resource, ResourceExt};
use tokio::time::Instant;

use self::status::Reporter;
use super::pace::{Pace, Reconciler};
use super::report::State;
use super::sources::{Login, Reader};
use super::steps::{cue, is_race, login_failed, narrated, unless};
use super::tasks::{Bell, Ring};
use super::{Operator, kubernetes_failure};
use crate::api::{DriftMode, RECONCILE_ANNOTATION, SourceKind, Stack};
use crate::engine::{self, Failure, Ledger, Reason, Setting, Verdict};
use crate::openstack::{Class, Cloud};
use crate::store::{self, Owner, Record, finalizer};

pub(super) struct Controller {
    operator: Arc<Operator>,
    owner: Owner,
    api: Api<Stack>,
    record: Record,
    /// When the next drift check is due. `None` until this process has run the Stack.
    check_at: Option<Instant>,
}

/// A Stack as it is now, with what it names.
struct Seen {
    stack: Stack,
    inputs: Result<Inputs, Failure>,
    /// Changes with anything that a run depends on.
    fingerprint: String,
}

impl Reconciler for Controller {
    async fn pass(&mut self, bell: &Bell, pace: &mut Pace) -> Result<(), Failure> {
        let Some(Seen { stack, inputs, fingerprint }) = self.look().await? else {
            pace.admits("", bell);
            return Ok(());
        };
        let applied = stack.status.as_ref().and_then(|status| status.last_applied_revision.as_ref());
        let settled =
            stack.is_ready() && inputs.as_ref().is_ok_and(|inputs| Some(&inputs.revision) == applied);
        if settled && pace.puts_off(&fingerprint) || !pace.admits(&fingerprint, bell) {
            return Ok(());
        }
        let interval = stack.spec.interval.duration().unwrap_or(Duration::MAX);
        let check = self.is_check_due(&stack);
        let mut reporter = Reporter::new(&self.operator, &self.api, &stack);
        let deleting = stack.metadata.deletion_timestamp.is_some();
        reporter.revision = inputs.as_ref().ok().filter(|_| !deleting).map(|inputs| inputs.revision.clone());
        let superseded = self.superseded(&stack, &fingerprint, bell);
        let run = async {
            match inputs {
                _ if deleting => self.delete(&stack, inputs, &reporter, superseded).await,
                _ if stack.spec.suspend => Ok(Some(State::Suspended)),
                inputs => self.apply(&stack, inputs?, check, &reporter, superseded).await,
            }
        };
        let ended = narrated(run, reporter.follow(bell), &reporter.pen).await;
        let state = match ended {
            Ok(Some(state)) => state,
            // Either a newer spec takes over, or the Stack is gone.
            Ok(None) => {
                pace.again_within(Duration::ZERO);
                return Ok(());
            }
            Err(failure) if is_race(&failure) => return Err(failure),
            // That says nothing of a Stack that is as it should be.
            Err(failure)
                if failure.reason == Reason::KubernetesError
                    && stack.is_ready()
                    && reporter.board.read(|view| view.plan.is_none()) =>
            {
                return Err(failure);
            }
            Err(failure) => State::Failed(failure),
        };
        reporter.conclude(&state).await?;
        // Thousands of views take a while, and a newer spec does not wait for them.
        tokio::select! {
            biased;
            _ = reporter.show_deployments(usize::MAX) => {}
            () = self.superseded(&stack, &fingerprint, bell) => pace.again_within(Duration::ZERO),
        }
        let revisit = reporter.board.read(|view| view.revisit);
        if check {
            // Spread out, so that Stacks that were applied together are not checked together for ever.
            self.check_at = Instant::now().checked_add(interval.mul_f64(0.9 + fastrand::f64() / 10.0));
        }
        match state {
            State::Failed(failure) => pace.failed(failure.reason, interval),
            State::Suspended => {}
            _ => {
                pace.succeeded();
                pace.again_within(
                    self.check_at.map_or(interval, |due| due.saturating_duration_since(Instant::now())),
                );
            }
        }
        revisit.inspect(|soon| pace.again_within(*soon));
        Ok(())
    }
}

impl Controller {
    pub fn new(operator: Arc<Operator>, owner: Owner) -> Self {
        let api = Api::namespaced(operator.client.clone(), &owner.namespace);
        Self {
            record: Record::new(operator.client.clone(), owner.clone()),
            operator,
            owner,
            api,
            check_at: None,
        }
    }

    /// `None` when there is no Stack, or nothing more to do for it.
    async fn look(&self) -> Result<Option<Seen>, Failure> {
        let found = self
            .api
            .get_opt(&self.owner.name)
            .await
            .map_err(|error| kubernetes_failure("reading the Stack", &error))?;
        let ours = |stack: &Stack| {
            stack.labels().get(crate::api::SHARD_LABEL) == self.operator.config.shard.as_ref()
        };
        let Some(stack) = found.filter(ours) else { return Ok(None) };
        let deleting = stack.metadata.deletion_timestamp.is_some();
        if deleting && !finalizer::is_on(&stack.metadata) {
            return Ok(None);
        }
        let mut reader = Reader::new(&self.operator.client, &self.owner).following(&self.operator.tasks);
        let inputs = if deleting {
            let login = reader.login(stack.spec.cloud.as_ref()).await;
            login.map(|login| Inputs { sources: Default::default(), login, revision: String::new() })
        } else {
            let inputs = Inputs::read(reader, &stack).await;
            self.refuse_cycle(&stack).and(inputs)
        };
        let content = match &inputs {
            Ok(inputs) => {
                format!("{} {:?}", inputs.revision, inputs.login.as_ref().map(|login| &login.digest))
            }
            Err(failure) if failure.reason == Reason::KubernetesError => return Err(failure.clone()),
            Err(failure) => failure.message.clone(),
        };
        Ok(Some(Seen { fingerprint: format!("{} {content}", cue(&stack.metadata)), stack, inputs }))
    }

    fn refuse_cycle(&self, stack: &Stack) -> Result<(), Failure> {
        let from_stacks = stack.spec.parameters_from.iter().filter(|source| source.kind == SourceKind::Stack);
        let producers: Vec<String> = from_stacks.map(|source| source.name.clone()).collect();
        self.operator.directory.cycle(&self.owner, &producers).map_or(Ok(()), |chain| {
            let message = format!(
                "spec.parametersFrom leads in a circle: {} -> {}",
                self.owner.name,
                chain.join(" -> ")
            );
            Err(Failure::new(Reason::DependencyCycle, message))
        })
    }

    /// Returns when the run is no longer what is wanted. A source that is away for a moment does not end it.
    async fn superseded(&self, stack: &Stack, fingerprint: &str, bell: &Bell) {
        // A ring that is put off is given back only at the end, or it would be heard again at once.
        let mut put_off = None;
        loop {
            let ring = bell.take_ring().await;
            match self.look().await {
                Ok(Some(now)) if now.fingerprint == fingerprint => ring.dealt_with(),
                Ok(Some(now)) if now.inputs.is_err() && cue(&now.stack.metadata) == cue(&stack.metadata) => {
                    put_off.replace(ring).into_iter().for_each(Ring::dealt_with);
                }
                Ok(_) => return,
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    fn is_check_due(&self, stack: &Stack) -> bool {
        let handled = stack.status.as_ref().and_then(|status| status.last_handled_reconcile.as_ref());
        self.check_at.is_none_or(|due| due <= Instant::now())
            || stack.annotations().get(RECONCILE_ANNOTATION) != handled
            || stack.condition("Ready").is_none_or(|ready| !ready.is_true())
            || stack.condition("Drifted").is_none_or(|drifted| drifted.status != "False")
    }

    /// `None` when it was superseded.
    async fn apply(
        &self,
        stack: &Stack,
        mut inputs: Inputs,
        check: bool,
        reporter: &Reporter<'_>,
        superseded: impl Future<Output = ()>,
    ) -> Result<Option<State>, Failure> {
        let login = inputs.login.take();
        let ledger = self.open(stack, reporter).await?;
        let work = async {
            let mut request = inputs.request(stack, check).await?;
            request.consumed = !self.operator.directory.consumers(&self.owner).is_empty();
            let cloud = match self.log_in(login.as_ref()).await {
                // An outage of the cloud does not unmake what was built.
                Err(error) if error.class == Class::Transient && stack.is_ready() && reporter.is_repeat() => {
                    reporter.board.check_failed(error.to_string(), Duration::from_secs(30));
                    return Ok(Verdict::Applied);
                }
                cloud => cloud.map_err(login_failed)?,
            };
            self.hold(stack, login.as_ref()).await?;
            engine::apply(self.setting(stack, &ledger, reporter, cloud), &request).await
        };
        let Some(verdict) = unless(&ledger, work, superseded).await? else { return Ok(None) };
        let plan = reporter.board.read(|view| view.plan.clone());
        if verdict == Verdict::Held {
            let (id, steps) = plan.map(|plan| (plan.id.clone(), plan.gated_steps())).unwrap_or_default();
            let more = if steps.len() > 5 { ", …" } else { "" };
            let steps = steps.into_iter().take(5).collect::<Vec<_>>().join(", ");
            let id = id.unwrap_or_default();
            return Ok(Some(State::AwaitingApproval(format!(
                "{steps}{more}: to go ahead, set spec.approvedPlan to {id}"
            ))));
        }
        // What was found before the plan was applied may not be there now.
        let drifted = reporter.board.read(|view| view.drift.iter().flatten().any(|found| !found.is_empty()));
        if drifted && plan.is_some() && stack.spec.drift.mode == DriftMode::Report {
            reporter.board.revisit(Duration::ZERO);
        }
        let head = ledger.head();
        if let Some(reference) = stack.controller_owner_ref(&()) {
            let values = head.outputs.iter().map(|(name, output)| (name, &output.value));
            let values: Vec<_> = values.collect();
            store::outputs::write(
                &self.operator.client,
                &self.owner,
                reference,
                &stack.outputs_secret_name(),
                values,
            )
            .await?;
        }
        Ok(Some(State::Ready(format!("applied revision {}", head.applied.as_deref().unwrap_or_default()))))
    }

    async fn open(&self, stack: &Stack, reporter: &Reporter<'_>) -> Result<Arc<Ledger>, Failure> {
        let ledger = self.record.take_up(&stack.stack_name(), &stack.uid().unwrap_or_default()).await?;
        Ok(reporter.ledger.get_or_init(|| ledger).clone())
    }

    async fn log_in(&self, login: Option<&Login>) -> Result<Option<Cloud>, crate::openstack::Error> {
        match login {
            Some(login) => self.operator.clouds.login(&login.credentials).await.map(Some),
            None => Ok(None),
        }
    }

    fn setting(
        &self,
        stack: &Stack,
        ledger: &Arc<Ledger>,
        reporter: &Reporter<'_>,
        cloud: Option<Cloud>,
    ) -> Setting {
        setting_of(
            stack,
            self.operator.setting(
                &self.owner,
                &stack.spec.guest,
                ledger.clone(),
                reporter.board.clone(),
                cloud,
            ),
        )
    }

    /// Puts the finalizer on all that a deletion will need, before there is anything to delete.
    async fn hold(&self, stack: &Stack, login: Option<&Login>) -> Result<(), Failure> {
        let failed = |error| kubernetes_failure("adding the finalizer", &error);
        let secrets: Api<Secret> = Api::namespaced(self.operator.client.clone(), &self.owner.namespace);
        if !finalizer::set(&self.api, &stack.metadata, true).await.map_err(failed)? {
            return Err(Failure::new(Reason::KubernetesError, "the Stack is being deleted"));
        }
        if let Some(Login { secret, .. }) = login
            && !finalizer::set(&secrets, secret, true).await.map_err(failed)?
        {
            let name = secret.name.as_deref().unwrap_or_default();
            return Err(super::sources::missing(format!(
                "spec.cloud.secretRef: the Secret {name} is being deleted"
            )));
        }
        Ok(())
    }
}
