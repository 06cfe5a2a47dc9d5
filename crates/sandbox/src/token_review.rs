//! The webhook through which an API server asks its cloud about a bearer token that it does not know.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::{Path, State};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde_json::{Value, json};

use crate::fields::Fields;
use crate::lock;
use crate::plane::CLIENT_USER;
use crate::world::World;

pub(crate) const ROUTE: &str = "/token-reviews/{cluster}";

/// The result of checking a bearer token. An API server caches a good token for ten seconds before it asks again.
#[derive(Clone, Debug)]
pub struct TokenReview {
    /// The cluster's id, as in [`crate::Sandbox::clusters`].
    pub cluster: String,
    /// The bearer token that the client presented.
    pub token: String,
    /// Why the token was refused. None if it was accepted.
    pub refusal: Option<String>,
}

/// The kubeconfig that tells a cluster's API server where to ask.
pub(crate) fn webhook_config(sandbox: SocketAddr, ca: &str, cluster: &str) -> String {
    let url = format!("https://{sandbox}{}", ROUTE.replace("{cluster}", &BASE64_URL_SAFE_NO_PAD.encode(cluster)));
    let server = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(ca)});
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": server}],
        "users": [{"name": "sandbox", "user": {}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
    });
    config.to_string()
}

pub(crate) async fn answer(
    State(world): State<Arc<Mutex<World>>>,
    Path(cluster): Path<String>,
    Json(review): Json<Value>,
) -> Json<Value> {
    let cluster = BASE64_URL_SAFE_NO_PAD.decode(cluster).unwrap_or_default();
    let is_good = lock(&world).review_token(&String::from_utf8_lossy(&cluster), review.text("spec.token"));
    let user = is_good.then(|| json!({"username": CLIENT_USER, "uid": CLIENT_USER}));
    let status = json!({"authenticated": is_good, "user": user});
    Json(json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": status}))
}
