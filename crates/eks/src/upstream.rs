//! How this provider takes the place of hashicorp/aws.

use poolwright_model::{Caution, Upstream, UpstreamReplacement};

use crate::aws::SETTINGS;
use crate::table::NODE_GROUP;

/// Which types `poolwright adopt` moves from hashicorp/aws, and the warnings for going back.
pub static REPLACEMENT: UpstreamReplacement = UpstreamReplacement {
    upstreams: &[Upstream { name: "aws", alias: None }],
    settings: SETTINGS,
    is_for_other_services: |_| false,
    moved: &[&NODE_GROUP],
    service: Some("EKS"),
    nouns: &["node group"],
    cautions: &[Caution {
        applies: |group| matches!(group.text_in(&["launch_template"], "version"), Some("$Latest" | "$Default")),
        message: "Upstream plans an upgrade on every run for a template version of `$Latest` or `$Default`. \
                  Refer to the template's `latest_version` or `default_version`.",
    }],
    // AWS's libraries send their requests through our client.
    has_foreign_clients: false,
};
