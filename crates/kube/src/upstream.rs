//! How this provider takes the place of hashicorp/kubernetes.

use poolwright_model::{Caution, Upstream, UpstreamReplacement};

use crate::{NODE_TAINT, SETTINGS};

/// What `poolwright adopt` needs to move node taints from upstream to this provider.
pub static REPLACEMENT: UpstreamReplacement = UpstreamReplacement {
    upstreams: &[Upstream { name: "kubernetes", alias: None }],
    settings: SETTINGS,
    is_for_other_services: |_| false,
    moved: &[&NODE_TAINT],
    service: None,
    nouns: &["node taint"],
    cautions: &[Caution {
        applies: |_| true,
        message: "Upstream needs a `value` in each taint, and each key only once. It shows the node's other taints as \
                  a diff, and its next change needs `force = true`, which DELETES them. List them all in one resource.",
    }],
    has_foreign_clients: false,
};
