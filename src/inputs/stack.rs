//! From a Stack and what it names to what the engine is asked for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;

use super::operations::{SourcesCopy, operations_of, revision_part};
use super::{CredentialsSecret, SourceReader, SourceValues, missing};
use crate::api::{
    DriftMode, FilesFrom, FilesKind, MOVED_ANNOTATION, RECONCILE_ANNOTATION, Stack, UNRECORDED_ANNOTATION,
};
use crate::engine::{self, ApplyRequest, DriftPolicy, Failure, Reason, RunEnvironment, UnrecordedPolicy};
use crate::record::Head;
use crate::resources::Registry;
use crate::template::yaml::{self, Tags};
use crate::template::{File, MissingValues, Program, Sources, Supplied, files};

#[derive(Default)]
pub struct StackInputs {
    pub sources: Sources,
    pub login: Option<CredentialsSecret>,
    pub revision: String,
    pub source_values: SourceValues,
}

fn invalid(message: String) -> Failure {
    Failure::new(Reason::InvalidTemplate, message)
}

impl StackInputs {
    pub async fn read(mut reader: SourceReader<'_>, stack: &Stack) -> Result<Self, Failure> {
        let spec = &stack.spec;
        reader.follow("Secret", &stack.outputs_secret_name());
        let login = reader.login(spec.cloud.as_ref()).await;
        let login = reader.tolerate(login)?.flatten();
        let mut sources = Sources { template_path: spec.template_path.clone(), ..Sources::default() };
        for (index, from) in spec.files_from.iter().enumerate() {
            let files = files_from(&mut reader, index, from).await;
            sources.files.extend(reader.tolerate(files)?.into_iter().flatten());
        }
        let plain = |text: &String| File { content: text.clone().into_bytes(), sensitive: false };
        sources.files.extend(spec.files.iter().map(|(path, text)| (path.clone(), plain(text))));
        sources.files.extend(spec.template.as_ref().map(|text| (spec.template_path.clone(), plain(text))));
        if sources.files.is_empty() {
            return Err(invalid(
                "spec.template is not set, and neither files nor filesFrom holds a template".to_owned(),
            ));
        }
        for (index, environment) in spec.environments.iter().enumerate() {
            let path = environment.path.clone().unwrap_or_else(|| format!("spec.environments[{index}]"));
            sources.files.extend(environment.inline.as_ref().map(|text| (path.clone(), plain(text))));
            sources.environments.push(path);
        }
        let fields = ["spec.parametersFrom", "spec.parameters"];
        let (values, mut source_values) = reader.values(fields, &spec.parameters_from).await?;
        sources.parameters = values;
        source_values.override_with(&spec.parameters);
        let given = |value| Supplied { value, sensitive: false, if_declared: false };
        sources
            .parameters
            .extend(spec.parameters.iter().map(|(name, value)| (name.clone(), given(value.clone()))));
        for (path, file) in &sources.files {
            reader.add_to_revision(path);
            reader.add_to_revision(&file.content);
            reader.add_to_revision([u8::from(file.sensitive)]);
        }
        // The API server sorts keys and a manifest need not, and both are to give one revision.
        let mut rest =
            serde_json::json!([spec.template_path, sources.environments, spec.parameters, spec.renames]);
        rest.sort_all_objects();
        reader.add_to_revision(rest.to_string());
        revision_part(spec)?.into_iter().for_each(|part| reader.add_to_revision(part));
        Ok(Self { sources, login, source_values, revision: reader.finish().await? })
    }

    /// Fails if a source no longer gives a value that it gave to this record.
    pub async fn check_no_value_is_lost(&mut self, head: &Head) -> Result<(), Failure> {
        self.find_declared().await?;
        self.source_values.check(head, &self.revision)
    }

    /// The template is read on its own, because it does not load while a value is missing.
    pub async fn find_declared(&mut self) -> Result<(), Failure> {
        if !self.source_values.has_entries() {
            return Ok(());
        }
        let path = files::normalise(&self.sources.template_path);
        let top = self.sources.files.iter().rfind(|(key, _)| files::normalise(key) == path);
        let content = top.map(|(_, file)| file.content.clone()).unwrap_or_default();
        self.source_values.declare(engine::evaluate(move || declared_parameters(&content)).await?);
        Ok(())
    }

    /// As much of the spec as can be read, for what it retains. Only a failed call to Kubernetes is an error.
    pub async fn for_deletion(
        reader: SourceReader<'_>,
        stack: &Stack,
    ) -> Result<Option<ApplyRequest>, Failure> {
        let Self { sources, revision, .. } = match Self::read(reader.lenient(), stack).await {
            Ok(inputs) => inputs,
            Err(failure) if failure.reason == Reason::KubernetesError => return Err(failure),
            Err(_) => return Ok(None),
        };
        let load = move || {
            let check = |sources| Program::check(sources, Registry::global(), MissingValues::Unknown).program;
            // A value that the template refuses must not hide what the template itself says.
            check(sources.clone()).or_else(|| check(Sources { parameters: Vec::new(), ..sources }))
        };
        let program = engine::evaluate(load).await.ok().flatten();
        Ok(program.map(|program| request_for(stack, program, revision)))
    }

    /// Loads the template. `check` asks for a look at the cloud, if the drift mode allows one.
    pub async fn request(self, stack: &Stack, check: bool) -> Result<ApplyRequest, Failure> {
        let spec = &stack.spec;
        let unrecorded = match stack.annotations().get(UNRECORDED_ANNOTATION).map(String::as_str) {
            None => UnrecordedPolicy::Refuse,
            Some("Adopt") => UnrecordedPolicy::Adopt,
            Some("Ignore") => UnrecordedPolicy::Ignore,
            Some(other) => {
                return Err(invalid(format!(
                    "{UNRECORDED_ANNOTATION} is `{other}`, and must be Adopt or Ignore"
                )));
            }
        };
        let copy = SourcesCopy::of(spec, &self.sources);
        let load = || {
            let program =
                Program::load(self.sources, Registry::global()).map_err(|it| Failure::invalid(&it))?;
            copy.pack(&program).map(|packed| (program, packed))
        };
        let (program, packed) = engine::evaluate(load).await??;
        let mut request = request_for(stack, program, self.revision);
        request.operations.sources = packed;
        request.drift.check = check && spec.drift.mode != DriftMode::Ignore;
        request.unrecorded = unrecorded;
        request.timeout = spec.timeout.duration().map_err(|why| invalid(format!("spec.timeout: {why}")))?;
        Ok(request)
    }
}

/// A request with the fields that need no validation, and defaults for the others.
fn request_for(stack: &Stack, program: Arc<Program>, revision: String) -> ApplyRequest {
    let spec = &stack.spec;
    ApplyRequest {
        has_consumers: false,
        operations: operations_of(spec),
        program,
        revision,
        owner: stack.uid().unwrap_or_default(),
        approval: spec.approval,
        approved_plan: spec.approved_plan.clone(),
        renames: spec.renames.clone(),
        drift: DriftPolicy {
            check: false,
            repair: spec.drift.mode == DriftMode::Repair,
            ignore: spec.drift.ignore.clone(),
        },
        unrecorded: UnrecordedPolicy::Refuse,
        timeout: Duration::MAX,
    }
}

/// None for a text that is no template, whose fault is reported when it is loaded.
fn declared_parameters(template: &[u8]) -> BTreeSet<String> {
    let Ok(document) = yaml::load(template, Tags::Refuse) else { return BTreeSet::new() };
    let sections = ["parameters", "Parameters"].into_iter().filter_map(|name| document.root.get(name));
    sections.flat_map(|section| section.pairs()).map(|pair| pair.key.to_string()).collect()
}

/// Adds what the Stack itself says to a run's environment.
pub fn environment_of(stack: &Stack, mut environment: RunEnvironment) -> RunEnvironment {
    stack.spec.timeout.duration().into_iter().for_each(|timeout| environment.guests.run_timeout = timeout);
    RunEnvironment {
        namespace: stack.namespace().unwrap_or_default(),
        stack_name: stack.stack_name(),
        producers: stack.producers().cloned().collect(),
        moved_to: stack.annotations().get(MOVED_ANNOTATION).cloned(),
        attempt: stack.annotations().get(RECONCILE_ANNOTATION).cloned().unwrap_or_default(),
        ..environment
    }
}

async fn files_from(
    reader: &mut SourceReader<'_>,
    index: usize,
    from: &FilesFrom,
) -> Result<Vec<(String, File)>, Failure> {
    let sensitive = from.kind == FilesKind::Secret;
    let place = format!("spec.filesFrom[{index}]: the {:?} {}", from.kind, from.name);
    let data = reader
        .data(sensitive, &from.name)
        .await?
        .ok_or_else(|| missing(format!("{place} does not exist")))?;
    let file = |path: &str, content: &Vec<u8>| {
        let path = match from.prefix.as_deref().map(|prefix| prefix.trim_end_matches('/')) {
            Some(prefix) if !prefix.is_empty() && !path.contains("://") => format!("{prefix}/{path}"),
            _ => path.to_owned(),
        };
        (path, File { content: content.clone(), sensitive })
    };
    let size_of = |path: &String, content: Option<&Vec<u8>>| {
        from.prefix.as_ref().map_or(0, String::len)
            + path.len()
            + content.map_or(0, Vec::len)
            + std::mem::size_of::<File>()
    };
    let size = match from.items.as_slice() {
        [] => data.iter().map(|(key, content)| size_of(key, Some(content))).sum(),
        items => items.iter().map(|item| size_of(&item.path, data.get(&item.key))).sum(),
    };
    reader.count(&place, size).await?;
    if from.items.is_empty() {
        return Ok(data.iter().map(|(key, content)| file(key, content)).collect());
    }
    let item = |item: &crate::api::FileItem| {
        let content =
            data.get(&item.key).ok_or_else(|| missing(format!("{place} has no key `{}`", item.key)))?;
        Ok(file(&item.path, content))
    };
    from.items.iter().map(item).collect()
}
