//! The provider block, and the environment variables that its arguments fall back on.

use poolwright_cloud::Error;
use poolwright_model::{Arg, Table, Type, Value, Variables, parse_go_bool};
use poolwright_pool::preflight::PREFLIGHT;
use poolwright_pool::{FORECAST, PROVIDER_ROTATION};

#[rustfmt::skip]
const fn text(name: &'static str, doc: &'static str) -> Arg {
    Arg::local(name, Type::Text, doc)
}

#[rustfmt::skip]
const fn flag(name: &'static str, doc: &'static str) -> Arg {
    Arg::local(name, Type::Bool, doc)
}

const REGISTRATIONS: &[&str] = &["core", "extended", "all", "legacy", "none"];
/// A switch under `features`.
pub(crate) const OVERWRITE: &str = "skip_import_check_on_create_and_allow_overwriting_existing_resources";

const NOT_SERVED: &str = "Concerns resource types that this provider does not serve, and has no effect.";

const fn ignored(name: &'static str) -> Arg {
    flag(name, NOT_SERVED)
}

#[rustfmt::skip]
const fn ignored_block(name: &'static str, table: Table) -> Arg {
    Arg::local(name, Type::Block(table), NOT_SERVED)
}

/// The arguments of the provider block, which accepts those of azurerm.
#[rustfmt::skip]
pub const SETTINGS: Table = &[
    text("subscription_id",
        "The subscription in which new objects are created. With the Azure CLI, defaults to its current one."),
    text("tenant_id", "The Entra tenant to sign in to."),
    Arg::local("auxiliary_tenant_ids", Type::TEXTS, "Up to three more tenants, whose objects a cluster may refer to."),
    text("environment", "The Azure cloud: `public` (the default), `usgovernment` or `china`."),
    text("metadata_host", "A host that describes the cloud's endpoints. Takes the place of `environment`."),
    text("client_id", "The application or managed identity to sign in as."),
    text("client_id_file_path", "A file that holds `client_id`."),
    text("client_certificate", "A PKCS#12 bundle with the application's key and certificate, in base64."),
    text("client_certificate_path", "A file that holds that bundle."),
    text("client_certificate_password", "The bundle's password."),
    text("client_secret", "The application's secret."),
    text("client_secret_file_path", "A file that holds `client_secret`."),
    flag("use_oidc", "Signs in with a federated token."),
    text("oidc_token", "The federated token."),
    text("oidc_token_file_path", "A file that holds the federated token. It is read again at each renewal."),
    text("oidc_request_url", "Where GitHub Actions or Azure Pipelines issues federated tokens."),
    text("oidc_request_token", "The bearer token for `oidc_request_url`."),
    text("ado_pipeline_service_connection_id", "The Azure DevOps service connection whose token is wanted."),
    flag("use_aks_workload_identity", "Signs in with the identity that AKS projects into this pod."),
    flag("use_msi", "Signs in with this machine's managed identity."),
    text("msi_endpoint", "Where managed identity tokens are issued, if not at the usual address."),
    text("msi_api_version", "The API version to ask `msi_endpoint` for."),
    flag("use_cli", "Falls back on the Azure CLI's account. Defaults to true."),
    text("partner_id", "A partner's GUID, added to the user agent for usage attribution."),
    flag("disable_terraform_partner_id", "Has no effect: no partner id is sent unless you give one."),
    flag("disable_correlation_request_id",
        "Leaves out the header that ties one run's requests together in Azure's logs."),
    text("resource_provider_registrations",
        "With `none`, a subscription that is not registered for AKS is an error. Otherwise it is registered when first \
         needed.")
        .one_of(REGISTRATIONS),
    Arg::local("resource_providers_to_register", Type::TEXTS,
        "Resource providers that may be registered when needed, even with `none`."),
    flag("skip_provider_registration", "The same as `resource_provider_registrations = \"none\"`."),
    FORECAST,
    PREFLIGHT,
    PROVIDER_ROTATION,
    ignored("storage_use_azuread"),
    ENHANCED_VALIDATION,
    Arg::local("features", Type::Block(FEATURES), "Switches for particular resource types."),
];

#[rustfmt::skip]
const ENHANCED_VALIDATION: Arg = Arg::local("enhanced_validation", Type::Block(ENHANCED_VALIDATION_ROWS),
    "Checks that azurerm can make at plan.");

#[rustfmt::skip]
const ENHANCED_VALIDATION_ROWS: Table = &[
    flag("locations", "Has no effect: Azure refuses a region that it does not know at apply."),
    flag("resource_providers", "Has no effect: no resource provider is registered but that of AKS."),
    ignored("preflight_enabled"),
    text("preflight_location_fallback", NOT_SERVED),
];

#[rustfmt::skip]
const FEATURES: Table = &[
    Arg::local("resource_group", Type::Block(RESOURCE_GROUP), "Switches for `azurerm_resource_group`."),
    flag(OVERWRITE, "Lets a create overwrite a group, cluster or pool of the same name. Defaults to false."),
    flag("persist_id_on_create_before_polling_for_completion",
        "Is always on: an object whose create Azure has accepted goes into the state."),
    ENHANCED_VALIDATION,
    ignored_block("api_management", &[ignored("purge_soft_delete_on_destroy"), ignored("recover_soft_deleted")]),
    ignored_block("app_configuration", &[ignored("purge_soft_delete_on_destroy"), ignored("recover_soft_deleted")]),
    ignored_block("application_insights", &[ignored("disable_generated_rule")]),
    ignored_block("cognitive_account", &[ignored("purge_soft_delete_on_destroy")]),
    ignored_block("databricks_workspace", &[ignored("force_delete")]),
    ignored_block("key_vault",
        &[
            ignored("purge_soft_delete_on_destroy"),
            ignored("purge_soft_deleted_certificates_on_destroy"),
            ignored("purge_soft_deleted_hardware_security_module_keys_on_destroy"),
            ignored("purge_soft_deleted_hardware_security_modules_on_destroy"),
            ignored("purge_soft_deleted_keys_on_destroy"),
            ignored("purge_soft_deleted_secrets_on_destroy"),
            ignored("recover_soft_deleted_certificates"),
            ignored("recover_soft_deleted_hardware_security_module_keys"),
            ignored("recover_soft_deleted_key_vaults"),
            ignored("recover_soft_deleted_keys"),
            ignored("recover_soft_deleted_secrets"),
        ]),
    ignored_block("log_analytics_workspace", &[ignored("permanently_delete_on_destroy")]),
    ignored_block("machine_learning", &[ignored("purge_soft_deleted_workspace_on_destroy")]),
    ignored_block("managed_disk", &[ignored("expand_without_downtime")]),
    ignored_block("netapp",
        &[ignored("delete_backups_on_backup_vault_destroy"), ignored("prevent_volume_destruction")]),
    ignored_block("network", &[ignored("relaxed_locking")]),
    ignored_block("postgresql_flexible_server", &[ignored("restart_server_on_configuration_value_change")]),
    ignored_block("recovery_service",
        &[
            ignored("purge_protected_items_from_vault_on_destroy"),
            ignored("vm_backup_stop_protection_and_retain_data_on_destroy"),
            ignored("vm_backup_suspend_protection_and_retain_data_on_destroy"),
        ]),
    ignored_block("recovery_services_vaults", &[ignored("recover_soft_deleted_backup_protected_vm")]),
    ignored_block("servicebus", &[ignored("auto_delete_subscription_default_rule")]),
    ignored_block("storage", &[ignored("data_plane_available")]),
    ignored_block("subscription", &[ignored("prevent_cancellation_on_destroy")]),
    ignored_block("template_deployment", &[ignored("delete_nested_items_during_deletion")]),
    ignored_block("virtual_machine",
        &[
            ignored("delete_os_disk_on_deletion"),
            ignored("detach_implicit_data_disk_on_deletion"),
            ignored("graceful_shutdown"),
            ignored("skip_shutdown_and_force_delete"),
        ]),
    ignored_block("virtual_machine_scale_set",
        &[
            ignored("force_delete"),
            ignored("reimage_on_manual_upgrade"),
            ignored("roll_instances_when_required"),
            ignored("scale_to_zero_before_deletion"),
        ]),
];

#[rustfmt::skip]
const RESOURCE_GROUP: Table = &[
    flag("prevent_deletion_if_contains_resources",
        "Refuses to delete a resource group that still holds anything. Defaults to true."),
];

/// The variables that are tried after `ARM_` and the argument's name in capitals.
fn other_variables(argument: &str) -> &'static [&'static str] {
    match argument {
        "metadata_host" => &["ARM_METADATA_HOSTNAME"],
        "ado_pipeline_service_connection_id" => &["ARM_OIDC_AZURE_SERVICE_CONNECTION_ID"],
        "oidc_request_token" => &["ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"],
        "oidc_request_url" => &["ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"],
        _ => &[],
    }
}

/// Has no `Debug`, as it holds secrets.
#[derive(Clone)]
pub(crate) struct Settings {
    block: Value,
    variables: Variables,
}

impl Settings {
    pub(crate) fn new(block: Value, variables: Variables) -> Self {
        Self { block, variables }
    }

    /// False while a setting that sign-in needs is unknown until apply.
    pub(crate) fn is_known(&self) -> bool {
        let is_needed = |name: &str| ![PROVIDER_ROTATION.name, PREFLIGHT.name].contains(&name);
        !self.block.is_unknown() && !self.block.entries().any(|(name, value)| is_needed(name) && value.has_unknown())
    }

    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        (self.variables)(name).filter(|value| !value.is_empty())
    }

    /// An argument that is set, even to "", hides its variables.
    pub(crate) fn text(&self, argument: &str) -> Option<String> {
        if let Value::String(given) = self.block.get(argument) {
            return (!given.is_empty()).then(|| given.to_string());
        }
        self.variable(&format!("ARM_{}", argument.to_ascii_uppercase()))
            .or_else(|| other_variables(argument).iter().find_map(|name| self.variable(name)))
    }

    pub(crate) fn flag(&self, argument: &str) -> Result<Option<bool>, Error> {
        let Some(text) = self.text(argument).filter(|_| self.block.get(argument).is_null()) else {
            return Ok(self.block.get(argument).as_bool());
        };
        let invalid = || Error::SignIn(format!("ARM_{} must be true or false.", argument.to_ascii_uppercase()));
        parse_go_bool(&text).map(Some).ok_or_else(invalid)
    }

    pub(crate) fn is_on(&self, argument: &str) -> Result<bool, Error> {
        Ok(self.flag(argument)?.unwrap_or(false))
    }

    pub(crate) fn auxiliary_tenants(&self) -> Vec<String> {
        match self.block.get("auxiliary_tenant_ids") {
            listed if !listed.is_empty() => listed.strings().map(str::to_owned).collect(),
            _ => self.text("auxiliary_tenant_ids").iter().flat_map(|list| list.split(';')).map(Into::into).collect(),
        }
    }

    pub(crate) fn may_register(&self, namespace: &str) -> Result<bool, Error> {
        let mut listed = self.block.get("resource_providers_to_register").strings();
        let set = self.text("resource_provider_registrations");
        // Only the variable needs checking here, as `validate` has checked the block's value.
        let is_variable = self.block.get("resource_provider_registrations").is_null();
        if set.as_deref().is_some_and(|set| is_variable && !REGISTRATIONS.contains(&set)) {
            let allowed = REGISTRATIONS.join(", ");
            return Err(Error::SignIn(format!("ARM_RESOURCE_PROVIDER_REGISTRATIONS must be one of {allowed}.")));
        }
        let none = set.is_some_and(|set| set == "none");
        Ok(!(none || self.is_on("skip_provider_registration")?) || listed.any(|n| n.eq_ignore_ascii_case(namespace)))
    }

    pub(crate) fn may_overwrite(&self) -> bool {
        self.block.get("features").block().get(OVERWRITE).is_true()
    }

    pub(crate) fn protects_nonempty_groups(&self) -> bool {
        self.block.at("features.resource_group.prevent_deletion_if_contains_resources").as_bool().unwrap_or(true)
    }
}
