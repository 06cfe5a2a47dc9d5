//! The Kubernetes versions on offer: those of the limits, or else the built-in ones.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::catalog::IMAGE_TYPES;
use super::refusal::{Refusal, Result};
use crate::fields::Fields;
use crate::limits::{Channel, GoogleLimits};

/// The newest build of each built-in minor version, newest first.
const VERSIONS: &[&str] = &[
    "1.36.0-gke.3302004",
    DEFAULT_VERSION,
    "1.34.9-gke.1131000",
    "1.33.2-gke.1240000",
    "1.32.4-gke.1415000",
    "1.31.9-gke.1287000",
    "1.30.12-gke.1390000",
    "1.29.15-gke.1686000",
    "1.28.15-gke.2475000",
    "1.27.16-gke.2853000",
];
const DEFAULT_VERSION: &str = "1.35.5-gke.1241004";

#[derive(Clone, Copy)]
pub(super) struct OfferedVersions<'a>(pub &'a GoogleLimits);

impl<'a> OfferedVersions<'a> {
    pub(super) fn server_config(self) -> Value {
        let view = |channel: Channel| {
            let (default, valid) = (self.default(Some(channel))?, self.shown(self.for_masters(Some(channel))));
            Some(json!({"channel": channel.name(), "defaultVersion": default, "validVersions": valid}))
        };
        let mut config = json!({
            "channels": Channel::ALL.into_iter().filter_map(view).collect::<Value>(),
            "defaultImageType": "COS_CONTAINERD",
            "validImageTypes": IMAGE_TYPES,
            "validNodeVersions": self.shown(self.listed(|_| true)),
        });
        config.put("defaultClusterVersion", self.default(None));
        config.put_nonzero("validMasterVersions", self.shown(self.for_masters(None)));
        config
    }

    /// Every patch of a built-in minor version is valid, so the built-in list ends with aliases such as `1.33`.
    fn shown(self, mut builds: Vec<&'a str>) -> Vec<&'a str> {
        let aliases = VERSIONS.iter().filter_map(|build| build.get(..build.match_indices('.').nth(1)?.0));
        builds.extend(aliases.filter(|_| self.is_built_in()));
        builds
    }

    /// The version that the control plane of a cluster with these settings gets when it asks for `alias`.
    pub(super) fn for_master(self, alias: &str, cluster: &Value) -> Result<String> {
        let unsupported = || format!("Master version {alias:?} is unsupported.");
        if self.is_built_in() {
            return resolve_built_in(alias, DEFAULT_VERSION).ok_or_else(|| Refusal::bad_request(unsupported()));
        }
        let channel = Channel::ALL.into_iter().find(|it| it.name() == cluster.text("releaseChannel.channel"));
        let valid = self.for_masters(channel);
        // The running version stays valid after it leaves the list.
        let running = Some(cluster.text("currentMasterVersion")).filter(|running| is_meant(alias, running));
        let found = match alias {
            "" | "-" => self.default(channel),
            _ => newest(alias, &valid).or(running),
        };
        found.map(str::to_owned).ok_or_else(|| {
            Refusal::bad_request(match channel {
                _ if matches!(numbers(alias).len(), 2 | 3) => {
                    format!("No valid versions with the prefix {alias:?} found.")
                }
                Some(channel) => format!(
                    "Master version must be one of {:?} channel supported versions [{}].",
                    channel.name(),
                    valid.join(", ")
                ),
                None => unsupported(),
            })
        })
    }

    /// The version that a pool gets when it asks for `alias`.
    pub(super) fn for_nodes(self, alias: &str, master: &str) -> Option<String> {
        match alias {
            _ if is_prefix(alias, master) => Some(master.to_owned()),
            _ if self.is_built_in() => resolve_built_in(alias, master),
            _ if ["", "-", master].contains(&alias) => Some(master.to_owned()),
            _ => newest(alias, &self.listed(|_| true)).map(str::to_owned),
        }
    }

    /// The channel that a cluster joins if it names none, where the limits decide that.
    pub(super) fn channel_of(self, version: &str) -> Option<Channel> {
        let offers = |channel: &Channel| !self.is_built_in() && self.for_masters(Some(*channel)).contains(&version);
        [Channel::Regular, Channel::Stable, Channel::Rapid].into_iter().find(offers)
    }

    fn is_built_in(self) -> bool {
        self.0.versions.is_empty()
    }

    fn default(self, channel: Option<Channel>) -> Option<&'a str> {
        let first = |channel| self.for_masters(channel).first().copied();
        match channel {
            _ if self.is_built_in() => Some(DEFAULT_VERSION),
            Some(_) => first(channel),
            None => first(Some(Channel::Regular)).or_else(|| first(None)),
        }
    }

    /// A cluster gets a version of the extended channel only by naming that channel.
    fn for_masters(self, channel: Option<Channel>) -> Vec<&'a str> {
        self.listed(|each| channel.map_or(each != Channel::Extended, |channel| channel == each))
    }

    /// Newest first.
    fn listed(self, is_wanted: impl Fn(Channel) -> bool) -> Vec<&'a str> {
        if self.is_built_in() {
            return VERSIONS.into();
        }
        let channels = self.0.versions.iter().filter(|(channel, _)| is_wanted(**channel));
        let mut versions: Vec<_> = channels.flat_map(|(_, builds)| builds).map(|build| build.0.as_str()).collect();
        versions.sort_by_key(|version| Reverse(numbers(version)));
        versions.dedup();
        versions
    }
}

fn newest<'a>(alias: &str, versions: &[&'a str]) -> Option<&'a str> {
    versions.iter().copied().find(|version| alias == "latest" || is_meant(alias, version))
}

fn is_meant(alias: &str, version: &str) -> bool {
    alias == version || is_prefix(alias, version)
}

fn is_prefix(alias: &str, version: &str) -> bool {
    version.strip_prefix(alias).is_some_and(|rest| rest.starts_with(['.', '-']))
}

/// The full version that an alias stands for. Every patch of a built-in minor version is taken to exist.
fn resolve_built_in(alias: &str, default: &str) -> Option<String> {
    let newest = |prefix: &str| VERSIONS.iter().find(|version| version.starts_with(prefix)).map(|v| (*v).to_owned());
    match (alias, numbers(alias).as_slice()) {
        ("" | "-", _) => Some(default.to_owned()),
        ("latest", _) => newest(""),
        (_, [_, _]) => newest(&format!("{alias}.")),
        (_, [major, minor, patch, build @ ..]) => {
            newest(&format!("{major}.{minor}."))?;
            match build {
                [] => newest(&format!("{alias}-")).or(Some(format!("{major}.{minor}.{patch}-gke.1000000"))),
                [build] => Some(format!("{major}.{minor}.{patch}-gke.{build}")),
                _ => None,
            }
        }
        _ => None,
    }
}

/// Empty unless the text is a version.
pub(super) fn numbers(version: &str) -> Vec<u32> {
    let dotted = version.replacen("-gke.", ".", 1);
    dotted.split('.').map(|part| part.parse().ok()).collect::<Option<_>>().unwrap_or_default()
}
