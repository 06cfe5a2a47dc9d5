//! What a plan asks of each pool: how many nodes it has before, during and after the change. No I/O.

use std::borrow::Cow;

use poolwright_forecast::counted;
use poolwright_model::{Action, Json, LiveContext, Path, Plan, Stored, Update, Value};

use crate::size::Sizing;
use crate::{Bounds, PoolEdit, PoolFormat, PoolManager, PoolResource};

/// The changes to one cluster that are checked together.
#[derive(Clone, Debug, Default)]
pub struct ClusterPlan {
    /// The cluster's document as it will be. Null if it is not known.
    pub document: Json,
    /// The cluster's configuration, which tells what is not known until apply. Null if the plan does not have it.
    pub config: Value,
    /// The pools that are created or changed.
    pub changes: Vec<PoolChange>,
    /// The cluster's other pools.
    pub others: Vec<Json>,
}

/// How a pool comes to have its planned nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollout {
    /// It is new. If it takes the place of a pool, that one is deleted first.
    Create,
    /// It is new, and the pool whose place it takes is deleted afterwards.
    CreateFirst,
    /// It is made with its cluster, and deleted as soon as that runs.
    CreateAndRemove,
    /// It keeps its nodes, although their number may change.
    InPlace,
    /// The cloud swaps its nodes, with some surge.
    Upgrade,
    /// A temporary pool runs beside the old pool, and then beside the new one.
    Rotate,
    /// A rotation to another name, which needs no temporary pool.
    Rename,
    /// A rotation that deletes the old pool first.
    DeleteFirst,
}

/// One pool that a plan creates or changes.
#[derive(Clone, Debug)]
pub struct PoolChange {
    /// The document of the pool that is there now. `None` if there is none.
    pub before: Option<Json>,
    /// The pool's document as planned.
    pub after: Json,
    /// How it gets from one to the other.
    pub rollout: Rollout,
    /// The configuration of the resource, or of the block that declares the pool.
    pub config: Value,
    /// The path of `config` in the resource.
    pub path: Path,
    /// The arguments that change in a pool that stays, for a finding to point at.
    pub changed: Vec<Path>,
}

impl PoolResource {
    /// The plan, with a replacement planned as the create that it is.
    pub fn as_created<'a>(&self, plan: &'a Plan) -> Cow<'a, Plan> {
        match plan.action() {
            Action::Replace => Cow::Owned(self.spec.plan(&Stored::default(), &plan.config, LiveContext::default())),
            _ => Cow::Borrowed(plan),
        }
    }
}

impl PoolManager {
    /// The pools that the plan creates or changes. A pool with an unfinished rotation is left out, so that no finding
    /// keeps that from finishing.
    pub fn pool_changes(&self, resource: &PoolResource, plan: &Plan) -> Vec<PoolChange> {
        let (format, created) = (resource.format, resource.as_created(plan));
        let old = if plan.action() == Action::Replace { resource.edits(plan) } else { Vec::new() };
        let change = |edit: PoolEdit| {
            let is_changed = edit.before.is_none() || !edit.changes.is_empty();
            let after = edit.after.clone().filter(|_| is_changed && !edit.is_resumed)?;
            let rollout = match edit.update {
                _ if edit.before.is_none() => Rollout::Create,
                Update::Replace => Rollout::Create,
                Update::Rotate if self.settings(format, &edit.values, &after).deletes_first => Rollout::DeleteFirst,
                Update::Rotate if (format.name)(&after) != edit.name.as_deref() => Rollout::Rename,
                Update::Rotate => Rollout::Rotate,
                Update::RecreatesNodes => Rollout::Upgrade,
                _ => Rollout::InPlace,
            };
            let config = edit.config(format, &created).clone();
            let replaced = old.iter().find(|old| old.path == edit.path).and_then(|old| old.before.clone());
            let changed =
                edit.changes.iter().filter(|_| rollout != Rollout::Create).map(|it| it.path.clone()).collect();
            Some(PoolChange { before: edit.before.or(replaced), after, rollout, config, path: edit.path, changed })
        };
        resource.edits(&created).into_iter().filter_map(change).collect()
    }
}

impl PoolChange {
    /// Whether any of these arguments is not known until apply. The documents cannot tell that.
    pub fn waits_for(&self, arguments: &[&str]) -> bool {
        arguments.iter().any(|argument| self.config.at(argument).has_unknown())
    }

    /// Whether the cloud is asked to create a pool.
    pub fn builds_a_pool(&self) -> bool {
        !matches!(self.rollout, Rollout::InPlace | Rollout::Upgrade)
    }

    /// Whether the pool is created outright, and not updated or rotated.
    pub fn is_new(&self) -> bool {
        matches!(self.rollout, Rollout::Create | Rollout::CreateFirst | Rollout::CreateAndRemove)
    }

    /// The path for a finding: a changed argument, preferably one of these dotted names. In a new pool, the first of
    /// them that is configured.
    pub(super) fn path_to(&self, arguments: &[&str]) -> Path {
        let is_listed = |path: &&Path| arguments.iter().any(|argument| path.argument().contains(argument));
        if let Some(changed) = self.changed.iter().find(is_listed).or(self.changed.first()) {
            return changed.clone();
        }
        let Some(argument) = arguments.iter().find(|it| !self.config.at(it).is_empty()) else {
            return self.path.clone();
        };
        let mut names = argument.split('.').map(str::to_owned);
        let first = self.path.attribute(names.next().unwrap_or_default());
        names.fold(first, |block, name| block.index(0).attribute(name))
    }

    /// Counts the pool's nodes through the change. `None` if a size is not known. `surge` gives the nodes that an
    /// upgrade adds to a pool of a given size.
    pub fn nodes(&self, format: &PoolFormat, surge: impl Fn(u64) -> u64) -> Option<NodeCounts> {
        let held = match &self.before {
            Some(before) => Some((format.size)(before)?),
            None => None,
        };
        let (planned, bounds) = ((format.size)(&self.after)?, (format.bounds)(&self.after));
        let limits = (format.limits)(&self.after);
        let (mut after, mut temporary) = (u64::from(planned.total), 0);
        if let Some(held) = held.filter(|_| self.builds_a_pool() && !self.is_new()) {
            let in_all_zones = |nodes| {
                let nodes = if limits.grows_only_on_demand && bounds.is_some() { 0 } else { nodes };
                u64::from(Sizing { nodes, bounds }.within_bounds(limits.zones).nodes) * u64::from(limits.zones.max(1))
            };
            let to_hold = Sizing::to_hold(held, bounds, limits.zones).nodes;
            let asked = (planned.largest_zone != held.largest_zone).then_some(planned.largest_zone);
            after = in_all_zones(asked.unwrap_or(to_hold));
            temporary = in_all_zones(to_hold.max(asked.unwrap_or_default()));
        }
        let before = held.map_or(0, |held| held.total.into());
        let extra = match self.rollout {
            Rollout::Rotate => temporary,
            Rollout::Upgrade => surge(before.min(after)).min(before.min(after)),
            _ => 0,
        };
        let ceiling_before = self.before.as_ref().and_then(|pool| ceiling(format, pool));
        Some(NodeCounts {
            before,
            after,
            extra,
            rollout: self.rollout,
            ceilings: [ceiling_before, ceiling(format, &self.after)],
            noun: "node",
        })
    }
}

/// The most nodes that the autoscaler may run over all zones.
pub(super) fn ceiling(format: &PoolFormat, pool: &Json) -> Option<u64> {
    let Bounds { max, is_total, .. } = (format.bounds)(pool)?;
    Some(u64::from(max) * u64::from(if is_total { 1 } else { (format.limits)(pool).zones.max(1) }))
}

/// A pool's nodes over all zones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeCounts {
    /// Before the change. Zero if there is no pool yet.
    pub before: u64,
    /// Once the change is complete.
    pub after: u64,
    /// The surge, or the temporary pool.
    pub extra: u64,
    /// Decides which of these exist at the same time.
    pub rollout: Rollout,
    /// The autoscaler's maximum, before and after. `None` while it is off.
    pub ceilings: [Option<u64>; 2],
    /// The word for what is counted, in messages. Usually "node".
    pub noun: &'static str,
}

/// How much of one quota or range a pool takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Before the change.
    pub before: u64,
    /// At the worst moment of the change.
    pub peak: u64,
    /// Once the change is complete.
    pub after: u64,
    /// With as many nodes as the autoscaler may run, before and after.
    pub at_most: [u64; 2],
}

impl NodeCounts {
    /// What the pool uses, given what one node uses before the change and after it.
    pub fn usage(&self, [old, new]: [u64; 2]) -> Usage {
        let (before, after) = (self.before.saturating_mul(old), self.after.saturating_mul(new));
        let (extra_old, extra_new) = (self.extra.saturating_mul(old), self.extra.saturating_mul(new));
        let peak = match self.rollout {
            Rollout::Create | Rollout::CreateAndRemove | Rollout::InPlace | Rollout::DeleteFirst => after,
            // A pool that also shrinks may do that first.
            Rollout::Upgrade if self.after < self.before => after.saturating_add(extra_old),
            Rollout::Upgrade => before.saturating_add(extra_new).max(after.saturating_add(extra_old)),
            Rollout::Rotate => before.max(after).saturating_add(extra_new),
            Rollout::Rename | Rollout::CreateFirst => before.saturating_add(after),
        };
        let lasts = u64::from(self.rollout != Rollout::CreateAndRemove);
        let [most_before, most_after] = self.ceilings.map(Option::unwrap_or_default);
        let at_most = [most_before.saturating_mul(old).max(before), most_after.saturating_mul(new).max(after) * lasts];
        Usage { before, peak, after: after * lasts, at_most }
    }

    /// The same change with each autoscaled pool at its ceiling, for a cloud that sets addresses aside for that.
    pub fn at_ceiling(self) -> Self {
        let [before, after] = self.ceilings;
        let extra = after.filter(|_| self.rollout == Rollout::Rotate).unwrap_or(self.extra);
        let noun = if after.is_some() { "possible node" } else { self.noun };
        Self { before: before.unwrap_or(self.before), after: after.unwrap_or(self.after), extra, noun, ..self }
    }

    /// Whether the change could take more of anything, if a node takes the same as before.
    pub fn grows(&self) -> bool {
        self.usage([1, 1]).grows()
    }

    /// Words for what the change adds at its peak, to follow "for". `each` is as for [`Self::usage`].
    pub(super) fn describe(&self, each: [u64; 2]) -> String {
        let nodes = |count: u64| counted(count.try_into().unwrap_or(usize::MAX), self.noun);
        let (planned, extra, Usage { before, after, .. }) = (nodes(self.after), self.extra, self.usage(each));
        let freed = if before > 0 { format!(", less the {before} that the old ones take") } else { String::new() };
        match self.rollout {
            Rollout::CreateAndRemove => format!("a default pool of {planned} that is then removed"),
            Rollout::Rotate if after <= before => format!("the rotation's temporary pool of {}", nodes(extra)),
            Rollout::Rotate => format!("{planned} and the rotation's temporary pool of {extra}{freed}"),
            Rollout::Rename | Rollout::CreateFirst => format!("{planned} beside the old pool"),
            Rollout::Upgrade if after <= before => format!("a surge of {}", nodes(extra)),
            Rollout::Upgrade if extra > 0 && before > 0 => format!("{planned} and a surge of {extra}{freed}"),
            Rollout::InPlace if self.before > 0 && each[0] == each[1] => {
                format!("going from {} to {planned}", self.before)
            }
            _ => format!("{planned}{freed}"),
        }
    }
}

impl Usage {
    /// Whether the change takes more than before, at its peak or at the autoscaler's ceiling.
    pub fn grows(&self) -> bool {
        self.peak > self.before || self.at_most[1] > self.at_most[0]
    }
}
