//! Order, approval, renames, drift and failure.

use super::*;

#[tokio::test]
async fn a_replacement_is_made_before_and_the_old_one_deleted_after_its_users_move() {
    let mut bench = Bench::new(Approval::Destructive);
    let pair = |fixed| json!({"net": thing(json!({"fixed": fixed})), "port": thing(json!({"uses": [{"get_resource": "net"}]}))});
    bench.apply(&pair("1")).await.unwrap();
    assert_eq!(bench.writes(), ["create net", "create port"]);
    bench.apply(&pair("2")).await.unwrap();
    assert_eq!(bench.steps(), ["Replace net", "Update port"]);
    assert_eq!(bench.writes(), ["create net", "update port", "delete net"]);
    bench.destroy().await.unwrap();
    assert_eq!(bench.writes(), ["delete port", "delete net"]);
}

#[tokio::test]
async fn an_approval_fits_one_plan_once() {
    let mut bench = Bench::new(Approval::Destructive);
    let with = |fixed| json!({"data": disk(json!({"fixed": fixed})), "other": thing(json!({"soft": fixed}))});
    bench.apply(&with("1")).await.unwrap();
    bench.writes();
    assert_eq!(bench.apply(&with("2")).await, Ok(Verdict::Held));
    bench.approved = bench.plan().id.clone();
    assert_eq!((bench.apply(&with("3")).await, bench.writes()), (Ok(Verdict::Held), vec![]));
    assert_eq!(bench.apply(&with("2")).await, Ok(Verdict::Applied));
    let first = bench.approved.clone();
    bench.apply(&with("1")).await.unwrap();
    bench.approved = bench.plan().id.clone();
    assert_eq!(bench.apply(&with("1")).await, Ok(Verdict::Applied));
    bench.approved = first;
    assert_eq!(bench.apply(&with("2")).await, Ok(Verdict::Held));
}

#[tokio::test]
async fn a_replacement_that_only_the_apply_shows_stops_for_approval() {
    let mut bench = Bench::new(Approval::Destructive);
    let with = |soft| json!({"a": thing(json!({"soft": soft})), "data": disk(json!({"fixed": {"get_attr": ["a", "soft"]}}))});
    bench.apply(&with("1")).await.unwrap();
    bench.writes();
    assert_eq!(
        (bench.apply(&with("2")).await, bench.writes()),
        (Ok(Verdict::Held), vec!["update a".to_owned()])
    );
    bench.approved = bench.plan().id.clone();
    assert_eq!(bench.apply(&with("2")).await, Ok(Verdict::Applied));
    assert_eq!(bench.writes(), ["create data", "delete data"]);
}

#[tokio::test]
async fn shrinking_a_group_is_not_held_but_dropping_it_or_making_a_disk_a_group_is() {
    let mut bench = Bench::new(Approval::Destructive);
    bench.apply(&json!({"g": group(2, disk(json!({}))), "d": disk(json!({}))})).await.unwrap();
    let smaller = group(1, disk(json!({})));
    assert_eq!(bench.apply(&json!({"g": smaller, "d": disk(json!({}))})).await, Ok(Verdict::Applied));
    assert_eq!(bench.apply(&json!({"d": disk(json!({}))})).await, Ok(Verdict::Held));
    assert_eq!(bench.apply(&json!({"g": smaller, "d": smaller})).await, Ok(Verdict::Held));
    assert_eq!(bench.ids().len(), 2);
}

#[tokio::test]
async fn a_rename_touches_nothing_and_a_mistyped_one_is_refused() {
    let mut bench = Bench::new(Approval::Destructive);
    bench.apply(&json!({"old": disk(json!({})), "g": group(1, disk(json!({})))})).await.unwrap();
    bench.writes();
    let renamed = json!({"new": disk(json!({})), "h": group(1, disk(json!({})))});
    bench.renames = [("old".into(), "nwe".into())].into();
    assert_eq!(bench.apply(&renamed).await.unwrap_err().reason, Reason::InvalidTemplate);
    bench.renames = [("old".into(), "new".into()), ("g".into(), "h".into())].into();
    assert_eq!((bench.apply(&renamed).await, bench.writes()), (Ok(Verdict::Applied), vec![]));
    assert_eq!(bench.steps(), ["Move new", "Move h"]);
}

#[tokio::test]
async fn drift_is_repaired_while_a_vanished_disk_waits() {
    let mut bench = Bench::new(Approval::Destructive);
    let resources = json!({"a": thing(json!({"soft": "1"})), "data": disk(json!({}))});
    bench.apply(&resources).await.unwrap();
    bench.writes();
    bench
        .world
        .0
        .lock()
        .items
        .retain(|_, item| item.properties.get_mut("soft").map(|soft| *soft = "2".into()).is_some());
    assert_eq!(
        (bench.apply(&resources).await, bench.writes()),
        (Ok(Verdict::Held), vec!["update a".to_owned()])
    );
    bench.approved = bench.plan().id.clone();
    assert_eq!(
        (bench.apply(&resources).await, bench.writes()),
        (Ok(Verdict::Applied), vec!["delete data".to_owned(), "create data".to_owned()])
    );
}

#[tokio::test]
async fn a_failure_stops_only_what_depends_on_it_and_a_broken_resource_is_not_left() {
    let mut bench = Bench::new(Approval::Never);
    let with = |fixed| json!({"bad": thing(json!({"fixed": fixed})), "after": thing(json!({"uses": [{"get_resource": "bad"}]})), "free": thing(json!({}))});
    assert_eq!(bench.apply(&with("refused")).await.unwrap_err().message, "bad: the cloud says no");
    assert_eq!(bench.writes(), ["create free"]);
    assert_eq!(bench.apply(&with("broken")).await.unwrap_err().message, "bad: no valid host");
    assert_eq!(bench.ids().len(), 1);
    assert_eq!((bench.apply(&with("fine")).await, bench.ids().len()), (Ok(Verdict::Applied), 3));
}

#[tokio::test]
async fn a_retained_resource_outlives_its_stack_and_so_do_the_members_of_a_retained_group() {
    let mut bench = Bench::new(Approval::Destructive);
    let mut resources = json!({"d": disk(json!({})), "g": group(2, disk(json!({}))), "t": thing(json!({}))});
    for name in ["d", "g"] {
        resources[name]["deletion_policy"] = "Retain".into();
    }
    bench.apply(&resources).await.unwrap();
    bench.writes();
    bench.destroy().await.unwrap();
    assert_eq!(bench.writes(), ["delete t"]);
}

#[tokio::test]
async fn a_member_that_changes_its_shape_is_not_a_shrinking() {
    let mut bench = Bench::new(Approval::Destructive);
    bench.apply(&json!({"g": group(2, disk(json!({})))})).await.unwrap();
    assert_eq!(bench.apply(&json!({"g": group(2, group(1, disk(json!({}))))})).await, Ok(Verdict::Held));
}

#[tokio::test]
async fn undoing_a_half_applied_replacement_goes_back_to_the_original() {
    let mut bench = Bench::new(Approval::Never);
    let with =
        |data, user| json!({"data": disk(json!({"fixed": data})), "user": thing(json!({"fixed": user}))});
    bench.apply(&with("A", "fine")).await.unwrap();
    let original = bench.ids();
    assert!(bench.apply(&with("B", "refused")).await.is_err());
    assert_eq!((bench.apply(&with("A", "fine")).await, bench.ids()), (Ok(Verdict::Applied), original));
}

#[tokio::test]
async fn two_resources_cannot_be_moved_to_one_name() {
    let mut bench = Bench::new(Approval::Never);
    bench.apply(&json!({"a": disk(json!({})), "b": disk(json!({}))})).await.unwrap();
    bench.renames = [("a".into(), "c".into()), ("b".into(), "c".into())].into();
    assert!(bench.apply(&json!({"c": disk(json!({}))})).await.unwrap_err().message.contains("two resources"));
}
