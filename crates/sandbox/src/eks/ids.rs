//! ARNs and other identifiers in AWS's shapes.

use super::{AWS_ACCOUNT, AWS_REGION};

/// An object that a test names, by its ARN or by a path in the default region.
pub(super) struct Target<'a> {
    pub region: &'a str,
    pub object: Object<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Object<'a> {
    Cluster(&'a str),
    /// The list of a cluster's groups.
    Groups(&'a str),
    /// A node group, by its cluster's name and its own. The UUID in its ARN is ignored.
    Group(&'a str, &'a str),
    /// By id or by name.
    Template(&'a str),
    Role(&'a str),
    Sts,
}

impl<'a> Target<'a> {
    pub(super) fn parse(id: &'a str) -> Option<Self> {
        let (region, path) = match Arn::parse(id) {
            Some(arn) if arn.account == AWS_ACCOUNT => (arn.region, arn.resource),
            _ => (AWS_REGION, id.strip_prefix('/')?),
        };
        let object = match path.split('/').collect::<Vec<_>>()[..] {
            ["cluster" | "clusters", name] => Object::Cluster(name),
            ["cluster" | "clusters", cluster, "node-groups"] => Object::Groups(cluster),
            ["cluster" | "clusters", cluster, "node-groups", name]
            | ["nodegroup", cluster, name]
            | ["nodegroup", cluster, name, _] => Object::Group(cluster, name),
            ["launch-template" | "launch-templates", name] => Object::Template(name),
            ["role", .., name] => Object::Role(name),
            ["sts"] => Object::Sts,
            _ => return None,
        };
        Some(Self { region, object })
    }

    pub(super) fn cluster(&self) -> Option<&'a str> {
        match self.object {
            Object::Cluster(name) | Object::Groups(name) | Object::Group(name, _) => Some(name),
            _ => None,
        }
    }
}

pub(super) struct Arn<'a> {
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let ["arn", _, service, region, account, resource] = text.splitn(6, ':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
        is_account.then_some(Self { service, region, account, resource })
    }

    /// The name of the role that this stands for, without its path.
    pub(super) fn role_name(&self) -> Option<&'a str> {
        let path = self.resource.strip_prefix("role/").filter(|_| self.service == "iam")?;
        path.rsplit('/').next().filter(|name| !name.is_empty())
    }
}

pub(super) fn cluster_arn(region: &str, name: &str) -> String {
    format!("arn:aws:eks:{region}:{AWS_ACCOUNT}:cluster/{name}")
}

/// Whether the text has the form of `eu-west-1` or `us-gov-east-1`.
pub(super) fn is_region(text: &str) -> bool {
    let Some((words, number)) = text.rsplit_once('-') else { return false };
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    number.parse::<u8>().is_ok() && words.contains('-') && words.split('-').all(is_word) && text.len() < 32
}

pub(super) fn hex(length: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(16)).take(length).collect()
}

/// Seventeen hex digits, as in EC2's ids. Equal texts give equal digits.
pub(super) fn stable_hex(text: &str) -> String {
    // In FNV, the last byte affects only the lowest bits and those from 88 on, so fold the two halves together.
    let hash = crate::fingerprint(text);
    format!("0{:016x}", (hash ^ (hash >> 64)) & u128::from(u64::MAX))
}
