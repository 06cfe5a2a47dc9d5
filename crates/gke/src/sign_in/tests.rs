//! Every way to sign in, against a loopback server that plays each of Google's token services.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use poolwright_cloud::{Error, Network};
use poolwright_model::{Diagnostic, Job, Json, Stop, Value};
use poolwright_pool::Freshness;
use secrecy::ExposeSecret;
use serde_json::json;

use super::credentials::Method;
use crate::api::Api;
use crate::name::ClusterName;
use crate::settings::Settings;

#[derive(Clone)]
struct SeenRequest {
    path: String,
    headers: HeaderMap,
    body: String,
}

struct FakeGoogle {
    host: String,
    home: tempfile::TempDir,
    seen: Arc<Mutex<Vec<SeenRequest>>>,
}

fn answer(path: &str, count: usize) -> (StatusCode, String) {
    let token = |name: &str| json!({"access_token": name, "expires_in": 3600, "token_type": "Bearer"});
    let body = match path {
        "/oauth" => token("of-user"),
        "/sts" => json!({"access_token": "exchanged", "expires_in": 3600, "token_type": "Bearer",
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token"}),
        "/revoked" => {
            let refusal = json!({"error": "invalid_grant", "error_description": "Invalid JWT Signature."});
            return (StatusCode::BAD_REQUEST, refusal.to_string());
        }
        _ if path.contains("/nobody@") => {
            return (StatusCode::NOT_FOUND, json!({"error": {"message": "No such account"}}).to_string());
        }
        _ if path.contains("/brief@") => {
            json!({"accessToken": format!("brief-{count}"), "expireTime": "2001-01-01T00:00:00Z"})
        }
        _ if path.ends_with(":generateAccessToken") => {
            json!({"accessToken": "of-robot", "expireTime": "2999-01-01T00:00:00Z"})
        }
        _ => json!({}),
    };
    (StatusCode::OK, body.to_string())
}

impl FakeGoogle {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let seen = Arc::<Mutex<Vec<SeenRequest>>>::default();
        let log = seen.clone();
        let serve = async move |uri: Uri, headers: HeaderMap, body: String| {
            let mut log = log.lock().unwrap();
            log.push(SeenRequest { path: uri.path().to_owned(), headers, body });
            answer(uri.path(), log.len())
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Self { host, home: tempfile::tempdir().unwrap(), seen }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.host)
    }

    fn file(&self, name: &str, text: impl ToString) -> String {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text.to_string()).unwrap();
        path.display().to_string()
    }

    fn user(&self) -> Json {
        json!({"type": "authorized_user", "client_id": "id", "client_secret": "secret", "refresh_token": "refresh",
            "token_uri": self.url("oauth"), "quota_project_id": "of-login"})
    }

    fn settings(&self, mut block: Json, variables: &[(&str, &str)]) -> Result<Settings, Diagnostic> {
        block["container_custom_endpoint"] = self.url("container/v1/").into();
        block["iam_credentials_custom_endpoint"] = self.url("iam/v1/").into();
        let always = [("HOME", self.home.path().to_str().unwrap())];
        let find = |name: &str| variables.iter().chain(&always).find(|(key, _)| *key == name).map(|(_, v)| (*v).into());
        Settings::read(&Value::from(block), &find)
    }

    fn api(&self, block: Json, variables: &[(&str, &str)]) -> Api {
        Api::new(self.settings(block, variables).unwrap(), Arc::new(Network::default()))
    }

    /// The headers with which a cluster is then read.
    async fn read(&self, api: &Api) -> Result<HeaderMap, Error> {
        let job = Job::new(Stop::default(), std::time::Duration::from_secs(120));
        api.cluster(&ClusterName::new("of-cluster", "l", "c").unwrap(), Freshness::Fresh, &job).await?;
        Ok(self.last("/container").headers)
    }

    async fn bearer(&self, block: Json, variables: &[(&str, &str)]) -> String {
        let headers = self.read(&self.api(block, variables)).await.unwrap();
        headers["authorization"].to_str().unwrap().strip_prefix("Bearer ").unwrap().to_owned()
    }

    fn last(&self, prefix: &str) -> SeenRequest {
        self.seen.lock().unwrap().iter().rfind(|seen| seen.path.starts_with(prefix)).unwrap().clone()
    }
}

#[tokio::test]
async fn arguments_beat_variables_and_tokens_beat_files() {
    let google = FakeGoogle::start().await;
    let user = google.user().to_string();
    let variables = [("GOOGLE_OAUTH_ACCESS_TOKEN", "of-variable"), ("GOOGLE_CREDENTIALS", &user)];
    assert_eq!(google.bearer(json!({"access_token": "given", "credentials": user}), &variables).await, "given");
    assert_eq!(google.bearer(json!({"credentials": user}), &variables).await, "of-user");
    assert_eq!(google.bearer(json!({}), &variables).await, "of-variable");
    assert_eq!(google.bearer(json!({}), &variables[1..]).await, "of-user");
}

#[tokio::test]
async fn files_may_have_a_bom_line_endings_and_a_home_path() {
    let google = FakeGoogle::start().await;
    let token = google.file("token", "\u{feff}in-file\r\n");
    assert_eq!(google.bearer(json!({"access_token": token}), &[]).await, "in-file");
    google.file("login.json", format!("\u{feff}{}\r\n", google.user()));
    assert_eq!(google.bearer(json!({"credentials": "~/login.json"}), &[]).await, "of-user");
}

#[tokio::test]
async fn default_credentials_are_the_named_file_then_gclouds_then_the_metadata_server() {
    let google = FakeGoogle::start().await;
    // The library lets the real environment choose the server, so a test of the whole product fetches this token.
    assert!(matches!(google.settings(json!({}), &[]).unwrap().sign_in.method, Method::Metadata));
    google.file(".config/gcloud/application_default_credentials.json", google.user());
    assert_eq!(google.bearer(json!({}), &[]).await, "of-user");
    let beside_windows = google.settings(json!({}), &[("APPDATA", "/mnt/c/absent")]).unwrap();
    assert!(matches!(beside_windows.sign_in.method, Method::File(_)));

    let account = json!({"type": "external_account", "audience": "pool", "token_url": google.url("sts"),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "credential_source": {"file": google.file("identity", "from-ci")}});
    let named = google.file("external.json", account);
    assert_eq!(google.bearer(json!({}), &[("GOOGLE_APPLICATION_CREDENTIALS", &named)]).await, "exchanged");
    assert!(google.last("/sts").body.contains("subject_token=from-ci"));
}

#[tokio::test]
async fn a_key_is_traded_for_a_token_or_else_signs_its_own() {
    let google = FakeGoogle::start().await;
    let rsa = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let pem = rcgen::KeyPair::try_from(aws_lc_rs::encoding::AsDer::as_der(&rsa).unwrap().as_ref()).unwrap();
    let pem = pem.serialize_pem();
    let mut key = json!({"type": "service_account", "client_email": "robot@p.test", "private_key_id": "1",
        "private_key": pem, "project_id": "p"});
    let block = |key: &Json| json!({"credentials": key.to_string(), "scopes": ["one", "two"]});
    let claims = |token: &str| {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
        let claims: Json = serde_json::from_slice(&claims).unwrap();
        assert_eq!((&claims["iss"], &claims["scope"]), (&json!("robot@p.test"), &json!("one two")));
        claims
    };
    claims(&google.bearer(block(&key), &[]).await);

    key["token_uri"] = google.url("oauth").into();
    assert_eq!(google.bearer(block(&key), &[]).await, "of-user");
    let form = google.last("/oauth").body;
    let assertion = form.strip_prefix("grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer&assertion=");
    assert_eq!(claims(assertion.unwrap())["aud"], key["token_uri"]);

    key["token_uri"] = google.url("revoked").into();
    let error = google.read(&google.api(block(&key), &[])).await.unwrap_err().to_string();
    assert!(error.contains("the key got no token. Invalid JWT Signature."), "{error}");
}

#[tokio::test]
async fn impersonation_works_on_top_of_any_method() {
    let google = FakeGoogle::start().await;
    let block = json!({"access_token": "mine", "impersonate_service_account_delegates": ["via@p.test"]});
    assert_eq!(google.bearer(block, &[("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", "robot@p.test")]).await, "of-robot");
    let seen = google.last("/iam/v1/projects/-/serviceAccounts/robot@p.test:generateAccessToken");
    assert_eq!(seen.headers["authorization"], "Bearer mine");
    assert!(seen.body.contains(r#""delegates":["projects/-/serviceAccounts/via@p.test"]"#));

    let file = json!({"type": "impersonated_service_account", "source_credentials": google.user(),
        "service_account_impersonation_url": google.url("v1/projects/-/serviceAccounts/r@p.test:generateAccessToken")});
    assert_eq!(google.bearer(json!({"credentials": file.to_string()}), &[]).await, "of-robot");
}

#[tokio::test]
async fn external_credentials_are_exchanged_and_then_impersonate() {
    let google = FakeGoogle::start().await;
    let external = json!([{"audience": "pool", "service_account_email": "robot@p.test", "identity_token": "of-run"}]);
    let mut settings = google.settings(json!({"external_credentials": external, "access_token": "no"}), &[]).unwrap();
    let Method::Exchange { url, .. } = &mut settings.sign_in.method else { panic!("another method was chosen") };
    *url = google.url("sts");
    let api = Api::new(settings, Arc::new(Network::default()));
    assert_eq!(api.container.token().await.unwrap().unwrap().expose_secret(), "of-robot");
    assert!(google.last("/sts").body.contains("subject_token=of-run"));
    assert_eq!(google.last("/iam").headers["authorization"], "Bearer exchanged");
}

#[tokio::test]
async fn an_expired_token_is_renewed() {
    let google = FakeGoogle::start().await;
    let api = google.api(json!({"access_token": "mine", "impersonate_service_account": "brief@p.test"}), &[]);
    assert_ne!(google.read(&api).await.unwrap()["authorization"], google.read(&api).await.unwrap()["authorization"]);
}

#[tokio::test]
async fn a_missing_account_does_not_make_the_cluster_look_deleted() {
    let google = FakeGoogle::start().await;
    let api = google.api(json!({"access_token": "mine", "impersonate_service_account": "nobody@p.test"}), &[]);
    let error = google.read(&api).await.unwrap_err().to_string();
    assert!(error.contains("impersonating nobody@p.test failed. No such account"), "{error}");
}

#[tokio::test]
async fn quota_goes_to_the_project_that_the_settings_name() {
    let google = FakeGoogle::start().await;
    let user = google.user().to_string();
    for (overridden, billing, variable, payer) in [
        (false, "paying", "", None),
        (false, "paying", "of-variable", Some("of-variable")),
        (true, "", "", Some("of-cluster")),
        (true, "", "of-variable", Some("of-variable")),
        (true, "paying", "of-variable", Some("paying")),
    ] {
        let block = json!({"credentials": user, "user_project_override": overridden, "billing_project": billing});
        let variables = [("CLOUDSDK_CORE_REQUEST_REASON", "audit"), ("GOOGLE_CLOUD_QUOTA_PROJECT", variable)];
        let headers = google.read(&google.api(block, &variables)).await.unwrap();
        assert_eq!(headers.get("x-goog-user-project").map(|value| value.to_str().unwrap()), payer);
        assert_eq!(headers["x-goog-request-reason"], "audit");
    }
}

#[tokio::test]
async fn bad_credentials_are_named_but_not_quoted() {
    let google = FakeGoogle::start().await;
    let detail = |block| google.settings(block, &[]).err().unwrap().detail;
    let broken = detail(json!({"credentials": r#"{"private_key": "hush"#}));
    assert!(broken.contains("neither JSON") && !broken.contains("hush"), "{broken}");
    let misplaced = [("GOOGLE_APPLICATION_CREDENTIALS", r#"{"private_key": "hush"}"#)];
    let misplaced = format!("{:?}", google.settings(json!({}), &misplaced).err().unwrap());
    assert!(misplaced.contains("variable GOOGLE_APPLICATION_CREDENTIALS") && !misplaced.contains("hush"));
    let foreign = json!({"type": "service_account", "universe_domain": "other.test"});
    assert!(detail(json!({"credentials": foreign.to_string()})).contains("Set `universe_domain`"));
}

#[tokio::test]
async fn an_identity_token_in_a_file_is_exchanged_at_configure() {
    let google = FakeGoogle::start().await;
    let account = json!({"type": "external_account", "audience": "pool", "token_url": google.url("sts"),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "credential_source": {"file": google.file("identity", "from-ci")}});
    let provider = crate::provider_over(Arc::new(Network::default()), Arc::new(|_| None), Default::default());
    assert!(provider.configure(json!({"credentials": account.to_string()}).into()).is_empty());
    let exchanged = async {
        while google.seen.lock().unwrap().is_empty() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), exchanged).await.unwrap();
    assert!(google.last("/sts").body.contains("subject_token=from-ci"));
}
