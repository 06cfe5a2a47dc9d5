//! `google_service_account`.

use async_trait::async_trait;
use poolwright_cloud::create::{already_exists, not_ready};
use poolwright_cloud::{Error, PollStatus, Request, WriteOutcome, poll, segment};
use poolwright_model::Type::{Bool, Text};
use poolwright_model::Update::{InPlace, Replace};
use poolwright_model::table::Patch;
use poolwright_model::{
    Action, Arg, Diagnostic, Diagnostics, Identity, Import, Job, Json, Limit, Lit, Plan, Remote, Requirement, Spec,
    Table, Timeouts, Unfinished, UpdateRequest, Value, document, join,
};
use serde_json::json;

use super::common;
use crate::api::Api;
use crate::calls::no_longer_exists;
use crate::connection::Connection;
use crate::tables::RESOURCE;

#[rustfmt::skip]
pub(crate) const NAMES: Table = &[
    Arg::output("email", Text, "email", "The account's address."),
    Arg::output("member", Text, "@member", "The account as IAM policies name it: `serviceAccount:EMAIL`."),
    Arg::output("name", Text, "name", "The account's full name."),
    Arg::output("unique_id", Text, "uniqueId", "A number that no other account ever gets."),
];

const ACCOUNT_ID: Limit = Limit::Pattern(
    "[a-z][-a-z0-9]{4,28}[a-z0-9]",
    "6 to 30 lower-case letters, digits and `-`, starting with a letter and not ending with `-`",
);

#[rustfmt::skip]
const ARGUMENTS: Table = &[
    Arg::new("account_id", Text, "@accountId", Replace, "The part of the account's address before the `@`.")
        .required().must(Requirement::new(ACCOUNT_ID).timeless()),
    Arg::new("display_name", Text, "displayName", InPlace, "A name for people to read.").via("display_name"),
    Arg::new("description", Text, "description", InPlace, "What the account is for.")
        .via("description").must(Requirement::new(Limit::Pattern("(?s).{0,256}", "256 characters at most"))),
    Arg::new("disabled", Bool, "disabled", InPlace, "Stops the account from signing in.").defaulted(Lit::Bool(false)),
    Arg::local("create_ignore_already_exists", Bool, "Takes over an account of the same name, if there is one."),
    Timeouts::block(&[Timeouts::CREATE]),
];

/// The resource `google_service_account`.
pub static SERVICE_ACCOUNT: Spec = Spec {
    identity: Some(Identity { version: 1, required: &["email"], optional: &["project"], implied: None }),
    timeouts: Timeouts { create: 5, read: 5, update: 5, delete: 5 },
    example: "resource \"google_service_account\" \"nodes\" {\n  provider   = gke\n  account_id = \"shop-nodes\"\n}\n",
    import_ids: &["projects/PROJECT/serviceAccounts/EMAIL", "PROJECT/EMAIL", "EMAIL"],
    ..Spec::new("gke", "google_service_account", 0, join!(RESOURCE, ARGUMENTS, NAMES), "An identity for nodes or pods.")
};

pub(crate) struct AccountName {
    /// `-` lets the API infer the project from the email address.
    pub project: String,
    pub email: String,
}

impl AccountName {
    pub(crate) fn parse(id: &str) -> Option<Self> {
        let (project, email) = match id.split('/').collect::<Vec<_>>()[..] {
            ["projects", project, "serviceAccounts", email] | [project, email] => (project, email),
            [email] if email.contains('@') => ("-", email),
            _ => return None,
        };
        (!project.is_empty() && !email.is_empty()).then(|| Self { project: project.into(), email: email.into() })
    }

    pub(crate) fn in_project(project: &str, account_id: &str) -> Self {
        // A project in a domain or another universe is `scope:name`.
        let host = project.rsplit(':').collect::<Vec<_>>().join(".");
        Self { project: project.into(), email: format!("{account_id}@{host}.iam.gserviceaccount.com") }
    }

    fn path(&self) -> String {
        format!("projects/{}/serviceAccounts/{}", segment(&self.project), segment(&self.email))
    }

    pub(crate) async fn read(&self, api: &Api, job: &Job) -> Result<Option<Json>, Error> {
        let reply = api.iam.find(&api.with_quota_project(Request::get(self.path()), &self.project), job).await?;
        Ok(reply.map(|reply| view(reply.body)))
    }

    /// Sends a patch's changes, and waits until reads show them: IAM is only eventually consistent.
    async fn change(&self, api: &Api, patch: &Patch, job: &Job) -> Result<(), Error> {
        let account = &patch.body;
        let mut requests = Vec::new();
        let mask: Vec<_> = patch.changes.iter().filter_map(|change| Some(change.via.as_ref()?.tag)).collect();
        if !mask.is_empty() {
            let mut fields = json!({});
            for field in ["displayName", "description", "etag"] {
                document::set(&mut fields, field, account[field].clone());
            }
            requests.push(Request::patch(self.path(), json!({"serviceAccount": fields, "updateMask": mask.join(",")})));
        }
        if patch.changes.iter().any(|change| change.field == "disabled") {
            let verb = if account["disabled"] == true { "disable" } else { "enable" };
            requests.push(Request::post(format!("{}:{verb}", self.path()), json!({})));
        }
        for request in requests {
            api.iam.send(&api.with_quota_project(request, &self.project), job).await?;
        }
        Ok(())
    }

    /// Waits until a read finds the account and `is_current` accepts it.
    async fn wait_until_visible(
        &self,
        api: &Api,
        job: &Job,
        is_current: impl Fn(&Json) -> bool,
    ) -> Result<Json, Error> {
        let check = || async {
            Ok(match self.read(api, job).await {
                Ok(Some(account)) if is_current(&account) => PollStatus::Done(account),
                Err(error) if !error.has_status(403) => return Err(error),
                _ => PollStatus::running("not yet visible"),
            })
        };
        poll(&format!("service account {}", self.email), job, check).await
    }

    async fn update(&self, api: &Api, live: Json, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Error> {
        let patch = edit.patch(live);
        if !patch.needs_request() {
            return Ok(patch.body);
        }
        self.change(api, &patch, job).await?;
        self.wait_until_visible(api, job, |account| !edit.patch(account.clone()).needs_request()).await
    }
}

impl std::fmt::Display for AccountName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "projects/{}/serviceAccounts/{}", self.project, self.email)
    }
}

fn view(mut account: Json) -> Json {
    let email = account["email"].as_str().unwrap_or_default().to_owned();
    for (graft, field) in [("@id", "name"), ("@project", "projectId")] {
        let value = account[field].clone();
        document::set(&mut account, graft, value);
    }
    document::set(&mut account, "@accountId", email.split('@').next());
    document::set(&mut account, "@member", format!("serviceAccount:{email}"));
    account
}

pub(crate) struct ServiceAccountRemote(pub Connection);

#[async_trait]
impl Remote for ServiceAccountRemote {
    fn spec(&self) -> &'static Spec {
        &SERVICE_ACCOUNT
    }

    fn locate(&self, import: &Import) -> Result<Value, Diagnostic> {
        let import = match import {
            Import::Id(_) => import.clone(),
            Import::Identity(identity) => {
                let (project, email) = (identity.get("project").text(), identity.get("email").text());
                Import::Id(format!("{}/{}", project.unwrap_or("-"), email.unwrap_or_default()))
            }
        };
        common::import_state(&SERVICE_ACCOUNT, &import, AccountName::parse)
    }

    async fn fetch(&self, state: &Value, job: &Job) -> Result<Option<Json>, Diagnostic> {
        let name = common::from_id(state, AccountName::parse)?;
        let account = name.read(self.0.api()?, job).await;
        account.map_err(|error| error.diagnostic(format!("Could not read service account {}", name.email)))
    }

    async fn create(&self, planned: &Value, mut request: Json, job: &Job) -> Result<Json, Unfinished> {
        let api = self.0.api()?;
        let (project, id) = (common::project(planned, &api.settings)?, planned.get("account_id"));
        let name = AccountName::in_project(project, id.as_str().unwrap_or_default());
        let subject = format!("service account {}", name.email);

        // IAM may answer 403 for an account that does not exist, so any error counts as "not found".
        let find = || async { Ok(name.read(api, job).await.ok().flatten()) };
        let existing: Result<_, Error> = find().await;
        let account = match existing.ok().flatten() {
            Some(account) if planned.get("create_ignore_already_exists").is_true() => account,
            Some(_) => return Err(already_exists(&SERVICE_ACCOUNT, &subject, &name).into()),
            None => {
                document::take(&mut request, "disabled");
                let body = json!({"accountId": id.to_json(), "serviceAccount": document::without_grafts(request)});
                let request = Request::post(format!("projects/{}/serviceAccounts", segment(project)), body);
                match api.iam.write(&api.with_quota_project(request, project), job, find).await {
                    Ok(WriteOutcome::Replied(reply)) => view(reply.body),
                    Ok(WriteOutcome::Landed(account)) => account,
                    Err(error) => return Err(error.diagnostic(format!("Could not create {subject}")).into()),
                }
            }
        };
        let finished = async {
            let name = account["name"].as_str().and_then(AccountName::parse).unwrap_or(name);
            let live = name.wait_until_visible(api, job, |_| true).await?;
            name.update(
                api,
                live,
                UpdateRequest { spec: &SERVICE_ACCOUNT, prior: &Value::Null, planned, config: planned },
                job,
            )
            .await
        };
        finished.await.map_err(|error| not_ready(&subject, &error, account))
    }

    async fn update(&self, edit: UpdateRequest<'_>, job: &Job) -> Result<Json, Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(edit.prior, AccountName::parse)?);
        let updated = async {
            let live = name.read(api, job).await?.ok_or_else(|| no_longer_exists(&name))?;
            name.update(api, live, edit, job).await
        };
        updated.await.map_err(|error| error.diagnostic(format!("Could not update service account {}", name.email)))
    }

    async fn delete(&self, prior: &Value, job: &Job) -> Result<(), Diagnostic> {
        let (api, name) = (self.0.api()?, common::from_id(prior, AccountName::parse)?);
        if !common::may_delete(prior, &api.settings)? {
            return Ok(());
        }
        match api.iam.send(&api.with_quota_project(Request::delete(name.path()), &name.project), job).await {
            Err(error) if !error.is_not_found() => {
                Err(error.diagnostic(format!("Could not delete service account {}", name.email)))
            }
            _ => Ok(()),
        }
    }

    async fn review(&self, plan: &mut Plan, _: &Job) -> Diagnostics {
        let Some(settings) = self.0.settings(&["project", "deletion_policy"]) else { return Diagnostics::new() };
        common::plan_defaults(plan, Some(settings));
        // Setting these at plan time lets a configuration use them as keys of a `for_each`.
        if plan.action() == Action::Create
            && !plan.config.get("project").is_unknown()
            && let (Ok(project), Some(id)) =
                (common::project(&plan.config, settings), plan.config.get("account_id").text())
            && !project.contains(':')
        {
            let email = AccountName::in_project(project, id).email;
            plan.planned.set("project", project);
            plan.planned.set("member", format!("serviceAccount:{email}"));
            plan.planned.set("email", email);
        }
        common::warn_of_refusal(plan, common::may_delete(&plan.prior, settings).err()).into_iter().collect()
    }
}
