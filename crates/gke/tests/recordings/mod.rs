//! The rules against real traffic: nothing that GKE accepted may be an error.

use std::collections::HashMap;

use poolwright_gke::{CLUSTER, POOL};
use poolwright_model::{Json, LiveContext, Severity, Spec, Stored, Value, document};

use crate::{shared, shared_path};

fn values(spec: &Spec, document: &Json, url: &str) -> Value {
    let location = url.split('/').skip_while(|part| *part != "locations").nth(1);
    let mut document = document.clone();
    document::set(&mut document, "@location", location);
    spec.read_all(&document, &Value::Null)
}

fn errors(spec: &Spec, prior: Value, config: &Value, cluster: Option<Value>) -> Vec<String> {
    let prior = Stored { state: prior, private: Default::default() };
    let findings = spec.plan(&prior, config, LiveContext { live: None, cluster }).findings;
    let errors =
        spec.validate(config).into_iter().chain(findings).filter(|finding| finding.severity == Severity::Error);
    errors.map(|finding| format!("{}: {}", finding.code, finding.problem)).collect()
}

/// A create is checked by its request, and an update as the step from one read to the next.
#[test]
fn no_rule_refuses_what_gke_accepted() {
    let (mut alarms, mut creates, mut updates) = (Vec::new(), 0, 0);
    for file in std::fs::read_dir(shared_path("gke/recordings")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let text =
            shared(&format!("gke/recordings/{name}")).replace("${uniqueId}", "x1").replace("${projectId}", "shop");
        let (mut last_read, mut cluster) = (HashMap::new(), None);
        for exchange in serde_json::from_str::<Vec<Json>>(&text).unwrap() {
            let url = exchange["url"].as_str().unwrap();
            if exchange["status"] != 200 || !url.contains("/clusters") {
                continue;
            }
            let is_pool = url.contains("/nodePools");
            let (spec, key) = if is_pool { (&POOL, "nodePool") } else { (&CLUSTER, "cluster") };
            let (prior, config) = if exchange["request"][key].is_object() {
                creates += 1;
                (Value::Null, values(spec, &exchange["request"][key], url))
            } else if exchange["method"] == "GET" {
                let read = values(spec, &exchange["response"], url);
                cluster = if is_pool { cluster } else { Some(read.clone()) };
                let Some(prior) = last_read.insert(url.to_owned(), read.clone()) else { continue };
                updates += 1;
                (prior, read)
            } else {
                continue;
            };
            let errors = errors(spec, prior, &config, cluster.clone().filter(|_| is_pool));
            alarms.extend(errors.iter().map(|error| format!("{name}: {error}")));
        }
    }
    assert!(alarms.is_empty(), "{}", alarms.join("\n"));
    assert!(creates >= 20 && updates >= 20, "only {creates} creates and {updates} updates were checked");
}

#[test]
fn the_recorded_bad_enum_is_foreseen() {
    let exchanges: Json = serde_json::from_str(&shared("gke/recordings/error-invalid-enum.json")).unwrap();
    let config = values(&POOL, &exchanges[0]["request"]["nodePool"], "");
    assert!(errors(&POOL, Value::Null, &config, None).iter().any(|error| error.contains("\"PULL\"")));
}
