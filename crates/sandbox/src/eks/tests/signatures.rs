//! Authentication: signatures, sessions, and the token for Kubernetes.

use aws_sigv4::http_request::{PercentEncodingMode, SignatureLocation};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use percent_encoding::utf8_percent_encode;

use super::*;
use crate::eks::signature::RESERVED;
use crate::{Effect, Fault};

const MINUTE: Duration = Duration::from_secs(60);
const ASSUME: &str = "Version=2011-06-15&RoleSessionName=test&RoleArn=arn:aws:iam::111122223333:role/deploy";

fn session(reply: &Reply, service: &'static str) -> Signer {
    let [key, secret, token] = ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|name| element(reply, name));
    Signer { credentials: Credentials::new(key, secret, Some(token.into()), None, "test"), ..Signer::new(service) }
}

impl Fixture {
    async fn read_as(&self, signer: &Signer) -> Reply {
        self.send(self.signed(signer, Method::GET, CLUSTER, Value::Null)).await
    }

    async fn sts(&self, signer: &Signer, form: String) -> Reply {
        self.send(self.signed(signer, Method::POST, "/", form.into())).await
    }

    async fn assume(&self) -> Reply {
        self.sts(&Signer::new("sts"), format!("Action=AssumeRole&{ASSUME}")).await
    }

    /// Why the cluster refuses a token. Empty if it accepts the token.
    async fn review(&self, token: &str) -> String {
        let cluster = BASE64_URL_SAFE_NO_PAD.encode(&self.sandbox.clusters()[0]);
        let review =
            self.request(Method::POST, &format!("/token-reviews/{cluster}"), json!({"spec": {"token": token}}));
        let is_good = self.send(review).await.body.flag("status.authenticated");
        let refusal = self.sandbox.token_reviews().pop().unwrap().refusal;
        assert_eq!(is_good, refusal.is_none());
        refusal.unwrap_or_default()
    }
}

fn token(signer: &Signer, host: &str, cluster: Option<&str>) -> String {
    let mut request = http::Request::get(format!("https://{host}/?Action=GetCallerIdentity&Version=2011-06-15"));
    if let Some(cluster) = cluster {
        request = request.header("x-k8s-aws-id", cluster);
    }
    let (mut request, mut settings) = (request.body(String::new()).unwrap(), SigningSettings::default());
    (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(MINUTE));
    signer.sign(&mut request, settings);
    format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(request.uri().to_string()))
}

#[tokio::test]
async fn only_a_right_and_fresh_signature_is_taken() {
    let (fixture, good) = (Fixture::new().await, Signer::new("eks"));
    let with_keys = |key, secret| Signer { credentials: Credentials::new(key, secret, None, None, ""), ..good.clone() };
    let invalid = (403, "InvalidSignatureException");
    for (signer, expected) in [
        (good.clone(), (200, "")),
        (with_keys(AWS_ACCESS_KEY_ID, "wrong"), invalid),
        (with_keys("OTHER", AWS_SECRET_ACCESS_KEY), (403, "UnrecognizedClientException")),
        (Signer::new("ec2"), invalid),
        (Signer { region: "aws-global", ..good.clone() }, invalid),
        (Signer { region: "eu-west-1", ..good.clone() }, (404, "ResourceNotFoundException")),
        (Signer { time: good.time - 6 * MINUTE, ..good.clone() }, invalid),
        (Signer { time: good.time + 6 * MINUTE, ..good.clone() }, invalid),
    ] {
        assert_eq!(status_and_code(&fixture.read_as(&signer).await), expected);
    }

    let mut request = fixture.request(Method::GET, CLUSTER, Value::Null);
    assert_eq!(status_and_code(&fixture.send(request.clone()).await), (403, "MissingAuthenticationTokenException"));
    request.headers_mut().insert("authorization", "AWS4-HMAC-SHA256 Credential=".parse().unwrap());
    assert_eq!(status_and_code(&fixture.send(request).await), (400, "IncompleteSignatureException"));
    let request = fixture.signed(&good, Method::POST, "/clusters/main/updates", json!({"version": "1.34"}));
    assert_eq!(status_and_code(&fixture.send(request.map(|body| body.replace("34", "33"))).await), invalid);
}

#[tokio::test]
async fn the_path_of_tags_is_encoded_twice() {
    let fixture = Fixture::new().await;
    fixture.create(json!({"tags": {"a b": "1", "c/d": "2", "kept": "3"}})).await;
    let path = format!("/tags/{}", utf8_percent_encode(fixture.web().text("nodegroupArn"), RESERVED));
    assert_eq!(fixture.delete(&format!("{path}?tagKeys=c%2Fd&tagKeys=a%20b")).await.status, 200);
    assert_eq!(fixture.get(&path).await.body, json!({"tags": {"kept": "3"}}));

    let (mut request, mut settings) = (fixture.request(Method::GET, &path, Value::Null), SigningSettings::default());
    settings.percent_encoding_mode = PercentEncodingMode::Single;
    Signer::new("eks").sign(&mut request, settings);
    assert_eq!(status_and_code(&fixture.send(request).await), (403, "InvalidSignatureException"));

    assert_eq!(status_and_code(&fixture.get(&format!("{path}0")).await), (404, "NotFoundException"));
    assert_eq!(status_and_code(&fixture.get(&path.replace("us-east", "eu-west")).await), (400, "BadRequestException"));
    let fifty: Value = (0..50).map(|number| (number.to_string(), "")).collect();
    for tags in [json!({}), json!({"AWS:own": "1"}), fifty] {
        assert_eq!(
            status_and_code(&fixture.eks(Method::POST, &path, json!({"tags": tags})).await),
            (400, "BadRequestException")
        );
    }
}

#[tokio::test]
async fn a_session_needs_its_token_and_expires() {
    let fixture = Fixture::new().await;
    let granted = fixture.assume().await;
    let who = fixture.sts(&session(&granted, "sts"), "Action=GetCallerIdentity&Version=2011-06-15".into()).await;
    assert_eq!(element(&who, "Arn"), "arn:aws:sts::111122223333:assumed-role/deploy/test");
    let signer = session(&granted, "eks");
    assert_eq!(fixture.read_as(&signer).await.status, 200);
    let (key, secret) = (signer.credentials.access_key_id(), signer.credentials.secret_access_key());
    let without_token = Signer { credentials: Credentials::new(key, secret, None, None, ""), ..signer.clone() };
    assert_eq!(status_and_code(&fixture.read_as(&without_token).await), (403, "UnrecognizedClientException"));

    let expired = (403, "ExpiredTokenException");
    for (signer, next) in [(signer, expired), (Signer::new("eks"), (200, ""))] {
        fixture.sandbox.inject(Fault::new(Effect::ExpiredToken));
        assert_eq!(status_and_code(&fixture.read_as(&signer).await), expired);
        assert_eq!(status_and_code(&fixture.read_as(&signer).await), next);
    }
    assert_eq!(fixture.read_as(&session(&fixture.assume().await, "eks")).await.status, 200);
    fixture.edit("/sts", "sessionSeconds", json!(0));
    assert_eq!(status_and_code(&fixture.read_as(&session(&fixture.assume().await, "eks")).await), expired);
}

#[tokio::test]
async fn a_web_identity_needs_no_signature_and_another_account_is_denied() {
    let fixture = Fixture::new().await;
    let form = format!("Action=AssumeRoleWithWebIdentity&{ASSUME}&WebIdentityToken=");
    let ask = async |form: String| fixture.send(fixture.request(Method::POST, "/", form.into())).await;
    assert_eq!(element(&ask(form.clone()).await, "Code"), "InvalidIdentityToken");
    assert_eq!(fixture.read_as(&session(&ask(format!("{form}a.b.c")).await, "eks")).await.status, 200);
    let foreign = session(&ask(format!("{form}a.b.c").replace("1111", "4444")).await, "eks");
    assert_eq!(status_and_code(&fixture.read_as(&foreign).await), (403, "AccessDeniedException"));

    let trust = json!({"Statement": {"Effect": "Allow", "Principal": {"AWS": "111122223333"}}});
    fixture.call("/iam/CreateRole", json!({"RoleName": "deploy", "AssumeRolePolicyDocument": trust}));
    assert_eq!(element(&ask(format!("{form}a.b.c")).await, "Code"), "AccessDenied");
    assert_eq!(fixture.assume().await.status, 200);
    assert!(fixture.sandbox.requests().iter().all(|request| !request.write));
}

#[tokio::test]
async fn a_cluster_takes_its_own_presigned_token_for_15_minutes() {
    const HOST: &str = "sts.us-east-1.amazonaws.com";
    let (fixture, signer) = (Fixture::new().await, Signer::new("sts"));
    let aged =
        |minutes: u32| token(&Signer { time: signer.time - minutes * MINUTE, ..signer.clone() }, HOST, Some("main"));
    for good in [aged(0), aged(14), token(&session(&fixture.assume().await, "sts"), HOST, Some("main"))] {
        assert_eq!(fixture.review(&good).await, "");
    }
    for (bad, words) in [
        (aged(15), "has expired"),
        (token(&signer, HOST, Some("other")), "does not match"),
        (token(&signer, HOST, None), "x-k8s-aws-id"),
        (token(&signer, "sts.example", Some("main")), "not that of STS"),
        (token(&signer, "sts.eu-west-1.amazonaws.com", Some("main")), "valid region"),
        (token(&Signer::new("eks"), HOST, Some("main")), "correct service"),
        (format!("{}=", aged(0)), "without padding"),
        ("x".repeat(5000), "4,096"),
    ] {
        let refusal = fixture.review(&bad).await;
        assert!(refusal.contains(words), "{words}: {refusal}");
    }

    fixture.edit(CLUSTER, "sandbox.tokenSeconds", json!(30));
    assert_eq!((fixture.review(&aged(0)).await, fixture.review(&aged(1)).await), ("".into(), "it has expired".into()));
    fixture.edit(CLUSTER, "sandbox.refusesCallers", json!(true));
    assert!(fixture.review(&aged(0)).await.contains("no access entry"));
    assert!(!fixture.get(CLUSTER).await.body.has("cluster.sandbox"));
    assert!(fixture.sandbox.edit(CLUSTER, |cluster| cluster.put("sandbox.misspelt", 1)).is_err());
}
