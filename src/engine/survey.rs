//! Working out a plan from the record and the cloud.

use std::collections::HashMap;
use std::sync::Arc;

use super::run::Run;
use super::{Failure, Head, Reason, Request};
use crate::openstack::Pin;
use crate::plan::{self, Action, Change, Entries, Entry, Marker, Observation, Phase, Planner, Preview, Role};
use crate::resources::preflight::{self, Planned};
use crate::template::{Identity, Memory, Node, Program, Walk};

pub(super) struct Survey {
    pub planner: Planner,
    pub preview: Preview,
    /// The entries that `renames` moves, at their new paths.
    pub moved: Vec<Entry>,
}

/// Keeps long computations from holding up other stacks and the guest endpoint.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    let crashed =
        |error| Failure::new(Reason::InvalidTemplate, format!("evaluating the template failed: {error}"));
    tokio::task::spawn_blocking(work).await.map_err(crashed)
}

impl Head {
    /// A walk that goes on from this record.
    pub fn walk(&self, program: Arc<Program>, entries: &Entries, pin: Option<Pin>) -> Result<Walk, Failure> {
        let pin = pin.unwrap_or_default();
        let identity = Identity {
            stack_name: self.stack_name.clone(),
            stack_id: self.stack_id.clone(),
            project_id: pin.project_id,
            region: pin.region,
        };
        let composites = || entries.iter().filter(|entry| entry.is_composite());
        let imported = composites().filter(|entry| !entry.stack_id.is_empty());
        let memory = Memory {
            stacks: imported
                .map(|it| (it.shown_path().to_owned(), (it.stack_name.clone(), it.stack_id.clone())))
                .collect(),
            composites: composites()
                .filter_map(|entry| Some((entry.shown_path().to_owned(), entry.memory()?.clone())))
                .collect(),
            immutable_parameters: self.immutable_parameters.clone(),
            references: entries
                .iter()
                .filter(|entry| entry.path.contains('/') && !entry.outcome.sensitive_reference)
                .filter_map(|entry| {
                    Some((entry.shown_path().to_owned(), entry.outcome.reference.as_str()?.to_owned()))
                })
                .collect(),
        };
        Walk::new(program, identity, memory).map_err(|faults| Failure::invalid(&faults))
    }
}

impl Run {
    pub fn walk(&self, request: &Request, entries: &Entries) -> Result<Walk, Failure> {
        let pin = self.setting.cloud.as_ref().map(|cloud| cloud.pin());
        self.ledger().head().walk(request.program.clone(), entries, pin)
    }

    /// Plans, and looks at the cloud if a check is due or the plan would touch it.
    pub async fn survey(self: &Arc<Self>, request: &Request) -> Result<Survey, Failure> {
        let survey = self.foresee(request, HashMap::new()).await?;
        if !request.drift.check && !self.touches_cloud(&survey.preview) {
            return Ok(survey);
        }
        let observations = self.observe_all(&request.drift.ignore).await;
        if observations.is_empty() { Ok(survey) } else { self.foresee(request, observations).await }
    }

    pub fn touches_cloud(&self, preview: &Preview) -> bool {
        preview
            .plan
            .changes
            .iter()
            .any(|change| change.action != Action::Move && self.needs_cloud(&change.type_name))
    }

    pub async fn foresee(
        self: &Arc<Self>,
        request: &Request,
        observations: HashMap<Marker, Observation>,
    ) -> Result<Survey, Failure> {
        let head = self.ledger().head();
        let planner = Planner {
            catalog: self.setting.registry,
            approval: request.approval,
            observations,
            repair: request.drift.repair,
            seed: format!("{} {}", head.salt, head.epoch).into_bytes(),
        };
        let (run, request) = (self.clone(), request.clone());
        off_thread(move || run.preview(&request, planner)).await?
    }

    fn preview(&self, request: &Request, planner: Planner) -> Result<Survey, Failure> {
        let mut entries = self.ledger().snapshot();
        let (mut moved, mut moves) = (Vec::new(), Vec::new());
        for (old, new) in &request.renames {
            let found = entries.renamed(old, new);
            let taken = |one: &Entry| moved.iter().any(|other: &Entry| other.path == one.path);
            if found.first().is_some_and(taken) {
                return Err(Failure::new(
                    Reason::InvalidTemplate,
                    format!("spec.renames moves two resources to {new}"),
                ));
            }
            moves.extend(found.first().map(|entry| (old, new, entry.type_name.clone())));
            moved.extend(found);
        }
        for entry in &moved {
            Arc::make_mut(&mut entries).put(entry.clone());
        }
        let mut preview = plan::preview(&planner, &entries, &request.program, self.walk(request, &entries)?);
        if !preview.faults.is_empty() {
            return Err(Failure::invalid(&preview.faults));
        }
        for (old, new, type_name) in moves {
            if !preview.visited.covers(new) && !preview.visited.covers(&Entry::composite_path(new)) {
                let message =
                    format!("spec.renames moves {old} to {new}, but the template has no such resource");
                return Err(Failure::new(Reason::InvalidTemplate, message));
            }
            preview.plan.changes.insert(0, Change::moved(old, new, type_name));
        }
        let stranded =
            |(node, _): &&(Node, _)| self.setting.cloud.is_none() && self.needs_cloud(node.type_name);
        if let Some((node, _)) = preview.work.iter().find(stranded) {
            let message = format!("{}: {} needs a cloud, but spec.cloud is not set", node.place, node.path);
            return Err(Failure::new(Reason::InvalidTemplate, message));
        }
        Ok(Survey { planner, preview, moved })
    }

    /// Checks that quotas cover the plan and that what it names exists.
    pub async fn preflight(self: &Arc<Self>, preview: &Preview) -> Result<(), Failure> {
        let mut planned = Vec::new();
        for (node, decision) in preview.work.iter().filter(|(node, _)| node.existing.is_none()) {
            let subject = decision.subject.as_ref().and_then(|marker| self.ledger().entry(marker));
            if subject.is_none() || decision.action() == Some(Action::Replace) {
                let cx = self.context(&Entry::for_node(self.new_marker(&node.path), node, Role::Own));
                self.kind(node.type_name)?.check(&cx).map_err(|error| error.context(&node.path))?;
            }
            // What an unfinished one has taken from the quota is not known.
            if subject.as_ref().is_some_and(|entry| entry.phase == Phase::Creating)
                || !self.needs_cloud(node.type_name)
            {
                continue;
            }
            let in_place = matches!(decision.action(), Some(Action::Update | Action::Rebuild));
            let frees = in_place || decision.delete_first && decision.action() == Some(Action::Replace);
            let discarded = decision.discard.as_ref().and_then(|marker| self.ledger().entry(marker));
            let freed =
                subject.as_ref().filter(|_| frees).or(discarded.as_ref().filter(|entry| entry.id.is_some()));
            let freed =
                freed.filter(|entry| entry.type_name == node.type_name).map(|entry| entry.properties.clone());
            let mut draft = Entry::for_node(self.new_marker(&node.path), node, Role::Own);
            if let Some(subject) = subject.filter(|_| in_place) {
                (draft.marker, draft.id) = (subject.marker, subject.id);
            }
            planned.push(Planned { kind: self.kind(node.type_name)?, cx: self.context(&draft), freed });
        }
        if planned.is_empty() {
            return Ok(());
        }
        match preflight::check(&planned).await {
            // The calls themselves will tell, and they are retried.
            Err(error) if error.class == crate::openstack::Class::Transient => Ok(()),
            result => result.map_err(|error| {
                let mut failure = Failure::from(error);
                for one in &planned {
                    failure.message = self.scrub(&failure.message, &one.cx.properties);
                }
                failure
            }),
        }
    }
}
