//! Rules on the proxy for a cluster's outbound traffic.

use poolwright_model::Severity::Error;
use poolwright_model::Stage::Plan;
use poolwright_model::predicates::{is_set, when};
use poolwright_model::{Rule, Value};

const PROXIES: [&str; 2] = ["http_proxy_config.http_proxy", "http_proxy_config.https_proxy"];

pub(super) const CLUSTER: &[Rule] = &[Rule {
    code: "aks/proxy-removal",
    severity: Error,
    stage: Plan,
    arguments: &PROXIES,
    reason: "The version of the AKS API that Poolwright uses has no way to turn a cluster's proxy off.",
    cure: "Keep `http_proxy_config`. `az aks update --disable-http-proxy` stops its use, and leaves its settings. \
           To destroy or replace the cluster, put the block back first.",
    source: "https://github.com/Azure/AKS/issues/5138",
    check: |s| when(has_proxy(s.prior) && !has_proxy(s.planned)),
}];

fn has_proxy(cluster: &Value) -> bool {
    PROXIES.iter().any(|proxy| is_set(cluster, proxy))
}
