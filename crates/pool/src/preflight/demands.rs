//! Adds up what a cluster's pools take of each quota and address range, and compares that with what there is. No I/O.

use std::collections::BTreeMap;

use poolwright_forecast::some_of;
use poolwright_model::{Json, PreflightRule};

use super::change::{NodeCounts, PoolChange, Rollout, Usage, ceiling};
use super::violation::Violation;
use crate::{Condition, PoolFormat};

/// One of the cloud's quotas, as it is now.
pub struct Quota {
    /// As the cloud's own pages name it, with its region.
    pub name: String,
    /// What is counted, in the plural: "vCPUs".
    pub unit: &'static str,
    /// The whole quota, in `unit`.
    pub limit: u64,
    /// `None` if the cloud tells only the limit.
    pub used: Option<u64>,
}

/// The rules that a cloud reports when a quota is too small.
pub struct QuotaRules {
    /// The change needs more than the whole quota.
    pub limit: &'static PreflightRule,
    /// It needs more than is free, which another resource of the same plan may change.
    pub free: &'static PreflightRule,
    /// It needs that much only once the autoscaler has grown the pool.
    pub ceiling: &'static PreflightRule,
}

/// An address range that nodes or pods draw from.
pub struct Range {
    /// Its name, capitalised to start a sentence: "Subnet nodes".
    pub name: String,
    /// What is counted, in the plural: "addresses".
    pub unit: &'static str,
    /// How much it holds, in `unit`.
    pub size: u64,
    /// `None` if the cloud was not asked, or does not say.
    pub free: Option<u64>,
}

/// The rules that a cloud reports when an address range is too small.
pub struct RangeRules {
    /// The cluster's own pools do not fit.
    pub size: &'static PreflightRule,
    /// The cluster's pools would fit, but others have taken too much of the range.
    pub free: Option<&'static PreflightRule>,
    /// Whether it is worth a warning that the pools do not fit at the autoscaler's ceiling.
    pub warns_at_ceiling: bool,
}

/// One change's demand on one quota or range.
#[derive(Clone, Debug)]
pub struct Demand {
    /// The change's position in its [`super::ClusterPlan`].
    change: usize,
    pool: Option<String>,
    nodes: NodeCounts,
    /// What one node takes before the change, and after it. [`Demands::file`] fills it in.
    each: [u64; 2],
    /// Why the cloud may count less, as a sentence.
    doubt: Option<&'static str>,
}

impl Demand {
    /// `position` is the change's index in [`super::ClusterPlan::changes`].
    pub fn new(position: usize, change: &PoolChange, format: &PoolFormat, nodes: NodeCounts) -> Self {
        let pool = (format.name)(&change.after).map(|name| name.escape_debug().to_string());
        Self { change: position, pool, nodes, each: [0; 2], doubt: None }
    }

    /// Gives a reason why the cloud may count less, which turns a finding into a warning.
    pub fn in_doubt(self, doubt: Option<&'static str>) -> Self {
        Self { doubt, ..self }
    }

    fn usage(&self) -> Usage {
        self.nodes.usage(self.each)
    }
}

/// All that is demanded of one quota or range.
#[derive(Debug, Default)]
pub struct Demands {
    changes: Vec<Demand>,
    /// What the pools that do not change take now, and at their ceilings.
    others: [u64; 2],
}

fn sum(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

impl Demands {
    /// Adds a change's demand under each key that its nodes use before or after it, given what one node takes of each.
    pub fn file<K: Ord + Clone>(all: &mut BTreeMap<K, Self>, demand: &Demand, [old, new]: [&[(K, u64)]; 2]) {
        let mut keys = Vec::from_iter(old.iter().chain(new).map(|(key, _)| key));
        keys.sort();
        keys.dedup();
        for key in keys {
            let each = [old, new].map(|costs| sum(costs.iter().filter(|(of, _)| of == key).map(|(_, cost)| *cost)));
            all.entry(key.clone()).or_default().changes.push(Demand { each, ..demand.clone() });
        }
    }

    /// Counts a pool that does not change. One whose size is not known counts as nothing, which raises no false alarm.
    pub fn add_other(&mut self, format: &PoolFormat, pool: &Json, each: u64, is_counted_at_ceiling: bool) {
        if (format.condition)(pool) == Condition::Deleting {
            return;
        }
        let (nodes, ceiling) = ((format.size)(pool).map_or(0, |size| size.total.into()), ceiling(format, pool));
        let most = ceiling.unwrap_or(nodes).max(nodes);
        let counts = [if is_counted_at_ceiling { most } else { nodes }, most];
        for (total, nodes) in self.others.iter_mut().zip(counts) {
            *total = total.saturating_add(nodes.saturating_mul(each));
        }
    }

    /// Makes every finding about this quota or range a warning, for this reason.
    pub fn doubt(&mut self, why: &'static str) {
        self.changes.iter_mut().for_each(|demand| demand.doubt = demand.doubt.or(Some(why)));
    }

    /// Whether any change takes more than before.
    pub fn grow(&self) -> bool {
        self.usages().any(|usage| usage.grows())
    }

    fn usages(&self) -> impl Iterator<Item = Usage> {
        self.changes.iter().map(Demand::usage)
    }

    /// The least that the changes add, in whatever order they are made.
    fn added(&self) -> u64 {
        let lasting = sum(self.usages().map(|it| it.after.saturating_sub(it.before)));
        // A new cluster's pools all exist at once, including one that is removed right afterwards.
        let at_creation = sum(self.usages().filter(|it| it.before == 0 && it.peak > it.after).map(|it| it.peak));
        let passing = self.usages().map(|it| it.peak.saturating_sub(it.before)).max().unwrap_or_default();
        let is_creation = self.changes.iter().all(|it| it.nodes.before == 0 && it.nodes.extra == 0);
        passing.max(if is_creation { lasting.saturating_add(at_creation) } else { lasting })
    }

    /// A lower bound on what the cluster uses at the peak of the changes.
    fn total(&self) -> u64 {
        let steady = sum(self.usages().map(|it| it.before.min(it.after)));
        let passing = self.usages().map(|it| it.peak.saturating_sub(it.before.min(it.after))).max();
        let at_worst = steady.saturating_add(passing.unwrap_or_default().max(self.added()));
        self.others[0].saturating_add(at_worst.max(sum(self.usages().map(|it| it.after))))
    }

    fn raises_a_ceiling(&self) -> bool {
        self.changes.iter().any(|it| it.nodes.ceilings[1].is_some() && it.usage().at_most[1] > it.usage().at_most[0])
    }

    /// Builds a violation, and attributes it to the change that takes the most.
    fn found(&self, rule: &'static PreflightRule, mut particulars: String) -> Option<Violation> {
        let growing = || self.changes.iter().filter(|demand| demand.usage().grows());
        let weight = |Usage { before, peak, at_most, .. }| (peak.saturating_sub(before), at_most[1]);
        let largest = growing().max_by_key(|demand| weight(demand.usage()))?;
        if largest.nodes.rollout == Rollout::Rotate && self.added() > 0 {
            particulars += " A rotation with `strategy = \"delete_first\"` needs no temporary pool, but has an outage.";
        }
        Some(Violation { change: largest.change, rule, particulars, doubt: growing().find_map(|demand| demand.doubt) })
    }

    fn purpose(&self) -> String {
        let adding = self.changes.iter().filter(|demand| demand.usage().peak > demand.usage().before);
        let describe = |demand: &Demand| match demand.pool.as_ref().filter(|_| self.changes.len() > 1) {
            Some(pool) => format!("{} in {pool}", demand.nodes.describe(demand.each)),
            None => demand.nodes.describe(demand.each),
        };
        some_of(adding.map(describe), 3)
    }

    /// The most serious of `rules` that the demands break, if any.
    pub fn against_quota(&self, quota: &Quota, rules: &QuotaRules) -> Option<Violation> {
        let (Quota { name, unit, limit, used }, need) = (quota, self.added());
        let free = used.map(|used| limit.saturating_sub(used));
        let state = free.map_or_else(|| format!("the limit is {limit}"), |free| format!("{free} of {limit} are free"));
        let short =
            |rule| self.found(rule, format!("{name}: it needs {need} {unit}, for {}, and {state}.", self.purpose()));
        if need > *limit {
            return short(rules.limit);
        }
        if free.is_some_and(|free| need > free) {
            return short(rules.free).map(|found| Violation { doubt: None, ..found });
        }
        let most = sum(self.usages().map(|it| it.at_most[1].saturating_sub(it.before)));
        let particulars = format!("{name}: at the ceiling it needs {most} {unit}, and {state}.");
        let is_short = self.raises_a_ceiling() && most > free.unwrap_or(*limit);
        self.found(rules.ceiling, particulars).filter(|_| is_short).map(|found| Violation { doubt: None, ..found })
    }

    /// The most serious of `rules` that the demands break, if any.
    pub fn against_range(&self, range: &Range, rules: &RangeRules) -> Option<Violation> {
        let (Range { name, unit, size, free }, need, total) = (range, self.added(), self.total());
        if need > 0 && total > *size {
            let (purpose, rest) = (self.purpose(), total.saturating_sub(need));
            let rest = if rest > 0 { format!(", and the cluster takes {rest} already") } else { String::new() };
            let particulars = format!("{name} has {size} {unit}. The change needs {need}, for {purpose}{rest}.");
            return self.found(rules.size, particulars);
        }
        if let Some((rule, free)) = rules.free.zip(free.filter(|free| need > *free)) {
            let particulars =
                format!("{name} has {free} of {size} {unit} free. The change needs {need}, for {}.", self.purpose());
            return self.found(rule, particulars).map(|found| Violation { doubt: None, ..found });
        }
        let most = self.others[1].saturating_add(sum(self.usages().map(|it| it.at_most[1])));
        let particulars = format!("{name} has {size} {unit}, and the pools need {most} at their ceilings.");
        let is_short = rules.warns_at_ceiling && self.raises_a_ceiling() && most > *size;
        let doubt = Some("The change itself fits, but the autoscaler will not get that far.");
        self.found(rules.size, particulars).filter(|_| is_short).map(|found| Violation { doubt, ..found })
    }
}
