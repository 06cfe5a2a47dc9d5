//! The forecast for each cluster that the plans disturb, with all of its changes taken together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use poolwright_forecast::{ClusterChange, Fate, Pools, Snapshot, forecast, some_of};

use super::cluster_forecast::{ClusterForecast, ForecastStatus};
use super::clusters::PlannedCluster;
use super::contexts::{Contexts, KubeContext, Pairing};
use super::disruption::{self, Disruption};
use super::recognition::{self, Recognition};
use super::resource::PlannedResource;

const WITHHELD: &str = "not shown, as it would give away a sensitive value";
const NO_CONTEXT: &str = "no context has this cluster's server, and the kubeconfig has no current one; name one with \
                          `--context` or in the policy";

/// The clusters and node taints that are to be forecast against one context.
struct ContextGroup<'c, 'a> {
    context: &'c KubeContext,
    /// Includes clusters with no disruptive change, as one of them may prove to be the cluster that the context
    /// reaches.
    clusters: Vec<(&'c PlannedCluster<'a>, Pairing)>,
    taints: Vec<Disruption<'a>>,
    is_needed: bool,
}

/// The changes to one cluster.
struct ClusterChanges<'c, 'a> {
    cluster: Option<&'c PlannedCluster<'a>>,
    context: Option<&'c KubeContext>,
    parts: Vec<Disruption<'a>>,
}

pub(crate) fn all<'a>(
    resources: impl Iterator<Item = &'a PlannedResource<'a>>,
    clusters: &[PlannedCluster<'a>],
    contexts: Option<&Contexts>,
) -> Vec<ClusterForecast> {
    let taints: Vec<_> = resources.filter_map(disruption::of_node_taint).collect();
    let Some(contexts) = contexts else {
        let all = clusters.iter().map(ClusterChanges::unread).chain([ClusterChanges::of_taints(taints, None)]);
        return all.filter_map(|changes| changes.with_status(ForecastStatus::NotAsked)).collect();
    };

    let (mut groups, mut without_context) = (Vec::new(), Vec::new());
    let mut own_contexts = BTreeMap::<usize, Vec<&KubeContext>>::new();
    for cluster in clusters {
        let (changes, own) = (ClusterChanges::unread(cluster), contexts.own(cluster));
        if let Some((context, _)) = own {
            let plans: BTreeSet<_> = cluster.members().map(|resource| resource.plan_number).collect();
            plans.into_iter().for_each(|plan| own_contexts.entry(plan).or_default().push(context));
        }
        match own.or(contexts.default().map(|context| (context, Pairing::Found))) {
            Some((context, pairing)) => {
                let group = group_for(context, &mut groups);
                group.clusters.push((cluster, pairing));
                group.is_needed |= changes.parts.iter().any(Disruption::matters);
            }
            None => without_context.extend(changes.unknown(NO_CONTEXT.to_owned())),
        }
    }
    groups.iter().filter(|group| group.is_needed).for_each(|group| _ = group.context.snapshot());

    let mut unmatched = BTreeMap::<String, Vec<Disruption>>::new();
    // Removing a taint harms no pod, so it counts only in a cluster that is read for another reason.
    let (harmful, harmless): (Vec<_>, Vec<_>) = taints.into_iter().partition(Disruption::matters);
    for taint in harmful.into_iter().chain(harmless) {
        let in_its_plan = own_contexts.get(&taint.resource.plan_number).map_or(&[][..], Vec::as_slice);
        match context_of_taint(&taint, in_its_plan, contexts) {
            Ok(context) => {
                let group = group_for(context, &mut groups);
                group.is_needed |= taint.matters();
                group.taints.push(taint);
            }
            Err(reason) => unmatched.entry(reason).or_default().push(taint),
        }
    }
    let unmatched =
        unmatched.into_iter().filter_map(|(reason, taints)| ClusterChanges::of_taints(taints, None).unknown(reason));
    groups
        .into_iter()
        .filter(|group| group.is_needed)
        .flat_map(ContextGroup::forecasts)
        .chain(without_context)
        .chain(unmatched)
        .collect()
}

fn group_for<'v, 'c, 'a>(
    context: &'c KubeContext,
    groups: &'v mut Vec<ContextGroup<'c, 'a>>,
) -> &'v mut ContextGroup<'c, 'a> {
    let position = groups.iter().position(|group| std::ptr::eq(group.context, context)).unwrap_or_else(|| {
        groups.push(ContextGroup { context, clusters: Vec::new(), taints: Vec::new(), is_needed: false });
        groups.len() - 1
    });
    &mut groups[position]
}

/// The context that has the taint's node, or a clause that says why none was found. A taint does not name its cluster,
/// so this tries the clusters of its own plan, then the current context, then those that were read for other plans.
fn context_of_taint<'c>(
    taint: &Disruption,
    in_its_plan: &[&'c KubeContext],
    contexts: &'c Contexts,
) -> Result<&'c KubeContext, String> {
    let (read, unread): (Vec<&KubeContext>, Vec<&KubeContext>) =
        in_its_plan.iter().partition(|context| context.was_read());
    let candidates: Vec<&KubeContext> = match contexts.named_in_policy(taint.resource) {
        Some(named) => vec![named],
        None => read.into_iter().chain(unread).chain(contexts.default()).chain(contexts.already_read()).collect(),
    };
    let nodes = || {
        let relevant = taint.changes.iter().filter(|change| change.is_disruptive() || !taint.matters());
        relevant.filter_map(|change| if let ClusterChange::EditNode { node, .. } = change { Some(node) } else { None })
    };
    let mut failure = None;
    for context in candidates.iter().filter(|context| taint.matters() || context.was_read()) {
        match context.snapshot() {
            Ok(snapshot) if nodes().all(|node| snapshot.has_node(node)) => return Ok(context),
            Ok(_) => {}
            Err(reason) => failure = failure.or(Some(reason)),
        }
    }
    Err(failure.unwrap_or_else(|| match candidates.iter().find_map(|context| context.target.as_ref()) {
        Some(target) => format!("the cluster at {} has no such node", target.server),
        None => NO_CONTEXT.to_owned(),
    }))
}

impl ContextGroup<'_, '_> {
    fn forecasts(self) -> Vec<ClusterForecast> {
        let Self { context, clusters, mut taints, .. } = self;
        let snapshot = match context.snapshot() {
            Ok(snapshot) => snapshot,
            Err(reason) => {
                let unread = clusters
                    .iter()
                    .map(|(it, _)| ClusterChanges { context: Some(context), ..ClusterChanges::unread(it) });
                return unread.filter_map(|changes| changes.unknown(reason.clone())).collect();
            }
        };
        let mut forecasts = Vec::new();
        for (&(cluster, _), found) in clusters.iter().zip(recognition::of_each(&clusters, context, snapshot)) {
            forecasts.extend(match found {
                Recognition::No(reason) => Vec::from_iter(ClusterChanges::unread(cluster).unknown(reason)),
                Recognition::Yes(note) => {
                    let mut parts = disruption::of_cluster(cluster, Some(snapshot));
                    parts.append(&mut taints);
                    let changes = ClusterChanges { cluster: Some(cluster), context: Some(context), parts };
                    changes.forecast_apart(&disruption::pools(cluster, Some(snapshot)), snapshot, note)
                }
            });
        }
        forecasts.extend(ClusterChanges::of_taints(taints, Some(context)).forecast_apart(
            &Pools::default(),
            snapshot,
            None,
        ));
        forecasts
    }
}

impl<'c, 'a> ClusterChanges<'c, 'a> {
    fn unread(cluster: &'c PlannedCluster<'a>) -> Self {
        Self { cluster: Some(cluster), context: None, parts: disruption::of_cluster(cluster, None) }
    }

    fn of_taints(parts: Vec<Disruption<'a>>, context: Option<&'c KubeContext>) -> Self {
        Self { cluster: None, context, parts }
    }

    /// The resources whose changes could disturb a pod, sorted by address.
    fn causes(&self) -> Vec<&'a PlannedResource<'a>> {
        let mut causes: Vec<_> = self.parts.iter().filter(|part| part.matters()).map(|part| part.resource).collect();
        causes.sort_by_key(|resource| cause_key(resource));
        causes.dedup_by_key(|resource| cause_key(resource));
        causes
    }

    /// Tells whether a text holds a sensitive value of the cluster or of a change.
    fn reveals_secret(&self) -> impl Fn(&str) -> bool {
        let resources = self.parts.iter().map(|part| part.resource).chain(self.cluster.and_then(|it| it.resource));
        let secrets: Vec<_> = resources.map(|resource| &resource.secrets).filter(|it| !it.is_empty()).collect();
        move |text| secrets.iter().any(|secrets| secrets.are_in(text))
    }

    /// `None` if no change could disturb a pod.
    fn with_status(&self, status: ForecastStatus) -> Option<ClusterForecast> {
        let (causes, reveals_secret) = (self.causes(), self.reveals_secret());
        let unless_secret = |name: &String| (!reveals_secret(name)).then(|| name.clone());
        (!causes.is_empty()).then(|| ClusterForecast {
            subject: format!("Changing {}", some_of(causes.iter().map(|it| it.entry.address.clone()), 3)),
            cluster: self.cluster.and_then(|cluster| unless_secret(&cluster.key.as_ref()?.name)),
            context: self.context.and_then(|context| unless_secret(&context.name)),
            causes: causes.iter().map(|resource| resource.origin()).collect(),
            causes_by_node: HashMap::new(),
            status,
        })
    }

    fn unknown(&self, reason: String) -> Option<ClusterForecast> {
        let reason = if self.reveals_secret()(&reason) { format!("the cause is {WITHHELD}") } else { reason };
        self.with_status(ForecastStatus::Unknown(reason))
    }

    /// Changes with an unknown value get a forecast of their own, so that the other changes are still forecast.
    fn forecast_apart(self, pools: &Pools, snapshot: &Snapshot, note: Option<String>) -> Vec<ClusterForecast> {
        let (with_unknowns, known): (Vec<_>, Vec<_>) = self.parts.into_iter().partition(|part| part.unknown.is_some());
        let [with_unknowns, known] = [with_unknowns, known].map(|parts| Self { parts, ..self });
        let first = with_unknowns.parts.iter().find_map(|it| Some((&it.resource.entry.address, it.unknown.as_ref()?)));
        let unknown = first.and_then(|(address, argument)| {
            let reason = format!("`{argument}` of {address} is not known until apply; apply what it comes from first");
            with_unknowns.with_status(ForecastStatus::Unknown(reason))
        });
        let left_out = unknown.as_ref().map(|_| "The changes whose values are not known are left out.".to_owned());
        unknown.into_iter().chain(known.forecast(pools, snapshot, note.into_iter().chain(left_out))).collect()
    }

    fn forecast(
        &self,
        pools: &Pools,
        snapshot: &Snapshot,
        notes: impl Iterator<Item = String>,
    ) -> Option<ClusterForecast> {
        let entry = self.with_status(ForecastStatus::NotAsked)?;
        let changes: Vec<_> = self.parts.iter().flat_map(|part| part.changes.iter().cloned()).collect();
        let (mut found, reveals_secret) = (forecast(snapshot, pools, &changes), self.reveals_secret());
        found.notes.extend(self.assumptions().chain(notes));
        let may_provision =
            self.cluster.is_some_and(|it| it.resource.is_none() && it.family.auto_provisioning.is_some());
        if may_provision && found.pods.iter().any(|pod| matches!(pod.fate, Fate::Stranded | Fate::AtRisk)) {
            let note =
                "The plan does not have the cluster, so its node auto-provisioning is not known and not counted.";
            found.notes.push(note.to_owned());
        }
        found.notes.retain(|note| !reveals_secret(note));
        let withheld: Arc<str> = format!("the reason is {WITHHELD}").into();
        found
            .pods
            .iter_mut()
            .filter(|pod| reveals_secret(&pod.reason))
            .for_each(|pod| pod.reason = Arc::clone(&withheld));
        let causes_by_node = self.causes_by_node(pools, snapshot);
        Some(ClusterForecast { status: ForecastStatus::Known(found), causes_by_node, ..entry })
    }

    fn assumptions(&self) -> impl Iterator<Item = String> {
        let mut omitting = BTreeMap::<_, Vec<String>>::new();
        for resource in self.causes() {
            omitting.entry(disruption::assumed_unchanged(resource)).or_default().push(resource.entry.address.clone());
        }
        omitting.into_iter().filter(|(arguments, _)| !arguments.is_empty()).map(|(arguments, addresses)| {
            let (addresses, arguments) = (some_of(addresses, 3), arguments.join("`, `"));
            format!("These arguments are not set in {addresses}, and are assumed to be as before: `{arguments}`.")
        })
    }

    fn causes_by_node(&self, pools: &Pools, snapshot: &Snapshot) -> HashMap<String, Vec<usize>> {
        let positions: HashMap<_, usize> = self.causes().into_iter().map(cause_key).zip(0..).collect();
        let (mut by_node, mut by_pool) = (HashMap::<String, Vec<usize>>::new(), HashMap::<&str, Vec<usize>>::new());
        let mut everywhere = Vec::new();
        for part in &self.parts {
            let Some(&cause) = positions.get(&cause_key(part.resource)) else { continue };
            for change in part.changes.iter().filter(|change| change.is_disruptive()) {
                match change {
                    ClusterChange::EditNode { node, .. } | ClusterChange::DrainNode(node) => {
                        by_node.entry(node.clone()).or_default()
                    }
                    ClusterChange::DeletePool { name, .. } => by_pool.entry(name).or_default(),
                    ClusterChange::UpdatePool { before, .. } => {
                        by_pool.entry(before.name.as_deref().unwrap_or("")).or_default()
                    }
                    ClusterChange::DeleteCluster | ClusterChange::CreatePool(_) | ClusterChange::UncordonPool(_) => {
                        &mut everywhere
                    }
                }
                .push(cause);
            }
        }
        for (node, labels) in snapshot.node_labels() {
            let pool = pools.labels.iter().find_map(|key| labels.get(key)).and_then(|pool| by_pool.get(pool));
            by_node.entry(node.to_owned()).or_default().extend(pool.into_iter().flatten().chain(&everywhere));
        }
        by_node
    }
}

fn cause_key<'a>(resource: &'a PlannedResource<'a>) -> (&'a str, usize) {
    (&resource.entry.address, resource.plan_number)
}
