//! Upstream's id, `NODE,key=value:Effect,...`. It is also the record of which taints a resource owns.

use std::fmt;
use std::str::FromStr;

use poolwright_model::{Diagnostic, Json, Taint};
use serde_json::json;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Id {
    pub node: String,
    pub taints: Vec<Taint>,
}

impl Id {
    /// The document from which the resource's table reads its state.
    pub(super) fn document(&self) -> Json {
        json!({"@id": self.to_string(), "metadata": {"name": self.node}, "taints": self.taints})
    }
}

impl FromStr for Id {
    type Err = Diagnostic;

    fn from_str(id: &str) -> Result<Self, Diagnostic> {
        let invalid = |why: String| {
            let form =
                "It is the node's name, then each taint to manage, as in \"node-1,gpu=yes:NoSchedule,spot=:NoExecute\"";
            Diagnostic::error(
                format!("{id:?} is not the id of a kubernetes_node_taint"),
                format!("{form}. Here, {why}."),
            )
        };
        let mut parts = id.split(',').map(str::trim);
        let node = parts.next().filter(|node| is_node_name(node));
        let node = node.ok_or_else(|| invalid("the node's name is not a lower-case DNS name".into()))?.to_owned();
        let mut taints = Vec::<Taint>::new();
        for part in parts {
            let taint: Taint = part.parse().map_err(|error| invalid(format!("{part:?} is no taint, as {error}")))?;
            if !taints.iter().any(|earlier| earlier.same_identity(&taint)) {
                taints.push(taint);
            }
        }
        if taints.is_empty() { Err(invalid("there is no taint".into())) } else { Ok(Self { node, taints }) }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.node)?;
        self.taints.iter().try_for_each(|taint| write!(f, ",{taint}"))
    }
}

/// A node's name is a DNS subdomain, like the prefix of a taint's key.
pub(super) fn is_node_name(name: &str) -> bool {
    Taint::check_key(&format!("{name}/a")).is_ok()
}
