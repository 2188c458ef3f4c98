//! Walks the tree.

use std::rc::Rc;

use super::budget::{Budget, within_depth};
use super::library::time;
use super::parser::{Argument, Node, Tree};
use super::val::{Kind, Val};
use super::{Error, Result, fail, operators, signature};

/// The variables and the functions made by `def` that an expression sees.
#[derive(Clone, Default)]
pub struct Scope(Option<Rc<Frame>>);

struct Frame {
    parent: Scope,
    variables: Vec<(String, Val)>,
    function: Option<(String, Tree)>,
    depth: usize,
}

impl Scope {
    pub fn depth(&self) -> usize {
        self.0.as_ref().map_or(0, |frame| frame.depth)
    }

    pub fn with(&self, variables: Vec<(String, Val)>, function: Option<(String, Tree)>) -> Self {
        let depth =
            variables.iter().map(|(_, value)| value.extent().depth).fold(self.depth(), usize::max) + 1;
        Self(Some(Rc::new(Frame { parent: self.clone(), variables, function, depth })))
    }

    /// Binds `$1` (which is also `$`), `$2` and so on.
    pub fn with_arguments(&self, values: impl IntoIterator<Item = Val>) -> Self {
        self.with((1_usize..).map(|number| number.to_string()).zip(values).collect(), None)
    }

    pub fn into_value(self) -> Result<Val> {
        within_depth(self.depth()).map(|()| Val::Scope(self))
    }

    fn outwards(&self) -> impl Iterator<Item = (&Self, &Frame)> {
        let scopes = std::iter::successors(Some(self), |scope| scope.0.as_ref().map(|frame| &frame.parent));
        scopes.filter_map(|scope| Some((scope, scope.0.as_deref()?)))
    }

    /// As in YAQL, a variable that was never set is null.
    fn variable(&self, name: &str, budget: &Budget) -> Result<Val> {
        let name = if name.is_empty() { "1" } else { name };
        for (_, frame) in self.outwards() {
            budget.spend(8 * frame.variables.len())?;
            if let Some((_, value)) = frame.variables.iter().rfind(|(known, _)| known == name) {
                return Ok(value.clone());
            }
        }
        Ok(Val::Null)
    }

    fn function(&self, name: &str) -> Option<(&Self, &Tree)> {
        self.outwards().find_map(|(scope, frame)| {
            frame.function.as_ref().filter(|(known, _)| known == name).map(|(_, body)| (scope, body))
        })
    }
}

pub fn eval(tree: &Tree, scope: &Scope, budget: &Budget) -> Result<Val> {
    budget.descend(|| match &**tree {
        Node::Null => Ok(Val::Null),
        Node::Bool(flag) => Ok(Val::Bool(*flag)),
        Node::Int(number) => Ok(Val::Int(*number)),
        Node::Float(number) => Ok(Val::Float(*number)),
        Node::Text(text) | Node::Word(text) => budget.text(text),
        Node::Variable(name) => scope.variable(name, budget),
        Node::List(items) => budget.list(plain(items, scope, budget)?),
        Node::Map(entries) => budget.dict(rules(entries, scope, budget)?),
        Node::Index(target, keys) => {
            index(&eval(target, scope, budget)?, &plain(keys, scope, budget)?, budget)
        }
        Node::Call(name, arguments) => match scope.function(name) {
            Some((home, body)) => eval(body, &home.with(bindings(arguments, scope, budget)?, None), budget),
            None => signature::call(name, None, arguments, scope, budget),
        },
        Node::Unary(name, operand) => operators::unary(name, &eval(operand, scope, budget)?),
        Node::Binary(name, left, right) => binary(name, eval(left, scope, budget)?, right, scope, budget),
    })
}

fn binary(name: &str, left: Val, right: &Tree, scope: &Scope, budget: &Budget) -> Result<Val> {
    match (name, &left, &**right) {
        ("and" | "or", ..) if left.is_true() == (name == "or") => Ok(left),
        ("and" | "or", ..) => eval(right, scope, budget),
        ("->", Val::Scope(inner), _) => eval(right, inner, budget),
        ("->", ..) => fail("the left of `->` must be let(), with(), def() or unpack()"),
        ("?.", Val::Null, _) => Ok(Val::Null),
        ("." | "?.", _, Node::Word(key)) => member(&left, key, budget),
        ("." | "?.", _, Node::Call(method, arguments)) => {
            signature::call(method, Some(left), arguments, scope, budget)
        }
        ("." | "?.", ..) => fail("a name or a method must follow `.`; use [] for any other key"),
        _ => operators::binary(name, &left, &eval(right, scope, budget)?, budget),
    }
}

fn member(target: &Val, key: &str, budget: &Budget) -> Result<Val> {
    let found = match target {
        Val::Dict(dict) => dict.get(&key.into(), budget)?,
        Val::Seq(seq) => Some(budget.stream(seq.iter().map(|item| member(&item?, key, budget)))?),
        other => time::property(other, key),
    };
    found.ok_or_else(|| Error(format!("the {} has no key `{key}`", target.type_name())))
}

fn index(target: &Val, keys: &[Val], budget: &Budget) -> Result<Val> {
    match (target, keys) {
        (Val::Dict(dict), [key]) => {
            dict.get(key, budget)?.ok_or_else(|| Error("the dictionary lacks the key in []".into()))
        }
        (Val::Dict(dict), [key, default]) => Ok(dict.get(key, budget)?.unwrap_or_else(|| default.clone())),
        (Val::Seq(seq), [key]) if seq.kind == Kind::List => {
            let at =
                key.as_int().ok_or_else(|| Error(format!("a {} is no index of a list", key.type_name())))?;
            let from_start = if at < 0 { at + seq.items.len() as i64 } else { at };
            let item = usize::try_from(from_start).ok().and_then(|at| seq.items.get(at));
            item.cloned().ok_or_else(|| Error(format!("the index is outside a list of {}", seq.items.len())))
        }
        (Val::Seq(_), [_]) => fail(format!("a {} has no index; call toList() first", target.type_name())),
        _ => fail(format!("[] with {} keys does not apply to a {}", keys.len(), target.type_name())),
    }
}

pub fn plain(arguments: &[Argument], scope: &Scope, budget: &Budget) -> Result<Vec<Val>> {
    let value = |argument: &Argument| match argument {
        Argument::Plain(tree) => eval(tree, scope, budget),
        _ => fail("expected values separated by commas"),
    };
    arguments.iter().map(value).collect()
}

pub fn rules(arguments: &[Argument], scope: &Scope, budget: &Budget) -> Result<Vec<(Val, Val)>> {
    let entry = |argument: &Argument| match argument {
        Argument::Rule(key, value) => Ok((eval(key, scope, budget)?, eval(value, scope, budget)?)),
        _ => fail("expected `key => value`"),
    };
    arguments.iter().map(entry).collect()
}

/// Arguments as variables: by name where they have one, else by number.
pub fn bindings(arguments: &[Argument], scope: &Scope, budget: &Budget) -> Result<Vec<(String, Val)>> {
    let binding = |(argument, number): (&Argument, usize)| match argument {
        Argument::Plain(tree) => Ok((number.to_string(), eval(tree, scope, budget)?)),
        Argument::Rule(name, tree) if let Node::Word(name) = &**name => {
            budget.spend(name.len())?;
            Ok((name.clone(), eval(tree, scope, budget)?))
        }
        _ => fail("expected a value or `name => value`"),
    };
    arguments.iter().zip(1..).map(binding).collect()
}
