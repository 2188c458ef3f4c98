//! Planning the Stacks of a manifest, each after those whose outputs it takes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::future::try_join_all;
use kube::ResourceExt;

use super::labels::drop_unapplied;
use super::object_plan::ObjectPlan;
use super::objects::{AllForecasts, Objects, laid_over, owner_of};
use crate::api::{FilesKind, SourceKind, Stack};
use crate::controller::{ObjectIndex, ObjectSummary};
use crate::engine::{self, Failure, Forecast, Reason};
use crate::inputs::{StackForecast, StackInputs, environment_of};
use crate::plan::PropertyChange;
use crate::record::StoredOutput;
use crate::store::inputs::TakenOutputs;
use crate::store::{OwnerKind, RecordSecrets};
use crate::template::Properties;
use crate::template::value::is_known;

#[derive(Default)]
struct Planned {
    report: ObjectPlan,
    /// `None` unless it will be applied.
    forecast: Option<StackForecast>,
    new_names: BTreeSet<String>,
    /// Its apply would fail for something that it names and the cloud lacks.
    misses_name: bool,
}

/// The plans are in the order of the manifest.
pub async fn plan_all(objects: &Objects) -> Result<(Vec<ObjectPlan>, AllForecasts)> {
    let (stacks, no_names) = (&objects.stacks, BTreeSet::new());
    let (mut done, mut forecasts) = (in_circles(objects).await?, AllForecasts::new());
    loop {
        let open: Vec<(usize, &Stack)> =
            stacks.iter().enumerate().filter(|(index, _)| !done.contains_key(index)).collect();
        let is_next = |(_, stack): &(usize, &Stack)| open.iter().all(|(_, other)| !feeds(other, stack));
        let next: Vec<(usize, &Stack)> = open.iter().copied().filter(is_next).collect();
        if next.is_empty() {
            break;
        }
        let plans =
            try_join_all(next.iter().map(|(_, stack)| plan(objects, stack, &forecasts, &no_names))).await?;
        for ((index, stack), mut planned) in next.into_iter().zip(plans) {
            let within = forecasts.entry(stack.namespace().unwrap_or_default()).or_default();
            within.extend(planned.forecast.take().map(|forecast| (stack.name_any(), forecast)));
            done.insert(index, planned);
        }
    }
    // A Stack may name what another is about to make, whether or not it takes that one's outputs.
    let coming: BTreeSet<String> = done.values().flat_map(|planned| planned.new_names.clone()).collect();
    for (index, planned) in
        done.iter_mut().filter(|(_, it)| it.misses_name && !coming.is_subset(&it.new_names))
    {
        *planned = plan(objects, &stacks[*index], &forecasts, &coming).await?;
    }
    Ok((done.into_values().map(|planned| planned.report).collect(), forecasts))
}

fn feeds(producer: &Stack, consumer: &Stack) -> bool {
    producer.metadata.namespace == consumer.metadata.namespace
        && consumer.producers().any(|name| Some(name) == producer.metadata.name.as_ref())
}

/// By their place in the manifest, the Stacks that wait for themselves.
async fn in_circles(objects: &Objects) -> Result<BTreeMap<usize, Planned>> {
    let names = |stack: &Stack| stack.producers().cloned().collect::<Vec<_>>();
    let summary = |stack: &Stack| {
        (
            owner_of(OwnerKind::Stack, stack),
            ObjectSummary { producers: names(stack), ..ObjectSummary::default() },
        )
    };
    let (index, mut all): (ObjectIndex, _) = (objects.stacks.iter().map(summary).collect(), BTreeMap::new());
    for (place, stack) in objects.stacks.iter().enumerate() {
        if let Some(chain) = index.cycle(&owner_of(OwnerKind::Stack, stack), &names(stack)) {
            let mut report = ObjectPlan::new(stack, objects.live(stack).await?.is_some());
            report.error = Some(format!(
                "spec.parametersFrom leads in a circle: {} -> {}",
                report.name,
                chain.join(" -> ")
            ));
            all.insert(place, Planned { report, ..Planned::default() });
        }
    }
    Ok(all)
}

/// The Stack after the apply, which keeps what commands have set on it.
fn after_apply(wanted: &Stack, live: Option<Stack>) -> Stack {
    let mut stack = laid_over(wanted, live.as_ref());
    if let Some(live) = live {
        stack.spec.approved_plan = stack.spec.approved_plan.or(live.spec.approved_plan);
        for (wanted, live) in
            [(&mut stack.spec.replace, live.spec.replace), (&mut stack.spec.rerun, live.spec.rerun)]
        {
            *wanted = live.into_iter().chain(std::mem::take(wanted)).collect();
        }
        stack.status = live.status;
    }
    stack
}

async fn plan(
    objects: &Objects,
    wanted: &Stack,
    forecasts: &AllForecasts,
    coming: &BTreeSet<String>,
) -> Result<Planned> {
    let live = objects.live(wanted).await?;
    let mut planned = Planned { report: ObjectPlan::new(wanted, live.is_some()), ..Planned::default() };
    let mut stack = after_apply(wanted, live);
    drop_unapplied(&objects.unpruned, wanted, &mut stack).await?;
    let obstacle = match stack.metadata.deletion_timestamp {
        Some(_) => Some("the Stack is being deleted, and applying does not stop that"),
        None => {
            stack.spec.suspend.then_some("spec.suspend is set, so none of this happens until it is unset")
        }
    };
    planned.report.warnings.extend(obstacle.map(str::to_owned));
    let (mut unready, mut inexact) = (None, None);
    for producer in objects.stacks.iter().filter(|other| feeds(other, &stack)) {
        let (name, report) = (producer.name_any(), &mut planned.report);
        if let Some(forecast) = forecasts.get(&report.namespace).and_then(|within| within.get(&name)) {
            report.waits_for = report.waits_for.take().or(forecast.is_new.then(|| name.clone()));
            inexact = inexact.or((!forecast.is_exact).then_some(name));
        } else if objects.live(producer).await?.is_some_and(|live| live.is_ready()) {
            report.warnings.push(format!("this takes the outputs of {name} as they are now"));
        } else {
            unready = unready.or(Some(name));
        }
    }
    let result = ask_engine(objects, &stack, forecasts, coming, &mut planned).await;
    let report = &mut planned.report;
    match (result, unready) {
        (Err(failure), Some(producer)) if failure.reason == Reason::InputMissing => {
            report.waits_for = Some(producer)
        }
        (Err(failure), _) => report.error = Some(failure.message),
        (Ok(()), Some(producer)) => {
            report.warnings.push(format!("{producer} is not Ready, so this takes no new outputs from it"));
        }
        (Ok(()), None) => {}
    }
    let awaited = new_secret(objects, &stack).map(|secret| format!("the Secret {secret} exists"));
    let awaited = awaited.or(inexact.map(|producer| format!("the Stack {producer} is applied")));
    if let Some(event) = awaited.filter(|_| report.plan.id.is_some()) {
        (report.plan.id, report.approved) = (None, false);
        report.warnings.push(format!("the plan gets its id once {event}"));
    }
    Ok(if obstacle.is_some() {
        Planned { forecast: None, new_names: BTreeSet::new(), ..planned }
    } else {
        planned
    })
}

async fn ask_engine(
    objects: &Objects,
    stack: &Stack,
    forecasts: &AllForecasts,
    coming: &BTreeSet<String>,
    planned: &mut Planned,
) -> Result<(), Failure> {
    let (owner, report) = (owner_of(OwnerKind::Stack, stack), &mut planned.report);
    let mut inputs = StackInputs::read(objects.reader(&owner, forecasts), stack).await?;
    let record = RecordSecrets::new(objects.client.clone(), owner.clone()).open(&stack.stack_name()).await?;
    let (head, is_stored) = (record.head(), record.exists());
    inputs.check_no_value_is_lost(&head).await?;
    let login = inputs.login.take();
    let request = inputs.request(stack, true).await?;
    report.warnings.extend(request.program.warnings().iter().map(ToString::to_string));
    let mut environment =
        environment_of(stack, objects.environment(&owner, record, objects.log_in(login).await?));
    environment.guests.transport = stack.spec.guest.transport;
    let progress = environment.progress.clone();
    let Forecast { plan, failure, outputs, failed_outputs, servers, new_names } =
        engine::forecast(environment, &request, coming).await?;

    report.approved = plan.id.is_some() && plan.id == stack.spec.approved_plan;
    report.set_changes(plan.changes);
    (report.plan.id, report.plan.deferred) = (plan.id, plan.deferred.clone());
    report.outputs = differences(&head.outputs, &outputs);
    let (warnings, drift) = progress.read(|it| (it.warnings.clone(), it.drift.clone().unwrap_or_default()));
    report.warnings.extend(warnings);
    report.warnings.extend(drift.unread.iter().map(|why| format!("drift could not be checked: {why}")));
    report.drift = drift.lines(false).collect();
    if let Some(failure) = failure {
        report.would_fail(&failure);
        planned.misses_name = failure.reason == Reason::ResourceFailed;
    }

    let salt = outputs.values().any(|output| output.sensitive).then(|| head.salt.clone());
    planned.new_names = new_names;
    planned.forecast = Some(StackForecast {
        labels: stack.labels().clone(),
        cloud: stack.spec.cloud.clone(),
        is_exact: outputs.values().all(|output| is_known(&output.value)) && (is_stored || salt.is_none()),
        is_new: head.applied().is_none(),
        outputs: TakenOutputs { outputs, salt, failed: failed_outputs },
        servers,
        deferred: plan.deferred,
    });
    Ok(())
}

fn differences(
    old: &BTreeMap<String, StoredOutput>,
    new: &BTreeMap<String, StoredOutput>,
) -> Vec<PropertyChange> {
    let [old, new] = [old, new].map(|outputs| Properties {
        values: outputs.iter().map(|(name, output)| (name.clone(), output.value.clone())).collect(),
        sensitive: outputs
            .iter()
            .filter(|(_, output)| output.sensitive)
            .map(|(name, _)| name.clone())
            .collect(),
        ..Properties::default()
    });
    old.differences(&new).iter().map(|name| PropertyChange::between(name, &old, &new)).collect()
}

/// A Secret whose UID is part of the revision, and that has none yet.
fn new_secret<'a>(objects: &Objects, stack: &'a Stack) -> Option<&'a String> {
    let files = stack.spec.files_from.iter().filter(|from| from.kind == FilesKind::Secret);
    let values = stack.spec.parameters_from.iter().filter(|from| from.kind == SourceKind::Secret);
    files.map(|from| &from.name).chain(values.map(|from| &from.name)).find(|name| {
        let key = ["Secret".to_owned(), stack.namespace().unwrap_or_default(), (*name).clone()];
        objects.overrides.get(&key).is_some_and(|secret| secret["metadata"]["uid"].is_null())
    })
}
