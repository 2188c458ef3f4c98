//! From a Stack and what it names to what the engine is asked for.

use std::sync::Arc;

use kube::ResourceExt;

use crate::api::{
    DriftMode, FilesFrom, FilesKind, MOVED_ANNOTATION, RECONCILE_ANNOTATION, Stack, UNRECORDED_ANNOTATION,
};
use crate::controller::sources::{Login, Reader, missing};
use crate::engine::{self, DriftPolicy, Failure, Reason, Request, Setting, Unrecorded};
use crate::resources::Registry;
use crate::template::{File, Program, Sources, Supplied};

pub struct Inputs {
    pub sources: Sources,
    pub login: Option<Login>,
    pub revision: String,
}

fn invalid(message: String) -> Failure {
    Failure::new(Reason::InvalidTemplate, message)
}

impl Inputs {
    pub async fn read(mut reader: Reader<'_>, stack: &Stack) -> Result<Self, Failure> {
        let spec = &stack.spec;
        reader.follow("Secret", &stack.outputs_secret_name());
        let login = reader.login(spec.cloud.as_ref()).await?;
        let mut sources = Sources { template_path: spec.template_path.clone(), ..Sources::default() };
        for (index, from) in spec.files_from.iter().enumerate() {
            sources.files.extend(files_from(&mut reader, index, from).await?);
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
        sources.parameters = reader.values("spec.parametersFrom", &spec.parameters_from).await?;
        let given = |value| Supplied { value, sensitive: false, if_declared: false };
        sources
            .parameters
            .extend(spec.parameters.iter().map(|(name, value)| (name.clone(), given(value.clone()))));
        for (path, file) in &sources.files {
            reader.mix(path);
            reader.mix(&file.content);
            reader.mix([u8::from(file.sensitive)]);
        }
        // The API server sorts keys and a manifest need not, and both are to give one revision.
        let mut rest =
            serde_json::json!([spec.template_path, sources.environments, spec.parameters, spec.renames]);
        rest.sort_all_objects();
        reader.mix(rest.to_string());
        Ok(Self { sources, login, revision: reader.finish() })
    }

    /// Loads the template. `check` asks for a look at the cloud, if the drift mode allows one.
    pub async fn request(self, stack: &Stack, check: bool) -> Result<Request, Failure> {
        let spec = &stack.spec;
        let unrecorded = match stack.annotations().get(UNRECORDED_ANNOTATION).map(String::as_str) {
            None => Unrecorded::Refuse,
            Some("Adopt") => Unrecorded::Adopt,
            Some("Ignore") => Unrecorded::Ignore,
            Some(other) => {
                return Err(invalid(format!(
                    "{UNRECORDED_ANNOTATION} is `{other}`, and must be Adopt or Ignore"
                )));
            }
        };
        let loaded = engine::off_thread(|| Program::load(self.sources, Registry::global())).await?;
        let program: Arc<Program> = loaded.map_err(|faults| Failure::invalid(&faults))?;
        Ok(Request {
            consumed: false,
            program,
            revision: self.revision,
            owner: stack.uid().unwrap_or_default(),
            approval: spec.approval,
            approved_plan: spec.approved_plan.clone(),
            renames: spec.renames.clone(),
            drift: DriftPolicy {
                check: check && spec.drift.mode != DriftMode::Ignore,
                repair: spec.drift.mode == DriftMode::Repair,
                ignore: spec.drift.ignore.clone(),
            },
            unrecorded,
            timeout: spec.timeout.duration().map_err(|why| invalid(format!("spec.timeout: {why}")))?,
        })
    }
}

/// Adds what the Stack itself says to a setting.
pub fn setting_of(stack: &Stack, setting: Setting) -> Setting {
    Setting {
        namespace: stack.namespace().unwrap_or_default(),
        stack_name: stack.stack_name(),
        moved_to: stack.annotations().get(MOVED_ANNOTATION).cloned(),
        attempt: stack.annotations().get(RECONCILE_ANNOTATION).cloned().unwrap_or_default(),
        ..setting
    }
}

async fn files_from(
    reader: &mut Reader<'_>,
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
