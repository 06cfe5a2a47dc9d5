//! The filters that depend on where other pods are: affinity, anti-affinity both ways, and topology spread.

use std::collections::HashMap;
use std::rc::Rc;

use super::sites::{Site, Sites, Tier};
use crate::Snapshot;
use crate::labels::{HOSTNAME, Labels, Selector};
use crate::snapshot::{Distinct, Identity, Pod, PodQuery, PodTerm, Spread, State, Template};

/// A set of pods, or of nodes, whose arrivals and departures are logged.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Roster {
    Nodes,
    /// The pods that a query picks.
    Matching(usize),
    /// The pods whose anti-affinity is against a query, over a topology key.
    Avoiding(usize, usize),
}

struct Entry {
    site: usize,
    change: i32,
    terminating: bool,
}

/// A roster's count in each domain of a topology key. It catches up with the log when it is next needed.
struct Tally {
    read: usize,
    counts: HashMap<usize, i32>,
}

#[derive(Clone, Copy)]
pub(crate) enum Clash<'a> {
    Affinity(&'a PodTerm),
    AntiAffinity(&'a PodTerm),
    Shunned,
    Spread(&'a Spread),
}

/// The number of some pods that a node's domain must have.
pub(crate) struct Demand<'a> {
    tally: usize,
    key: usize,
    allowed: std::ops::RangeInclusive<i32>,
    needs_key: bool,
    pub clash: Clash<'a>,
    /// Whether a node that fails it stands for its whole group.
    pub is_groupwide: bool,
}

/// Where a query is filed: under its namespace and one label that it needs, if it has them.
type Shelf<'a> = (Option<&'a str>, Option<(&'a str, &'a str)>);

pub(crate) struct Neighbours<'a> {
    snapshot: &'a Snapshot,
    keys: Distinct<&'a str>,
    /// A pod must match each part of a query.
    queries: Distinct<Vec<&'a PodQuery>>,
    shelves: HashMap<Shelf<'a>, Vec<usize>>,
    /// By query: the topology keys over which some pod avoids it.
    avoided_over: HashMap<usize, Vec<usize>>,
    /// By template: the rosters that its anti-affinity puts it on.
    avoiding: Vec<Vec<Roster>>,
    /// By identity: the queries that pick it, once that has been asked.
    matches: Vec<Option<Rc<[usize]>>>,
    logs: HashMap<Roster, Vec<Entry>>,
    /// The groups of nodes that a spread constraint counts.
    scopes: Distinct<Vec<bool>>,
    scope_of: HashMap<(usize, usize), usize>,
    tallies: Vec<Tally>,
    tally_of: HashMap<(Roster, usize, Option<usize>), usize>,
}

fn affinity_query(template: &Template) -> Vec<&PodQuery> {
    // The scheduler counts only pods that satisfy all of the terms at once.
    template.affinity.iter().map(|term| &term.pods).collect()
}

impl<'a> Neighbours<'a> {
    /// `placing` are the templates of the pods that will be looked for a place.
    pub fn new(snapshot: &'a Snapshot, placing: impl Iterator<Item = &'a Template>) -> Self {
        let (mut keys, mut queries) = (Distinct::default(), Distinct::default());
        let mut avoided_over = HashMap::<_, Vec<_>>::new();
        let avoiding = snapshot.templates.items.iter().map(|template| {
            let rosters = template.anti_affinity.iter().map(|term| {
                let (query, key) = (queries.add(vec![&term.pods]), keys.add(&*term.topology_key));
                let over = avoided_over.entry(query).or_default();
                if !over.contains(&key) {
                    over.push(key);
                }
                Roster::Avoiding(query, key)
            });
            rosters.collect()
        });
        let avoiding = avoiding.collect();
        for template in placing {
            if !template.affinity.is_empty() {
                queries.add(affinity_query(template));
            }
            for spread in &template.spread {
                queries.add(vec![&spread.term.pods]);
            }
            for term in template.affinity.iter().chain(template.spread.iter().map(|spread| &spread.term)) {
                keys.add(&*term.topology_key);
            }
        }

        let mut shelves = HashMap::<_, Vec<_>>::new();
        for (number, query) in queries.items.iter().enumerate() {
            shelves.entry(shelf(query[0])).or_default().push(number);
        }
        let matches = vec![None; snapshot.identities.items.len()];
        let (logs, scopes, scope_of, tallies, tally_of) = Default::default();
        Self {
            snapshot,
            keys,
            queries,
            shelves,
            avoided_over,
            avoiding,
            matches,
            logs,
            scopes,
            scope_of,
            tallies,
            tally_of,
        }
    }

    pub fn topology_keys(&self) -> Vec<&'a str> {
        self.keys.items.iter().map(|key| **key).collect()
    }

    fn picks(&self, query: &PodQuery, Identity { namespace, labels }: &Identity) -> bool {
        let none = Labels::default();
        let namespace_labels = || self.snapshot.namespaces.get(namespace).unwrap_or(&none);
        (query.namespaces.contains(namespace)
            || query.namespace_selector.as_ref().is_some_and(|selector| selector.matches(namespace_labels())))
            && query.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    fn queries_matching(&mut self, pod: &Pod) -> Rc<[usize]> {
        if let Some(known) = &self.matches[pod.identity] {
            return Rc::clone(known);
        }
        let identity = &self.snapshot.identities[pod.identity];
        let labels = identity.labels.iter().map(Some).chain([None]);
        let shelves = labels.flat_map(|label| [(Some(&*identity.namespace), label), (None, label)]);
        let candidates = shelves.filter_map(|shelf| self.shelves.get(&shelf)).flatten().copied();
        let found: Rc<[usize]> =
            candidates.filter(|query| self.queries[*query].iter().all(|part| self.picks(part, identity))).collect();
        self.matches[pod.identity] = Some(Rc::clone(&found));
        found
    }

    pub fn add_node(&mut self, site: usize) {
        self.logs.entry(Roster::Nodes).or_default().push(Entry { site, change: 1, terminating: false });
    }

    /// Records that a pod comes to a site (1) or leaves it (-1).
    pub fn record(&mut self, pod: &Pod, site: usize, change: i32) {
        if self.shelves.is_empty() {
            return;
        }
        let matching = self.queries_matching(pod);
        for roster in
            matching.iter().map(|query| Roster::Matching(*query)).chain(self.avoiding[pod.template].iter().copied())
        {
            self.logs.entry(roster).or_default().push(Entry {
                site,
                change,
                terminating: pod.state == State::Terminating,
            });
        }
    }

    fn tally(&mut self, sites: &Sites, roster: Roster, key: usize, scope: Option<usize>) -> usize {
        let number = *self.tally_of.entry((roster, key, scope)).or_insert_with(|| {
            self.tallies.push(Tally { read: 0, counts: HashMap::new() });
            self.tallies.len() - 1
        });
        let (tally, log) = (&mut self.tallies[number], self.logs.get(&roster).map_or(&[][..], Vec::as_slice));
        for entry in &log[tally.read..] {
            let site = &sites.sites[entry.site];
            // Only spread has a scope, and only spread overlooks pods that are terminating.
            let counts = scope.is_none_or(|scope| self.scopes[scope][site.group] && !entry.terminating);
            if let Some(domain) = site.domains[key].filter(|_| counts) {
                let count = tally.counts.entry(domain).or_default();
                *count += entry.change;
                if *count == 0 {
                    tally.counts.remove(&domain);
                }
            }
        }
        tally.read = log.len();
        number
    }

    fn scope(&mut self, sites: &Sites, pod: &Pod, position: usize) -> usize {
        *self.scope_of.entry((pod.template, position)).or_insert_with(|| {
            let template = &self.snapshot.templates[pod.template];
            let (spread, rules) = (&template.spread[position], &self.snapshot.node_rules[template.node_rules]);
            let counted = sites.groups.iter().map(|group| {
                let node = group.example;
                let is_selected = rules.selectors.iter().all(|it| it.matches(&node.name, &node.labels));
                let is_tolerated = rules.tolerations.barred_by(&node.taints).is_none();
                // A pod that can land on a cordoned node again goes with it, and is placed for good only after that.
                let may_come_back = group.tier == Tier::Draining && is_selected && is_tolerated;
                template.spread.iter().all(|any| node.labels.get(&any.term.topology_key).is_some())
                    && (is_selected || !spread.honours_affinity)
                    && (is_tolerated || !spread.honours_taints)
                    && !may_come_back
            });
            self.scopes.add(counted.collect())
        })
    }

    /// What the pods now in place allow this one.
    pub fn demands(&mut self, sites: &Sites, pod: &Pod) -> Vec<Demand<'a>> {
        let mut demands = Vec::new();
        if self.shelves.is_empty() {
            return demands;
        }
        let template: &'a Template = &self.snapshot.templates[pod.template];
        let own = self.queries_matching(pod);
        let mut demand = |keys: &Distinct<&str>, tally, key: usize, allowed, clash| {
            let needs_key = matches!(clash, Clash::Affinity(_) | Clash::Spread(_));
            demands.push(Demand { tally, key, allowed, needs_key, clash, is_groupwide: keys[key] != HOSTNAME });
        };

        if !template.affinity.is_empty() {
            let query = self.queries.add(affinity_query(template));
            let terms = template.affinity.iter().map(|term| {
                let key = self.keys.add(&term.topology_key);
                (term, key, self.tally(sites, Roster::Matching(query), key, None))
            });
            let terms: Vec<_> = terms.collect();
            // The first of a set of pods that want to be together may go anywhere.
            let is_first =
                own.contains(&query) && terms.iter().all(|(.., tally)| self.tallies[*tally].counts.is_empty());
            for (term, key, tally) in terms {
                demand(&self.keys, tally, key, i32::from(!is_first)..=i32::MAX, Clash::Affinity(term));
            }
        }
        for (position, term) in template.anti_affinity.iter().enumerate() {
            if let Roster::Avoiding(query, key) = self.avoiding[pod.template][position] {
                let tally = self.tally(sites, Roster::Matching(query), key, None);
                demand(&self.keys, tally, key, 0..=0, Clash::AntiAffinity(term));
            }
        }
        for &query in own.iter() {
            for key in self.avoided_over.get(&query).cloned().unwrap_or_default() {
                let tally = self.tally(sites, Roster::Avoiding(query, key), key, None);
                demand(&self.keys, tally, key, 0..=0, Clash::Shunned);
            }
        }
        for (position, spread) in template.spread.iter().enumerate() {
            let (query, key) = (self.queries.add(vec![&spread.term.pods]), self.keys.add(&spread.term.topology_key));
            let scope = Some(self.scope(sites, pod, position));
            let (nodes, tally) =
                (self.tally(sites, Roster::Nodes, key, scope), self.tally(sites, Roster::Matching(query), key, scope));
            let (domains, counts) = (self.tallies[nodes].counts.len(), &self.tallies[tally].counts);
            let none_is_empty = counts.len() >= domains.max(spread.min_domains as usize);
            let fewest = if none_is_empty { counts.values().copied().min().unwrap_or(0) } else { 0 };
            let most = fewest.saturating_add_unsigned(spread.max_skew) - i32::from(own.contains(&query));
            demand(&self.keys, tally, key, 0..=most, Clash::Spread(spread));
        }
        demands
    }

    pub fn meets(&self, demand: &Demand, site: &Site) -> bool {
        site.domains[demand.key].map_or(!demand.needs_key, |domain| {
            demand.allowed.contains(self.tallies[demand.tally].counts.get(&domain).unwrap_or(&0))
        })
    }

    /// Changes whenever a pod that these demands count has come, so that a second try could end differently.
    pub fn stamp(&self, demands: &[Demand]) -> usize {
        demands.iter().filter(|demand| demand.needs_key).map(|demand| self.tallies[demand.tally].read).sum()
    }
}

fn shelf(query: &PodQuery) -> Shelf<'_> {
    let namespace = match (&query.namespaces[..], &query.namespace_selector) {
        ([only], None) => Some(&**only),
        _ => None,
    };
    (namespace, query.selector.as_ref().and_then(Selector::needed_label))
}
