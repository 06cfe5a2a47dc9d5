//! The sets of pods that affinity, anti-affinity, topology spread and host ports count, and where their pods run.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::Domains;
use super::lists::Lists;
use super::queries::Queries;
use crate::Snapshot;
use crate::labels::Text;
use crate::snapshot::{Distinct, HostPort, Pod, PodTerm, State, Template};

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

/// The rosters that follow those of the queries, which go by their queries' numbers.
#[derive(PartialEq, Eq, Hash)]
enum Roster<'a> {
    /// The pods whose anti-affinity is against a query's pods, over a key.
    Avoiding(Term),
    /// Those of them that make an exception of this other query's pods.
    Excepting(Term, usize),
    Listening(&'a HostPort),
}

pub(crate) struct Rosters {
    members: Lists<Member>,
    /// By identity: the rosters of the queries that pick it.
    matching: Lists<usize>,
    /// By template: the rosters that its ports and its anti-affinity put it on.
    joining: Lists<usize>,
    /// By template: one for each of its terms of affinity, then of anti-affinity, then of spread.
    terms: Lists<Term>,
    /// By template: for each term of anti-affinity, the query whose pods do not count.
    exceptions: Lists<Option<usize>>,
    /// By query: the rosters of those who avoid its pods.
    avoiding: Lists<Term>,
    /// By query: each term to which its pods are an exception, and the roster of those who make it.
    excepting: Lists<(Term, usize)>,
    ports: HashMap<u16, Vec<(HostPort, usize)>>,
    /// Each topology key, and its domains among the live nodes.
    keys: Vec<(Option<Text>, OnceLock<Domains>)>,
}

/// The key under which each node is a domain of its own.
const EACH_NODE: usize = 0;

impl Member {
    pub fn of(pod: &Pod, node: usize) -> Self {
        Self { node: node.try_into().unwrap_or(u32::MAX), is_terminating: pod.state == State::Terminating }
    }
}

fn pod_terms(template: &Template) -> impl Iterator<Item = &PodTerm> {
    template.affinity.iter().chain(&template.anti_affinity).chain(template.spread.iter().map(|spread| &spread.term))
}

impl Rosters {
    pub fn of(snapshot: &Snapshot) -> Self {
        let (mut queries, mut keys) = (Queries::of(snapshot), Distinct::default());
        keys.add(None);
        let (mut terms, mut exceptions) = (Lists::default(), Lists::default());
        for template in &snapshot.templates.items {
            let (mut rosters, mut excepted) = (Vec::new(), Vec::new());
            rosters.extend(template.affinity.iter().map(|_| queries.add_affinity(template)));
            for (roster, exception) in template.anti_affinity.iter().map(|term| queries.add_anti_affinity(&term.pods)) {
                rosters.push(roster);
                excepted.push(exception);
            }
            rosters.extend(template.spread.iter().map(|spread| queries.add(&spread.term.pods)));
            let keys = pod_terms(template).map(|term| keys.add(Some(&term.topology_key)));
            terms.push(rosters.into_iter().zip(keys).map(|(roster, key)| Term { roster, key }));
            exceptions.push(excepted);
        }

        let mut others = Distinct::default();
        let mut joining = Lists::default();
        for (number, template) in snapshot.templates.items.iter().enumerate() {
            let avoided = terms[number][template.affinity.len()..].iter().zip(&exceptions[number]);
            let avoiding = avoided.flat_map(|(term, exception)| {
                [Roster::Avoiding(*term)].into_iter().chain(exception.map(|query| Roster::Excepting(*term, query)))
            });
            let rosters = template.host_ports.iter().map(Roster::Listening).chain(avoiding);
            joining.push(rosters.map(|roster| queries.count() + others.add(roster)));
        }
        let (mut avoiding, mut excepting, mut ports) = (Vec::new(), Vec::new(), HashMap::<_, Vec<_>>::new());
        for (other, roster) in others.items.iter().zip(queries.count()..) {
            match **other {
                Roster::Avoiding(term) => avoiding.push((term.roster, Term { roster, ..term })),
                Roster::Excepting(term, query) => excepting.push((query, (term, roster))),
                Roster::Listening(port) => ports.entry(port.port).or_default().push((port.clone(), roster)),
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
        &self.joining[pod.template][..template.host_ports.len()]
    }

    /// The terms of the pod's affinity, of its anti-affinity and of its spread, each in its template's order.
    pub fn terms(&self, pod: &Pod, template: &Template) -> [&[Term]; 3] {
        let (affinity, rest) = self.terms[pod.template].split_at(template.affinity.len());
        let (anti_affinity, spread) = rest.split_at(template.anti_affinity.len());
        [affinity, anti_affinity, spread]
    }

    /// For each term of the pod's anti-affinity, the roster of the pods that do not count.
    pub fn exceptions(&self, pod: &Pod) -> &[Option<usize>] {
        &self.exceptions[pod.template]
    }

    /// The pods whose anti-affinity is against this one, each with the rosters of those among them that except it.
    pub fn avoiding(&self, pod: &Pod) -> impl Iterator<Item = (Term, Vec<usize>)> {
        let queries = self.matching(pod);
        let avoiding = queries.iter().flat_map(|query| self.avoiding[*query].iter().map(move |term| (*query, *term)));
        avoiding.map(move |(query, avoiders)| {
            let excepting = queries.iter().flat_map(|other| &self.excepting[*other]);
            let excepting = excepting.filter(|(term, _)| *term == Term { roster: query, ..avoiders });
            (avoiders, excepting.map(|(_, roster)| *roster).collect())
        })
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
