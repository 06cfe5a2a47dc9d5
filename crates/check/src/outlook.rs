//! The forecast for each cluster that the plans disturb, with all of its changes taken together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use poolwright_forecast::{Change, Fate, Pools, Snapshot, forecast, some_of};

use super::cluster_forecast::{ClusterForecast, Status};
use super::clusters::Cluster;
use super::contexts::{Context, Contexts, Pairing};
use super::disruption::{self, Disruption};
use super::recognition::{self, Recognition};
use super::resource::Resource;

const WITHHELD: &str = "not shown, as it would give away a sensitive value";
const NO_CONTEXT: &str = "no context has this cluster's server, and the kubeconfig has no current one; name one with \
                          `--context` or in the policy";

/// What is tried against one context.
struct Visit<'c, 'a> {
    context: &'c Context,
    /// Those that are not disturbed too: one of them may prove to be the cluster that the context reaches.
    clusters: Vec<(&'c Cluster<'a>, Pairing)>,
    taints: Vec<Disruption<'a>>,
    is_needed: bool,
}

/// The changes to one cluster.
struct Changes<'c, 'a> {
    cluster: Option<&'c Cluster<'a>>,
    context: Option<&'c Context>,
    parts: Vec<Disruption<'a>>,
}

pub fn all<'a>(
    resources: impl Iterator<Item = &'a Resource<'a>>,
    clusters: &[Cluster<'a>],
    contexts: Option<&Contexts>,
) -> Vec<ClusterForecast> {
    let taints: Vec<_> = resources.filter_map(disruption::of_node_taint).collect();
    let Some(contexts) = contexts else {
        let all = clusters.iter().map(Changes::unread).chain([Changes::of_taints(taints, None)]);
        return all.filter_map(|changes| changes.with_status(Status::NotAsked)).collect();
    };

    let (mut visits, mut unvisited) = (Vec::new(), Vec::new());
    let mut own_contexts = BTreeMap::<usize, Vec<&Context>>::new();
    for cluster in clusters {
        let (changes, own) = (Changes::unread(cluster), contexts.own(cluster));
        if let Some((context, _)) = own {
            let plans: BTreeSet<_> = cluster.members().map(|resource| resource.plan_number).collect();
            plans.into_iter().for_each(|plan| own_contexts.entry(plan).or_default().push(context));
        }
        match own.or(contexts.default().map(|context| (context, Pairing::Found))) {
            Some((context, pairing)) => {
                let visit = visit_to(context, &mut visits);
                visit.clusters.push((cluster, pairing));
                visit.is_needed |= changes.parts.iter().any(Disruption::matters);
            }
            None => unvisited.extend(changes.unknown(NO_CONTEXT.to_owned())),
        }
    }
    visits.iter().filter(|visit| visit.is_needed).for_each(|visit| _ = visit.context.snapshot());

    let mut homeless = BTreeMap::<String, Vec<Disruption>>::new();
    // A taint that is taken off harms no pod, so it counts only in a cluster that is read for another reason.
    let (harmful, harmless): (Vec<_>, Vec<_>) = taints.into_iter().partition(Disruption::matters);
    for taint in harmful.into_iter().chain(harmless) {
        let in_its_plan = own_contexts.get(&taint.resource.plan_number).map_or(&[][..], Vec::as_slice);
        match home_of(&taint, in_its_plan, contexts) {
            Ok(context) => {
                let visit = visit_to(context, &mut visits);
                visit.is_needed |= taint.matters();
                visit.taints.push(taint);
            }
            Err(reason) => homeless.entry(reason).or_default().push(taint),
        }
    }
    let homeless = homeless.into_iter().filter_map(|(reason, taints)| Changes::of_taints(taints, None).unknown(reason));
    visits
        .into_iter()
        .filter(|visit| visit.is_needed)
        .flat_map(Visit::forecasts)
        .chain(unvisited)
        .chain(homeless)
        .collect()
}

fn visit_to<'v, 'c, 'a>(context: &'c Context, visits: &'v mut Vec<Visit<'c, 'a>>) -> &'v mut Visit<'c, 'a> {
    let position = visits.iter().position(|visit| std::ptr::eq(visit.context, context)).unwrap_or_else(|| {
        visits.push(Visit { context, clusters: Vec::new(), taints: Vec::new(), is_needed: false });
        visits.len() - 1
    });
    &mut visits[position]
}

/// The context that has the taint's node, or a clause that says why none was found. A taint does not name its cluster,
/// so this tries the clusters of its own plan, then the current context, then those that were read for other plans.
fn home_of<'c>(taint: &Disruption, in_its_plan: &[&'c Context], contexts: &'c Contexts) -> Result<&'c Context, String> {
    let (read, unread): (Vec<&Context>, Vec<&Context>) = in_its_plan.iter().partition(|context| context.was_read());
    let candidates: Vec<&Context> = match contexts.named_in_policy(taint.resource) {
        Some(named) => vec![named],
        None => read.into_iter().chain(unread).chain(contexts.default()).chain(contexts.already_read()).collect(),
    };
    let nodes = || {
        let telling = taint.changes.iter().filter(|change| change.is_disruptive() || !taint.matters());
        telling.filter_map(|change| if let Change::EditNode { node, .. } = change { Some(node) } else { None })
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

impl Visit<'_, '_> {
    fn forecasts(self) -> Vec<ClusterForecast> {
        let Self { context, clusters, mut taints, .. } = self;
        let snapshot = match context.snapshot() {
            Ok(snapshot) => snapshot,
            Err(reason) => {
                let unread = clusters.iter().map(|(it, _)| Changes { context: Some(context), ..Changes::unread(it) });
                return unread.filter_map(|changes| changes.unknown(reason.clone())).collect();
            }
        };
        let mut forecasts = Vec::new();
        for (&(cluster, _), found) in clusters.iter().zip(recognition::of_each(&clusters, context, snapshot)) {
            forecasts.extend(match found {
                Recognition::No(reason) => Vec::from_iter(Changes::unread(cluster).unknown(reason)),
                Recognition::Yes(note) => {
                    let mut parts = disruption::of_cluster(cluster, Some(snapshot));
                    parts.append(&mut taints);
                    let changes = Changes { cluster: Some(cluster), context: Some(context), parts };
                    changes.judge(&disruption::pools(cluster, Some(snapshot)), snapshot, note)
                }
            });
        }
        forecasts.extend(Changes::of_taints(taints, Some(context)).judge(&Pools::default(), snapshot, None));
        forecasts
    }
}

impl<'c, 'a> Changes<'c, 'a> {
    fn unread(cluster: &'c Cluster<'a>) -> Self {
        Self { cluster: Some(cluster), context: None, parts: disruption::of_cluster(cluster, None) }
    }

    fn of_taints(parts: Vec<Disruption<'a>>, context: Option<&'c Context>) -> Self {
        Self { cluster: None, context, parts }
    }

    /// In the order of their addresses.
    fn causes(&self) -> Vec<&'a Resource<'a>> {
        let mut causes: Vec<_> = self.parts.iter().filter(|part| part.matters()).map(|part| part.resource).collect();
        causes.sort_by_key(|resource| cause_key(resource));
        causes.dedup_by_key(|resource| cause_key(resource));
        causes
    }

    /// Tells whether a text holds a sensitive value of the cluster or of a change.
    fn gives_away(&self) -> impl Fn(&str) -> bool {
        let resources = self.parts.iter().map(|part| part.resource).chain(self.cluster.and_then(|it| it.resource));
        let secrets: Vec<_> = resources.map(|resource| &resource.secrets).filter(|it| !it.is_empty()).collect();
        move |text| secrets.iter().any(|secrets| secrets.are_in(text))
    }

    /// `None` if no change could disturb a pod.
    fn with_status(&self, status: Status) -> Option<ClusterForecast> {
        let (causes, gives_away) = (self.causes(), self.gives_away());
        let discreetly = |name: &String| (!gives_away(name)).then(|| name.clone());
        (!causes.is_empty()).then(|| ClusterForecast {
            subject: format!("Changing {}", some_of(causes.iter().map(|it| it.entry.address.clone()), 3)),
            cluster: self.cluster.and_then(|cluster| discreetly(&cluster.key.as_ref()?.name)),
            context: self.context.and_then(|context| discreetly(&context.name)),
            causes: causes.iter().map(|resource| resource.origin()).collect(),
            causes_by_node: HashMap::new(),
            status,
        })
    }

    fn unknown(&self, reason: String) -> Option<ClusterForecast> {
        let reason = if self.gives_away()(&reason) { format!("the cause is {WITHHELD}") } else { reason };
        self.with_status(Status::Unknown(reason))
    }

    /// Changes with an unknown value get an entry of their own, so that they hide nothing that the others do.
    fn judge(self, pools: &Pools, snapshot: &Snapshot, note: Option<String>) -> Vec<ClusterForecast> {
        let (open, known): (Vec<_>, Vec<_>) = self.parts.into_iter().partition(|part| part.unknown.is_some());
        let [open, known] = [open, known].map(|parts| Self { parts, ..self });
        let first = open.parts.iter().find_map(|it| Some((&it.resource.entry.address, it.unknown.as_ref()?)));
        let unknown = first.and_then(|(address, argument)| {
            let reason = format!("`{argument}` of {address} is not known until apply; apply what it comes from first");
            open.with_status(Status::Unknown(reason))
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
        let entry = self.with_status(Status::NotAsked)?;
        let changes: Vec<_> = self.parts.iter().flat_map(|part| part.changes.iter().cloned()).collect();
        let (mut found, gives_away) = (forecast(snapshot, pools, &changes), self.gives_away());
        found.notes.extend(self.assumptions().chain(notes));
        let may_provision =
            self.cluster.is_some_and(|it| it.resource.is_none() && it.family.auto_provisioning.is_some());
        if may_provision && found.pods.iter().any(|pod| matches!(pod.fate, Fate::Stranded | Fate::AtRisk)) {
            let note =
                "The plan does not have the cluster, so its node auto-provisioning is not known and not counted.";
            found.notes.push(note.to_owned());
        }
        found.notes.retain(|note| !gives_away(note));
        let withheld: Arc<str> = format!("the reason is {WITHHELD}").into();
        found.pods.iter_mut().filter(|pod| gives_away(&pod.reason)).for_each(|pod| pod.reason = Arc::clone(&withheld));
        let causes_by_node = self.causes_by_node(pools, snapshot);
        Some(ClusterForecast { status: Status::Known(found), causes_by_node, ..entry })
    }

    fn assumptions(&self) -> impl Iterator<Item = String> {
        let mut omitting = BTreeMap::<_, Vec<String>>::new();
        for resource in self.causes() {
            omitting.entry(disruption::taken_as_before(resource)).or_default().push(resource.entry.address.clone());
        }
        omitting.into_iter().filter(|(arguments, _)| !arguments.is_empty()).map(|(arguments, addresses)| {
            let (addresses, arguments) = (some_of(addresses, 3), arguments.join("`, `"));
            format!("What is omitted from {addresses} is taken to come out as before: `{arguments}`.")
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
                    Change::EditNode { node, .. } | Change::DrainNode(node) => by_node.entry(node.clone()).or_default(),
                    Change::DeletePool { name, .. } => by_pool.entry(name).or_default(),
                    Change::UpdatePool { before, .. } => {
                        by_pool.entry(before.name.as_deref().unwrap_or("")).or_default()
                    }
                    Change::DeleteCluster | Change::CreatePool(_) | Change::UncordonPool(_) => &mut everywhere,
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

fn cause_key<'a>(resource: &'a Resource<'a>) -> (&'a str, usize) {
    (&resource.entry.address, resource.plan_number)
}
