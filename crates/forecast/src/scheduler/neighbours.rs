//! The filters that depend on where other pods are: host ports, affinity, anti-affinity both ways, and topology spread.

use std::borrow::Cow;
use std::collections::HashMap;

use super::counts::Counts;
use super::eligibility::Eligibilities;
use super::sites::{Selection, Sites};
use crate::Snapshot;
use crate::index::{Domains, Member, NodeSet, Rosters, Term};
use crate::snapshot::{Pod, PodTerm, Spread, Template};

#[derive(Clone, Copy)]
enum Event {
    Comes(Member),
    Leaves(Member),
}

/// A roster's count in each domain of a topology key. It catches up with the roster's events when it is next needed.
struct Tally {
    term: Term,
    /// The position of its domains in [`Neighbours`].
    domains: usize,
    /// Only for spread: the sites that count.
    scope: Option<Selection>,
    events_read: usize,
    counts: Counts,
}

#[derive(Clone, Copy)]
pub(crate) enum Clash<'a> {
    Port(u16),
    Affinity(&'a PodTerm),
    AntiAffinity(&'a PodTerm),
    Shunned,
    Spread(&'a Spread),
}

/// How many pods a domain may have.
enum Allowed {
    Any,
    AtLeastOne,
    FewerThan(usize),
    /// None, other than those that these tallies count too.
    Only(Vec<usize>),
}

/// What one filter asks of a node's domain.
pub(crate) struct Demand<'a> {
    pub tally: usize,
    allowed: Allowed,
    pub clash: Clash<'a>,
}

/// Of a tally. A demand on it that a node fails is met there only after this has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress {
    occupied: usize,
    fewest: usize,
}

pub(crate) struct Neighbours<'a> {
    snapshot: &'a Snapshot,
    rosters: &'a Rosters,
    /// By roster: how it differs from the live one, from which the pods of all touched nodes are left out.
    events: HashMap<usize, Vec<Event>>,
    domains: Vec<Cow<'a, Domains>>,
    domains_of_key: HashMap<usize, usize>,
    /// By scope and key: how many domains it has, and how far the cluster had grown when they were counted.
    domain_counts: HashMap<(Selection, usize), (usize, usize)>,
    tallies: Vec<Tally>,
    tally_of: HashMap<(Term, Option<Selection>), usize>,
}

impl Demand<'_> {
    /// Whether placing other pods can help to meet it. Such a demand also refuses any node that lacks its key.
    pub fn may_ease(&self) -> bool {
        matches!(self.clash, Clash::Affinity(_) | Clash::Spread(_))
    }
}

impl<'a> Neighbours<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (events, domains, domains_of_key, domain_counts, tallies, tally_of) = Default::default();
        Self {
            snapshot,
            rosters: snapshot.rosters(),
            events,
            domains,
            domains_of_key,
            domain_counts,
            tallies,
            tally_of,
        }
    }

    fn log(&mut self, rosters: impl Iterator<Item = usize>, event: Event) {
        rosters.for_each(|roster| self.events.entry(roster).or_default().push(event));
    }

    pub fn add(&mut self, pod: &Pod, site: usize) {
        self.log(self.rosters.of_pod(pod), Event::Comes(Member::of(pod, site)));
    }

    pub fn remove(&mut self, pod: &Pod, site: usize) {
        self.log(self.rosters.of_pod(pod), Event::Leaves(Member::of(pod, site)));
    }

    /// For a daemon of a node that is not there yet: no affinity counts it, but its ports will be taken.
    pub fn reserve_ports(&mut self, pod: &Pod, site: usize) {
        let rosters = self.rosters.of_ports(pod, &self.snapshot.templates[pod.template]);
        self.log(rosters.iter().copied(), Event::Comes(Member::of(pod, site)));
    }

    fn tally(&mut self, sites: &mut Sites<'a>, term: Term, scope: Option<Selection>) -> usize {
        let mut live: &[Member] = &[];
        let number = *self.tally_of.entry((term, scope)).or_insert_with(|| {
            let domains = *self.domains_of_key.entry(term.key).or_insert_with(|| {
                self.domains.push(sites.relabel(self.rosters.live_domains(self.snapshot, term.key)));
                self.domains.len() - 1
            });
            live = self.rosters.members(term.roster);
            self.tallies.push(Tally { term, domains, scope, events_read: 0, counts: Counts::default() });
            self.tallies.len() - 1
        });
        self.catch_up(sites, number, live);
        number
    }

    /// Counts `live`, which are the live roster's pods at the first call, and the events since the last.
    fn catch_up(&mut self, sites: &mut Sites<'a>, tally: usize, live: &[Member]) {
        let Tally { term, domains, scope, events_read, counts } = &mut self.tallies[tally];
        let domains = &mut self.domains[*domains];
        sites.complete(domains);
        counts.follow(domains);
        let scope = scope.map(|scope| sites.selected(scope));
        let domain_of = |Member { node, is_terminating }| {
            // Only spread has a scope, and only spread overlooks pods that are terminating.
            let is_counted = scope.as_ref().is_none_or(|scope| scope.contains(node as usize) && !is_terminating);
            domains.of(node as usize).filter(|_| is_counted)
        };
        let untouched = live.iter().filter(|member| !sites.touched.contains(member.node as usize));
        let events = self.events.get(&term.roster).map_or(&[][..], Vec::as_slice);
        for event in untouched.copied().map(Event::Comes).chain(events[*events_read..].iter().copied()) {
            match event {
                Event::Comes(member) => domain_of(member).into_iter().for_each(|it| counts.add(domains, it)),
                Event::Leaves(member) => domain_of(member).into_iter().for_each(|it| counts.remove(domains, it)),
            }
        }
        *events_read = events.len();
    }

    /// How many domains a spread's tally ranges over, the empty ones included.
    fn domains_in_scope(&mut self, sites: &mut Sites<'a>, tally: usize) -> Option<usize> {
        let Tally { term, domains, scope, .. } = self.tallies[tally];
        let scope = scope?;
        let known = self.domain_counts.get(&(scope, term.key)).filter(|(_, grown)| *grown == sites.grown);
        Some(known.map(|(count, _)| *count).unwrap_or_else(|| {
            let count = self.domains[domains].count_among(&sites.selected(scope).intersection(&sites.present));
            self.domain_counts.insert((scope, term.key), (count, sites.grown));
            count
        }))
    }

    /// A demand for no pod of the term's roster, unless it is also on one of the `exceptions`.
    fn forbid(&mut self, sites: &mut Sites<'a>, term: Term, exceptions: &[usize], clash: Clash<'a>) -> Demand<'a> {
        let excepted = exceptions.iter().map(|roster| self.tally(sites, Term { roster: *roster, ..term }, None));
        let allowed = Allowed::Only(excepted.collect());
        Demand { tally: self.tally(sites, term, None), allowed, clash }
    }

    /// What the pods now in place allow this one. They hold until the next pod or site is added.
    pub fn demands(&mut self, sites: &mut Sites<'a>, rules: &mut Eligibilities<'a>, pod: &Pod) -> Vec<Demand<'a>> {
        let (rosters, template): (_, &'a Template) = (self.rosters, &self.snapshot.templates[pod.template]);
        let [affinity, anti_affinity, spread] = rosters.terms(pod, template);
        let is_on = |term: &Term| rosters.matching(pod).contains(&term.roster);
        let mut demands = Vec::new();

        for port in &template.host_ports {
            for term in rosters.clashing(port) {
                demands.push(self.forbid(sites, term, &[], Clash::Port(port.port)));
            }
        }
        for ((term, exception), written) in
            anti_affinity.iter().zip(rosters.exceptions(pod)).zip(&template.anti_affinity)
        {
            demands.push(self.forbid(sites, *term, exception.as_slice(), Clash::AntiAffinity(written)));
        }
        for (term, exceptions) in rosters.avoiding(pod) {
            demands.push(self.forbid(sites, term, &exceptions, Clash::Shunned));
        }

        let tallies: Vec<_> = affinity.iter().map(|term| self.tally(sites, *term, None)).collect();
        // The first of a set of pods that want to be together may go anywhere.
        let is_first = affinity.iter().all(is_on) && tallies.iter().all(|it| self.tallies[*it].counts.occupied() == 0);
        for (tally, term) in tallies.into_iter().zip(&template.affinity) {
            let allowed = if is_first { Allowed::Any } else { Allowed::AtLeastOne };
            demands.push(Demand { tally, allowed, clash: Clash::Affinity(term) });
        }

        for (term, spread) in spread.iter().zip(&template.spread) {
            let scope = rules.spread_scope(sites, template, spread);
            let tally = self.tally(sites, *term, Some(scope));
            let domains = self.domains_in_scope(sites, tally).unwrap_or(0).max(spread.min_domains as usize);
            let most = self.tallies[tally].counts.fewest(domains).saturating_add(spread.max_skew as usize);
            let allowed = Allowed::FewerThan(most.saturating_add(usize::from(!is_on(term))));
            demands.push(Demand { tally, allowed, clash: Clash::Spread(spread) });
        }
        demands
    }

    /// `None` for a site that lacks the demand's key.
    pub fn domain(&self, demand: &Demand, site: usize) -> Option<usize> {
        self.domains[self.tallies[demand.tally].domains].of(site)
    }

    pub fn meets(&self, demand: &Demand, site: usize) -> bool {
        let Some(domain) = self.domain(demand, site) else { return !demand.may_ease() };
        let count = self.tallies[demand.tally].counts.of(domain);
        match demand.allowed {
            Allowed::Any => true,
            Allowed::AtLeastOne => count > 0,
            Allowed::FewerThan(limit) => count < limit,
            Allowed::Only(ref excepted) => {
                count == excepted.iter().map(|it| self.tallies[*it].counts.of(domain)).sum::<usize>()
            }
        }
    }

    /// Keeps those of `sites` that meet the demand.
    pub fn keep_meeting(&self, demand: &Demand, sites: &mut NodeSet) {
        let Tally { domains, counts, .. } = &self.tallies[demand.tally];
        let domains = &self.domains[*domains];
        if demand.may_ease() {
            sites.intersect(&domains.labelled);
        }
        match demand.allowed {
            Allowed::Any => {}
            Allowed::AtLeastOne => {
                let mut without = sites.clone();
                counts.remove_over(domains, 0, &mut without);
                sites.subtract(&without);
            }
            Allowed::FewerThan(0) => sites.clear(),
            Allowed::FewerThan(limit) => counts.remove_over(domains, limit - 1, sites),
            Allowed::Only(ref excepted) => {
                let mut cleared = NodeSet::default();
                for domain in excepted.iter().flat_map(|it| self.tallies[*it].counts.occupied_domains(domains)) {
                    // A domain's number is that of one of its nodes.
                    if self.meets(demand, domain) {
                        domains.set(domain, &mut cleared, true);
                    }
                }
                cleared.intersect(sites);
                counts.remove_over(domains, 0, sites);
                sites.unite(&cleared);
            }
        }
    }

    pub fn roster_of(&self, tally: usize) -> usize {
        self.tallies[tally].term.roster
    }

    pub fn progress(&mut self, sites: &mut Sites<'a>, tally: usize) -> Progress {
        self.catch_up(sites, tally, &[]);
        let domains = self.domains_in_scope(sites, tally);
        let counts = &self.tallies[tally].counts;
        match domains {
            // A spread eases only when its emptiest domain gains a pod.
            Some(domains) if counts.occupied() < domains => Progress { occupied: 0, fewest: 0 },
            _ => Progress { occupied: counts.occupied(), fewest: domains.map_or(0, |domains| counts.fewest(domains)) },
        }
    }
}
