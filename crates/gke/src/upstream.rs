//! How this provider takes the place of hashicorp/google and hashicorp/google-beta.

use poolwright_model::{Caution, Upstream, UpstreamReplacement};

use crate::tables::{CLUSTER, POOL, SETTINGS};

/// What `poolwright adopt` needs to move clusters and node pools from upstream to this provider.
pub static REPLACEMENT: UpstreamReplacement = UpstreamReplacement {
    upstreams: &[
        Upstream { name: "google", alias: None },
        Upstream { name: "google-beta", alias: Some("google_beta") },
    ],
    settings: SETTINGS,
    is_for_other_services: |setting| setting.ends_with("_custom_endpoint"),
    moved: &[&CLUSTER, &POOL],
    service: Some("GKE"),
    nouns: &["cluster", "node pool"],
    cautions: &[
        Caution {
            applies: |resource| {
                resource.type_name() == POOL.type_name
                    && resource.has("initial_node_count")
                    && !resource.ignores("initial_node_count")
            },
            message: "Upstream REPLACES a pool that has been resized since it was created. \
                      Add `initial_node_count` to `ignore_changes`.",
        },
        Caution {
            applies: |resource| resource.text_in(&["node_config"], "taint").is_some(),
            message: "Upstream 5 and later refuse `taint = [...]`. Write it as `dynamic \"taint\"`.",
        },
    ],
    // Google's sign-in library makes its own HTTP requests.
    has_foreign_clients: true,
};
