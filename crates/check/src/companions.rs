//! Finds a pool's companions in a plan: resources of other types that it refers to, such as its launch template.

use anyhow::{Context, Result};
use poolwright_model::{Json, Value};
use poolwright_pool::{Companion, Family, Link};

use super::input::{Diff, ResourceChange, unusable};
use super::intent::with_unknowns;
use super::parallel::in_parallel;
use super::references::references;
use super::resource::PlannedAction;
use super::secrets::Secrets;

#[derive(Default)]
pub(crate) struct Linked {
    pub companions: Vec<Companion>,
    pub has_secrets: bool,
}

/// A plan's resources of the types that its pools can name.
pub(crate) struct Candidates<'a>(Vec<Candidate<'a>>);

struct Candidate<'a> {
    entry: &'a ResourceChange<'a>,
    /// `type.name`, with which a reference from its own module starts.
    declaration: String,
    prior: Value,
    planned: Value,
    has_secrets: bool,
}

impl<'a> Candidate<'a> {
    fn new(entry: &'a ResourceChange<'a>) -> Result<Self> {
        let diff: Diff = serde_json::from_str(entry.change.get()).map_err(|error| unusable(&error))?;
        Ok(Self {
            entry,
            declaration: format!("{}.{}", entry.type_name, entry.name),
            prior: if PlannedAction::of(&diff).creates_object() { Value::Null } else { Value::from(&diff.before) },
            planned: with_unknowns(&diff.after, &diff.after_unknown),
            has_secrets: !Secrets::in_diff(&[], &diff).is_empty(),
        })
    }

    fn is_read_by(&self, reference: &str) -> bool {
        reference.strip_prefix(&self.declaration).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    /// Whether these references, made by `pool`, are to this very instance.
    fn is_among(&self, references: &[&str], pool: &ResourceChange) -> bool {
        let has = |reference: &str| references.contains(&reference);
        let follows_key = (has("each.key") || has("count.index")) && self.entry.index == pool.index;
        self.entry.module_address == pool.module_address
            && has(&self.declaration)
            && (self.entry.index.is_null()
                || follows_key
                || has(&format!("{}[{}]", self.declaration, self.entry.index)))
    }
}

impl<'a> Candidates<'a> {
    pub(crate) fn new(entries: impl Iterator<Item = &'a ResourceChange<'a>>, families: &[&Family]) -> Result<Self> {
        let links = Vec::from_iter(families.iter().flat_map(|it| &it.companions).flat_map(|it| it.links));
        let entries = Vec::from_iter(entries.filter(|entry| links.iter().any(|it| it.type_name == entry.type_name)));
        let read = in_parallel(&entries, |entry| {
            Candidate::new(entry).with_context(|| format!("in the change to {:?}", entry.address))
        });
        Ok(Self(read.into_iter().collect::<Result<_>>()?))
    }

    /// Finds the resources that `pool` refers to by `links`. `planned` and `expressions` are the pool's own.
    pub(crate) fn linked(
        &self,
        links: &[Link],
        pool: &ResourceChange,
        planned: &Value,
        expressions: Option<&Json>,
    ) -> Linked {
        let mut linked = Linked::default();
        for links in links.chunk_by(|a, b| a.type_name == b.type_name) {
            let known = links.iter().find(|link| texts(planned.at(link.argument)).next().is_some());
            let unknown = links.iter().filter(|link| planned.at(link.argument).has_unknown());
            let mut by_reference = unknown.map(|link| self.by_reference(link, pool, planned, expressions));
            let found = match known {
                Some(link) => self.by_value(link, planned),
                None => by_reference.find(|found| !found.is_empty()).unwrap_or_default(),
            };
            for (Candidate { entry, prior, planned, has_secrets, .. }, is_guessed) in found {
                let (type_name, prior, planned) = (links[0].type_name, prior.clone(), planned.clone());
                linked.companions.push(Companion {
                    type_name,
                    address: entry.address.clone(),
                    prior,
                    planned,
                    is_guessed,
                });
                linked.has_secrets |= has_secrets;
            }
        }
        linked
    }

    fn of_type(&self, link: &Link) -> impl Iterator<Item = &Candidate<'a>> {
        self.0.iter().filter(|it| it.entry.type_name == link.type_name)
    }

    fn by_value(&self, link: &Link, planned: &Value) -> Vec<(&Candidate<'a>, bool)> {
        let is_named = |it: &&Candidate| {
            texts(planned.at(link.argument)).any(|text| it.planned.get(link.attribute).text() == Some(text))
        };
        self.of_type(link).filter(is_named).map(|it| (it, false)).collect()
    }

    /// Finds the candidates by the references of an argument that is unknown until apply. A candidate must have the
    /// linked attribute unknown too. Each comes with whether it is only a guess.
    fn by_reference(
        &self,
        link: &Link,
        pool: &ResourceChange,
        planned: &Value,
        expressions: Option<&Json>,
    ) -> Vec<(&Candidate<'a>, bool)> {
        let new = Vec::from_iter(self.of_type(link).filter(|it| it.planned.get(link.attribute).is_unknown()));
        let expression = link
            .argument
            .split('.')
            .fold(expressions.unwrap_or(&Json::Null), |within, name| &within.get(0).unwrap_or(within)[name]);
        let references = Vec::from_iter(references(expression));
        let named = Vec::from_iter(new.iter().filter(|it| it.is_among(&references, pool)).copied());
        if !named.is_empty() {
            // More candidates than the argument can hold means that a condition chooses, and we cannot tell which.
            if named.len() > planned.at(link.argument).items().len().max(1) {
                return Vec::new();
            }
            // The match is only a guess if there is any other reference, as that may be a condition or an alternative.
            // `count.index` counts as one, as it may be part of a sum.
            let is_theirs =
                |reference: &&str| *reference == "each.key" || named.iter().any(|it| it.is_read_by(reference));
            let is_guessed = !references.iter().all(is_theirs);
            return Vec::from_iter(named.iter().map(|it| (*it, is_guessed)));
        }
        // A plan does not show locals or `dynamic` blocks. If the module creates just one such resource, assume that
        // the pool uses it.
        let is_hidden = |reference: &&str| reference.starts_with("local.") || reference.starts_with("each.value");
        let beside = Vec::from_iter(new.iter().filter(|it| it.entry.module_address == pool.module_address));
        match beside[..] {
            [only] if references.is_empty() || references.iter().any(is_hidden) => vec![(*only, new.len() > 1)],
            _ => Vec::new(),
        }
    }
}

/// The known strings in a single value or in a list.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.text().into_iter().chain(value.strings())
}
