//! The plan's warning about the pods on a node that gains a taint.

use std::sync::Arc;

use poolwright_forecast::{Change, Edit, Pools, Shape};
use poolwright_model::{Diagnostic, Job, Taint, Value};
use poolwright_pool::Outlook;

use super::values::{may_hide_a_hard_taint, taints_in};
use crate::connection::Connection;

/// `before` are the taints that the resource has on that node now.
pub async fn warning(connection: &Connection, before: &[Taint], planned: &Value, job: &Job) -> Option<Diagnostic> {
    let forecaster = connection.forecaster()?;
    let node = planned.at("metadata.name").text();
    let shape = |taints| Shape { taints, ..Shape::default() };
    let edit = Edit::between(&shape(before.to_vec()), &shape(taints_in(planned)));
    let change = Change::EditNode { node: node.unwrap_or_default().to_owned(), edit };

    let outlook = match (node, connection.known_cluster()) {
        _ if may_hide_a_hard_taint(planned) => Outlook::Unknown("a taint is known only after apply".into()),
        _ if !change.is_disruptive() => return None,
        (None, _) => Outlook::Unknown("the node's name is known only after apply".into()),
        (_, None) => Outlook::Unknown("the provider block holds values that are known only after apply".into()),
        (_, Some(cluster)) => {
            forecaster
                .outlook("", async { Ok(Arc::new(cluster.clone()) as _) }, &Pools::default(), &[change], job)
                .await
        }
    };
    outlook.warning(&node.map_or_else(|| "Tainting a node".to_owned(), |node| format!("Tainting node {node}")))
}
