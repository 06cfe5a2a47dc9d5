//! The token that an EKS cluster takes: a presigned call to STS, which the cluster checks.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use http::{HeaderMap, HeaderValue};
use url::{Position, Url};

use super::cluster::Cluster;
use super::kind::Api;
use super::signature::{ALGORITHM, MAX_SKEW, Message, Signature};
use super::{AWS_ACCOUNT, ids};

const PREFIX: &str = "k8s-aws-v1.";
const CLUSTER_HEADER: &str = "x-k8s-aws-id";
const MAX_BYTES: usize = 4096;
const LIFE_SECONDS: u32 = 900;
const PARAMETERS: [&str; 9] = [
    "Action",
    "Version",
    "X-Amz-Algorithm",
    "X-Amz-Credential",
    "X-Amz-Date",
    "X-Amz-Expires",
    "X-Amz-Security-Token",
    "X-Amz-Signature",
    "X-Amz-SignedHeaders",
];

/// Checks a token. The error is the reason for refusing it, which a real cluster does not reveal.
pub(super) fn check(token: &str, cluster: &Cluster, sandbox_url: &str) -> Result<(), String> {
    let ensure = |holds: bool, reason: &str| if holds { Ok(()) } else { Err(reason.to_owned()) };
    ensure(token.len() <= MAX_BYTES, "it is over 4,096 bytes long")?;
    let url = decode(token).ok_or("it is not k8s-aws-v1. and a URL in base64url without padding")?;
    let is_sandbox = &url[..Position::BeforePath] == sandbox_url;
    ensure((is_sandbox || is_sts(&url)) && url.path() == "/", "its URL is not that of STS")?;

    let query: BTreeMap<_, _> = url.query_pairs().collect();
    let are_known = query.keys().all(|name| PARAMETERS.contains(&&**name));
    ensure(are_known && query.len() == url.query_pairs().count(), "a parameter is unknown or repeated")?;
    let get = |name: &str| query.get(name).map_or("", |value| &**value);
    let is_call = get("Action") == "GetCallerIdentity" && get("Version") == Api::Sts.version();
    ensure(is_call && get("X-Amz-Algorithm") == ALGORITHM, "it is not a presigned GetCallerIdentity")?;
    let expires = get("X-Amz-Expires").parse::<u32>();
    ensure(expires.is_ok_and(|seconds| seconds <= LIFE_SECONDS), "X-Amz-Expires is not from 0 to 900")?;

    let signature = Signature {
        credential: get("X-Amz-Credential"),
        date: get("X-Amz-Date"),
        signed_headers: get("X-Amz-SignedHeaders"),
        session_token: query.get("X-Amz-Security-Token").map(|token| &**token),
        value: get("X-Amz-Signature"),
    };
    ensure(signature.covers(CLUSTER_HEADER), "it does not sign x-k8s-aws-id")?;
    let mut headers = HeaderMap::new();
    for (name, value) in
        [("host", &url[Position::BeforeHost..Position::AfterPort]), (CLUSTER_HEADER, &cluster.shown.name)]
    {
        headers.insert(name, HeaderValue::from_str(value).map_err(|error| error.to_string())?);
    }
    let query = url.query().unwrap_or_default();
    let message = Message { method: "GET", path: "/", query, headers: &headers, payload: &[] };
    let (caller, _) = signature.check(&message, Api::Sts).map_err(|error| error.message)?;

    let (age, settings) = (signature.age().map_err(|error| error.message)?, &cluster.shown.sandbox);
    ensure(age >= -MAX_SKEW, "it is from the future")?;
    ensure(age.as_secs() < settings.token_seconds.unwrap_or(LIFE_SECONDS).into(), "it has expired")?;
    ensure(caller.account() == AWS_ACCOUNT && !settings.refuses_callers, "the caller has no access entry")
}

fn decode(token: &str) -> Option<Url> {
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix(PREFIX)?).ok()?).ok()?.parse().ok()
}

fn is_sts(url: &Url) -> bool {
    let is_host = match url.host_str().unwrap_or_default().split('.').collect::<Vec<_>>()[..] {
        ["sts", "amazonaws", "com"] => true,
        ["sts" | "sts-fips", region, "amazonaws", "com"]
        | ["sts", region, "amazonaws", "com", "cn"]
        | ["sts", region, "api", "aws"] => ids::is_region(region),
        _ => false,
    };
    is_host && url.scheme() == "https" && url.port().is_none()
}
