//! How AKS merges the body of a PUT into the stored object.

use serde_json::{Map, Value};

use crate::fields::is_zero;

/// Objects that are replaced whole, and removed by `{}`. All others merge key by key.
const REPLACED: &[&str] =
    &["autoScalerProfile", "config", "identity", "kubeletConfig", "linuxOSConfig", "nodeLabels", "schedule", "tags"];

/// Fields for which `""` or 0 means "not given". Elsewhere `""` removes the field.
const ZERO_IS_OMITTED: &[&str] = &[
    "dnsPrefix",
    "dnsServiceIP",
    "drainTimeoutInMinutes",
    "kubeletDiskType",
    "kubernetesVersion",
    "maxPods",
    "maxSurge",
    "maxUnavailable",
    "networkDataplane",
    "networkMode",
    "networkPluginMode",
    "networkPolicy",
    "nodeResourceGroup",
    "orchestratorVersion",
    "osDiskSizeGB",
    "osDiskType",
    "osSKU",
    "podCidr",
    "serviceCidr",
    "undrainableNodeBehavior",
    "vmSize",
    "workloadRuntime",
];

/// Fields that AKS decides, and secrets, which it never shows again.
const NOT_STORED: &[&str] = &[
    "adminPassword",
    "azurePortalFQDN",
    "currentKubernetesVersion",
    "currentOrchestratorVersion",
    "eTag",
    "effectiveOutboundIPs",
    "fqdn",
    "issuerURL",
    "maxAgentPools",
    "nodeImageVersion",
    "privateFQDN",
    "provisioningState",
    "resourceUID",
    "secret",
    "serverAppSecret",
    "systemData",
];

pub(super) fn merge(stored: &mut Value, sent: &Value) {
    let Value::Object(sent) = sent else { return };
    if !stored.is_object() {
        *stored = Value::Object(Map::new());
    }
    let Value::Object(stored) = stored else { return };
    for (name, value) in sent {
        let among = |names: &[&str]| names.contains(&name.as_str());
        match value {
            _ if among(NOT_STORED) || (among(ZERO_IS_OMITTED) && is_zero(value)) => {}
            Value::Null => {}
            // This is how the Azure CLI clears a list of taints.
            Value::Array(items) if name.ends_with("Taints") && *items == [""] => drop(stored.remove(name)),
            Value::Object(_) if !among(REPLACED) => merge(stored.entry(name).or_insert(Value::Null), value),
            Value::Object(_) | Value::Array(_) | Value::String(_) if is_zero(value) => drop(stored.remove(name)),
            _ => drop(stored.insert(name.clone(), value.clone())),
        }
    }
}

/// Whether two values differ in more than case, order and zeros.
pub(super) fn differs(before: &Value, after: &Value) -> bool {
    meaning(before) != meaning(after)
}

fn meaning(value: &Value) -> Value {
    let meaning = match value {
        Value::String(text) => text.to_lowercase().into(),
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(meaning).collect();
            items.sort_by_key(Value::to_string);
            items.into()
        }
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name, meaning(value))).filter(|(_, value)| !value.is_null()).collect()
        }
        other => other.clone(),
    };
    if is_zero(&meaning) { Value::Null } else { meaning }
}
