//! Labels, and the selectors that pick pods, namespaces and nodes by them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const REGION: &str = "topology.kubernetes.io/region";
pub(crate) const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub(crate) const OS: &str = "kubernetes.io/os";
pub(crate) const ARCH: &str = "kubernetes.io/arch";

/// Storage drivers repeat the zone under keys of their own, and volumes select by those.
pub(crate) fn is_zone(key: &str) -> bool {
    key.ends_with("/zone")
}

pub(crate) type Text = Arc<str>;

/// A key and its value.
pub(crate) type Label = Arc<(Text, Text)>;

/// An object's labels, sorted by key. A map would take several times the memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "BTreeMap<Text, Text>")]
pub struct Labels(Vec<Label>);

impl From<BTreeMap<Text, Text>> for Labels {
    fn from(labels: BTreeMap<Text, Text>) -> Self {
        Self(labels.into_iter().map(Arc::new).collect())
    }
}

impl Labels {
    pub(crate) const NONE: &Self = &Self(Vec::new());

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|label| (*label.0).cmp(key))
    }

    /// `None` if there is no label with this key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.text(key).map(|value| &**value)
    }

    pub(crate) fn text(&self, key: &str) -> Option<&Text> {
        self.position(key).ok().map(|position| &self.0[position].1)
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &(Text, Text)> {
        self.0.iter().map(|label| &**label)
    }

    pub(crate) fn each_mut(&mut self) -> &mut [Label] {
        &mut self.0
    }

    /// The keys and values, in order of key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.texts().map(|(key, value)| (&**key, &**value))
    }

    /// Adds the label, or overwrites its value.
    pub fn set(&mut self, key: &str, value: &str) {
        match self.position(key) {
            Ok(position) => self.0[position] = Arc::new((self.0[position].0.clone(), value.into())),
            Err(position) => self.0.insert(position, Arc::new((key.into(), value.into()))),
        }
    }

    /// Keeps the labels whose keys `keep` accepts.
    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|label| keep(&label.0));
    }

    /// One requirement for each label.
    pub(crate) fn into_requirements(self) -> impl Iterator<Item = Requirement> {
        self.0.into_iter().map(Arc::unwrap_or_clone).map(|(key, value)| Requirement {
            key,
            operator: Operator::In,
            values: vec![value],
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Requirement {
    pub key: Text,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<Text>,
}

impl Requirement {
    pub(crate) fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| **listed == *value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }

    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }
}

/// As `kubectl --selector` would take it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
        }
    }
}

/// A label selector: requirements that must all hold. An empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "LabelSelector")]
pub struct Selector(pub(crate) Vec<Requirement>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LabelSelector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

impl From<LabelSelector> for Selector {
    fn from(selector: LabelSelector) -> Self {
        Self(selector.match_labels.into_requirements().chain(selector.match_expressions).collect())
    }
}

impl Selector {
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        self.0.iter_mut().flat_map(|Requirement { key, values, .. }| values.iter_mut().chain([key]))
    }

    /// Whether the labels meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Requirement::to_string).collect::<Vec<_>>().join(","))
    }
}

/// A required node affinity: terms of which at least one must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct NodeSelector {
    #[serde(rename = "nodeSelectorTerms")]
    pub(crate) terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct NodeTerm {
    #[serde(rename = "matchExpressions")]
    pub labels: Vec<Requirement>,
    /// The only field that can be matched is the node's name.
    #[serde(rename = "matchFields")]
    pub name: Vec<Requirement>,
}

impl NodeTerm {
    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.labels.iter().chain(&self.name)
    }
}

impl NodeSelector {
    /// Whether every term pins the pod to nodes by name or hostname.
    pub(crate) fn picks_by_name(&self) -> bool {
        let names_a_node =
            |it: &Requirement| it.operator == Operator::In && matches!(&*it.key, HOSTNAME | "metadata.name");
        self.terms.iter().all(|term| term.requirements().any(names_a_node))
    }

    /// A selector with one term for each requirement.
    pub(crate) fn any_of(requirements: impl IntoIterator<Item = Requirement>) -> Self {
        let term = |requirement| NodeTerm { labels: vec![requirement], name: Vec::new() };
        Self { terms: requirements.into_iter().map(term).collect() }
    }

    /// The label keys that the selector's terms refer to.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().flat_map(|term| &term.labels).map(|requirement| &*requirement.key)
    }

    pub(crate) fn matches(&self, name: &str, labels: &Labels) -> bool {
        self.terms.iter().any(|term| {
            term.requirements().next().is_some()
                && term.labels.iter().all(|requirement| requirement.matches(labels))
                && term.name.iter().all(|requirement| requirement.accepts(Some(name)))
        })
    }
}

/// The labels that a cloud may put on a new node, and whose values cannot be foreseen.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct UnknownLabels {
    pub domains: &'static [&'static str],
    /// The keys under `domains` that are known to have a value or known to be absent.
    pub except: BTreeSet<String>,
}

impl UnknownLabels {
    pub(crate) fn contains(&self, key: &str) -> bool {
        let domain = key.split_once('/').map(|(domain, _)| domain);
        domain.into_iter().chain([key]).any(|it| self.domains.contains(&it)) && !self.except.contains(key)
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |term: &NodeTerm| term.requirements().map(Requirement::to_string).collect::<Vec<_>>().join(",");
        f.write_str(&self.terms.iter().map(term).collect::<Vec<_>>().join(" or "))
    }
}
