//! Routing by the content of a request.

use super::{LISTENERS, POOLS, declare};
use crate::openstack::Service::LoadBalancer;
use crate::resources::rest::{Collection, Compare, Rest, rules};
use crate::template::schema::{boolean, number, string};
use crate::template::{Invalid, Properties, Schema, Value};

const POLICIES: Collection =
    Collection::new(LoadBalancer, &["lbaas", "l7policies"], "l7policy", "l7policies");
const RULES: Collection =
    Collection::new(LoadBalancer, &["lbaas", "l7policies", "*", "rules"], "rule", "rules");

pub(super) fn policy() -> Rest {
    let schema =
        Schema::new("OS::Octavia::L7Policy", "What a listener does with requests that match all its rules.")
            .properties([
                string("name").updatable(),
                string("description").updatable(),
                string("listener").required().custom("octavia.listener"),
                string("action").required().updatable().one_of([
                    "REJECT",
                    "REDIRECT_TO_POOL",
                    "REDIRECT_TO_URL",
                ]),
                string("redirect_pool").updatable().custom("octavia.pool"),
                string("redirect_url").updatable(),
                number("position").updatable().min(1),
            ])
            .attributes(["rules"]);
    declare(schema, POLICIES)
        .refers("listener", LISTENERS, "listener_id")
        .refers("redirect_pool", POOLS, "redirect_pool_id")
        // Octavia clears the target of the old action itself, and renumbers policies as others come and go.
        .reset("redirect_pool", None)
        .reset("redirect_url", None)
        .compare("position", Compare::Never)
        .shifting(&["rules"])
        .quota("l7policy")
        .validate(validate_policy)
}

fn validate_policy(properties: &Properties) -> Result<(), Invalid> {
    let Some(action) = properties.text("action").filter(|_| rules::is_set(properties, "action")) else {
        return Ok(());
    };
    let when = format!("action is {action}");
    for (target, its_action) in [("redirect_pool", "REDIRECT_TO_POOL"), ("redirect_url", "REDIRECT_TO_URL")] {
        rules::needs(properties, target, action == its_action, &when)?;
        rules::forbids(properties, target, action != its_action, &when)?;
    }
    Ok(())
}

pub(super) fn rule() -> Rest {
    let comparisons = ["REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO"];
    let schema = Schema::new("OS::Octavia::L7Rule", "One test on a request.").properties([
        string("l7policy").required().custom("octavia.l7policy"),
        string("type").required().updatable().one_of(["HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE"]),
        string("compare_type").required().updatable().one_of(comparisons),
        string("key").updatable(),
        string("value").required().updatable(),
        boolean("invert").updatable().default(false),
    ]);
    declare(schema, RULES)
        .under("l7policy", POLICIES)
        .reset("key", Some(Value::Null))
        .quota("l7rule")
        .validate(|properties| {
            let keyed = matches!(properties.text("type"), Some("HEADER" | "COOKIE"));
            rules::needs(properties, "key", keyed, "type is HEADER or COOKIE")
        })
}
