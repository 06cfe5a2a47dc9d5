//! How this provider takes the place of hashicorp/aws.

use poolwright_model::{StandIn, Upstream};

use crate::{NODE_GROUP, SETTINGS};

pub static STAND_IN: StandIn = StandIn {
    upstreams: &[Upstream { name: "aws", alias: None }],
    settings: SETTINGS,
    is_for_other_services: |_| false,
    moved: &[&NODE_GROUP],
    service: Some("EKS"),
    nouns: &["node group"],
    cautions: &[],
    has_foreign_clients: false,
};
