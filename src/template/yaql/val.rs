//! The values of YAQL, and their way from and to JSON.

use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::Value;

use super::budget::{Budget, STEP, within_depth};
use super::eval::Scope;
use super::library::time::Moment;
use super::{Error, Result, fail, text};

#[derive(Clone)]
pub enum Val {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    Seq(Rc<Seq>),
    Dict(Rc<Dict>),
    Regex(Rc<fancy_regex::Regex>),
    Moment(Moment),
    /// In microseconds.
    Span(i64),
    /// What `let` and its kin hand to `->`.
    Scope(Scope),
}

/// YAQL's collections differ in which functions take them.
#[derive(Clone, PartialEq)]
pub enum Kind {
    List,
    Set,
    /// The result of a query. It has no index, and `list()` spreads it.
    Stream,
    /// The result of `orderBy`, with the lengths of the runs of equal items that `thenBy` may reorder.
    Sorted(Vec<usize>),
    /// The values of a dictionary.
    View,
}

pub struct Seq {
    pub kind: Kind,
    pub items: Vec<Val>,
    /// The failure that a consumer meets when it reads past `items`.
    pub tail: Option<Error>,
    pub extent: Extent,
}

impl Seq {
    pub fn iter(&self) -> impl Iterator<Item = Result<Val>> + Clone + '_ {
        self.items.iter().cloned().map(Ok).chain(self.tail.clone().map(Err))
    }

    pub fn all(&self) -> Result<&[Val]> {
        self.tail.clone().map_or(Ok(&self.items), Err)
    }
}

#[derive(Default)]
pub struct Dict {
    /// By [`Budget::key`], because any value may be a key.
    pub entries: IndexMap<String, (Val, Val)>,
    pub extent: Extent,
}

impl Dict {
    pub fn get(&self, key: &Val, budget: &Budget) -> Result<Option<Val>> {
        Ok(self.entries.get(&budget.key(key)?).map(|(_, value)| value.clone()))
    }

    pub fn pairs(&self) -> impl Iterator<Item = (Val, Val)> + '_ {
        self.entries.values().cloned()
    }
}

/// How big a value is when written out. Parts are shared, so this can be far more than the memory it takes.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub depth: usize,
    pub size: usize,
}

impl Extent {
    pub fn hold(&mut self, part: &Val) {
        let part = part.extent();
        self.depth = self.depth.max(part.depth + 1);
        self.size = self.size.saturating_add(part.size).saturating_add(STEP);
    }
}

impl From<&str> for Val {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Val {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<usize> for Val {
    fn from(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }
}

impl Val {
    pub fn extent(&self) -> Extent {
        match self {
            Self::Text(text) => Extent { depth: 0, size: text.len() },
            Self::Regex(regex) => Extent { depth: 0, size: regex.as_str().len() },
            Self::Seq(seq) => seq.extent,
            Self::Dict(dict) => dict.extent,
            Self::Scope(scope) => Extent { depth: scope.depth(), size: 0 },
            _ => Extent::default(),
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) | Self::Span(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            // A query counts as true before anyone knows whether it finds something.
            Self::Seq(seq) => matches!(seq.kind, Kind::Stream | Kind::Sorted(_)) || !seq.items.is_empty(),
            Self::Dict(dict) => !dict.entries.is_empty(),
            Self::Regex(_) | Self::Moment(_) | Self::Scope(_) => true,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Bool(flag) => Some(i64::from(*flag)),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn of_kind(&self, kind: &Kind) -> Option<&Seq> {
        match self {
            Self::Seq(seq) if seq.kind == *kind => Some(seq),
            _ => None,
        }
    }

    /// Errors name types and never values, which may be secret.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) => "integer",
            Self::Float(_) => "float",
            Self::Text(_) => "string",
            Self::Seq(seq) if seq.kind == Kind::List => "list",
            Self::Seq(seq) if seq.kind == Kind::Set => "set",
            Self::Seq(_) => "query result",
            Self::Dict(_) => "dictionary",
            Self::Regex(_) => "regex",
            Self::Moment(_) => "datetime",
            Self::Span(_) => "timespan",
            Self::Scope(_) => "context",
        }
    }

    pub fn from_json(value: &Value, budget: &Budget, depth: usize) -> Result<Self> {
        within_depth(depth)?;
        let inner = |value| Self::from_json(value, budget, depth + 1);
        match value {
            Value::Null => Ok(Self::Null),
            Value::Bool(flag) => Ok(Self::Bool(*flag)),
            Value::Number(n) => Ok(n.as_i64().map_or(Self::Float(n.as_f64().unwrap_or_default()), Self::Int)),
            Value::String(text) => budget.text(text),
            Value::Array(items) => budget.collect(Kind::List, items.iter().map(inner)),
            Value::Object(map) => {
                let entries = map.iter().map(|(key, value)| Ok((key.as_str().into(), inner(value)?)));
                budget.dict(entries.collect::<Result<Vec<_>>>()?)
            }
        }
    }

    pub fn to_json(&self, budget: &Budget) -> Result<Value> {
        budget.spend(self.extent().size)?;
        self.json()
    }

    fn json(&self) -> Result<Value> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::from(*flag),
            Self::Int(number) => Value::from(*number),
            Self::Float(number) if number.is_finite() => Value::from(*number),
            Self::Float(_) => return fail("the result is not a finite number"),
            Self::Text(text) => Value::from(&**text),
            Self::Seq(seq) => seq.all()?.iter().map(Self::json).collect::<Result<_>>()?,
            Self::Dict(dict) => {
                let entries =
                    dict.entries.values().map(|(key, value)| Ok((text::display(key)?, value.json()?)));
                Value::Object(entries.collect::<Result<_>>()?)
            }
            Self::Moment(_) | Self::Span(_) => Value::from(text::display(self)?),
            Self::Regex(_) | Self::Scope(_) => {
                return fail(format!("a {} cannot be a result", self.type_name()));
            }
        })
    }
}
