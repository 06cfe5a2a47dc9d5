//! The data sources `google_project` and `google_service_account`.

use async_trait::async_trait;
use poolwright_cloud::{Error, Request, segment};
use poolwright_model::Type::{self, Bool, Text};
use poolwright_model::Update::InPlace;
use poolwright_model::{Arg, Diagnostic, Job, Json, Lookup, Spec, Table, Value, document, join};

use super::common;
use super::service_account::{AccountName, NAMES};
use crate::api::Api;
use crate::connection::Connection;
use crate::json::items;

const UNREAD: &str = "Only the resource of this name has a value for it.";

#[rustfmt::skip]
const PROJECT_ROWS: Table = &[
    Arg::new("project_id", Text, "projectId", InPlace, "The project's id or number. Omitted, the provider's.").kept(),
    Arg::output("id", Text, "@id", "`projects/` and the project's id."),
    Arg::output("name", Text, "name", "The project's name for people to read."),
    Arg::output("number", Text, "projectNumber", "The project's number."),
    Arg::output("org_id", Text, "@organization", "The organization that holds the project directly, if one does."),
    Arg::output("folder_id", Text, "@folder", "The folder that holds the project, if one does."),
    Arg::output("billing_account", Text, "@billingAccount", "The account that pays, if the Cloud Billing API is on."),
    Arg::output("labels", Type::TEXT_MAP, "labels", "The project's labels."),
    Arg::output("terraform_labels", Type::TEXT_MAP, "labels", "The same as `labels`."),
    Arg::output("effective_labels", Type::TEXT_MAP, "labels", "The same as `labels`."),
    Arg::output("deletion_policy", Text, "@unread", UNREAD),
    Arg::output("auto_create_network", Bool, "@unread", UNREAD),
    Arg::output("tags", Type::TEXT_MAP, "@unread", UNREAD),
];

pub(crate) static PROJECT: Spec = Spec {
    example: "data \"google_project\" \"current\" {\n  provider = gke\n}\n",
    ..Spec::new("gke", "google_project", 0, PROJECT_ROWS, "A Google Cloud project.")
};

#[rustfmt::skip]
const ACCOUNT_ROWS: Table = &[
    Arg::local("account_id", Text, "The account's address, its full name, or the part before the `@`.").required(),
    Arg::new("project", Text, "projectId", InPlace, "The project of a short `account_id`. Omitted, the provider's.")
        .kept(),
    Arg::output("id", Text, "name", "The account's full name."),
    Arg::output("display_name", Text, "displayName", "Its name for people to read."),
    Arg::output("disabled", Bool, "disabled", "Whether it is stopped from signing in."),
];

pub(crate) static SERVICE_ACCOUNT: Spec = Spec {
    example: "data \"google_service_account\" \"nodes\" {\n  provider   = gke\n  \
              account_id = google_service_account.nodes.email\n}\n",
    ..Spec::new("gke", "google_service_account", 0, join!(ACCOUNT_ROWS, NAMES), "A service account that exists.")
};

pub(crate) struct ProjectLookup(pub Connection);

async fn billing_account(api: &Api, project: &str, job: &Job) -> Result<Option<String>, Error> {
    let request = api.with_quota_project(Request::get(format!("projects/{}/billingInfo", segment(project))), project);
    match api.cloud_billing.send(&request, job).await {
        Ok(reply) => Ok(reply.body["billingAccountName"].as_str().map(|name| name.replace("billingAccounts/", ""))),
        Err(Error::Refused(refusal)) if is_api_off(&refusal.error) => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_api_off(error: &Json) -> bool {
    let mut details = items(&error["errors"]).iter().chain(items(&error["details"]));
    details.any(|detail| matches!(detail["reason"].as_str(), Some("accessNotConfigured" | "SERVICE_DISABLED")))
}

#[async_trait]
impl Lookup for ProjectLookup {
    fn spec(&self) -> &'static Spec {
        &PROJECT
    }

    async fn fetch(&self, config: &Value, job: &Job) -> Result<Json, Diagnostic> {
        let api = self.0.api()?;
        let named = Value::object([("project", config.get("project_id").clone())]);
        let id = common::project(&named, &api.settings)?.trim_start_matches("projects/");
        let summary = format!("Could not read project {id}");
        let request = api.with_quota_project(Request::get(format!("projects/{}", segment(id))), id);
        let (reply, payer) = tokio::join!(api.resource_manager.send(&request, job), billing_account(api, id, job));
        let mut project = reply.map_err(|error| error.diagnostic(&summary))?.body;
        if project["lifecycleState"] != "ACTIVE" {
            return Err(Diagnostic::error(summary, format!("Its state is {}, not ACTIVE.", project["lifecycleState"])));
        }
        let parent = project["parent"].clone();
        if let Some(kind @ ("organization" | "folder")) = parent["type"].as_str() {
            document::set(&mut project, &format!("@{kind}"), parent["id"].clone());
        }
        document::set(&mut project, "@billingAccount", payer.map_err(|error| error.diagnostic(&summary))?);
        document::set(&mut project, "@id", format!("projects/{id}"));
        document::set(&mut project, "projectId", id);
        Ok(project)
    }
}

pub(crate) struct ServiceAccountLookup(pub Connection);

#[async_trait]
impl Lookup for ServiceAccountLookup {
    fn spec(&self) -> &'static Spec {
        &SERVICE_ACCOUNT
    }

    async fn fetch(&self, config: &Value, job: &Job) -> Result<Json, Diagnostic> {
        let (api, id) = (self.0.api()?, config.get("account_id").as_str().unwrap_or_default());
        let name = match AccountName::parse(id) {
            Some(name) => name,
            None => AccountName::in_project(common::project(config, &api.settings)?, id),
        };
        let summary = format!("Could not read service account {}", name.email);
        let account = name.read(api, job).await.map_err(|error| error.diagnostic(&summary))?;
        account.ok_or_else(|| Diagnostic::error(summary, "It does not exist. Check `account_id` and `project`."))
    }
}
