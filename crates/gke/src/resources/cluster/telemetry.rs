//! Logs and metrics in the request that creates a cluster.

use poolwright_model::Json;
use poolwright_model::document::{self, get};
use serde_json::json;

/// GKE refuses `loggingService` or `monitoringService` together with `loggingConfig` or `monitoringConfig`, so in that
/// case the services are sent as components. A service that contradicts its components stays, for GKE to refuse.
pub(super) fn services_as_components(mut cluster: Json) -> Json {
    if get(&cluster, "loggingConfig").is_null() && get(&cluster, "monitoringConfig").is_null() {
        return cluster;
    }
    for kind in ["logging", "monitoring"] {
        let (service, components) = (format!("{kind}Service"), format!("{kind}Config.componentConfig"));
        let listed = get(&cluster, &components);
        let collects = (!listed.is_null()).then(|| !listed["enableComponents"][0].is_null());
        match (get(&cluster, &service).as_str(), collects) {
            (Some("none"), None | Some(false)) => document::set(&mut cluster, &components, json!({})),
            (Some(name), None | Some(true)) if name.ends_with("/kubernetes") => {}
            _ => continue,
        }
        document::take(&mut cluster, &service);
    }
    cluster
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn services_beside_a_configuration_become_components() {
        let logs = json!({"componentConfig": {"enableComponents": ["SYSTEM_COMPONENTS"]}});
        let on = "logging.googleapis.com/kubernetes";
        assert_eq!(
            services_as_components(json!({"loggingService": on, "loggingConfig": logs, "monitoringService": "none"})),
            json!({"loggingConfig": logs, "monitoringConfig": {"componentConfig": {}}})
        );
        let prometheus = json!({"managedPrometheusConfig": {"enabled": true}});
        assert_eq!(
            services_as_components(json!({"loggingService": on, "monitoringConfig": prometheus})),
            json!({"monitoringConfig": prometheus})
        );
        for cluster in [json!({"loggingService": "none"}), json!({"loggingService": "none", "loggingConfig": logs})] {
            assert_eq!(services_as_components(cluster.clone()), cluster);
        }
    }
}
