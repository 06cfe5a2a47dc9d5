//! The resource group and the subscription.

use poolwright_model::Type::Text;
use poolwright_model::Update::{AsParent, InPlace, Replace};
use poolwright_model::{Arg, Requirement, Table, Timeouts, Type};

use super::{CASELESS, ID, LOCATION, pattern, tags};

pub(super) const GROUP_NAME: Requirement = pattern(
    r"([-\w.()]|[^\x00-\x7F]){0,89}([-\w()]|[^\x00-\x7F])",
    "1 to 90 letters, digits and `-_.()`, not ending in a dot",
    "group-name",
)
.timeless();

#[rustfmt::skip]
pub(crate) const GROUP: Table = &[
    ID,
    Arg::new("name", CASELESS, "name", Replace, "The group's name.").required().must(GROUP_NAME),
    Arg::new("location", LOCATION, "location", Replace, "The region that holds the group's own records.").required(),
    Arg::new("managed_by", CASELESS, "managedBy", InPlace,
        "The id of the resource or application that looks after the group."),
    tags("Azure tags on the group."),
    Arg::output("subscription_id", Text, "@subscription", "The subscription that holds the group."),
    Timeouts::ALL,
];

#[rustfmt::skip]
pub(crate) const SUBSCRIPTION: Table = &[
    ID,
    Arg::new("subscription_id", CASELESS, "subscriptionId", AsParent,
        "The subscription to read. Defaults to the provider's.")
        .kept(),
    Arg::output("display_name", Text, "displayName", "The subscription's name."),
    Arg::output("tenant_id", Text, "tenantId", "The tenant that it belongs to."),
    Arg::output("state", Text, "state", "Such as `Enabled` or `PastDue`."),
    Arg::output("location_placement_id", Text, "subscriptionPolicies.locationPlacementId",
        "Decides which regions it may use."),
    Arg::output("quota_id", Text, "subscriptionPolicies.quotaId", "The offer that sets its quotas."),
    Arg::output("spending_limit", Text, "subscriptionPolicies.spendingLimit", "Whether a spending limit applies."),
    Arg::output("tags", Type::TEXT_MAP, "tags", "Azure tags on the subscription."),
    Timeouts::block(&[Timeouts::READ]),
];
