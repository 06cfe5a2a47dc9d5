//! The scheduler with no index and no memory: it tries each pod on each node, and counts afresh each time.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::aftermath::{Aftermath, Draining, Outlook};
use crate::labels::{HOSTNAME, Labels, NodeSelector};
use crate::new_node::{NewNode, Source};
use crate::resources::Amounts;
use crate::scheduler::{Staying, Tier};
use crate::snapshot::{Node, NodeRules, Pod, PodQuery, Spread, State, Template};
use crate::{Controller, Snapshot};

#[derive(Clone)]
struct Site<'a> {
    node: &'a Node,
    new: Option<&'a NewNode>,
    /// `None` for a node that has gone.
    tier: Option<Tier>,
    /// The pool of a node that an autoscaler has yet to add.
    spare_of: Option<usize>,
    pods: Vec<&'a Pod>,
    /// How many of those were there before the placing began.
    residents: usize,
}

/// The filter that keeps a pod off a node that it is eligible for.
#[derive(Clone, Copy, Debug)]
enum Filter {
    Room,
    Port,
    Affinity,
    AntiAffinity,
    Spread,
}

/// A label's value, and the site too for a new node's hostname.
type Domain<'a> = (&'a str, Option<usize>);

/// A filter, the key that it goes by, the number of pods in each domain, and the numbers that it allows.
type Rule<'a> = (Filter, &'a str, HashMap<Domain<'a>, i64>, std::ops::RangeInclusive<i64>);

pub struct Plain<'a> {
    snapshot: &'a Snapshot,
    aftermath: &'a Aftermath<'a>,
    sites: Vec<Site<'a>>,
    headroom: Vec<usize>,
    /// The kinds of thing that happened, with repeats.
    pub events: Vec<String>,
}

fn may_match(selector: &NodeSelector, node: &Node) -> bool {
    selector.terms.iter().any(|term| {
        term.labels.iter().all(|it| it.matches(&node.labels) || node.has_unknown_label(&it.key))
            && term.name.iter().all(|it| it.accepts(Some(&node.name)))
    })
}

impl<'a> Plain<'a> {
    pub fn new(snapshot: &'a Snapshot, aftermath: &'a Aftermath<'a>, staying: &Staying<'a>) -> Self {
        let headroom = aftermath.headroom.iter().map(|pool| pool.nodes).collect();
        let mut this = Self { snapshot, aftermath, sites: Vec::new(), headroom, events: Vec::new() };
        for (position, node) in snapshot.nodes.iter().enumerate() {
            let all = snapshot.pods.iter().filter(|pod| snapshot.node_names[pod.node_name] == node.name);
            let draining = aftermath.draining.iter().find_map(|draining| match draining {
                Draining::Old(at, node) if *at == position => Some(node),
                _ => None,
            });
            let (node, tier, pods): (_, _, Vec<_>) = match (aftermath.nodes.get(&position), draining) {
                (_, Some(node)) => {
                    (node, Some(Tier::Draining), all.filter(|it| snapshot.is_part_of_node(it)).collect())
                }
                (None, _) => (node, Some(Tier::Ready), all.collect()),
                (Some(Outlook::Goes { .. }), _) => (node, None, Vec::new()),
                (Some(Outlook::Stays(it) | Outlook::Emptied(it)), _) => {
                    (it, Some(Tier::Ready), staying[&position].clone())
                }
            };
            this.sites.push(Site { node, new: None, tier, spare_of: None, residents: pods.len(), pods });
        }
        for added in &aftermath.added {
            this.add(&added.new, &added.new.node, if added.late { Tier::Late } else { Tier::Ready }, None);
        }
        for (pool, headroom) in aftermath.headroom.iter().enumerate() {
            headroom.kinds.iter().for_each(|new| this.add(new, &new.node, Tier::Autoscaled, Some(pool)));
        }
        for draining in &aftermath.draining {
            if let Draining::Temporary(new, node) = draining {
                this.add(new, node, Tier::Draining, None);
            }
        }
        this
    }

    fn add(&mut self, new: &'a NewNode, node: &'a Node, tier: Tier, spare_of: Option<usize>) {
        let is_daemon = |pod: &&Pod| self.snapshot.workloads[pod.workload].controller == Controller::DaemonSet;
        let mut pods: Vec<_> = self.snapshot.pods.iter().filter(is_daemon).collect();
        pods.sort_by_key(|pod| (pod.workload, self.snapshot.node_position(&self.snapshot.node_names[pod.node_name])));
        pods.dedup_by_key(|pod| pod.workload);
        pods.retain(|pod| self.is_selected(pod, &new.node) && self.is_tolerated(pod, &new.node));
        let tier = Some(if matches!(new.source, Source::Unknown(_)) { tier.max(Tier::Doubtful) } else { tier });
        self.sites.push(Site { node, new: Some(new), tier, spare_of, residents: pods.len(), pods });
    }

    fn template(&self, pod: &Pod) -> &'a Template {
        &self.snapshot.templates[pod.template]
    }

    fn node_rules(&self, pod: &Pod) -> &'a NodeRules {
        &self.snapshot.node_rules[self.template(pod).node_rules]
    }

    fn is_selected(&self, pod: &Pod, node: &Node) -> bool {
        self.snapshot.selectors_of(pod).all(|selector| selector.matches(&node.name, &node.labels))
    }

    fn is_tolerated(&self, pod: &Pod, node: &Node) -> bool {
        self.node_rules(pod).tolerations.barred_by(&node.taints).is_none()
    }

    fn is_eligible(&self, pod: &Pod, Site { node, tier, .. }: &Site) -> bool {
        let NodeRules { tolerations, selectors } = self.node_rules(pod);
        tier.is_some_and(|tier| tier != Tier::Draining)
            && selectors.iter().chain(self.snapshot.volume_reach_of(pod)).all(|selector| may_match(selector, node))
            && (!node.cordoned || tolerations.tolerate_cordon())
            && self.is_tolerated(pod, node)
            && tolerations.evicted_by(&node.taints).is_none()
    }

    fn free(&self, site: &Site) -> Amounts {
        let mut free = self.snapshot.room_of(site.node);
        site.pods.iter().for_each(|pod| free.subtract(&self.snapshot.requests_of(pod)));
        free
    }

    fn present(&self) -> impl Iterator<Item = (usize, &Site<'a>)> {
        self.sites.iter().enumerate().filter(|(_, site)| site.tier.is_some() && site.spare_of.is_none())
    }

    fn domain(&self, site: usize, key: &str) -> Option<Domain<'a>> {
        let Site { node, new, .. } = self.sites[site];
        Some((node.labels.get(key)?, (new.is_some() && key == HOSTNAME).then_some(site)))
    }

    fn picks(&self, query: &PodQuery, pod: &Pod) -> bool {
        let (identity, none) = (&self.snapshot.identities[pod.identity], Labels::default());
        let namespace = || self.snapshot.namespaces.get(&identity.namespace).unwrap_or(&none);
        (query.namespaces.contains(&identity.namespace)
            || query.namespace_selector.iter().any(|it| it.matches(namespace())))
            && query.selector.iter().any(|selector| selector.matches(&identity.labels))
    }

    /// The domains of the sites `within`, each with its number of pods that are `counted`.
    fn count(
        &self,
        key: &str,
        within: impl Fn(&Site) -> bool,
        counted: impl Fn(&Pod) -> bool,
    ) -> HashMap<Domain<'a>, i64> {
        let mut counts = HashMap::new();
        for (number, site) in self.present().filter(|(_, site)| within(site)) {
            if let Some(domain) = self.domain(number, key) {
                *counts.entry(domain).or_default() += site.pods.iter().filter(|pod| counted(pod)).count() as i64;
            }
        }
        counts
    }

    fn is_in_scope(&self, pod: &Pod, spread: &Spread, site: &Site) -> bool {
        let (is_selected, is_tolerated) = (self.is_selected(pod, site.node), self.is_tolerated(pod, site.node));
        self.template(pod).spread.iter().all(|any| site.node.labels.get(&any.term.topology_key).is_some())
            && (is_selected || !spread.honours_affinity)
            && (is_tolerated || !spread.honours_taints)
            && !(site.tier == Some(Tier::Draining) && is_selected && is_tolerated)
    }

    fn rules(&self, pod: &Pod) -> Vec<Rule<'a>> {
        let (template, mut rules) = (self.template(pod), Vec::<Rule>::new());
        let is_companion = |other: &Pod| template.affinity.iter().all(|term| self.picks(&term.pods, other));
        for key in template.affinity.iter().map(|term| &*term.topology_key) {
            rules.push((Filter::Affinity, key, self.count(key, |_| true, is_companion), 1..=i64::MAX));
        }
        if is_companion(pod) && rules.iter().all(|(_, _, counts, _)| counts.values().all(|count| *count == 0)) {
            rules.iter_mut().for_each(|(.., allowed)| *allowed = 0..=i64::MAX);
        }
        for term in &template.anti_affinity {
            let counts = self.count(&term.topology_key, |_| true, |other| self.picks(&term.pods, other));
            rules.push((Filter::AntiAffinity, &term.topology_key, counts, 0..=0));
        }
        for (number, theirs) in self.snapshot.templates.items.iter().enumerate() {
            for term in theirs.anti_affinity.iter().filter(|term| self.picks(&term.pods, pod)) {
                let counts = self.count(&term.topology_key, |_| true, |other| other.template == number);
                rules.push((Filter::AntiAffinity, &term.topology_key, counts, 0..=0));
            }
        }
        for spread in &template.spread {
            let is_counted = |other: &Pod| other.state != State::Terminating && self.picks(&spread.term.pods, other);
            let counts = self.count(&spread.term.topology_key, |site| self.is_in_scope(pod, spread, site), is_counted);
            let fewest = counts.values().copied().min().filter(|_| counts.len() >= spread.min_domains as usize);
            let most = fewest.unwrap_or(0) + i64::from(spread.max_skew) - i64::from(is_counted(pod));
            rules.push((Filter::Spread, &spread.term.topology_key, counts, 0..=most));
        }
        rules
    }

    fn refusal(&self, pod: &Pod, rules: &[Rule], number: usize) -> Option<Filter> {
        let site = &self.sites[number];
        let mut used = site.pods.iter().flat_map(|other| &self.template(other).host_ports);
        let is_broken = |(filter, key, counts, allowed): &&Rule| match self.domain(number, key) {
            Some(domain) => !allowed.contains(counts.get(&domain).unwrap_or(&0)),
            None => !matches!(filter, Filter::AntiAffinity),
        };
        if !self.free(site).covers(&self.snapshot.requests_of(pod)) {
            Some(Filter::Room)
        } else if used.any(|used| self.template(pod).host_ports.iter().any(|wanted| wanted.clashes_with(used))) {
            Some(Filter::Port)
        } else {
            rules.iter().find(is_broken).map(|(filter, ..)| *filter)
        }
    }

    /// The best of `sites` for the pod.
    fn find(&mut self, pod: &Pod, sites: impl Iterator<Item = usize>, tier: Tier) -> Option<usize> {
        let is_open = |site: &Site| site.tier <= Some(tier) && site.spare_of.is_none_or(|it| self.headroom[it] > 0);
        let mut sites: Vec<_> =
            sites.filter(|it| is_open(&self.sites[*it]) && self.is_eligible(pod, &self.sites[*it])).collect();
        sites.sort_by_cached_key(|number| match &self.sites[*number] {
            Site { spare_of: Some(_), .. } => (Some(Tier::Draining), Reverse(0), false),
            site => (site.tier, Reverse(site.node.emptiness(&self.free(site))), site.new.is_none()),
        });
        let best = *sites.first()?;
        let rules = self.rules(pod);
        let refused = self.refusal(pod, &rules, best);
        self.events.extend(refused.map(|filter| format!("the best node is refused for {filter:?}")));
        sites.into_iter().find(|site| self.refusal(pod, &rules, *site).is_none())
    }

    /// Each pod comes with its node's position. Returns their sites.
    pub fn place_all(&mut self, pods: &[(&'a Pod, usize)]) -> Vec<Option<usize>> {
        let mut order: Vec<_> = (0..pods.len()).collect();
        order.sort_by_cached_key(|number| {
            let (pod, origin) = pods[*number];
            let choice = self.present().filter(|(_, site)| self.is_eligible(pod, site)).count();
            (Reverse((self.template(pod).priority, choice)), self.snapshot.requests_of(pod), origin)
        });
        let mut places = vec![None; pods.len()];
        for (tier, only_successor) in Tier::OPEN.into_iter().flat_map(|tier| [(tier, true), (tier, false)]) {
            for round in 0.. {
                let waiting = order.len();
                order.retain(|&number| {
                    let (pod, origin) = pods[number];
                    places[number] = match only_successor {
                        true => self.find(pod, self.successor(origin).into_iter(), tier),
                        false => self.find(pod, 0..self.sites.len(), tier),
                    };
                    let Some(site) = places[number] else { return true };
                    self.bind(pod, site);
                    self.events.push(format!("placed in tier {tier:?}"));
                    let whereabouts = if only_successor { "on its successor" } else { "anywhere" };
                    self.events.extend((round > 0).then(|| format!("placed in a later round, {whereabouts}")));
                    false
                });
                if order.len() == waiting {
                    break;
                }
            }
        }
        places
    }

    fn successor(&self, origin: usize) -> Option<usize> {
        match self.aftermath.nodes[&origin] {
            Outlook::Goes { successor, .. } => Some(self.snapshot.nodes.len() + successor?),
            _ => Some(origin),
        }
    }

    fn bind(&mut self, pod: &'a Pod, site: usize) {
        if let Some(pool) = self.sites[site].spare_of {
            self.headroom[pool] -= 1;
            let next = (self.headroom[pool] > 0).then(|| self.sites[site].clone());
            self.sites.extend(next);
            self.sites[site].spare_of = None;
        }
        self.sites[site].pods.push(pod);
    }

    pub fn could_restart(&mut self, pod: &'a Pod, origin: usize) -> bool {
        let before = self.sites[origin].pods.clone();
        self.sites[origin].pods.retain(|other| !std::ptr::eq(*other, pod));
        let found = self.find(pod, 0..self.sites.len(), Tier::Doubtful);
        self.sites[origin].pods = before;
        found.is_some()
    }

    pub fn could_preempt(&self, pod: &Pod) -> bool {
        let template = self.template(pod);
        self.sites.iter().filter(|site| site.new.is_none() && self.is_eligible(pod, site)).any(|site| {
            let residents = site.pods[..site.residents].iter().map(|other| self.template(other));
            let victims: Vec<_> = residents.filter(|other| other.priority < template.priority).collect();
            let mut room = self.free(site);
            victims.iter().for_each(|victim| room.add(&victim.requests));
            template.preempts && !victims.is_empty() && room.covers(&template.requests)
        })
    }
}
