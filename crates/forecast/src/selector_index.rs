//! Finds the selectors that pick an object without trying each one.

use std::collections::{BTreeSet, HashMap};

use crate::labels::{Labels, Operator, Requirement, Selector};

/// Each selector is filed under the label that the fewest others ask for. Its first label would not do: every chart
/// that Helm installs may share `app.kubernetes.io/component=server`.
pub struct SelectorIndex<'a, T> {
    /// `None` holds the selectors that apply in every namespace.
    namespaces: HashMap<Option<&'a str>, Shelves<'a>>,
    entries: Vec<(&'a Selector, T)>,
}

/// Positions in `entries`.
#[derive(Default)]
struct Shelves<'a> {
    /// The selectors that need no label, as they are empty or only exclude.
    unlabelled: Vec<usize>,
    by_key: HashMap<&'a str, KeyShelves<'a>>,
}

#[derive(Default)]
struct KeyShelves<'a> {
    any_value: Shelf,
    by_value: HashMap<&'a str, Shelf>,
}

#[derive(Default)]
struct Shelf {
    /// How many selectors could be filed here.
    askers: usize,
    entries: Vec<usize>,
}

impl<'a> Shelves<'a> {
    /// Visits the shelves of which an object must be on one to meet the requirement.
    fn visit(&mut self, requirement: &'a Requirement, mut visit: impl FnMut(&mut Shelf)) {
        let shelves = self.by_key.entry(&requirement.key).or_default();
        match (requirement.operator, &requirement.values[..]) {
            (Operator::In, [value]) => visit(shelves.by_value.entry(value).or_default()),
            (Operator::In, values) => {
                let distinct: BTreeSet<&str> = values.iter().map(|value| &**value).collect();
                distinct.into_iter().for_each(|value| visit(shelves.by_value.entry(value).or_default()));
            }
            _ => visit(&mut shelves.any_value),
        }
    }

    fn file(&mut self, selector: &'a Selector, entry: usize) {
        let rarest = needed(selector).min_by_key(|requirement| {
            let mut askers = 0;
            self.visit(requirement, |shelf| askers += shelf.askers);
            askers
        });
        match rarest {
            Some(requirement) => self.visit(requirement, |shelf| shelf.entries.push(entry)),
            None => self.unlabelled.push(entry),
        }
    }

    fn candidates(&self, labels: &Labels) -> impl Iterator<Item = usize> {
        let keys = labels.iter().filter_map(|(key, value)| Some((self.by_key.get(key)?, value)));
        let shelves =
            keys.flat_map(|(shelves, value)| shelves.by_value.get(value).into_iter().chain([&shelves.any_value]));
        shelves.flat_map(|shelf| &shelf.entries).chain(&self.unlabelled).copied()
    }
}

/// The requirements that only an object with their key can meet.
fn needed(selector: &Selector) -> impl Iterator<Item = &Requirement> {
    selector.0.iter().filter(|requirement| !requirement.accepts(None))
}

impl<'a, T> SelectorIndex<'a, T> {
    /// Takes each selector with its namespace, or `None` for all of them, and with what it stands for.
    pub fn new(selectors: impl IntoIterator<Item = (Option<&'a str>, &'a Selector, T)>) -> Self {
        let mut namespaces = HashMap::<_, Shelves>::new();
        let (mut entries, mut homes) = (Vec::new(), Vec::new());
        for (namespace, selector, item) in selectors {
            let shelves = namespaces.entry(namespace).or_default();
            needed(selector).for_each(|requirement| shelves.visit(requirement, |shelf| shelf.askers += 1));
            entries.push((selector, item));
            homes.push(namespace);
        }
        for (entry, ((selector, _), namespace)) in entries.iter().zip(homes).enumerate() {
            namespaces.entry(namespace).or_default().file(selector, entry);
        }
        Self { namespaces, entries }
    }

    /// What each selector that picks this object stands for.
    pub fn matching<'b>(&'b self, namespace: &'b str, labels: &'b Labels) -> impl Iterator<Item = &'b T> {
        let namespaces: &HashMap<Option<&str>, Shelves> = &self.namespaces;
        let shelves = [Some(namespace), None].into_iter().filter_map(|namespace| namespaces.get(&namespace));
        let candidates = shelves.flat_map(|shelves| shelves.candidates(labels)).map(|entry| &self.entries[entry]);
        candidates.filter(|(selector, _)| selector.matches(labels)).map(|(_, item)| item)
    }
}
