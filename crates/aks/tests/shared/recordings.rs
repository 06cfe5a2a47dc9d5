//! No false alarm: the rules pass every request that AKS was recorded accepting.

use std::collections::HashMap;

use poolwright_aks::{CLUSTER, POOL};
use poolwright_model::{Json, LiveContext, Spec, Stored, Value, document};

use crate::{read, shared};

/// Plans the requests of one recording in turn, each as the configuration that would send it.
#[derive(Default)]
struct Planner {
    cluster: Option<Value>,
    /// By type and name.
    states: HashMap<(&'static str, String), Value>,
    codes: Vec<String>,
}

impl Planner {
    fn plan(&mut self, spec: &Spec, name: &str, mut request: Json, cluster: Option<Value>) -> Value {
        request["name"] = name.into();
        let config = spec.read_all(&request, &Value::Null);
        let state = self.states.insert((spec.type_name, name.to_owned()), config.clone()).unwrap_or(Value::Null);
        let planned = spec.plan(&Stored { state, ..Stored::default() }, &config, LiveContext { live: None, cluster });
        self.codes.extend(spec.validate(&config).into_iter().chain(planned.findings).map(|finding| finding.code));
        config
    }

    fn pool(&mut self, name: &str, properties: &Json) {
        if !is_preview(properties) {
            self.plan(&POOL, name, without_zero_disk(properties), self.cluster.clone());
        }
    }

    fn cluster(&mut self, name: &str, mut request: Json) {
        let pools = request["properties"]["agentPoolProfiles"].as_array().unwrap().clone();
        request["@defaultPool"] = without_zero_disk(&pools[0]);
        if is_preview(&pools[0]) {
            // The request has no count, which would be read as a configured 0.
            request["@defaultPool"]["count"] = 1.into();
        }
        // An update echoes the kubelet identity that AKS made, which no configuration holds.
        document::take(&mut request, "properties.identityProfile");
        if request["identity"].is_object() {
            // The recorder has blanked the word "msi" here.
            document::take(&mut request, "properties.servicePrincipalProfile");
        }
        self.cluster = Some(self.plan(&CLUSTER, name, request, None));
        pools.iter().for_each(|pool| self.pool(pool["name"].as_str().unwrap(), pool));
    }
}

/// AKS sizes a pool of this mode itself. Only the preview API has it.
fn is_preview(pool: &Json) -> bool {
    pool["mode"] == "ManagedSystem"
}

/// The Azure CLI sends 0 for a size that was not given.
fn without_zero_disk(pool: &Json) -> Json {
    let mut pool = pool.clone();
    if pool["osDiskSizeGB"] == 0 {
        document::take(&mut pool, "osDiskSizeGB");
    }
    pool
}

#[test]
fn no_rule_fires_on_a_request_that_aks_accepted() {
    let (mut alarms, mut checked) = (Vec::new(), 0);
    for file in std::fs::read_dir(shared("recordings")).unwrap() {
        let (file, mut planner) = (file.unwrap(), Planner::default());
        for exchange in read(file.path()).as_array().unwrap() {
            let (path, _) = exchange["url"].as_str().unwrap().split_once('?').unwrap();
            let is_accepted_write = exchange["method"] == "PUT" && exchange["status"].as_u64() < Some(300);
            match path.rsplit('/').collect::<Vec<_>>()[..] {
                [name, "agentPools", ..] if is_accepted_write => planner.pool(name, &exchange["request"]["properties"]),
                [name, "managedClusters", ..] if is_accepted_write => {
                    planner.cluster(name, exchange["request"].clone())
                }
                _ => continue,
            }
            checked += 1;
        }
        // The Azure CLI sends `Delete` for every pool. AKS drops it, which is just what this warning says.
        planner.codes.retain(|code| code != "aks/eviction-policy-dropped");
        alarms.extend(planner.codes.iter().map(|code| format!("{}: {code}", file.file_name().display())));
    }
    assert_eq!(alarms, [""; 0]);
    assert!(checked > 50, "only {checked} requests were found");
}
