//! Signatures against those of other implementations, and the token for Kubernetes.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_credential_types::Credentials;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use poolwright_cloud::segment;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::sleep;

use super::*;
use crate::aws::signature::{SigningScope, sign};

/// The key and the time of AWS's published test suite.
fn example(token: Option<&str>) -> (Credentials, SystemTime) {
    let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
    let credentials = Credentials::new("AKIDEXAMPLE", secret, token.map(String::from), None, "test");
    (credentials, UNIX_EPOCH + Duration::from_secs(1_440_938_160))
}

fn url_in(token: &SecretString) -> url::Url {
    let encoded = token.expose_secret().strip_prefix("k8s-aws-v1.").unwrap();
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).unwrap()).unwrap().parse().unwrap()
}

fn query_of(token: &SecretString) -> BTreeMap<String, String> {
    url_in(token).query_pairs().into_owned().collect()
}

#[test]
fn a_signature_equals_that_of_aws_s_case_get_vanilla() {
    let (credentials, time) = example(None);
    let mut request = http::Request::get("https://example.amazonaws.com/").body(Bytes::new()).unwrap();
    sign(
        &mut request,
        &credentials,
        &SigningScope { service: "service", region: "us-east-1", time, presigned_for: None },
    )
    .unwrap();
    assert_eq!(
        request.headers()["authorization"],
        "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
         SignedHeaders=host;x-amz-date, Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_with_an_arn_and_a_repeated_key_is_signed_as_botocore_signs_it() {
    let aws = Aws::new();
    let client = aws.session(json!({}), &KEYS).eks(REGION, &job()).await.unwrap();
    let path = "/tags/arn%3Aaws%3Aeks%3Aeu-west-1%3A1%3Anodegroup%2Fc%2Fg";
    aws.script(path, [reply(200, "{}")]);
    let untag = Request::delete(format!("tags/{}", segment("arn:aws:eks:eu-west-1:1:nodegroup/c/g")));
    client.send(&untag.query("tagKeys", "b c").query("tagKeys", "a+*~"), &job()).await.unwrap();
    let sent = aws.last(path).url;
    assert!(sent.ends_with("?tagKeys=b%20c&tagKeys=a%2B*%7E"), "{sent}");

    let (credentials, time) = example(Some("to/ken+="));
    let mut request = http::Request::delete(sent).body(Bytes::new()).unwrap();
    sign(&mut request, &credentials, &SigningScope { service: "eks", region: REGION, time, presigned_for: None })
        .unwrap();
    let signature = "Signature=62c3134dfa405e1181f1489cb22985aa886be3d366fddd404daeb74d898637ca";
    assert_says(request.headers()["authorization"].to_str().unwrap(), &[signature]);
}

#[test]
fn a_token_holds_the_url_that_botocore_presigns() {
    let (credentials, time) = example(Some("to/ken+="));
    let token = ClusterToken::new(REGION, "prod").presign(&credentials, time).unwrap();
    assert!(url_in(&token).as_str().starts_with("https://sts.eu-west-1.amazonaws.com/?"));
    let expected = json!({
        "Action": "GetCallerIdentity",
        "Version": "2011-06-15",
        "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
        "X-Amz-Credential": "AKIDEXAMPLE/20150830/eu-west-1/sts/aws4_request",
        "X-Amz-Date": "20150830T123600Z",
        "X-Amz-Expires": "60",
        "X-Amz-SignedHeaders": "host;x-k8s-aws-id",
        "X-Amz-Security-Token": "to/ken+=",
        "X-Amz-Signature": "ee44a43d79d3e79213c3e70dfe7e8656b75874a6dc36bc229d595ce7353a8f41",
    });
    assert_eq!(json!(query_of(&token)), expected);
}

#[tokio::test(start_paused = true)]
async fn a_token_is_reused_for_five_minutes() {
    let (token, credentials) = (ClusterToken::new(REGION, "prod"), Arc::new(example(None).0));
    let current = || token.current(credentials.clone()).unwrap().expose_secret().to_owned();
    let first = current();
    // A signature's date comes from the real clock, and counts whole seconds.
    std::thread::sleep(Duration::from_millis(1100));
    sleep(Duration::from_secs(290)).await;
    assert_eq!(current(), first);
    sleep(Duration::from_secs(20)).await;
    assert_ne!(current(), first);
}

#[tokio::test(start_paused = true)]
async fn a_token_is_replaced_before_its_credentials_expire() {
    let aws = Aws::new();
    let brief = json!({"role_arn": role("A"), "duration": "15m"});
    let block = json!({"assume_role": [brief], "endpoints": [{"sts": "https://sts.test"}]});
    let session = aws.session(block, &KEYS);
    let source = session.kubernetes_token("cn-north-1", "prod");
    for (minutes, key) in [(0, "A/"), (12, "A/"), (2, "A2/")] {
        sleep(Duration::from_secs(minutes * 60)).await;
        let token = source().await.unwrap();
        assert!(query_of(&token)["X-Amz-Credential"].starts_with(key), "after {minutes} minutes");
        assert_eq!(url_in(&token).host_str(), Some("sts.cn-north-1.amazonaws.com.cn"));
    }
    assert_says(&session.kubernetes_token(REGION, "a\nb")().await.unwrap_err(), &["not the name of a cluster"]);
    assert!(session.kubernetes_token(REGION, "ü")().await.is_err());
}
