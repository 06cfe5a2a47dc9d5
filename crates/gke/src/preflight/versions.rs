//! The Kubernetes versions that GKE offers in a location, and the rules on the one asked for.

use poolwright_model::{Finding, Json, Path, Plan, Version};
use poolwright_pool::preflight::{ClusterPlan, PoolChange, Violation, listed};
use serde::Deserialize;

use crate::rules::preflight::{CLUSTER_VERSION, MIN_MASTER_VERSION, POOL_VERSION, VERSION_STEP};
use crate::tables::is_reached;

const EXTENDED: &str = "EXTENDED";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct ServerConfig {
    valid_master_versions: Vec<String>,
    valid_node_versions: Vec<String>,
    channels: Vec<Channel>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Channel {
    channel: String,
    valid_versions: Vec<String>,
    preview_versions: Vec<String>,
    custom_versions: Vec<String>,
}

impl Channel {
    fn versions(&self) -> impl Iterator<Item = &String> {
        self.valid_versions.iter().chain(&self.preview_versions).chain(&self.custom_versions)
    }
}

fn has<'a>(list: impl IntoIterator<Item = &'a String>, asked: &Version) -> bool {
    list.into_iter().filter_map(|it| Version::parse(it)).any(|listed| asked.compare(&listed).is_eq())
}

/// The patches of the minor version that was asked for, or if there are none, the minor versions.
fn nearby_versions(list: &[&String], asked: &Version) -> Option<String> {
    let minor = asked.to_minor();
    let patches = list.iter().filter(|it| has([**it], &minor)).map(|it| it.as_str());
    let minors = Vec::from_iter(list.iter().filter_map(|it| Some(Version::parse(it)?.to_minor().to_string())));
    listed(patches).or_else(|| listed(minors.iter().map(String::as_str)))
}

/// Which list a control plane's version has to be in.
#[derive(PartialEq, Eq)]
enum ChannelMembership {
    Channel(String),
    /// A new cluster that names no channel joins one all the same.
    Unnamed,
    None,
}

/// What a plan asks of the control plane's version.
pub(super) struct VersionRequest {
    argument: &'static str,
    version: Version,
    /// `None` for a new cluster.
    running: Option<Version>,
    membership: ChannelMembership,
    changes_channel: bool,
}

impl VersionRequest {
    pub(super) fn of_cluster(plan: &Plan) -> Option<Self> {
        let (is_new, running) = (plan.prior.is_null(), plan.prior.get("master_version"));
        let is_changed = |name| plan.patch.changes.iter().any(|change| change.path.argument().starts_with(name));
        let argument =
            if is_new && plan.config.get(MIN_MASTER_VERSION).is_empty() { "node_version" } else { MIN_MASTER_VERSION };
        let wanted = plan.config.get(argument);
        let channel = plan.config.at("release_channel.channel");
        if channel.is_unknown() || !(is_new || (is_changed(MIN_MASTER_VERSION) && !is_reached(wanted, running))) {
            return None;
        }
        let membership = match channel.text().or(plan.prior.at("release_channel.channel").text()) {
            None if is_new => ChannelMembership::Unnamed,
            None | Some("UNSPECIFIED") => ChannelMembership::None,
            Some(channel) => ChannelMembership::Channel(channel.to_owned()),
        };
        let (version, running) = (Version::parse(wanted.text()?)?, running.text().and_then(Version::parse));
        Some(Self { argument, version, running, membership, changes_channel: !is_new && is_changed("release_channel") })
    }

    /// The versions that the cluster may use, and the words that introduce them in a message.
    fn list<'a>(&self, offered: &'a ServerConfig) -> Option<(String, Vec<&'a String>)> {
        let mut masters = Vec::from_iter(&offered.valid_master_versions);
        match &self.membership {
            ChannelMembership::Channel(name) => {
                let channel = offered.channels.iter().find(|it| it.channel == *name)?;
                Some((format!("The {name} channel has"), channel.versions().collect()))
            }
            ChannelMembership::Unnamed => {
                let is_in = |is_extended: bool, minor: &Version| {
                    offered
                        .channels
                        .iter()
                        .any(|it| (it.channel == EXTENDED) == is_extended && has(it.versions(), minor))
                };
                let is_extended_only = |minor: Version| is_in(true, &minor) && !is_in(false, &minor);
                masters.retain(|it| !Version::parse(it).is_some_and(|it| is_extended_only(it.to_minor())));
                Some(("With no `release_channel`, it has".to_owned(), masters))
            }
            ChannelMembership::None => Some(("With no channel, it has".to_owned(), masters)),
        }
    }

    pub(super) fn check(&self, offered: &ServerConfig) -> Option<Finding> {
        let (version, path) = (&self.version, Path::root(self.argument));
        let (whose, list) = self.list(offered)?;
        if !has(list.iter().copied(), version) {
            let holders =
                Vec::from_iter(offered.channels.iter().filter(|it| has(it.versions(), version)).map(|it| &*it.channel));
            let is_extended_only = holders == [EXTENDED] && self.membership == ChannelMembership::Unnamed;
            let is_elsewhere =
                !is_extended_only && (!holders.is_empty() || has(&offered.valid_master_versions, version));
            let is_lenient =
                *version != version.to_minor() || self.changes_channel || self.membership == ChannelMembership::Unnamed;
            let doubt = (is_elsewhere && is_lenient).then_some("GKE lists it elsewhere, and may take it all the same.");
            let rest = if holders.is_empty() {
                String::new()
            } else {
                format!(" That is in {}.", holders.join(", ").escape_debug())
            };
            return Some(CLUSTER_VERSION.finding(
                path,
                &format!("{whose} {}, but not {version}.{rest}", nearby_versions(&list, version)?),
                doubt,
            ));
        }
        let running = self.running.as_ref().filter(|running| version.minor() > running.minor().saturating_add(1))?;
        let is_next = |it: &&&String| Version::parse(it).is_some_and(|it| it.minor() == running.minor() + 1);
        let steps = listed(list.iter().filter(is_next).map(|it| it.as_str())).map(|it| format!(" It can go to {it}."));
        Some(VERSION_STEP.finding(path, &format!("It runs {running}.{}", steps.unwrap_or_default()), None))
    }
}

/// The version that a change newly asks of a pool, unless the control plane runs it.
fn pool_version(cluster: &Json, change: &PoolChange) -> Option<Version> {
    let asked = Version::parse(change.config.get("version").text()?)?;
    let is_changed = |before: &Json| before["version"] != change.after["version"];
    let is_on_control_plane =
        cluster["currentMasterVersion"].as_str().and_then(Version::parse).is_some_and(|it| asked.covers(&it));
    (!is_on_control_plane && (change.is_new() || change.before.as_ref().is_some_and(is_changed))).then_some(asked)
}

pub(super) fn is_wanted_by_pools(cluster: &ClusterPlan) -> bool {
    cluster.changes.iter().any(|change| pool_version(&cluster.document, change).is_some())
}

pub(super) fn check_pools(cluster: &ClusterPlan, offered: &ServerConfig) -> Vec<Violation> {
    let for_nodes = Vec::from_iter(&offered.valid_node_versions);
    let all = || {
        offered
            .channels
            .iter()
            .flat_map(Channel::versions)
            .chain(&offered.valid_master_versions)
            .chain(&offered.valid_node_versions)
    };
    let found = cluster.changes.iter().enumerate().filter_map(|(position, change)| {
        let version = pool_version(&cluster.document, change).filter(|version| !has(all(), version))?;
        let particulars = format!("It has {}, but not {version}.", nearby_versions(&for_nodes, &version)?);
        Some(Violation { change: position, rule: &POOL_VERSION, particulars, doubt: None })
    });
    found.collect()
}
