//! A config with its inputs bound, and the derived config that a guest gets for one run of it. Pure.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{fingerprint_of, size};
use crate::template::limits::{COMPUTED_BYTES, DEPTH};
use crate::template::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum RunAction {
    Create,
    Update,
    Delete,
}

impl fmt::Display for RunAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        })
    }
}

/// All that a deployment hands to its guest, but for what differs from run to run. This is stored data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    /// The guest runs entries in the order of their names.
    pub name: String,
    /// Heat's config object: `group`, `config`, `options`, `inputs` and `outputs`.
    pub source: Value,
    pub input_values: Map,
    pub actions: Vec<Value>,
    /// For a structured deployment, the name of the function that stands for an input.
    pub input_key: Option<String>,
    /// Whether that function may name only inputs that exist.
    pub strict: bool,
    pub server_id: String,
    /// `NAME/ID`.
    pub stack: String,
    pub resource_name: String,
    pub signal_transport: String,
}

/// Why a job gives no derived config.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    #[error("the config asks for the input {0:?}, which has no value")]
    MissingInput(String),
    #[error(
        "its config and inputs come to at least {0} bytes, and those of one server's deployments may take 1 MB \
         together; have the script download what is large"
    )]
    ExceedsMailbox(usize),
    #[error("its config and inputs come to more than the limit of {} MiB", COMPUTED_BYTES >> 20)]
    TooLarge,
    #[error("with its inputs put in, the config nests deeper than the limit of {}", DEPTH)]
    TooDeep,
}

pub(super) fn input(name: &str, value: impl Into<Value>) -> Value {
    json!({"name": name, "type": "String", "value": value.into()})
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The value of each input. Of two with one name, the later counts.
fn by_name(inputs: &[Value]) -> HashMap<&str, &Value> {
    inputs.iter().filter_map(|input| Some((input["name"].as_str()?, &input["value"]))).collect()
}

impl Job {
    pub fn signals(&self) -> bool {
        self.signal_transport != "NO_SIGNAL"
    }

    /// A component's own lists take the place of the deployment's `actions`.
    pub fn runs_for(&self, action: RunAction) -> bool {
        let action = Value::from(action.to_string());
        if self.source["group"] == "component" {
            let configs = items(&self.source["config"]["configs"]);
            return configs.flat_map(|config| items(&config["actions"])).any(|listed| *listed == action);
        }
        self.actions.contains(&action)
    }

    pub fn output_names(&self) -> impl Iterator<Item = &str> {
        items(&self.source["outputs"]).filter_map(|output| output["name"].as_str())
    }

    /// The outputs that say whether they are sensitive.
    pub fn output_sensitivity(&self) -> impl Iterator<Item = (String, bool)> {
        let declared =
            |output: &Value| Some((output["name"].as_str()?.to_owned(), output["sensitive"].as_bool()?));
        items(&self.source["outputs"]).filter_map(declared)
    }

    /// Declared inputs, then values that no input declares.
    fn inputs(&self) -> Vec<Value> {
        let mut taken: HashSet<&str> = HashSet::new();
        let mut inputs = Vec::new();
        for mut declared in items(&self.source["inputs"]).filter_map(Value::as_object).cloned() {
            let name = declared.get("name").and_then(Value::as_str);
            let given = name.and_then(|name| self.input_values.get_key_value(name));
            let given =
                given.filter(|&(name, _)| taken.insert(name.as_str())).map(|(_, value)| value.clone());
            let default = || declared.get("default").filter(|default| !default.is_null()).cloned();
            let value = given.or_else(default).unwrap_or_else(|| json!(""));
            declared.entry("type").or_insert_with(|| json!("String"));
            declared.insert("value".to_owned(), value);
            inputs.push(declared.into());
        }
        let undeclared = self.input_values.iter().filter(|(name, _)| !taken.contains(name.as_str()));
        inputs.extend(undeclared.map(|(name, value)| input(name, value.clone())));
        inputs
    }

    /// A fingerprint of each input's value, for [`Job::replaces`].
    pub fn input_fingerprints(&self) -> BTreeMap<String, String> {
        self.inputs().iter().filter_map(print).collect()
    }

    /// Whether an input with `replace_on_change` differs from what it was.
    pub fn replaces(&self, earlier: &BTreeMap<String, String>) -> bool {
        let inputs = self.inputs();
        let mut watched = inputs.iter().filter(|input| input["replace_on_change"] == true).filter_map(print);
        watched.any(|(name, now)| earlier.get(&name).is_some_and(|then| *then != now))
    }

    fn inputs_of_run(&self, action: RunAction) -> Vec<Value> {
        let mut inputs = self.inputs();
        inputs.extend([
            input("deploy_server_id", self.server_id.as_str()),
            input("deploy_action", action.to_string()),
            input("deploy_stack_id", self.stack.as_str()),
            input("deploy_resource_name", self.resource_name.as_str()),
            input("deploy_signal_transport", self.signal_transport.as_str()),
        ]);
        inputs
    }

    /// Fails if the job has a run, and that is sure not to fit in a mailbox. Values may be unknown.
    pub fn check_fits_mailbox(&self) -> Result<(), JobError> {
        let mut actions = [RunAction::Create, RunAction::Update, RunAction::Delete].into_iter();
        let Some(action) = actions.find(|action| self.runs_for(*action)) else { return Ok(()) };
        let bytes = self.derived_size(&self.inputs_of_run(action), size::as_json);
        if bytes > size::MAILBOX_BYTES { Err(JobError::ExceedsMailbox(bytes)) } else { Ok(()) }
    }

    /// The size of the derived config, without building it.
    fn derived_size(&self, inputs: &[Value], measure: fn(&Value) -> usize) -> usize {
        let sizes: HashMap<&str, usize> =
            by_name(inputs).into_iter().map(|(name, value)| (name, measure(value))).collect();
        let rest = inputs.iter().chain([&self.source["options"], &self.source["outputs"]]);
        self.substituted_size(&self.source["config"], &sizes, measure) + rest.map(measure).sum::<usize>()
    }

    fn substituted_size(
        &self,
        value: &Value,
        sizes: &HashMap<&str, usize>,
        measure: fn(&Value) -> usize,
    ) -> usize {
        let below = |value: &Value| self.substituted_size(value, sizes, measure);
        if let Some(name) = self.input_named_by(value) {
            return sizes.get(name).copied().unwrap_or(0);
        }
        match value {
            Value::Object(map) => map.iter().map(|(key, item)| key.len() + 4 + below(item)).sum(),
            Value::Array(list) => list.iter().map(|item| 1 + below(item)).sum(),
            scalar => measure(scalar),
        }
    }

    /// The input that this part of a structured config stands for.
    fn input_named_by<'a>(&self, value: &'a Value) -> Option<&'a str> {
        value.as_object().filter(|map| map.len() == 1)?.get(self.input_key.as_deref()?)?.as_str()
    }

    /// The derived config, without the inputs that say where to signal.
    pub fn derive(&self, id: &str, action: RunAction, at: Timestamp) -> Result<Value, JobError> {
        let inputs = self.inputs_of_run(action);
        // What a mailbox could hold is never too large, however many values it has.
        if self.derived_size(&inputs, size::as_json) > size::MAILBOX_BYTES
            && self.derived_size(&inputs, size::in_memory) > COMPUTED_BYTES
        {
            return Err(JobError::TooLarge);
        }
        let config = match (&self.input_key, &self.source["config"]) {
            (Some(_), Value::Null) => json!({}),
            (Some(_), config) => self.substitute(config, &by_name(&inputs))?,
            (None, Value::Null) => json!(""),
            (None, config) => config.clone(),
        };
        // A mailbox that nests too deeply could be written, but never read again.
        if size::depth(&config) > DEPTH {
            return Err(JobError::TooDeep);
        }
        Ok(json!({
            "id": id,
            "name": self.name,
            "group": self.source["group"].as_str().filter(|group| !group.is_empty()).unwrap_or("Heat::Ungrouped"),
            "config": config,
            "options": self.source["options"].as_object().cloned().unwrap_or_default(),
            "creation_time": at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "inputs": inputs,
            "outputs": items(&self.source["outputs"]).collect::<Vec<_>>(),
        }))
    }

    fn substitute(&self, value: &Value, inputs: &HashMap<&str, &Value>) -> Result<Value, JobError> {
        let below = |value: &Value| self.substitute(value, inputs);
        if let Some(name) = self.input_named_by(value) {
            return match inputs.get(name).copied() {
                Some(input) => Ok(input.clone()),
                None if self.strict => Err(JobError::MissingInput(name.to_owned())),
                None => Ok(Value::Null),
            };
        }
        match value {
            Value::Object(map) => map.iter().map(|(name, item)| Ok((name.clone(), below(item)?))).collect(),
            Value::Array(list) => list.iter().map(below).collect(),
            scalar => Ok(scalar.clone()),
        }
    }
}

fn print(input: &Value) -> Option<(String, String)> {
    Some((input["name"].as_str()?.to_owned(), fingerprint_of(&input["value"])))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(source: Value, values: Value) -> Job {
        Job { source, input_values: values.as_object().unwrap().clone(), ..Job::default() }
    }

    fn derive(job: &Job) -> Result<Value, JobError> {
        job.derive("id", RunAction::Create, Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn inputs_take_a_value_then_a_default_then_nothing() {
        let inputs = json!([{"name": "a", "default": 1}, {"name": "b", "type": "Json", "default": [2]}, {"name": "c"}]);
        let entry = derive(&job(json!({"inputs": inputs}), json!({"extra": true, "a": "x"}))).unwrap();
        let values: Value = items(&entry["inputs"]).take(6).map(|input| input["value"].clone()).collect();
        assert_eq!(values, json!(["x", [2], "", true, "", "CREATE"]));
        assert_eq!((&entry["options"], &entry["group"]), (&json!({}), &json!("Heat::Ungrouped")));
    }

    #[test]
    fn a_structured_config_gets_its_inputs() {
        let config = json!({"k": [{"get_input": "a"}, {"get_input": "b"}, {"get_input": "a", "x": 1}]});
        let mut job = job(json!({"config": config}), json!({"a": {"get_input": "a"}}));
        job.input_key = Some("get_input".to_owned());
        let expected = json!({"k": [{"get_input": "a"}, null, {"get_input": "a", "x": 1}]});
        assert_eq!(derive(&job).unwrap()["config"], expected);
        job.strict = true;
        assert!(derive(&job).unwrap_err().to_string().contains("\"b\""));
    }

    #[test]
    fn a_component_names_its_own_actions() {
        let mut job =
            job(json!({"group": "component", "config": {"configs": [{"actions": ["DELETE"]}]}}), json!({}));
        job.actions = vec![json!("CREATE")];
        assert!(job.runs_for(RunAction::Delete) && !job.runs_for(RunAction::Create));
    }

    #[test]
    fn only_a_marked_input_replaces() {
        let with = |a, b| {
            job(json!({"inputs": [{"name": "a", "replace_on_change": true}]}), json!({"a": a, "b": b}))
        };
        let earlier = with(1, 1).input_fingerprints();
        assert!(with(2, 1).replaces(&earlier) && !with(1, 2).replaces(&earlier));
    }

    fn structured(config: Value, value: Value) -> Job {
        let plain = job(json!({"config": config}), json!({"a": value}));
        Job { input_key: Some("get_input".to_owned()), actions: vec![json!("CREATE")], ..plain }
    }

    #[test]
    fn an_input_counts_as_often_as_it_is_named() {
        let named = |times: usize| {
            structured(vec![json!({"get_input": "a"}); times].into(), "x".repeat(100_000).into())
        };
        assert_eq!(named(8).check_fits_mailbox(), Ok(()));
        assert!(matches!(named(9).check_fits_mailbox(), Err(JobError::ExceedsMailbox(_))));
        assert!(derive(&named(9)).is_ok());
        assert_eq!(derive(&named(100_000)), Err(JobError::TooLarge));
        assert_eq!(Job { actions: Vec::new(), ..named(9) }.check_fits_mailbox(), Ok(()));
    }

    #[test]
    fn a_deep_input_in_a_deep_config_is_refused() {
        let deep = |value: Value| (0..70).fold(value, |inner, _| json!([inner]));
        assert_eq!(
            derive(&structured(deep(json!({"get_input": "a"})), deep(json!(1)))),
            Err(JobError::TooDeep)
        );
    }
}
