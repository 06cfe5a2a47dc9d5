//! The plan's warning about the pods on a node that gains a taint.

use std::sync::Arc;

use poolwright_forecast::{ClusterChange, NodeUpdate, Pools, Shape};
use poolwright_model::{Diagnostic, Job, Taint, Value};
use poolwright_pool::ForecastOutcome;

use super::values::{has_unknown_hard_taint, taints_in};
use crate::connection::Connection;

/// `before` are the taints that the resource has on that node now.
pub(super) async fn warning(
    connection: &Connection,
    before: &[Taint],
    planned: &Value,
    job: &Job,
) -> Option<Diagnostic> {
    let forecaster = connection.forecaster()?;
    let node = planned.at("metadata.name").text();
    let shape = |taints| Shape { taints, ..Shape::default() };
    let edit = NodeUpdate::between(&shape(before.to_vec()), &shape(taints_in(planned)));
    let change = ClusterChange::EditNode { node: node.unwrap_or_default().to_owned(), edit };

    let outcome = match (node, connection.known_cluster()) {
        _ if has_unknown_hard_taint(planned) => ForecastOutcome::Unknown("a taint is known only after apply".into()),
        _ if !change.is_disruptive() => return None,
        (None, _) => ForecastOutcome::Unknown("the node's name is known only after apply".into()),
        (_, None) => ForecastOutcome::Unknown("the provider block holds values that are known only after apply".into()),
        (_, Some(cluster)) => {
            forecaster
                .forecast_outcome("", async { Ok(Arc::new(cluster.clone()) as _) }, &Pools::default(), &[change], job)
                .await
        }
    };
    outcome.warning(&node.map_or_else(|| "Tainting a node".to_owned(), |node| format!("Tainting node {node}")))
}
