//! The sets of pods that affinity, anti-affinity, topology spread and host ports count, and where their pods run.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::TopologyDomains;
use super::lists::Lists;
use super::queries::Queries;
use crate::Snapshot;
use crate::labels::Text;
use crate::snapshot::{HostPort, Interner, Pod, PodTerm, State, Template};

/// A pod set and a topology key, by their numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct TopologyTerm {
    pub pod_set: usize,
    pub key: usize,
}

/// A pod in a pod set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Member {
    pub node: u32,
    pub is_terminating: bool,
}

/// A pod set that is not a query's result. Each query's set has the query's number, and these are numbered after.
#[derive(PartialEq, Eq, Hash)]
enum DerivedSet<'a> {
    /// The pods that have an anti-affinity term with this query and topology key.
    Avoiding(TopologyTerm),
    /// The subset of `Avoiding` whose term excludes the pods of this other query.
    Excepting(TopologyTerm, usize),
    UsingHostPort(&'a HostPort),
}

pub(crate) struct PodSets {
    members: Lists<Member>,
    /// By identity: the pod sets of the queries that match it.
    matching: Lists<usize>,
    /// By template: the pod sets that its host ports and its anti-affinity put its pods in.
    joining: Lists<usize>,
    /// By template: one for each of its terms of affinity, then of anti-affinity, then of spread.
    terms: Lists<TopologyTerm>,
    /// By template: for each term of anti-affinity, the query whose pods do not count.
    exceptions: Lists<Option<usize>>,
    /// By query: the sets of pods whose anti-affinity is against the query's pods.
    avoiding: Lists<TopologyTerm>,
    /// By query: each anti-affinity term that excludes the query's pods, with the set of pods that have that term.
    excepting: Lists<(TopologyTerm, usize)>,
    ports: HashMap<u16, Vec<(HostPort, usize)>>,
    /// Each topology key, and its domains among the live nodes.
    keys: Vec<(Option<Text>, OnceLock<TopologyDomains>)>,
}

/// The key under which each node is a domain of its own.
const EACH_NODE: usize = 0;

impl Member {
    pub(crate) fn of(pod: &Pod, node: usize) -> Self {
        Self { node: node.try_into().unwrap_or(u32::MAX), is_terminating: pod.state == State::Terminating }
    }
}

fn pod_terms(template: &Template) -> impl Iterator<Item = &PodTerm> {
    template.affinity.iter().chain(&template.anti_affinity).chain(template.spread.iter().map(|spread| &spread.term))
}

impl PodSets {
    pub(crate) fn of(snapshot: &Snapshot) -> Self {
        let (mut queries, mut keys) = (Queries::of(snapshot), Interner::default());
        keys.add(None);
        let (mut terms, mut exceptions) = (Lists::default(), Lists::default());
        for template in &snapshot.templates.items {
            let (mut pod_sets, mut excepted) = (Vec::new(), Vec::new());
            pod_sets.extend(template.affinity.iter().map(|_| queries.add_affinity(template)));
            for (pod_set, exception) in template.anti_affinity.iter().map(|term| queries.add_anti_affinity(&term.pods))
            {
                pod_sets.push(pod_set);
                excepted.push(exception);
            }
            pod_sets.extend(template.spread.iter().map(|spread| queries.add(&spread.term.pods)));
            let keys = pod_terms(template).map(|term| keys.add(Some(&term.topology_key)));
            terms.push(pod_sets.into_iter().zip(keys).map(|(pod_set, key)| TopologyTerm { pod_set, key }));
            exceptions.push(excepted);
        }

        let mut others = Interner::default();
        let mut joining = Lists::default();
        for (number, template) in snapshot.templates.items.iter().enumerate() {
            let avoided = terms[number][template.affinity.len()..].iter().zip(&exceptions[number]);
            let avoiding = avoided.flat_map(|(term, exception)| {
                [DerivedSet::Avoiding(*term)]
                    .into_iter()
                    .chain(exception.map(|query| DerivedSet::Excepting(*term, query)))
            });
            let pod_sets = template.host_ports.iter().map(DerivedSet::UsingHostPort).chain(avoiding);
            joining.push(pod_sets.map(|pod_set| queries.count() + others.add(pod_set)));
        }
        let (mut avoiding, mut excepting, mut ports) = (Vec::new(), Vec::new(), HashMap::<_, Vec<_>>::new());
        for (other, pod_set) in others.items.iter().zip(queries.count()..) {
            match **other {
                DerivedSet::Avoiding(term) => avoiding.push((term.pod_set, TopologyTerm { pod_set, ..term })),
                DerivedSet::Excepting(term, query) => excepting.push((query, (term, pod_set))),
                DerivedSet::UsingHostPort(port) => ports.entry(port.port).or_default().push((port.clone(), pod_set)),
            }
        }

        let this = Self {
            members: Lists::default(),
            matching: queries.by_identity(),
            joining,
            terms,
            exceptions,
            avoiding: Lists::grouping(queries.count(), avoiding.into_iter()),
            excepting: Lists::grouping(queries.count(), excepting.into_iter()),
            ports,
            keys: keys.items.iter().map(|key| (key.cloned(), OnceLock::new())).collect(),
        };
        let members =
            snapshot.placed_pods().flat_map(|(pod, node)| this.of_pod(pod).map(move |it| (it, Member::of(pod, node))));
        Self { members: Lists::grouping(queries.count() + others.items.len(), members), ..this }
    }

    /// The set's pods in the live cluster.
    pub(crate) fn members(&self, pod_set: usize) -> &[Member] {
        &self.members[pod_set]
    }

    /// All the pod sets that the pod is in.
    pub(crate) fn of_pod(&self, pod: &Pod) -> impl Iterator<Item = usize> + Clone {
        self.matching(pod).iter().chain(&self.joining[pod.template]).copied()
    }

    /// The pod sets of the queries that match the pod.
    pub(crate) fn matching(&self, pod: &Pod) -> &[usize] {
        &self.matching[pod.identity]
    }

    /// The pod sets of the host ports that the pod uses.
    pub(crate) fn of_ports(&self, pod: &Pod, template: &Template) -> &[usize] {
        &self.joining[pod.template][..template.host_ports.len()]
    }

    /// The terms of the pod's affinity, of its anti-affinity and of its spread, each in its template's order.
    pub(crate) fn terms(&self, pod: &Pod, template: &Template) -> [&[TopologyTerm]; 3] {
        let (affinity, rest) = self.terms[pod.template].split_at(template.affinity.len());
        let (anti_affinity, spread) = rest.split_at(template.anti_affinity.len());
        [affinity, anti_affinity, spread]
    }

    /// For each term of the pod's anti-affinity, the set of pods that the term excludes.
    pub(crate) fn exceptions(&self, pod: &Pod) -> &[Option<usize>] {
        &self.exceptions[pod.template]
    }

    /// The sets of pods whose anti-affinity is against this pod, each with its subsets that exclude this pod.
    pub(crate) fn avoiding(&self, pod: &Pod) -> impl Iterator<Item = (TopologyTerm, Vec<usize>)> {
        let queries = self.matching(pod);
        let avoiding = queries.iter().flat_map(|query| self.avoiding[*query].iter().map(move |term| (*query, *term)));
        avoiding.map(move |(query, avoiders)| {
            let excepting = queries.iter().flat_map(|other| &self.excepting[*other]);
            let excepting = excepting.filter(|(term, _)| *term == TopologyTerm { pod_set: query, ..avoiders });
            (avoiders, excepting.map(|(_, pod_set)| *pod_set).collect())
        })
    }

    /// The sets of pods whose host ports conflict with this one.
    pub(crate) fn conflicting(&self, wanted: &HostPort) -> impl Iterator<Item = TopologyTerm> {
        let conflicting =
            self.ports.get(&wanted.port).into_iter().flatten().filter(|(used, _)| used.conflicts_with(wanted));
        conflicting.map(|(_, pod_set)| TopologyTerm { pod_set: *pod_set, key: EACH_NODE })
    }

    pub(crate) fn live_domains(&self, snapshot: &Snapshot, key: usize) -> &TopologyDomains {
        let (key, domains) = &self.keys[key];
        domains.get_or_init(|| {
            let mut domains = TopologyDomains::new(key.clone());
            snapshot.nodes.iter().for_each(|node| domains.push(node, false));
            domains
        })
    }
}
