//! Holds the schemas to their page in the manual, and to Heat's.

mod heat;
mod page;

use super::Registry;
use crate::template::Schema;
use crate::template::composites::Builtin;

/// Every built-in type's, by name.
fn schemas() -> Vec<&'static Schema> {
    let mut all: Vec<_> =
        Registry::global().iter().map(|kind| kind.schema()).chain(Builtin::schemas()).collect();
    all.sort_by_key(|schema| schema.name);
    all
}
