//! Replies that the sandbox never gives, from a scripted Resource Manager.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_cloud::TransportError;
use poolwright_model::Stop;
use serde_json::json;

use super::*;

const HOST: &str = "https://127.0.0.1:1";
const POOL: &str = "/subscriptions/s/pools/p";

/// The call that is expected, and its answer.
type Line = (&'static str, u16, Json);

#[derive(Default)]
struct Script {
    lines: Mutex<VecDeque<Line>>,
    last_write: Mutex<http::HeaderMap>,
}

#[async_trait]
impl Transport for Script {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        assert!(request.uri().to_string().starts_with(HOST));
        let path = request.uri().path();
        let (status, body) = match path.strip_suffix("/oauth2/v2.0/token") {
            Some(tenant) => (200, json!({"access_token": tenant, "expires_in": 3600})),
            None if path == "/metadata/endpoints" => {
                (200, json!({"resourceManager": HOST, "authentication": {"loginEndpoint": HOST}}))
            }
            None => {
                let (expected, status, body) = self.lines.lock().unwrap().pop_front().unwrap();
                assert_eq!(format!("{} {}", request.method(), path.rsplit('/').next().unwrap()), expected);
                (status, body)
            }
        };
        let mut response = http::Response::builder().status(status);
        if request.method() == http::Method::PUT {
            *self.last_write.lock().unwrap() = request.headers().clone();
            response = response.header("azure-asyncoperation", "https://127.0.0.1:2/operations/1");
        }
        if status == 202 {
            response = response.header("location", format!("{HOST}/operationresults/r"));
        }
        Ok(response.body(body.to_string().into()).unwrap())
    }
}

fn job() -> Job {
    Job::new(Stop::default(), Duration::from_secs(600))
}

async fn arm(block: Json, lines: Vec<Line>) -> (Arm, Arc<Script>) {
    let script = Arc::new(Script { lines: Mutex::new(lines.into()), ..Script::default() });
    let variables = |name: &str| match name {
        "ARM_METADATA_HOSTNAME" => Some(HOST.to_owned()),
        "ARM_TENANT_ID" | "ARM_CLIENT_ID" | "ARM_CLIENT_SECRET" => Some("own".to_owned()),
        _ => None,
    };
    let settings = Settings::new(block.into(), Arc::new(variables));
    (Arm::connect(&settings, &(script.clone() as _), &job()).await.unwrap(), script)
}

async fn create(arm: &Arm) -> Result<(), Error> {
    let address = Address::aks(POOL.into());
    arm.finish(&address, arm.create(&address, json!({}), &job()).await?.unwrap(), &job()).await
}

fn refusal(call: &'static str, status: u16, code: &str) -> Line {
    (call, status, json!({"error": {"code": code, "message": code}}))
}

fn pool(call: &'static str, state: &str) -> Line {
    (call, 200, json!({"id": POOL, "properties": {"provisioningState": state}}))
}

#[tokio::test(start_paused = true)]
async fn an_operation_on_another_host_is_watched_through_its_object() {
    let lines = vec![
        refusal("GET p", 404, "NotFound"),
        pool("PUT p", "Creating"),
        pool("GET p", "Creating"),
        pool("GET p", "Failed"),
    ];
    let (arm, _) = arm(json!({}), lines).await;
    assert!(matches!(create(&arm).await, Err(Error::OperationFailed(_))));
}

#[tokio::test(start_paused = true)]
async fn a_subscription_is_registered_when_that_is_needed_and_allowed() {
    let unregistered =
        || vec![refusal("GET p", 404, "NotFound"), refusal("PUT p", 409, "MissingSubscriptionRegistration")];
    let registration = |state| ("GET Microsoft.ContainerService", 200, json!({"registrationState": state}));
    let rest = vec![
        ("POST register", 200, json!({})),
        registration("Registering"),
        registration("Registered"),
        pool("PUT p", "Creating"),
        pool("GET p", "Succeeded"),
    ];
    create(&arm(json!({}), [unregistered(), rest].concat()).await.0).await.unwrap();
    for block in [json!({"skip_provider_registration": true}), json!({"resource_provider_registrations": "none"})] {
        assert!(create(&arm(block, unregistered()).await.0).await.unwrap_err().has_status(409));
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_carries_the_headers_that_the_block_asks_for() {
    let block = json!({"auxiliary_tenant_ids": ["a", "b"], "partner_id": "7", "disable_correlation_request_id": true});
    let lines = vec![refusal("GET p", 404, "NotFound"), pool("PUT p", "Creating"), pool("GET p", "Succeeded")];
    let (arm, script) = arm(block, lines).await;
    create(&arm).await.unwrap();
    let headers = script.last_write.lock().unwrap();
    assert_eq!(headers["authorization"], "Bearer /own");
    assert_eq!(headers["x-ms-authorization-auxiliary"], "Bearer /a, Bearer /b");
    assert!(headers["user-agent"].to_str().unwrap().ends_with(" pid-7"));
    assert!(!headers.contains_key("x-ms-correlation-request-id"));
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_cannot_be_seen_does_not_make_its_objects_gone() {
    let (arm, _) = arm(json!({}), vec![refusal("GET p", 404, "SubscriptionNotFound")]).await;
    assert!(arm.find(&Address::aks(POOL.into()), &job()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_location_is_followed_to_its_end() {
    let delete = async |rest: Vec<Line>| {
        let begun = vec![("DELETE p", 202, Json::Null), ("GET r", 202, Json::Null)];
        let (address, (arm, script)) = (Address::aks(POOL.into()), arm(json!({}), [begun, rest].concat()).await);
        let outcome = arm.delete(&address, address.delete(), &job()).await.map_err(|error| error.to_string());
        assert!(script.lines.lock().unwrap().is_empty());
        outcome
    };
    delete(vec![("GET r", 200, Json::Null)]).await.unwrap();
    let blocked = json!({"error": {"code": "ResourceGroupDeletionBlocked", "message": "Not all went.",
        "details": [{"message": "The subnet is in use."}]}});
    let error = delete(vec![("GET r", 409, blocked)]).await.unwrap_err();
    assert!(error.contains("ResourceGroupDeletionBlocked: Not all went.") && error.contains("in use"), "{error}");

    let forbidden = refusal("GET r", 403, "AuthorizationFailed");
    let error = delete(vec![forbidden, pool("GET p", "Deleting"), pool("GET p", "Succeeded")]).await.unwrap_err();
    assert!(error.starts_with("Azure gave up deleting p"), "{error}");
}
