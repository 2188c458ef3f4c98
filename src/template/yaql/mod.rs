//! YAQL, as the `yaql` function uses it.

use serde_json::Value;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A parsed expression.
#[derive(Clone, Debug)]
pub struct Expression {}

impl Expression {
    pub fn parse(_text: &str) -> Result<Self, Error> {
        Ok(Self {})
    }

    /// Evaluates with `$.data` bound to `data`. Work and memory are bounded.
    pub fn evaluate(&self, _data: &Value) -> Result<Value, Error> {
        Err(Error("YAQL is not implemented".into()))
    }
}
