//! The Stack and the Secret that stand for a Heat stack. Pure.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde_json::json;

use super::HeatStack;
use super::heat::{MASK, SECTIONS};
use crate::api::{CloudReference, Stack};
use crate::store::name_with_suffix;
use crate::template::yaml::write;
use crate::template::{Map, Value};

/// The id of the Heat stack that a Stack came from.
pub const IMPORTED_ANNOTATION: &str = "hotplate.dev/imported-from";
/// The key, in the Secret, of the environment with the hidden values that cannot be keys themselves.
const HIDDEN_ENVIRONMENT: &str = "hidden.env.yaml";

/// What the user says about an import.
pub struct ImportOptions {
    pub namespace: String,
    pub name: String,
    pub cloud: CloudReference,
    pub labels: BTreeMap<String, String>,
    /// The values that Heat withholds.
    pub hidden: BTreeMap<String, String>,
    /// The resource types that stay in the cloud, and out of Hotplate's hands.
    pub left: Vec<String>,
}

impl ImportOptions {
    pub fn secret_name(&self) -> String {
        name_with_suffix(&self.name, "-parameters")
    }
}

fn is_secret_key(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) && !name.starts_with('.')
}

/// Removes `hooks` at any depth of a resource registry, and says whether any was set.
fn take_hooks(level: &mut Map) -> bool {
    let own = level.shift_remove("hooks").is_some_and(|hooks| hooks != json!([]));
    let below: Vec<bool> = level.values_mut().filter_map(|it| it.as_object_mut()).map(take_hooks).collect();
    own || below.contains(&true)
}

/// The Stack, and the keys of its Secret.
pub(super) fn build(heat: &HeatStack, options: &ImportOptions) -> Result<(Stack, BTreeMap<String, String>)> {
    let (mut open, mut hidden, mut secret) = (Map::new(), Map::new(), BTreeMap::new());
    for section in SECTIONS {
        for (name, value) in heat.environment[section].as_object().into_iter().flatten() {
            let given = options.hidden.get(name).filter(|_| *value == MASK);
            if let Some(given) = given.filter(|_| is_secret_key(name) && section == "parameters") {
                secret.insert(name.clone(), given.clone());
            } else {
                let (environment, value) =
                    given.map_or((&mut open, value.clone()), |it| (&mut hidden, json!(it)));
                environment.entry(section).or_insert(json!({}))[name] = value;
            }
        }
    }
    let mut registry = heat.environment["resource_registry"].as_object().cloned().unwrap_or_default();
    // Heat adds a mapping of each provider template to itself.
    registry.retain(|name, value| *value != json!({}) && *value != *name);
    let had_hooks = take_hooks(&mut registry);
    registry.extend(options.left.iter().map(|kind| (kind.clone(), json!("OS::Heat::None"))));
    if !registry.is_empty() {
        open.insert("resource_registry".to_owned(), registry.into());
    }

    // Parameters stay in the environment, where a later manifest of the user's own can override them.
    let mut environments =
        Vec::from_iter((!open.is_empty()).then(|| json!({"inline": write::document(&open.into())})));
    let mut spec = json!({
        "cloud": options.cloud,
        "stackName": heat.name,
        "template": write::document(&heat.template),
        "files": heat.files.iter().map(|(key, file)| (key.clone(), as_text(file))).collect::<Map>(),
    });
    if had_hooks {
        spec["approval"] = "Always".into();
    }
    if let Some(minutes) = heat.timeout_minutes {
        spec["timeout"] = format!("{minutes}m").into();
    }
    if !secret.is_empty() {
        spec["parametersFrom"] = json!([{"kind": "Secret", "name": options.secret_name()}]);
    }
    if !hidden.is_empty() {
        secret.insert(HIDDEN_ENVIRONMENT.to_owned(), write::document(&hidden.into()));
        let items = json!([{"key": HIDDEN_ENVIRONMENT, "path": HIDDEN_ENVIRONMENT}]);
        spec["filesFrom"] = json!([{"kind": "Secret", "name": options.secret_name(), "items": items}]);
        environments.push(json!({"path": HIDDEN_ENVIRONMENT}));
    }
    spec["environments"] = environments.into();
    let spec = serde_json::from_value(spec).map_err(|error| anyhow!("making the Stack: {error}"))?;
    let mut stack = Stack::new(&options.name, spec);
    stack.metadata.namespace = Some(options.namespace.clone());
    stack.metadata.labels = Some(options.labels.clone()).filter(|labels| !labels.is_empty());
    stack.metadata.annotations = Some([(IMPORTED_ANNOTATION.to_owned(), heat.id.clone())].into());
    Ok((stack, secret))
}

/// Heat's API also takes a file as parsed data.
fn as_text(file: &Value) -> Value {
    if file.is_string() { file.clone() } else { write::document(file).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_leave_the_registry_at_any_depth() {
        let mut registry =
            json!({"resources": {"a": {"hooks": "pre-delete"}, "g": {"*": {"hooks": [], "T": "U"}}}});
        assert!(take_hooks(registry.as_object_mut().unwrap()));
        assert_eq!(registry, json!({"resources": {"a": {}, "g": {"*": {"T": "U"}}}}));
        assert!(!take_hooks(registry.as_object_mut().unwrap()));
    }
}
