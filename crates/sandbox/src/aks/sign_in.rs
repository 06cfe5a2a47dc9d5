//! The cloud's metadata document, and Entra's token endpoints.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde_json::{Value, json};

use super::errors::{arm, no_route, oauth};
use super::{Answer, CLIENT_ID, CLIENT_SECRET, SUBSCRIPTION, TENANT};
use crate::fields::Fields;
use crate::message::{Call, Reply};
use crate::plane::CLIENT_TOKEN;
use crate::uuids;

/// The id of the Entra application that is the audience of tokens for every cluster's Kubernetes API.
pub(super) const CLUSTER_APPLICATION: &str = "6dae42f8-4368-4678-94ff-3960e28e3630";
const SIGNATURE: &str = "c2FuZGJveA";
const LIFETIME_SECONDS: i64 = 3599;

pub(super) fn serve(call: &Call, url: &str) -> Answer {
    let query = |name: &str| call.query.get(name).map_or("", String::as_str);
    match (call.method.as_str(), call.segments().as_slice()) {
        ("GET", ["metadata", "endpoints"]) if query("api-version") == "2020-06-01" => {
            Ok(Reply::ok(json!([metadata(url)])))
        }
        ("GET", ["metadata", "endpoints"]) => Ok(Reply::ok(metadata(url))),
        ("GET", ["metadata", "identity", "oauth2", "token"]) => {
            if call.header("metadata") != Some("true") {
                return Err(oauth(400, "invalid_request", "Required metadata header not specified"));
            }
            // The managed identity endpoint gives numbers as strings.
            let mut grant = grant(query("resource"));
            grant.put("expires_in", LIFETIME_SECONDS.to_string());
            grant.put("expires_on", expiry().to_string());
            grant.put("resource", query("resource"));
            Ok(Reply::ok(grant))
        }
        ("POST", [tenant, "oauth2", "v2.0", "token"] | [tenant, "oauth2", "token"]) => {
            check_client(tenant, &call.body)?;
            Ok(Reply::ok(grant(call.body.text("scope"))))
        }
        _ => Err(no_route(call)),
    }
}

fn metadata(url: &str) -> Value {
    json!({
        "name": "AzureCloud", "resourceManager": url, "microsoftGraphResourceId": url, "graph": url,
        "graphAudience": url, "portal": url,
        "authentication": {"loginEndpoint": url, "audiences": [url], "tenant": "common", "identityProvider": "AAD"},
        "suffixes": {"storage": "storage.invalid", "keyVaultDns": "vault.invalid"},
    })
}

/// Checks client credentials. Any client assertion passes, as the sandbox has no certificates or identity providers.
fn check_client(tenant: &str, form: &Value) -> Answer<()> {
    let client = form.text("client_id");
    if !tenant.eq_ignore_ascii_case(TENANT) {
        Err(oauth(400, "invalid_request", format!("AADSTS90002: Tenant '{tenant}' not found.")))
    } else if form.text("grant_type") != "client_credentials" {
        Err(oauth(400, "unsupported_grant_type", "AADSTS70003: The grant type is not supported."))
    } else if !client.eq_ignore_ascii_case(CLIENT_ID) {
        Err(oauth(400, "unauthorized_client", format!("AADSTS700016: Application '{client}' was not found.")))
    } else if form.text("client_assertion").is_empty() && form.text("client_secret") != CLIENT_SECRET {
        Err(oauth(401, "invalid_client", "AADSTS7000215: Invalid client secret provided."))
    } else {
        Ok(())
    }
}

fn expiry() -> i64 {
    jiff::Timestamp::now().as_second() + LIFETIME_SECONDS
}

fn grant(audience: &str) -> Value {
    let claims = json!({
        "aud": audience, "tid": TENANT, "appid": CLIENT_ID, "oid": uuids::stable(CLIENT_ID),
        "exp": expiry(), "uti": uuids::random(),
    });
    let [header, claims] =
        [json!({"typ": "JWT", "alg": "none"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let token = if audience.starts_with(CLUSTER_APPLICATION) {
        CLIENT_TOKEN.to_owned()
    } else {
        format!("{header}.{claims}.{SIGNATURE}")
    };
    json!({
        "token_type": "Bearer", "expires_in": LIFETIME_SECONDS, "ext_expires_in": LIFETIME_SECONDS,
        "access_token": token,
    })
}

/// Checks the token and the subscription. Another subscription gets a 403, so that real state never reads as deleted.
pub(super) fn authorize(call: &Call) -> Answer<()> {
    match call.bearer() {
        _ if call.trusted => {}
        None => return Err(arm(401, "AuthenticationFailed", "The 'Authorization' header is missing.")),
        Some(token) if token.ends_with(SIGNATURE) => {}
        Some(_) => return Err(arm(401, "InvalidAuthenticationToken", "The access token is invalid.")),
    }
    match call.segments().get(1) {
        Some(subscription) if !subscription.eq_ignore_ascii_case(SUBSCRIPTION) => Err(arm(
            403,
            "AuthorizationFailed",
            format!("The sandbox has no access to subscription '{subscription}'. Its own is '{SUBSCRIPTION}'."),
        )),
        _ => Ok(()),
    }
}
