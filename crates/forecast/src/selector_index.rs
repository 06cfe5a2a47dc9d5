//! Finds the selectors that pick an object without trying each one.

use std::collections::{BTreeSet, HashMap};

use crate::labels::{Labels, Operator, Requirement, Selector};

/// Selectors, each indexed by the label that the fewest others require. Its first label would not do: every chart that
/// Helm installs may share `app.kubernetes.io/component=server`.
pub struct SelectorIndex<'a, T> {
    /// `None` holds the selectors that apply in every namespace.
    namespaces: HashMap<Option<&'a str>, Buckets<'a>>,
    entries: Vec<(&'a Selector, T)>,
}

/// One namespace's selectors, as positions in [`SelectorIndex::entries`].
#[derive(Default)]
struct Buckets<'a> {
    /// The selectors that need no label, as they are empty or only exclude.
    unlabelled: Vec<usize>,
    by_key: HashMap<&'a str, KeyBuckets<'a>>,
}

#[derive(Default)]
struct KeyBuckets<'a> {
    any_value: Bucket,
    by_value: HashMap<&'a str, Bucket>,
}

#[derive(Default)]
struct Bucket {
    /// How many selectors require this label, whether or not they are stored here.
    required_by: usize,
    entries: Vec<usize>,
}

impl<'a> Buckets<'a> {
    /// Visits the bucket of each label that would meet the requirement.
    fn visit(&mut self, requirement: &'a Requirement, mut visit: impl FnMut(&mut Bucket)) {
        let buckets = self.by_key.entry(&requirement.key).or_default();
        match (requirement.operator, &requirement.values[..]) {
            (Operator::In, [value]) => visit(buckets.by_value.entry(value).or_default()),
            (Operator::In, values) => {
                let distinct: BTreeSet<&str> = values.iter().map(|value| &**value).collect();
                distinct.into_iter().for_each(|value| visit(buckets.by_value.entry(value).or_default()));
            }
            _ => visit(&mut buckets.any_value),
        }
    }

    fn insert(&mut self, selector: &'a Selector, entry: usize) {
        let rarest = needed(selector).min_by_key(|requirement| {
            let mut required_by = 0;
            self.visit(requirement, |bucket| required_by += bucket.required_by);
            required_by
        });
        match rarest {
            Some(requirement) => self.visit(requirement, |bucket| bucket.entries.push(entry)),
            None => self.unlabelled.push(entry),
        }
    }

    fn candidates(&self, labels: &Labels) -> impl Iterator<Item = usize> {
        let keys = labels.iter().filter_map(|(key, value)| Some((self.by_key.get(key)?, value)));
        let buckets =
            keys.flat_map(|(buckets, value)| buckets.by_value.get(value).into_iter().chain([&buckets.any_value]));
        buckets.flat_map(|bucket| &bucket.entries).chain(&self.unlabelled).copied()
    }
}

/// The requirements that only an object with their key can meet.
fn needed(selector: &Selector) -> impl Iterator<Item = &Requirement> {
    selector.0.iter().filter(|requirement| !requirement.accepts(None))
}

impl<'a, T> SelectorIndex<'a, T> {
    /// Takes each selector with its namespace (`None` for all namespaces) and the item to return for it.
    pub fn new(selectors: impl IntoIterator<Item = (Option<&'a str>, &'a Selector, T)>) -> Self {
        let mut namespaces = HashMap::<_, Buckets>::new();
        let (mut entries, mut entry_namespaces) = (Vec::new(), Vec::new());
        for (namespace, selector, item) in selectors {
            let buckets = namespaces.entry(namespace).or_default();
            needed(selector).for_each(|requirement| buckets.visit(requirement, |bucket| bucket.required_by += 1));
            entries.push((selector, item));
            entry_namespaces.push(namespace);
        }
        for (entry, ((selector, _), namespace)) in entries.iter().zip(entry_namespaces).enumerate() {
            namespaces.entry(namespace).or_default().insert(selector, entry);
        }
        Self { namespaces, entries }
    }

    /// The items of the selectors that match an object with this namespace and these labels.
    pub fn matching<'b>(&'b self, namespace: &'b str, labels: &'b Labels) -> impl Iterator<Item = &'b T> {
        let namespaces: &HashMap<Option<&str>, Buckets> = &self.namespaces;
        let buckets = [Some(namespace), None].into_iter().filter_map(|namespace| namespaces.get(&namespace));
        let candidates = buckets.flat_map(|buckets| buckets.candidates(labels)).map(|entry| &self.entries[entry]);
        candidates.filter(|(selector, _)| selector.matches(labels)).map(|(_, item)| item)
    }
}
