//! Sets.

use std::collections::HashSet;

use super::{Table, lists};
use crate::template::yaql::Result;
use crate::template::yaql::budget::{Budget, STEP};
use crate::template::yaql::val::Val;

pub const TABLE: Table = &[
    ("set(any*)", |c| c.budget.set(lists::spread(c)?)),
    (".toSet(collection)", |c| c.budget.set(c.items(0)?.to_vec())),
    (".union(set, right: set)", |c| c.budget.set([c.items(0)?, c.items(1)?].concat())),
    (".intersect(set, right: set)", |c| c.budget.set(sift(c.items(0)?, c.items(1)?, true, c.budget)?)),
    (".difference(set, right: set)", |c| c.budget.set(sift(c.items(0)?, c.items(1)?, false, c.budget)?)),
    (".symmetricDifference(set, right: set)", |c| {
        let (left, right) = (c.items(0)?, c.items(1)?);
        c.budget.set([sift(left, right, false, c.budget)?, sift(right, left, false, c.budget)?].concat())
    }),
    (".add(set, any*)", |c| c.budget.set([c.items(0)?, &c.rest].concat())),
    (".remove(set, any*)", |c| c.budget.set(sift(c.items(0)?, &c.rest, false, c.budget)?)),
];

/// The `items` that are in `others`, or those that are not.
pub fn sift(items: &[Val], others: &[Val], inside: bool, budget: &Budget) -> Result<Vec<Val>> {
    budget.spend(STEP * (items.len() + others.len()))?;
    let others = others.iter().map(|other| budget.key(other)).collect::<Result<HashSet<_>>>()?;
    let mut kept = Vec::new();
    for item in items {
        if others.contains(&budget.key(item)?) == inside {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}
