//! The distinct sets of pods that affinity, anti-affinity and topology spread pick, and which pods are in each.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::lists::Lists;
use crate::labels::{Labels, Operator, Requirement, Selector};
use crate::snapshot::{Interner, PodQuery, Template};
use crate::{SelectorIndex, Snapshot};

/// A selector that spans more namespaces than this is indexed once for all namespaces, and not under each.
const FEW_NAMESPACES: usize = 16;
/// Up to this many queries that differ only in what they exclude each get a list of all their pods.
const FEW_EXCLUSIONS: usize = 16;

/// A pod must match each part.
type Query<'a> = Vec<Cow<'a, PodQuery>>;

/// Gives each query a number.
pub(super) struct Queries<'a> {
    snapshot: &'a Snapshot,
    distinct: Interner<Query<'a>>,
    /// The queries that many anti-affinity terms share once their last `NotIn` is removed.
    widely_avoided: HashSet<PodQuery>,
}

/// The query without its last `NotIn`, and that requirement. `mismatchLabelKeys` puts its own at the end.
fn without_exclusion(query: &PodQuery) -> Option<(PodQuery, Requirement)> {
    let position = query.selector.as_ref()?.0.iter().rposition(|it| it.operator == Operator::NotIn)?;
    let mut rest = query.clone();
    let exclusion = rest.selector.as_mut()?.0.remove(position);
    Some((rest, exclusion))
}

impl<'a> Queries<'a> {
    pub(super) fn of(snapshot: &'a Snapshot) -> Self {
        let mut exclusions = HashMap::<_, HashSet<_>>::new();
        let terms = snapshot.templates.items.iter().flat_map(|template| &template.anti_affinity);
        for (rest, exclusion) in terms.filter_map(|term| without_exclusion(&term.pods)) {
            exclusions.entry(rest).or_default().insert(exclusion);
        }
        let widely_avoided = exclusions.into_iter().filter(|(_, all)| all.len() > FEW_EXCLUSIONS).map(|(rest, _)| rest);
        Self { snapshot, distinct: Interner::default(), widely_avoided: widely_avoided.collect() }
    }

    pub(super) fn count(&self) -> usize {
        self.distinct.items.len()
    }

    pub(super) fn add(&mut self, query: &'a PodQuery) -> usize {
        self.distinct.add(vec![Cow::Borrowed(query)])
    }

    /// The scheduler counts only pods that satisfy all of a template's terms at once.
    pub(super) fn add_affinity(&mut self, template: &'a Template) -> usize {
        self.distinct.add(template.affinity.iter().map(|term| Cow::Borrowed(&term.pods)).collect())
    }

    /// Returns a query, and perhaps another whose pods are to be taken out of it. Where each tenant avoids all others,
    /// each query picks nearly all pods. Written as "all tenants, less this one", they share one long list.
    pub(super) fn add_anti_affinity(&mut self, query: &'a PodQuery) -> (usize, Option<usize>) {
        let Some((all, exclusion)) = without_exclusion(query).filter(|(all, _)| self.widely_avoided.contains(all))
        else {
            return (self.add(query), None);
        };
        let mut excluded = all.clone();
        excluded.selector.get_or_insert_default().0.push(Requirement { operator: Operator::In, ..exclusion });
        (self.distinct.add(vec![Cow::Owned(all)]), Some(self.distinct.add(vec![Cow::Owned(excluded)])))
    }

    /// For each identity, the queries that pick it.
    pub(super) fn by_identity(&self) -> Lists<usize> {
        let (queries, mut matching) = (&self.distinct, Lists::default());
        if queries.items.is_empty() {
            return matching;
        }
        let selected = self.selected_namespaces();
        let selectors: Vec<_> = queries.items.iter().map(|query| joint_selector(query)).collect();
        let entries =
            selectors.iter().enumerate().filter_map(|(number, selector)| Some((number, selector.as_deref()?)));
        let index = SelectorIndex::new(entries.flat_map(|(number, selector)| {
            let few = queries[number].iter().find_map(|part| few_namespaces(part, &selected));
            let namespaces: Vec<_> = few.map_or_else(|| vec![None], |few| few.into_iter().map(Some).collect());
            namespaces.into_iter().map(move |namespace| (namespace, selector, number))
        }));
        for identity in &self.snapshot.identities.items {
            let reaches = |part: &Cow<PodQuery>| {
                part.namespaces.contains(&identity.namespace)
                    || part
                        .namespace_selector
                        .as_ref()
                        .is_some_and(|it| it.matches(self.labels_of(&identity.namespace)))
            };
            let candidates = index.matching(&identity.namespace, &identity.labels).copied();
            matching.push(candidates.filter(|query| queries[*query].iter().all(reaches)));
        }
        matching
    }

    fn labels_of(&self, namespace: &str) -> &Labels {
        self.snapshot.namespaces.get(namespace).unwrap_or(Labels::NONE)
    }

    /// For each namespace selector, the namespaces with pods that it matches. A list stops at `FEW_NAMESPACES + 1`.
    fn selected_namespaces(&self) -> HashMap<&Selector, Vec<&str>> {
        let parts = self.distinct.items.iter().flat_map(|query| query.iter());
        let mut selected: HashMap<_, Vec<&str>> =
            parts.flat_map(|it| &it.namespace_selector).map(|it| (it, Vec::new())).collect();
        if selected.is_empty() {
            return selected;
        }
        let index = SelectorIndex::new(selected.keys().map(|selector| (None, *selector, *selector)));
        for namespace in self.snapshot.identities.items.iter().map(|it| &*it.namespace).collect::<BTreeSet<_>>() {
            for selector in index.matching(namespace, self.labels_of(namespace)) {
                let namespaces = selected.entry(selector).or_default();
                namespaces.extend((namespaces.len() <= FEW_NAMESPACES).then_some(namespace));
            }
        }
        selected
    }
}

/// What all parts of a query ask of a pod's labels. `None` picks no pod.
fn joint_selector<'q>(query: &'q Query) -> Option<Cow<'q, Selector>> {
    if let [only] = &query[..] {
        return only.selector.as_ref().map(Cow::Borrowed);
    }
    let parts: Vec<_> = query.iter().map(|part| part.selector.as_ref()).collect::<Option<_>>()?;
    Some(Cow::Owned(Selector(parts.into_iter().flat_map(|selector| selector.0.clone()).collect())))
}

/// The namespaces in which a query picks pods, unless they are many.
fn few_namespaces<'q>(query: &'q PodQuery, selected: &HashMap<&Selector, Vec<&'q str>>) -> Option<BTreeSet<&'q str>> {
    let selected = query.namespace_selector.iter().filter_map(|selector| selected.get(selector)).flatten().copied();
    let namespaces: BTreeSet<_> = query.namespaces.iter().map(|name| &**name).chain(selected).collect();
    (namespaces.len() <= FEW_NAMESPACES).then_some(namespaces)
}
