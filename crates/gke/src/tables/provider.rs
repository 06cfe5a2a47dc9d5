//! The provider block.

use poolwright_model::Type::{Block, Bool, Text};
use poolwright_model::{Arg, Form, Limit, Requirement, Table, Type, join};

use super::common::DELETION_POLICIES;

/// The arguments of the provider block, including those that only upstream's other resources use.
pub const SETTINGS: Table = join!(SERVED, OTHER_ENDPOINTS);

#[rustfmt::skip]
const SERVED: Table = &[
    Arg::local("project", Text, "The project of resources that name none."),
    Arg::local("region", Text, "The location of clusters and pools that name none."),
    Arg::local("zone", Text, "The same, where there is no `region`."),
    Arg::local("access_token", Text, "An OAuth access token, or the path of a file that holds one."),
    Arg::local("credentials", Text, "A credentials file, as JSON or as its path."),
    Arg::local("external_credentials", Block(EXTERNAL), "Signs in with an identity token from another system."),
    Arg::local("impersonate_service_account", Text, "A service account to act as, after signing in."),
    Arg::local("impersonate_service_account_delegates", Type::TEXTS, "The chain of accounts that leads to it."),
    Arg::local("scopes", Type::TEXTS, "The OAuth scopes to ask for."),
    Arg::local("universe_domain", Text, "The domain of the APIs, where it is not `googleapis.com`."),
    Arg::local("user_project_override", Bool, "Counts requests against the resource's project, or `billing_project`."),
    Arg::local("billing_project", Text, "The project that `user_project_override` counts requests against."),
    Arg::local("request_reason", Text, "A reason for the audit log, sent with every request."),
    Arg::local("request_timeout", Type::Form(&Form::GO_DURATION), "How long one request may take, up to 90 seconds."),
    Arg::local("poll_interval", Type::Form(&Form::GO_DURATION), "A fixed pause between looks at a running operation."),
    Arg::local("default_labels", Type::TEXT_MAP, "Labels for every cluster."),
    Arg::local("add_terraform_attribution_label", Bool, "False leaves the label `goog-terraform-provisioned` out."),
    Arg::local("terraform_attribution_label_addition_strategy", Text, "Whether existing clusters get that label too.")
        .must(Requirement::new(Limit::OneOf(&["CREATION_ONLY", "PROACTIVE"])).timeless()),
    Arg::local("deletion_policy", Text, "The `deletion_policy` of resources that set none.").must(DELETION_POLICIES),
    poolwright_pool::FORECAST,
    poolwright_pool::preflight::PREFLIGHT,
    poolwright_pool::PROVIDER_ROTATION,
    Arg::local("container_custom_endpoint", Text, "The address of the GKE API."),
    Arg::local("compute_custom_endpoint", Text, "The address of the Compute Engine API."),
    Arg::local("iam_beta_custom_endpoint", Text, "The address of the IAM API."),
    Arg::local("iam_custom_endpoint", Text, "The same, where `iam_beta_custom_endpoint` is not set."),
    Arg::local("iam_credentials_custom_endpoint", Text, "The address of the API that impersonates."),
    Arg::local("resource_manager_custom_endpoint", Text, "The address of the Resource Manager API."),
    Arg::local("cloud_billing_custom_endpoint", Text, "The address of the Cloud Billing API."),
    Arg::local("service_usage_custom_endpoint", Text, "The address of the Service Usage API, which has some quotas."),
    Arg::local("prefer_global_endpoints", Bool, NOT_SERVED),
    Arg::local("prefer_regional_endpoints", Bool, NOT_SERVED),
    Arg::local("batching", Block(BATCHING), NOT_SERVED),
];

#[rustfmt::skip]
const EXTERNAL: Table = &[
    Arg::local("audience", Text, "The workload identity provider that trusts the token.").required(),
    Arg::local("service_account_email", Text, "The service account to act as.").required(),
    Arg::local("identity_token", Text, "The token, a JWT.").required(),
];

const NOT_SERVED: &str = "Concerns only types that Poolwright does not serve.";

const BATCHING: Table = &[Arg::local("enable_batching", Bool, NOT_SERVED), Arg::local("send_after", Text, NOT_SERVED)];

macro_rules! endpoints {
    ($($product:ident)+) => { &[$(Arg::local(concat!(stringify!($product), "_custom_endpoint"), Text, NOT_SERVED)),+] };
}

const OTHER_ENDPOINTS: Table = endpoints! {
    access_approval access_context_manager active_directory agent_identity agent_registry agentic_applications alloydb
    api_gateway apigee apihub apikeys app_engine apphub artifact_registry assured_workloads backup_dr beyondcorp
    big_query biglake biglake_hive biglake_iceberg bigquery_analytics_hub bigquery_connection bigquery_data_transfer
    bigquery_datapolicy bigquery_datapolicyv2 bigquery_reservation bigtable billing billing_budgets binary_authorization
    blockchain_node_engine certificate_manager ces chronicle cloud_asset cloud_build cloud_build_worker_pool
    cloud_functions cloud_identity cloud_ids cloud_iot cloud_quotas cloud_resource_manager cloud_run cloud_run_v2
    cloud_scheduler cloud_security_compliance cloud_support cloud_tasks cloudbuildv2 clouddeploy clouddomains
    cloudfunctions2 colab composer config contact_center_insights container_analysis container_attached container_aws
    container_azure core_billing data_catalog data_fusion data_lineage data_loss_prevention data_pipeline
    database_migration_service dataflow dataform dataplex dataproc dataproc_gdc dataproc_metastore datastore datastream
    deployment_manager developer_connect dialogflow dialogflow_cx discovery_engine dns document_ai document_ai_warehouse
    edgecontainer edgenetwork essential_contacts eventarc filestore firebase firebase_ai_logic firebase_app_check
    firebase_app_hosting firebase_data_connect firebase_database firebase_extensions firebase_hosting
    firebase_remote_config firebase_storage firebaserules firestore game_services gemini gke_backup gke_hub gke_hub2
    gkeonprem healthcare hypercomputecluster iam2 iam3 iam_workforce_pool iap identity_platform integration_connectors
    integrations kms license_manager logging looker lustre managed_kafka memcache memorystore migration_center ml_engine
    model_armor model_armor_global monitoring netapp network_connectivity network_connectivityv1 network_management
    network_security network_services notebooks observability oracle_database org_policy os_config os_config_v2 os_login
    parallelstore parameter_manager parameter_manager_regional privateca privileged_access_manager public_ca pubsub
    pubsub_lite recaptcha_enterprise redis resource_manager3 resource_manager_v3 runtime_config runtimeconfig
    saas_runtime secret_manager secret_manager_regional secure_source_manager security_center security_center_management
    security_center_v2 security_scanner securityposture service_directory service_management service_networking
    site_verification source_repo spanner sql storage storage_batch_operations storage_control
    storage_insights storage_transfer tags tags_location tpu tpu_v2 transcoder vector_search vertex_ai vertex_ai_aad
    vmwareengine vpc_access workbench workflows workload_identity workstations
};
