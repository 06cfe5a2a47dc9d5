//! Regions, endpoints, proxies and the rest of the provider block.

use poolwright_cloud::Trust;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;

#[tokio::test(start_paused = true)]
async fn the_region_comes_from_the_block_the_variables_the_profile_and_last_the_instance() {
    let aws = Aws::new();
    let region = async |block, variables: &[_]| aws.session(block, variables).region().await.unwrap_or_default();
    assert_eq!(region(json!({}), &KEYS).await, "");
    assert_eq!(aws.count(), 0);
    assert_eq!(region(json!({}), &[]).await, "ap-south-1");
    aws.write(".aws/config", "[default]\nregion = eu-north-1\n[profile broken]\nregion = eu-north-2\nsso_session = s");
    let variables = [("AWS_DEFAULT_REGION", "us-east-1"), ("AWS_REGION", "us-east-2")];
    assert_eq!(region(json!({}), &[]).await, "eu-north-1");
    assert_eq!(region(json!({"profile": "broken"}), &[]).await, "eu-north-2");
    assert_eq!(region(json!({}), &variables[..1]).await, "us-east-1");
    assert_eq!(region(json!({"region": ""}), &variables).await, "us-east-2");
    assert_eq!(region(json!({"region": "sa-east-1"}), &variables).await, "sa-east-1");
    assert_eq!(aws.count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_region_cannot_steer_a_request_to_another_host() {
    let aws = Aws::new();
    let (strict, lax) = (aws.session(json!({}), &KEYS), aws.session(json!({"skip_region_validation": true}), &KEYS));
    for region in ["", "a.test/", "eu-west-1.a.test#", "me@a", "eu-west-1 ", "-", "é-west-1", &"a".repeat(64)] {
        assert_says(&lax.eks(region, &job()).await.err().unwrap().to_string(), &["is not a region"]);
        assert_says(&lax.kubernetes_token(region, "c")().await.unwrap_err(), &["is not a region"]);
    }
    assert_says(&strict.eks("eu-west-1a", &job()).await.err().unwrap().to_string(), &["skip_region_validation"]);
    assert_eq!(aws.count(), 0);
    assert!(lax.eks("local", &job()).await.is_ok() && strict.eks("xx-new-9", &job()).await.is_ok());
}

#[test]
fn hosts_follow_aws_s_endpoint_rules() {
    use Service::*;
    for (service, region, is_fips, is_dual_stack, host) in [
        (Eks, "us-east-1", true, false, "fips.eks.us-east-1.amazonaws.com"),
        (Eks, "us-east-1", false, true, "eks.us-east-1.api.aws"),
        (Eks, "us-east-1", true, true, "eks-fips.us-east-1.api.aws"),
        (Eks, "us-gov-west-1", true, false, "eks.us-gov-west-1.amazonaws.com"),
        (Eks, "us-iso-east-1", true, false, "eks-fips.us-iso-east-1.c2s.ic.gov"),
        (Eks, "us-isob-east-1", false, false, "eks.us-isob-east-1.sc2s.sgov.gov"),
        (Eks, "cn-north-1", false, true, "eks.cn-north-1.api.amazonwebservices.com.cn"),
        (Ec2, "eusc-de-east-1", false, false, "ec2.eusc-de-east-1.amazonaws.eu"),
        (Sts, "us-east-1", true, false, "sts-fips.us-east-1.amazonaws.com"),
    ] {
        assert_eq!(service.host(region, is_fips, is_dual_stack), host);
    }
}

#[tokio::test(start_paused = true)]
async fn each_place_that_names_an_endpoint_gives_way_to_those_before_it() {
    let aws = Aws::new();
    let host = async |block, variables: &[_]| {
        let url = aws.call(&aws.session(block, &[&KEYS, variables].concat())).await.unwrap().url;
        url.trim_end_matches("/clusters").to_owned()
    };
    let both = json!({"use_fips_endpoint": true, "use_dualstack_endpoint": true});
    assert_eq!(host(both, &[]).await, "https://eks-fips.eu-west-1.api.aws");
    assert_eq!(host(json!({}), &[("AWS_USE_DUALSTACK_ENDPOINT", "true")]).await, "https://eks.eu-west-1.api.aws");

    let profile = "[default]\nuse_fips_endpoint = true\nendpoint_url = https://profile.test\n";
    aws.write(".aws/config", profile);
    assert_eq!(host(json!({}), &[]).await, "https://profile.test");
    aws.write(
        ".aws/config",
        &format!("{profile}services = s\n[services s]\neks =\n  endpoint_url = https://section.test"),
    );
    assert_eq!(host(json!({}), &[]).await, "https://section.test");
    let mut variables = vec![("AWS_ENDPOINT_URL", "http://all.test:81/")];
    assert_eq!(host(json!({}), &variables).await, "http://all.test:81");
    variables.push(("AWS_ENDPOINT_URL_EKS", "https://own.test"));
    assert_eq!(host(json!({}), &variables).await, "https://own.test");
    let blocks = json!({"endpoints": [{"s3": "unchecked", "eks": ""}, {"eks": "https://block.test"}]});
    assert_eq!(host(blocks, &variables).await, "https://block.test");
    assert_eq!(aws.last("GetCallerIdentity").url, "http://all.test:81/");
    variables.push(("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true"));
    assert_eq!(host(json!({}), &variables).await, "https://fips.eks.eu-west-1.amazonaws.com");

    let error = aws.error(json!({}), &[KEYS[0], KEYS[1], ("AWS_ENDPOINT_URL", "https://me:hush@a.test")]).await;
    assert_says(&error, &["AWS_ENDPOINT_URL must be"]);
}

#[test]
fn a_block_that_cannot_work_is_refused_at_once() {
    let web = "assume_role_with_web_identity";
    let skips =
        json!({"allowed_account_ids": ["1"], "skip_credentials_validation": true, "skip_requesting_account_id": true});
    for (block, argument) in [
        (json!({"access_key": "a"}), "secret_key"),
        (json!({"token": SECRET}), "access_key"),
        (json!({"region": "Ireland"}), "region"),
        (json!({"sts_region": "a.test"}), "sts_region"),
        (json!({"endpoints": [{"ec2": "ec2.test"}]}), "endpoints"),
        (json!({"https_proxy": "ftp://me:hush@proxy.test"}), "https_proxy"),
        (json!({"user_agent": ["a\r\nb: c"]}), "user_agent"),
        (json!({"skip_metadata_api_check": "maybe"}), "skip_metadata_api_check"),
        (json!({"assume_role": [{"role_arn": role("A")}, {}]}), "assume_role"),
        (json!({"assume_role": [{"role_arn": role("A"), "duration": "5m"}]}), "assume_role"),
        (json!({web: [{"role_arn": role("A")}]}), web),
        (json!({web: [{"web_identity_token": SECRET}]}), web),
        (json!({web: [{"role_arn": role("A"), "web_identity_token": SECRET, "web_identity_token_file": "f"}]}), web),
        (skips, "skip_requesting_account_id"),
    ] {
        let error = Aws::new().try_session(block, &[]).err().expect(argument);
        assert_eq!(error.summary, format!("Invalid provider setting {argument}"));
        assert!(!error.detail.contains(SECRET));
    }
}

#[tokio::test(start_paused = true)]
async fn a_setting_that_is_not_followed_warns() {
    let aws = Aws::new();
    let warned = |block, variables: &[_]| {
        Vec::from_iter(aws.session(block, variables).warnings().into_iter().map(|warning| warning.path.argument()))
    };
    let block =
        json!({"retry_mode": "adaptive", "token_bucket_rate_limiter_capacity": 5, "assume_role": [{"role_arn": ""}]});
    let policy = [("TF_AWS_TAG_POLICY_COMPLIANCE", "error")];
    let all = ["tag_policy_compliance", "retry_mode", "token_bucket_rate_limiter_capacity", "assume_role"];
    assert_eq!(warned(block.clone(), &policy), all);
    assert!(warned(json!({"tag_policy_compliance": "disabled", "retry_mode": "standard"}), &policy).is_empty());
    assert_eq!(aws.key(block, &KEYS).await, "VARIABLE");
    let empty = json!({"assume_role_with_web_identity": [{"role_arn": null, "policy_arns": []}]});
    assert_eq!(aws.key(empty, &KEYS).await, "VARIABLE");
}

#[tokio::test(start_paused = true)]
async fn the_user_agent_reaches_eks_and_sts() {
    let aws = Aws::new();
    aws.key(json!({"user_agent": ["team/1"]}), &[KEYS[0], KEYS[1], ("TF_APPEND_USER_AGENT", "ci/2")]).await;
    for call in ["/clusters", "GetCallerIdentity"] {
        assert_eq!(
            aws.last(call).header("user-agent"),
            concat!("poolwright/", env!("CARGO_PKG_VERSION"), " team/1 ci/2")
        );
    }
}

#[test]
fn the_block_s_proxies_and_roots_come_before_the_variables() {
    let aws = Aws::new();
    let settings = |block: Json, variables: &[_]| Settings { block: block.into(), variables: aws.variables(variables) };
    let set = [("https_proxy", "variable.test"), ("AWS_CA_BUNDLE", "/variable.pem")];
    for (block, variables, expected) in [
        (json!({}), &set[..], Some("variable.test")),
        (json!({"https_proxy": "block.test"}), &set, Some("block.test")),
        (json!({"https_proxy": "", "http_proxy": "plain.test"}), &set, None),
        (json!({"http_proxy": "plain.test"}), &set, Some("variable.test")),
        (json!({"http_proxy": "plain.test"}), &[], Some("plain.test")),
        (json!({"no_proxy": "eks.test"}), &set, None),
    ] {
        let proxy = settings(block, variables).proxies().unwrap().proxy_for(&"https://eks.test".parse().unwrap());
        assert_eq!(proxy.unwrap().as_ref().and_then(url::Url::host_str), expected);
    }
    assert_eq!(settings(json!({}), &set).trust(), Trust::Bundle("/variable.pem".into()));
    assert_eq!(settings(json!({"custom_ca_bundle": "~/a"}), &set).trust(), Trust::Bundle(aws.home.path().join("a")));
    assert_eq!(settings(json!({"insecure": true}), &set).trust(), Trust::Any);
}

#[tokio::test]
async fn on_the_real_network_the_library_goes_through_the_block_s_proxy() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = listener.local_addr().unwrap().to_string();
    let block = json!({"https_proxy": proxy, "max_retries": 1, "endpoints": [{"sts": "https://sts.test"}]});
    let aws = Aws::new();
    let session = Session::new(&block.into(), aws.variables(&KEYS), None).unwrap();
    let refusing = tokio::spawn(async move {
        let (mut stream, mut line) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
        stream.read_line(&mut line).await.unwrap();
        stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await.unwrap();
        line
    });
    assert_says(&aws.call(&session).await.err().unwrap(), &["sts.test"]);
    let line = tokio::time::timeout(Duration::from_secs(5), refusing).await.unwrap().unwrap();
    assert_eq!(line, "CONNECT sts.test:443 HTTP/1.1\r\n");
}
