//! The `resource_registry`: what a type name stands for.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::composites::Builtin;
use super::diagnostic::closest;
use super::document::Template;
use super::file_tree::FileTree;
use super::paths::{self, is_template_name};
use super::yaml::{Data, Pair, Yaml};
use super::{Definition, Diagnostic, Findings, Place, Restrictions, Types};

const HOOKS: [&str; 6] =
    ["pre-create", "pre-update", "pre-delete", "post-create", "post-update", "post-delete"];

#[derive(Clone, Debug)]
struct Mapping {
    to: String,
    place: Place,
}

/// One level of the registry: the top, its `resources`, one resource in there, and so on.
#[derive(Clone, Debug, Default)]
pub struct TypeMap {
    types: BTreeMap<Arc<str>, Mapping>,
    below: BTreeMap<Arc<str>, Arc<TypeMap>>,
    restrictions: Restrictions,
}

impl TypeMap {
    pub fn parse(registry: &Yaml, file: &Arc<str>, findings: &mut Findings) -> Self {
        Self::parse_under(registry, None, file, findings)
    }

    fn parse_under(level: &Yaml, base: Option<&str>, file: &Arc<str>, findings: &mut Findings) -> Self {
        let base = level.get("base_url").and_then(Yaml::as_str).or(base);
        let mut table = Self::default();
        for pair @ Pair { key, at, value } in level.pairs() {
            let place = at.within(file);
            match (&**key, &value.data) {
                ("base_url", _) => {}
                (_, Data::Null) => findings.warn(place.fault("an empty mapping has no effect")),
                ("hooks", _) => {
                    if findings.keep(choices(pair, &HOOKS, file)).is_some_and(|hooks| !hooks.is_empty()) {
                        let hint = "take `hooks` out, and set `approval: Always` to stop before each change";
                        findings.error(place.fault("Hotplate cannot stop at a hook").with_hint(hint));
                    }
                }
                ("restricted_actions", _) => {
                    let actions =
                        findings.keep(choices(pair, &["update", "replace"], file)).unwrap_or_default();
                    table.restrictions = Restrictions {
                        update: actions.contains(&"update"),
                        replace: actions.contains(&"replace"),
                    };
                }
                (_, Data::Map(_)) => {
                    table.below.insert(key.clone(), Arc::new(Self::parse_under(value, base, file, findings)));
                }
                (_, Data::Text(to))
                    if is_template_name(key) || (key.ends_with('*') && is_template_name(to)) =>
                {
                    let message =
                        "this has no effect: a file name cannot be mapped, nor a wildcard to a file";
                    findings.warn(place.fault(message));
                }
                (_, Data::Text(to)) => {
                    let to = match base.filter(|_| is_template_name(to)) {
                        Some(base) => paths::resolve(&format!("{}/", base.trim_end_matches('/')), to),
                        None => to.to_string(),
                    };
                    table.types.insert(key.clone(), Mapping { to, place: value.at.within(file) });
                }
                _ => findings.error(place.fault(format!("`{key}` must map to a type or a template"))),
            }
        }
        table
    }

    /// The keys of a later environment replace those of an earlier one, `resources` as a whole.
    pub fn merge(&mut self, later: Self) {
        self.types.extend(later.types);
        self.below.extend(later.below);
    }

    pub fn files(&self) -> Vec<String> {
        let own = self
            .types
            .values()
            .filter(|mapping| is_template_name(&mapping.to))
            .map(|mapping| paths::resolve(&mapping.place.file, &mapping.to));
        own.chain(self.below.values().flat_map(|table| table.files())).collect()
    }
}

fn choices<'a>(pair: &'a Pair, allowed: &[&str], file: &Arc<str>) -> Result<Vec<&'a str>, Diagnostic> {
    let items = pair.value.as_list().unwrap_or(std::slice::from_ref(&pair.value));
    let choice = |item: &'a Yaml| {
        item.as_str().filter(|text| allowed.contains(text)).ok_or_else(|| {
            item.at.within(file).fault(format!("`{}` takes only {}", pair.key, allowed.join(", ")))
        })
    };
    items.iter().map(choice).collect()
}

/// What a resource is, once the registry has been applied.
#[derive(Clone)]
pub enum Resolved {
    Plain(&'static dyn Definition),
    Builtin(Builtin),
    Provider {
        template: Arc<Template>,
        /// The key that led to it, which does not apply inside it.
        via: Option<Arc<str>>,
        /// It ships with Hotplate.
        library: bool,
    },
}

impl Resolved {
    /// Whether it stands in for another type, so that its properties are neither evaluated nor checked.
    pub fn is_placeholder(&self) -> bool {
        matches!(self, Self::Plain(definition) if definition.schema().name == "OS::Heat::None")
    }
}

/// The registry as one template or group sees it.
#[derive(Clone)]
pub struct Mappings {
    top: Arc<TypeMap>,
    /// The entries for single resources, by name or pattern.
    resources: Arc<TypeMap>,
    used_keys: Vec<Arc<str>>,
}

pub struct Lookup<'a> {
    pub files: &'a FileTree,
    pub types: &'static dyn Types,
    pub resource: &'a str,
    pub place: &'a Place,
}

impl Mappings {
    pub fn new(top: TypeMap) -> Self {
        let resources = top.below.get("resources").cloned().unwrap_or_default();
        Self { top: Arc::new(top), resources, used_keys: Vec::new() }
    }

    fn matching(&self, resource: &str) -> impl Iterator<Item = &Arc<TypeMap>> {
        let patterns = self.resources.below.iter().filter(move |(pattern, _)| glob(pattern, resource));
        patterns.map(|(_, table)| table)
    }

    /// The work of resolving the type of one resource, in the bytes that the limits count.
    pub fn lookup_work(&self, resource: &str) -> usize {
        let patterns: usize = self.resources.below.keys().map(|pattern| pattern.len()).sum();
        self.top.types.len() * 4 + patterns.saturating_mul(resource.len() + 1)
    }

    /// The registry for the members of `resource`.
    pub fn inside(&self, resource: &str, via: Option<Arc<str>>) -> Self {
        let mut resources = TypeMap::default();
        for table in self.matching(resource).chain(self.resources.below.get(resource)) {
            resources.below.extend(table.below.clone());
        }
        let used_keys = self.used_keys.iter().cloned().chain(via).collect();
        Self { top: self.top.clone(), resources: Arc::new(resources), used_keys }
    }

    pub fn restrictions(&self, resource: &str) -> Restrictions {
        self.matching(resource).fold(Restrictions::default(), |all, table| Restrictions {
            update: all.update || table.restrictions.update,
            replace: all.replace || table.restrictions.replace,
        })
    }

    pub fn resolve(&self, type_name: &str, lookup: &Lookup<'_>) -> Result<Resolved, Diagnostic> {
        if is_template_name(type_name) {
            let template = lookup.files.template(type_name, lookup.place)?;
            return Ok(Resolved::Provider { template, via: None, library: false });
        }
        self.follow(type_name, None, lookup, &mut Vec::new())?.map_err(|why| {
            let mapped = self.top.types.keys().map(|name| &**name);
            match closest(type_name, mapped.chain(Builtin::schemas().map(|schema| schema.name))) {
                Some(name) if name != type_name => lookup
                    .place
                    .fault(format!("unknown resource type `{type_name}`"))
                    .with_hint(format!("did you mean `{name}`?")),
                _ if type_name.ends_with(".yml") || type_name.ends_with(".json") => {
                    lookup.place.fault(why).with_hint("a template's name must end in .yaml or .template")
                }
                _ => lookup.place.fault(why),
            }
        })
    }

    /// What a mapped type would be without the mapping that applies to the resource.
    pub fn replaced(&self, type_name: &str, lookup: &Lookup<'_>) -> Result<Option<Resolved>, Diagnostic> {
        match self.resources.below.get(lookup.resource).and_then(|table| table.types.get(type_name)) {
            Some(own) => Ok(self.follow(type_name, None, lookup, &mut vec![&own.place])?.ok()),
            None => Ok(Builtin::named(type_name)
                .map(Resolved::Builtin)
                .or_else(|| lookup.types.definition(type_name).ok().map(Resolved::Plain))),
        }
    }

    /// Tries the resource's own mapping, then the others in the order of their keys, then the built-in
    /// types. The inner error says why the name leads nowhere. No mapping is `tried` twice.
    fn follow<'a>(
        &'a self,
        name: &str,
        via: Option<&Arc<str>>,
        lookup: &Lookup<'_>,
        tried: &mut Vec<&'a Place>,
    ) -> Result<Result<Resolved, String>, Diagnostic> {
        let own = self.resources.below.get(lookup.resource).and_then(|table| table.types.get(name));
        let general = self.top.types.iter().filter(|(key, mapping)| {
            let wild = key.strip_suffix('*').is_some_and(|stem| name.starts_with(stem) && name != mapping.to);
            // A server that has a library type of its own does not also get the one mapped for all.
            let is_library = |name: &str| lookup.types.library(name).is_some();
            let doubled = || is_library(&lookup.place.file) && is_library(&mapping.to);
            (wild || ***key == *name) && !self.used_keys.contains(key) && !doubled()
        });
        let mut dead_end = None;
        for (key, mapping) in own.map(|own| (None, own)).into_iter().chain(general.map(|(k, m)| (Some(k), m)))
        {
            if tried.contains(&&mapping.place) || tried.len() > super::limits::NESTING {
                continue;
            }
            tried.push(&mapping.place);
            if is_template_name(&mapping.to) {
                let template = lookup.files.template(&mapping.to, &mapping.place)?;
                return Ok(Ok(Resolved::Provider { template, via: key.cloned(), library: false }));
            }
            let tail = key.and_then(|key| name.strip_prefix(key.strip_suffix('*')?));
            let next = match mapping.to.strip_suffix('*').zip(tail) {
                Some((stem, tail)) => format!("{stem}{tail}"),
                None => mapping.to.clone(),
            };
            match self.follow(&next, key, lookup, tried)? {
                Ok(target) => return Ok(Ok(target)),
                Err(why) => {
                    dead_end = dead_end.or(Some(format!("{} maps `{name}`, but {why}", mapping.place)))
                }
            }
        }
        if name == "OS::Heat::ScaledResource" && dead_end.is_none() {
            return self.follow("AWS::EC2::Instance", via, lookup, tried);
        }
        if let Some(builtin) = Builtin::named(name) {
            return Ok(Ok(Resolved::Builtin(builtin)));
        }
        if let Some(text) = lookup.types.library(name) {
            let template = lookup.files.parsed(name, text.as_bytes(), false)?;
            return Ok(Ok(Resolved::Provider { template, via: via.cloned(), library: true }));
        }
        if let Some(tail) = name.strip_prefix("OS::Quantum") {
            return self.follow(&format!("OS::Neutron{tail}"), via, lookup, tried);
        }
        if let Some(tail) = name.strip_prefix("OS::Ceilometer::Gnocchi") {
            return self.follow(&format!("OS::Aodh::Gnocchi{tail}"), via, lookup, tried);
        }
        Ok(lookup.types.definition(name).map(Resolved::Plain).map_err(|why| dead_end.unwrap_or(why)))
    }
}

/// Matches a name against a shell pattern with `*`, `?` and `[…]`.
fn glob(pattern: &str, name: &str) -> bool {
    let (pattern, name): (Vec<char>, Vec<char>) = (pattern.chars().collect(), name.chars().collect());
    // Which beginnings of the name the pattern so far can match, by their length.
    let mut reached: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    let mut rest = pattern.as_slice();
    while let [first, tail @ ..] = rest {
        let close = tail.iter().skip(1).position(|c| *c == ']').filter(|_| *first == '[').map(|at| at + 1);
        let fits = |c: char| match close.map(|close| &tail[..close]) {
            Some(['!', class @ ..]) => !in_class(class, c),
            Some(class) => in_class(class, c),
            None => *first == '?' || *first == c,
        };
        reached = match reached.iter().position(|reached| *reached) {
            None => return false,
            Some(shortest) if *first == '*' => (0..=name.len()).map(|length| length >= shortest).collect(),
            Some(_) => {
                [false].into_iter().chain(name.iter().zip(reached).map(|(c, was)| was && fits(*c))).collect()
            }
        };
        rest = &tail[close.map_or(0, |close| close + 1)..];
    }
    reached.last() == Some(&true)
}

fn in_class(mut class: &[char], wanted: char) -> bool {
    loop {
        class = match class {
            [low, '-', high, ..] if (*low..=*high).contains(&wanted) => return true,
            [_, '-', _, rest @ ..] => rest,
            [single, ..] if *single == wanted => return true,
            [_, rest @ ..] => rest,
            [] => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn patterns_match_as_in_a_shell() {
        let cases = [("*_server", "db_server", true), ("w?b[0-3]", "web2", true), ("w[!e]*", "web", false)];
        for (pattern, name, wanted) in cases {
            assert_eq!(super::glob(pattern, name), wanted, "{pattern}");
        }
    }
}
