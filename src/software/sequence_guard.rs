//! Keeps os-collect-config from running only a part of a sequence.
//!
//! It runs the first step that lists the action, ignores the others, and reports success. The operator cannot tell it from
//! an agent of Hotplate's that has not reported a version, so a step of its own decides that on the server.

use serde_json::json;

use crate::template::Value;

/// Every version of Hotplate's agent ends `heat_outputs_path` in this way, where Heat's hook ends it in the run's id.
const SCRIPT: &str = r#"#!/bin/sh
case $heat_outputs_path in */output) exit 0;; esac
echo "A Hotplate::Config::Sequence needs Heat::InstallConfigAgent or ssh. os-collect-config would run only its first step." >&2
exit 1
"#;

/// Puts that step before the others, if the run has several.
pub fn guard(entry: &mut Value) {
    let inputs = entry["inputs"].as_array().into_iter().flatten();
    let action = inputs.rev().find(|it| it["name"] == "deploy_action").map(|it| it["value"].clone());
    if entry["group"] == "component"
        && let Some(action) = action
        && let Some(steps) = entry.pointer_mut("/config/configs").and_then(Value::as_array_mut)
        && steps.iter().filter(|it| it["actions"].as_array().is_some_and(|all| all.contains(&action))).count()
            > 1
    {
        steps.insert(0, json!({"actions": [action], "tool": "script", "config": SCRIPT}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_action_with_several_steps_is_guarded() {
        let steps = |action: &str| {
            let configs = json!([{"actions": ["CREATE", "DELETE"]}, {"actions": ["CREATE"]}]);
            let inputs = json!([{"name": "deploy_action", "value": action}]);
            let mut entry = json!({"group": "component", "config": {"configs": configs}, "inputs": inputs});
            guard(&mut entry);
            entry["config"]["configs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["config"] == SCRIPT)
                .collect::<Vec<_>>()
        };
        assert_eq!(steps("CREATE"), [true, false, false]);
        assert_eq!(steps("DELETE"), [false, false]);
    }
}
