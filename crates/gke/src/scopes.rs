//! OAuth scopes, which a configuration may give as URLs or as aliases.

/// Expands gcloud's aliases.
pub(crate) fn scope_url(scope: &str) -> String {
    let name = match scope {
        "bigquery" | "cloud-platform" | "datastore" | "monitoring" | "pubsub" | "taskqueue" => scope,
        "cloud-source-repos" => "source.full_control",
        "cloud-source-repos-ro" => "source.read_only",
        "compute-ro" => "compute.readonly",
        "compute-rw" => "compute",
        "logging-write" => "logging.write",
        "monitoring-read" => "monitoring.read",
        "monitoring-write" => "monitoring.write",
        "service-control" => "servicecontrol",
        "service-management" => "service.management.readonly",
        "sql" => "sqlservice",
        "sql-admin" => "sqlservice.admin",
        "storage-full" => "devstorage.full_control",
        "storage-ro" => "devstorage.read_only",
        "storage-rw" => "devstorage.read_write",
        "trace" => "trace.append",
        "useraccounts-ro" => "cloud.useraccounts.readonly",
        "useraccounts-rw" => "cloud.useraccounts",
        "userinfo-email" => "userinfo.email",
        url => return url.to_owned(),
    };
    format!("https://www.googleapis.com/auth/{name}")
}
