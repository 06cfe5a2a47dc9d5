//! The sets of pods that affinity, anti-affinity, topology spread and host ports count, and where their pods run.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use super::Domains;
use super::lists::Lists;
use crate::labels::{Labels, Selector, Text};
use crate::snapshot::{Distinct, HostPort, Pod, PodQuery, PodTerm, State, Template};
use crate::{SelectorIndex, Snapshot};

/// A selector that reaches more namespaces than this is filed once for all of them, and not under each.
const FEW_NAMESPACES: usize = 16;

/// A roster and a topology key, by their numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub roster: usize,
    pub key: usize,
}

/// A pod on a roster.
#[derive(Clone, Copy, Default)]
pub(crate) struct Member {
    pub node: u32,
    pub is_terminating: bool,
}

/// A roster holds the pods that a query picks, or that avoid those over one topology key, or that use one host port.
pub(crate) struct Rosters {
    members: Lists<Member>,
    /// By identity: the rosters of the queries that pick it.
    matching: Lists<usize>,
    /// By template: the rosters that its anti-affinity and its ports put it on.
    joining: Lists<usize>,
    /// By template: one for each of its terms of affinity, then of anti-affinity, then of spread.
    terms: Lists<Term>,
    /// By the roster of a query: the rosters of those who avoid its pods.
    avoiding: Lists<Term>,
    ports: HashMap<u16, Vec<(HostPort, usize)>>,
    /// Each topology key, and its domains among the live nodes.
    keys: Vec<(Option<Text>, OnceLock<Domains>)>,
}

/// The key under which each node is a domain of its own.
const EACH_NODE: usize = 0;

/// A pod must match each part.
type Query<'a> = Vec<&'a PodQuery>;

impl Member {
    pub fn of(pod: &Pod, node: usize) -> Self {
        Self { node: node.try_into().unwrap_or(u32::MAX), is_terminating: pod.state == State::Terminating }
    }
}

fn terms_of(template: &Template) -> impl Iterator<Item = (Query<'_>, &PodTerm)> {
    // For affinity, the scheduler counts only pods that satisfy all of the terms at once.
    let affinity = template.affinity.iter().map(|term| (template.affinity.iter().map(|it| &it.pods).collect(), term));
    let others = template.anti_affinity.iter().chain(template.spread.iter().map(|spread| &spread.term));
    affinity.chain(others.map(|term| (vec![&term.pods], term)))
}

impl Rosters {
    pub fn of(snapshot: &Snapshot) -> Self {
        let (mut queries, mut keys, mut terms) = (Distinct::default(), Distinct::default(), Lists::default());
        keys.add(None);
        for template in &snapshot.templates.items {
            terms.push(
                terms_of(template)
                    .map(|(query, term)| Term { roster: queries.add(query), key: keys.add(Some(&term.topology_key)) }),
            );
        }
        let matching = match_identities(snapshot, &queries);

        let mut count = queries.items.len();
        let mut next_roster = || {
            count += 1;
            count - 1
        };
        let (mut avoided, mut avoiding, mut joining) = (HashMap::new(), Vec::new(), Lists::default());
        let (mut used_ports, mut ports) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (number, template) in snapshot.templates.items.iter().enumerate() {
            let mut rosters = Vec::new();
            for &term in &terms[number][template.affinity.len()..][..template.anti_affinity.len()] {
                rosters.push(*avoided.entry(term).or_insert_with(|| {
                    let roster = next_roster();
                    avoiding.push((term.roster, Term { roster, ..term }));
                    roster
                }));
            }
            for port in &template.host_ports {
                rosters.push(*used_ports.entry(port).or_insert_with(|| {
                    let roster = next_roster();
                    ports.entry(port.port).or_default().push((port.clone(), roster));
                    roster
                }));
            }
            joining.push(rosters);
        }

        let avoiding = Lists::grouping(queries.items.len(), avoiding.into_iter());
        let keys = keys.items.iter().map(|key| (key.cloned(), OnceLock::new())).collect();
        let this = Self { members: Lists::default(), matching, joining, terms, avoiding, ports, keys };
        let members =
            snapshot.placed_pods().flat_map(|(pod, node)| this.of_pod(pod).map(move |it| (it, Member::of(pod, node))));
        Self { members: Lists::grouping(count, members), ..this }
    }

    /// The pods that are on the roster in the live cluster.
    pub fn members(&self, roster: usize) -> &[Member] {
        &self.members[roster]
    }

    /// All the rosters that the pod is on.
    pub fn of_pod(&self, pod: &Pod) -> impl Iterator<Item = usize> + Clone {
        self.matching(pod).iter().chain(&self.joining[pod.template]).copied()
    }

    /// The rosters of the queries that pick the pod.
    pub fn matching(&self, pod: &Pod) -> &[usize] {
        &self.matching[pod.identity]
    }

    /// The rosters of the host ports that the pod uses.
    pub fn of_ports(&self, pod: &Pod, template: &Template) -> &[usize] {
        &self.joining[pod.template][template.anti_affinity.len()..]
    }

    /// The terms of the pod's affinity, of its anti-affinity and of its spread, each in its template's order.
    pub fn terms(&self, pod: &Pod, template: &Template) -> [&[Term]; 3] {
        let (affinity, rest) = self.terms[pod.template].split_at(template.affinity.len());
        let (anti_affinity, spread) = rest.split_at(template.anti_affinity.len());
        [affinity, anti_affinity, spread]
    }

    /// The pods whose anti-affinity is against this one.
    pub fn avoiding(&self, pod: &Pod) -> impl Iterator<Item = Term> {
        self.matching(pod).iter().flat_map(|roster| &self.avoiding[*roster]).copied()
    }

    /// The pods that keep this port from being used on their nodes.
    pub fn clashing(&self, wanted: &HostPort) -> impl Iterator<Item = Term> {
        let clashing = self.ports.get(&wanted.port).into_iter().flatten().filter(|(used, _)| used.clashes_with(wanted));
        clashing.map(|(_, roster)| Term { roster: *roster, key: EACH_NODE })
    }

    pub fn live_domains(&self, snapshot: &Snapshot, key: usize) -> &Domains {
        let (key, domains) = &self.keys[key];
        domains.get_or_init(|| {
            let mut domains = Domains::new(key.clone());
            snapshot.nodes.iter().for_each(|node| domains.push(node, false));
            domains
        })
    }
}

/// For each identity, the queries that pick it.
fn match_identities(snapshot: &Snapshot, queries: &Distinct<Query>) -> Lists<usize> {
    let mut matching = Lists::default();
    if queries.items.is_empty() {
        return matching;
    }
    let none = Labels::default();
    let labels_of = |namespace: &str| snapshot.namespaces.get(namespace).unwrap_or(&none);
    let selected = selected_namespaces(snapshot, queries, labels_of);
    let selectors: Vec<_> = queries.items.iter().map(|query| joint_selector(query)).collect();
    let entries = selectors.iter().enumerate().filter_map(|(number, selector)| Some((number, selector.as_deref()?)));
    let index = SelectorIndex::new(entries.flat_map(|(number, selector)| {
        let few = queries[number].iter().find_map(|part| few_namespaces(part, &selected));
        let namespaces: Vec<_> = few.map_or_else(|| vec![None], |few| few.into_iter().map(Some).collect());
        namespaces.into_iter().map(move |namespace| (namespace, selector, number))
    }));
    for identity in &snapshot.identities.items {
        let reaches = |part: &&PodQuery| {
            part.namespaces.contains(&identity.namespace)
                || part.namespace_selector.as_ref().is_some_and(|it| it.matches(labels_of(&identity.namespace)))
        };
        let candidates = index.matching(&identity.namespace, &identity.labels).copied();
        matching.push(candidates.filter(|query| queries[*query].iter().all(reaches)));
    }
    matching
}

/// What all parts of a query ask of a pod's labels. `None` picks no pod.
fn joint_selector<'a>(query: &Query<'a>) -> Option<Cow<'a, Selector>> {
    if let [only] = query[..] {
        return only.selector.as_ref().map(Cow::Borrowed);
    }
    let parts: Vec<_> = query.iter().map(|part| part.selector.as_ref()).collect::<Option<_>>()?;
    Some(Cow::Owned(Selector(parts.into_iter().flat_map(|selector| selector.0.clone()).collect())))
}

/// The namespaces with pods that each namespace selector picks, up to one more than are few.
fn selected_namespaces<'a, 'l>(
    snapshot: &'a Snapshot,
    queries: &Distinct<Query<'a>>,
    labels_of: impl Fn(&str) -> &'l Labels,
) -> HashMap<&'a Selector, Vec<&'a str>> {
    let selectors = queries.items.iter().flat_map(|query| query.iter().flat_map(|part| &part.namespace_selector));
    let mut selected: HashMap<_, Vec<&str>> = selectors.map(|selector| (selector, Vec::new())).collect();
    if selected.is_empty() {
        return selected;
    }
    let index = SelectorIndex::new(selected.keys().map(|selector| (None, *selector, *selector)));
    for namespace in snapshot.identities.items.iter().map(|it| &*it.namespace).collect::<BTreeSet<_>>() {
        for selector in index.matching(namespace, labels_of(namespace)) {
            let namespaces = selected.entry(selector).or_default();
            namespaces.extend((namespaces.len() <= FEW_NAMESPACES).then_some(namespace));
        }
    }
    selected
}

/// The namespaces in which a query picks pods, unless they are many.
fn few_namespaces<'a>(query: &'a PodQuery, selected: &HashMap<&Selector, Vec<&'a str>>) -> Option<BTreeSet<&'a str>> {
    let selected = query.namespace_selector.iter().filter_map(|selector| selected.get(selector)).flatten().copied();
    let namespaces: BTreeSet<_> = query.namespaces.iter().map(|name| &**name).chain(selected).collect();
    (namespaces.len() <= FEW_NAMESPACES).then_some(namespaces)
}
