//! Matches the contexts of `--kubeconfig` to the plans' clusters. A context is contacted only when its snapshot is
//! asked for, and at most once.

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use poolwright_cluster::{Access, Kubeconfig, Target};
use poolwright_forecast::Snapshot;
use poolwright_model::{Value, suggest};

use super::clusters::{PlannedCluster, authority};
use super::policy::Policy;
use super::resource::PlannedResource;

pub(crate) struct Contexts<'p> {
    all: Vec<KubeContext>,
    /// `--context`, which is used for every cluster.
    chosen: Option<String>,
    /// One for each plan.
    policies: &'p [Policy],
}

pub(crate) struct KubeContext {
    pub name: String,
    pub target: Option<Target>,
    is_current: bool,
    client: poolwright_cluster::Cluster,
    snapshot: OnceCell<Result<Snapshot>>,
}

/// How a cluster's context was chosen.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pairing {
    NamedInPolicy,
    Found,
}

pub(crate) fn read_snapshot(client: &poolwright_cluster::Cluster) -> Result<Snapshot> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let snapshot = runtime.block_on(client.snapshot());
    // A name lookup or a credential plugin that hangs must not hold up the report.
    runtime.shutdown_background();
    Ok(snapshot?)
}

impl KubeContext {
    /// The error is a clause that says why the cluster could not be read.
    pub(crate) fn snapshot(&self) -> Result<&Snapshot, String> {
        self.snapshot.get_or_init(|| read_snapshot(&self.client)).as_ref().map_err(ToString::to_string)
    }

    pub(crate) fn was_read(&self) -> bool {
        self.snapshot.get().is_some()
    }
}

impl<'p> Contexts<'p> {
    /// Reads the kubeconfig files, and contacts no cluster.
    pub(crate) fn open(
        files: &[PathBuf],
        chosen: Option<String>,
        policies: &'p [Policy],
        resources: &[Vec<PlannedResource>],
    ) -> Result<Self> {
        const UNUSABLE: &str = "--kubeconfig cannot be used";
        let kubeconfig = Kubeconfig::Files(files.to_vec());
        let client = |name: &str| {
            let (kubeconfig, context) = (kubeconfig.clone(), Some(name.to_owned()));
            poolwright_cluster::Cluster::new(Access { kubeconfig, context, ..Access::default() })
        };
        let chosen = chosen.filter(|name| !name.is_empty());
        chosen.as_deref().map(|name| client(name).target()).transpose().context(UNUSABLE)?;
        let listed = kubeconfig.contexts().context(UNUSABLE)?;
        ensure!(!listed.is_empty(), "{UNUSABLE}: it has no context");

        // Check only the contexts named for these plans' resources, as a policy may serve other plans too.
        let names = || listed.iter().map(|context| &*context.name);
        let resources = resources.iter().flatten().filter(|_| chosen.is_none());
        let mut named = resources.filter_map(|it| policies[it.plan_number].context_for(&it.entry.address));
        if let Some(missing) = named.find(|it| names().all(|name| name != it.name)) {
            let hint = suggest(&missing.name, names()).map(|near| format!(" Did you mean {near:?}?"));
            bail!(
                "{}: the kubeconfig has no context {:?}.{}",
                missing.location,
                missing.name,
                hint.unwrap_or_default()
            );
        }
        let all = listed.into_iter().map(|poolwright_cluster::KubeconfigContext { name, is_current, target }| {
            KubeContext { client: client(&name), name, target, is_current, snapshot: OnceCell::new() }
        });
        Ok(Self { all: all.collect(), chosen, policies })
    }

    fn named(&self, name: &str) -> Option<&KubeContext> {
        self.all.iter().find(|context| context.name == name)
    }

    /// The context to try for a cluster that matches none: `--context`, or else the current one.
    pub(crate) fn default(&self) -> Option<&KubeContext> {
        match &self.chosen {
            Some(name) => self.named(name),
            None => self.all.iter().find(|context| context.is_current),
        }
    }

    pub(crate) fn already_read(&self) -> impl Iterator<Item = &KubeContext> {
        self.all.iter().filter(|context| context.was_read())
    }

    pub(crate) fn named_in_policy(&self, resource: &PlannedResource) -> Option<&KubeContext> {
        let policy = self.policies.get(resource.plan_number).filter(|_| self.chosen.is_none())?;
        self.named(&policy.context_for(&resource.entry.address)?.name)
    }

    /// The context that the policy names for the cluster, or else one whose server or name is the cluster's own.
    pub(crate) fn own(&self, cluster: &PlannedCluster) -> Option<(&KubeContext, Pairing)> {
        let named = cluster.members().find_map(|resource| self.named_in_policy(resource));
        let named = named.map(|context| (context, Pairing::NamedInPolicy));
        named.or_else(|| Some((self.by_server(cluster).filter(|_| self.chosen.is_none())?, Pairing::Found)))
    }

    /// Private clusters often share a server address, so the context's name breaks a tie where it can.
    fn by_server(&self, cluster: &PlannedCluster) -> Option<&KubeContext> {
        let (servers, key) = (cluster.servers(), cluster.key.as_ref()?);
        let states: Vec<&Value> = cluster.members().map(|resource| &resource.prior.state).collect();
        let ranked = self.all.iter().filter_map(|context| {
            let target = context.target.as_ref()?;
            let has_its_server = servers.contains(&authority(&target.server));
            let by_name = (cluster.family.recognises)(key, &states, target, &Snapshot::default());
            let is_its_name = context.name.eq_ignore_ascii_case(&key.name);
            let fits =
                by_name.map_or(has_its_server, |is_it| is_it && (has_its_server || cluster.family.is_found_by_name));
            fits.then_some(((has_its_server, by_name, is_its_name, context.is_current), context))
        });
        ranked.rev().max_by_key(|(rank, _)| *rank).map(|(_, context)| context)
    }
}
