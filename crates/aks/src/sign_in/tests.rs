//! Each method against an issuer in this process, or a fake program.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{self, KeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use poolwright_cloud::{TransportError, Unproxied};
use secrecy::ExposeSecret;
use serde_json::json;

use super::*;

const HOST: &str = "https://127.0.0.1:1";

/// Keeps each request's query, form and headers under its path, and when it was started.
struct Issuer(Mutex<HashMap<String, HashMap<String, String>>>, tokio::time::Instant);

#[async_trait]
impl Transport for Issuer {
    async fn send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, TransportError> {
        let pairs =
            [request.uri().query().unwrap_or_default().as_bytes(), request.body()].map(url::form_urlencoded::parse);
        let mut fields = HashMap::new();
        for (name, value) in pairs.into_iter().flat_map(|pairs| pairs.into_owned()) {
            assert!(fields.insert(name.clone(), value).is_none(), "{name} was sent twice");
        }
        fields.insert("unproxied".into(), request.extensions().get::<Unproxied>().is_some().to_string());
        fields.extend(request.headers().iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())));
        let (status, body) = match request.uri().path() {
            "/github" => (200, json!({"value": "from-github"})),
            "/pipelines" => (200, json!({"oidcToken": "from-pipelines"})),
            "/updating" if self.1.elapsed() < Duration::from_secs(5) => (404, json!("Not found")),
            "/updating" if self.1.elapsed() < Duration::from_secs(69) => (410, json!({"message": "Gone"})),
            "/identity" | "/updating" => (200, json!({"access_token": "managed", "expires_in": "3600"})),
            "/missing" => (404, json!({"message": "no such run"})),
            _ if fields.get("client_secret").is_some_and(|secret| secret == "mistaken") => {
                (401, json!({"error": "invalid_client", "error_description": "AADSTS7000215: Invalid.\r\nTrace ID: 1"}))
            }
            _ => (200, json!({"access_token": "issued", "expires_in": 3600})),
        };
        self.0.lock().unwrap().insert(request.uri().path().to_owned(), fields);
        Ok(http::Response::builder().status(status).body(body.to_string().into()).unwrap())
    }
}

impl Issuer {
    fn saw(&self, path: &str, field: &str) -> String {
        self.0.lock().unwrap()[path][field].clone()
    }

    fn assertion(&self) -> String {
        self.saw("/tenant/oauth2/v2.0/token", "client_assertion")
    }
}

fn choose(block: Json, variables: &[(&str, &str)]) -> (Result<SignIn, Error>, Arc<Issuer>) {
    let variables: HashMap<String, String> = variables.iter().map(|&(k, v)| (k.into(), v.into())).collect();
    let settings = Settings::new(block.into(), Arc::new(move |name| variables.get(name).cloned()));
    let environment =
        Environment { resource_manager: HOST.parse().unwrap(), login: HOST.into(), audience: HOST.into() };
    let issuer = Arc::new(Issuer(Mutex::default(), tokio::time::Instant::now()));
    (SignIn::choose(&settings, &environment, &(issuer.clone() as _)), issuer)
}

async fn sign_in(block: Json, variables: &[(&str, &str)]) -> (Result<String, String>, Arc<Issuer>) {
    let application = [("ARM_TENANT_ID", "tenant"), ("ARM_CLIENT_ID", "client"), ("ARM_USE_CLI", "false")];
    let (sign_in, issuer) = choose(block, &[&application, variables].concat());
    let token = async { sign_in?.token().await }.await;
    (token.map(|token| token.secret.expose_secret().into()).map_err(|error| error.to_string()), issuer)
}

fn file(folder: &tempfile::TempDir, name: &str, content: impl AsRef<[u8]>) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    path.to_str().unwrap().to_owned()
}

#[test]
fn the_first_configured_method_wins() {
    let ladder = [
        ("ARM_CLIENT_CERTIFICATE", "x", SignInMethod::Certificate),
        ("ARM_CLIENT_SECRET", "x", SignInMethod::Secret),
        ("ARM_OIDC_TOKEN", "x", SignInMethod::FederatedToken),
        ("ARM_OIDC_AZURE_SERVICE_CONNECTION_ID", "x", SignInMethod::AzurePipelines),
        ("ARM_OIDC_REQUEST_URL", "x", SignInMethod::GitHubActions),
        ("ARM_USE_MSI", "1", SignInMethod::ManagedIdentity),
        ("ARM_USE_CLI", "TRUE", SignInMethod::Cli),
    ];
    for (rung, (.., method)) in ladder.iter().enumerate() {
        let variables: Vec<_> = ladder[rung..].iter().map(|&(name, value, _)| (name, value)).collect();
        let block = json!({"tenant_id": "t", "client_id": "c", "use_oidc": true, "oidc_request_token": "x"});
        assert_eq!(choose(block, &variables).0.unwrap().method, *method);
    }
}

#[tokio::test]
async fn a_secret_in_the_place_of_its_path_is_not_quoted() {
    let variables = [("AZURE_FEDERATED_TOKEN_FILE", "hush"), ("ARM_USE_OIDC", "true")];
    for (block, setting) in [
        (json!({"client_secret_file_path": "hush"}), "client_secret_file_path"),
        (json!({"client_certificate_path": "hush"}), "client_certificate_path"),
        (json!({"oidc_token_file_path": "hush"}), "oidc_token_file_path"),
        (json!({"use_aks_workload_identity": true}), "AZURE_FEDERATED_TOKEN_FILE"),
    ] {
        let error = sign_in(block, &variables).await.0.unwrap_err();
        assert!(error.contains(setting) && !error.contains("hush"), "{error}");
    }
}

#[tokio::test]
async fn a_secret_may_come_from_a_file_saved_on_windows() {
    let folder = tempfile::tempdir().unwrap();
    let path = file(&folder, "secret", "\u{feff}s&cret\r\n");
    let (token, issuer) = sign_in(json!({"client_secret_file_path": path}), &[]).await;
    assert_eq!(token.unwrap(), "issued");
    assert_eq!(issuer.saw("/tenant/oauth2/v2.0/token", "client_secret"), "s&cret");
    assert_eq!(issuer.saw("/tenant/oauth2/v2.0/token", "scope"), format!("{HOST}/.default"));

    let (token, _) = sign_in(json!({"client_secret_file_path": path, "client_secret": "other"}), &[]).await;
    assert!(token.unwrap_err().contains("`client_secret` differs"));
}

#[tokio::test]
async fn a_wrong_secret_gives_the_words_of_entra_and_not_the_secret() {
    let error = sign_in(json!({"client_secret": "mistaken"}), &[]).await.0.unwrap_err();
    assert!(error.contains("AADSTS7000215") && !error.contains("mistaken"), "{error}");
}

#[tokio::test]
async fn a_certificate_signs_an_assertion() {
    let key = signature::RsaKeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let pkcs8 = key.as_der().unwrap();
    let signer = rcgen::KeyPair::try_from(pkcs8.as_ref()).unwrap();
    let certificate = rcgen::CertificateParams::default().self_signed(&signer).unwrap();
    let certificates = [Certificate::from_der(certificate.der()).unwrap()];
    let chain = PrivateKeyChain::new("1", PrivateKey::from_der(pkcs8.as_ref()).unwrap(), certificates);
    let mut store = KeyStore::new();
    store.add_entry("client", KeyStoreEntry::PrivateKeyChain(chain));
    let bundle = store.writer("open").encryption_iterations(1).mac_iterations(1).write().unwrap();

    let folder = tempfile::tempdir().unwrap();
    let inline = json!({"client_certificate": BASE64_STANDARD.encode(&bundle) + "\n"});
    for block in [inline.clone(), json!({"client_certificate_path": file(&folder, "client.pfx", &bundle)})] {
        let (token, issuer) = sign_in(block, &[("ARM_CLIENT_CERTIFICATE_PASSWORD", "open")]).await;
        assert_eq!(token.unwrap(), "issued");
        let assertion = issuer.assertion();
        let (message, signed) = assertion.rsplit_once('.').unwrap();
        signature::UnparsedPublicKey::new(&signature::RSA_PKCS1_2048_8192_SHA256, key.public_key())
            .verify(message.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signed).unwrap())
            .unwrap();
        let claims = BASE64_URL_SAFE_NO_PAD.decode(message.split_once('.').unwrap().1).unwrap();
        assert_eq!(serde_json::from_slice::<Json>(&claims).unwrap()["aud"], format!("{HOST}/tenant/oauth2/v2.0/token"));
    }
    assert!(sign_in(inline, &[]).await.0.unwrap_err().contains("client_certificate_password"));
}

#[tokio::test]
async fn a_projected_token_is_read_again_at_each_renewal() {
    let folder = tempfile::tempdir().unwrap();
    let path = file(&folder, "token", "first");
    let variables = [("AZURE_TENANT_ID", "tenant"), ("AZURE_CLIENT_ID", "pod"), ("AZURE_FEDERATED_TOKEN_FILE", &*path)];
    let (sign_in, issuer) = choose(json!({"use_aks_workload_identity": true, "use_cli": false}), &variables);
    let sign_in = sign_in.unwrap();
    for projected in ["first", "second"] {
        file(&folder, "token", projected);
        sign_in.token().await.unwrap();
        assert_eq!(issuer.assertion(), projected);
    }
    sign_in.in_tenant("other".into()).token().await.unwrap();
    assert_eq!(issuer.saw("/other/oauth2/v2.0/token", "client_id"), "pod");
}

#[tokio::test]
async fn a_ci_system_issues_the_assertion() {
    let url = format!("{HOST}/github?run=1");
    let variables = [("ACTIONS_ID_TOKEN_REQUEST_URL", &*url), ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")];
    let (_, issuer) = sign_in(json!({"use_oidc": true}), &variables).await;
    assert_eq!(issuer.assertion(), "from-github");
    let seen = ["run", "audience", "authorization"].map(|field| issuer.saw("/github", field));
    assert_eq!(seen, ["1", "api://AzureADTokenExchange", "Bearer job"]);

    let url = format!("{HOST}/pipelines");
    let variables = [("SYSTEM_OIDCREQUESTURI", &*url), ("SYSTEM_ACCESSTOKEN", "job")];
    let (_, issuer) = sign_in(json!({"use_oidc": true, "ado_pipeline_service_connection_id": "7"}), &variables).await;
    assert_eq!([issuer.assertion(), issuer.saw("/pipelines", "serviceConnectionId")], ["from-pipelines", "7"]);

    let block = json!({"use_oidc": true, "oidc_request_url": format!("{HOST}/missing"), "oidc_request_token": "job"});
    assert!(sign_in(block, &[]).await.0.unwrap_err().starts_with("Could not sign in: no such run"));
}

#[tokio::test]
async fn a_managed_identity_is_asked_for_at_its_endpoint() {
    let (token, issuer) = sign_in(json!({"use_msi": true, "msi_endpoint": format!("{HOST}/identity")}), &[]).await;
    assert_eq!(token.unwrap(), "managed");
    let seen = ["metadata", "resource", "client_id", "api-version"].map(|field| issuer.saw("/identity", field));
    assert_eq!(seen, ["true", HOST, "client", "2018-02-01"]);
}

#[tokio::test]
async fn a_managed_identity_uses_no_proxy_but_a_sandbox_holds_it() {
    let url = format!("{HOST}/identity");
    let (_, issuer) = sign_in(json!({"use_msi": true, "msi_endpoint": url}), &[]).await;
    assert_eq!(issuer.saw("/identity", "unproxied"), "true");
    let sandbox = [("POOLWRIGHT_SANDBOX", HOST), ("ARM_MSI_ENDPOINT", &url)];
    let (_, issuer) = sign_in(json!({"use_msi": true, "msi_endpoint": ""}), &sandbox).await;
    assert_eq!(issuer.saw("/identity", "unproxied"), "false");
}

#[tokio::test(start_paused = true)]
async fn a_managed_identity_waits_out_an_update_of_its_service_but_not_for_ever() {
    let at = async |path| sign_in(json!({"use_msi": true, "msi_endpoint": format!("{HOST}/{path}")}), &[]).await.0;
    assert_eq!(at("updating").await.unwrap(), "managed");
    assert!(at("missing").await.unwrap_err().contains("no such run"));
}

#[test]
fn auxiliary_tenants_are_limited_and_left_out_for_a_managed_identity() {
    let tenants = |block, list| choose(block, &[("ARM_AUXILIARY_TENANT_IDS", list)]).0.unwrap().auxiliary_tenants();
    assert_eq!(tenants(json!({}), "a;b;c").unwrap().len(), 3);
    assert!(tenants(json!({}), "a;b;c;d").unwrap_err().to_string().contains("at most 3"));
    assert!(tenants(json!({"use_msi": true, "msi_endpoint": HOST}), "a").unwrap().is_empty());
}

#[tokio::test]
async fn what_the_url_of_a_ci_system_says_is_not_said_again() {
    let ask = async |target: &str, connection: &str| {
        let block = json!({"use_oidc": true, "oidc_request_url": format!("{HOST}{target}"), "oidc_request_token": "job",
            "ado_pipeline_service_connection_id": connection});
        sign_in(block, &[]).await.1
    };
    assert_eq!(ask("/github?audience=china", "").await.saw("/github", "audience"), "china");
    assert_eq!(ask("/github?audience=", "").await.saw("/github", "audience"), EXCHANGE_AUDIENCE.1);
    let issuer = ask("/pipelines?api-version=7.2&serviceConnectionId=own", "7").await;
    let seen = ["api-version", "serviceConnectionId", "audience"].map(|field| issuer.saw("/pipelines", field));
    assert_eq!(seen, ["7.2", "own", EXCHANGE_AUDIENCE.1]);
}

#[cfg(unix)]
#[tokio::test]
async fn the_cli_gives_the_token_and_the_subscription() {
    let folder = tempfile::tempdir().unwrap();
    let variables = [("PATH", folder.path().to_str().unwrap())];
    let sign_in = choose(json!({}), &variables).0.unwrap();
    assert!(sign_in.token().await.unwrap_err().to_string().contains("az login"));

    // A shell writes the program, as one that this process had open for writing might not yet be runnable.
    let program = r#"#!/bin/sh
echo "{\"id\": \"current\", \"tenantId\": \"own\",
  \"accessToken\": \"$*\", \"tokenType\": \"Bearer\", \"expires_on\": 4102444800}""#;
    let mut install = std::process::Command::new("sh");
    install.args(["-c", r#"printf %s "$0" > az && chmod +x az"#, program]).current_dir(&folder);
    assert!(install.status().unwrap().success());
    assert_eq!(sign_in.subscription().await.unwrap(), "current");
    let sign_in = choose(json!({"subscription_id": "chosen", "tenant_id": "tenant"}), &variables).0.unwrap();
    let arguments = format!("account get-access-token -o json --scope {HOST}/.default --subscription chosen");
    assert_eq!(sign_in.token().await.unwrap().secret.expose_secret(), arguments);
    for (tenant, ending) in [("OWN", "/.default"), ("other", "--tenant other")] {
        let token = choose(json!({"tenant_id": tenant}), &variables).0.unwrap().token().await.unwrap();
        assert!(token.secret.expose_secret().ends_with(ending), "{tenant}");
    }
}
