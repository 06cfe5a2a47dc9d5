//! A cluster's Entra ID integration. Its current block and its former one have the same arguments.

use poolwright_model::Type::{Bool, List, Text};
use poolwright_model::Update::AsParent;
use poolwright_model::{Arg, Table, join};

use super::CASELESS;

#[rustfmt::skip]
pub(super) const ENTRA: Table = join!(&[
    Arg::new("tenant_id", CASELESS, "tenantID", AsParent, "The users' tenant. AKS chooses the subscription's.").kept(),
    Arg::new("admin_group_object_ids", List(&CASELESS), "adminGroupObjectIDs", AsParent,
        "Groups whose members administer the cluster.")
        .unordered(),
    Arg::new("azure_rbac_enabled", Bool, "enableAzureRBAC", AsParent,
        "Lets Azure role assignments grant Kubernetes permissions."),
], ENTRA_APPLICATIONS);

const LEGACY_ENTRA: &str = "AKS has retired Entra integration through applications of your own. Remove \
    `client_app_id`, `server_app_id` and `server_app_secret` to use the managed integration.";

#[rustfmt::skip]
const ENTRA_APPLICATIONS: Table = &[
    Arg::retired("managed", Bool, "The Entra integration is always the managed one now.").cloud_filled(),
    Arg::unsupported("client_app_id", Text, LEGACY_ENTRA),
    Arg::unsupported("server_app_id", Text, LEGACY_ENTRA),
    Arg::unsupported("server_app_secret", Text, LEGACY_ENTRA).sensitive(),
];
