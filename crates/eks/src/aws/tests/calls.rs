//! Calls to EKS and EC2, and the check of the account that comes before them.

use futures_util::future::join_all;
use poolwright_cloud::WriteAttempt;
use tokio::time::Instant;

use super::*;

#[tokio::test(start_paused = true)]
async fn many_groups_share_one_sign_in_whatever_their_region() {
    let aws = Aws::new();
    let session = aws.session(json!({"region": REGION, "allowed_account_ids": [ACCOUNT]}), &KEYS);
    assert_eq!(aws.count(), 0);
    assert!(join_all((0..30).map(|_| aws.call(&session))).await.iter().all(Result::is_ok));
    session.eks("us-east-1", &job()).await.unwrap().send(&Request::get("clusters"), &job()).await.unwrap();
    let call = aws.last("/clusters");
    assert_eq!(call.url, "https://eks.us-east-1.amazonaws.com/clusters");
    assert_eq!(call.scope()[2..4], ["us-east-1", "eks"]);
    assert_eq!(aws.count(), 32);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_done_in_an_account_that_the_block_rules_out() {
    for (block, words) in [
        (json!({"allowed_account_ids": ["1"]}), "not in `allowed_account_ids`"),
        (json!({"forbidden_account_ids": [ACCOUNT]}), "in `forbidden_account_ids`"),
        (json!({"forbidden_account_ids": [ACCOUNT], "skip_credentials_validation": true}), "forbidden"),
    ] {
        let aws = Aws::new();
        let session = aws.session(block, &KEYS);
        for _ in 0..2 {
            assert_says(&aws.call(&session).await.err().unwrap(), &[ACCOUNT, words]);
            assert_says(&session.kubernetes_token(REGION, "c")().await.unwrap_err(), &[words]);
            assert!(session.subnet_zones(REGION, &["s".into()], &job()).await.is_err());
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
        assert_eq!((aws.count(), aws.calls("GetCallerIdentity").len()), (2, 2));
    }
    let aws = Aws::new();
    aws.key(json!({"skip_credentials_validation": true}), &KEYS).await;
    assert_eq!(aws.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_sign_in_ends_with_its_job() {
    let aws = Aws::new();
    aws.script("GetCallerIdentity", copies(sts_error(503, "ServiceUnavailable"), 5));
    let hurried = Job::new(Stop::default(), Duration::ZERO);
    let session = aws.session(json!({}), &KEYS);
    assert!(session.eks(REGION, &hurried).await.err().unwrap().is_interruption());
    aws.script("GetCallerIdentity", []);
    assert!(aws.call(&session).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn refusals_are_read_and_sorted_as_eks_means_them() {
    let aws = Aws::new();
    let client = aws.session(json!({}), &KEYS).eks(REGION, &job()).await.unwrap();
    for (outcome, expected) in [
        (eks_error(429, "ThrottlingException"), "busy"),
        (eks_error(400, "ThrottlingException"), "busy"),
        (eks_error(500, "ServerException"), "fault"),
        (reply(502, "<html>"), "fault"),
        (eks_error(409, "ResourceInUseException"), "ResourceInUseException: EKS's words"),
        (reply(403, json!({"Message": "no", "__type": "a.b#AccessDeniedException"})), "AccessDeniedException: no"),
    ] {
        aws.script("/clusters", [outcome]);
        let class = match client.try_write(&Request::post("clusters", json!({})), &job()).await {
            Ok(WriteAttempt::Busy { .. }) => "busy".to_owned(),
            Ok(WriteAttempt::Fault(_)) => "fault".to_owned(),
            Ok(WriteAttempt::Replied(_)) => "replied".to_owned(),
            Err(error) => error.refusal().map(|it| format!("{}: {}", it.code, it.message)).unwrap(),
        };
        assert_eq!(class, expected);
    }
    for (outcome, is_gone) in [
        (eks_error(404, "ResourceNotFoundException"), true),
        (eks_error(404, "NotFoundException"), true),
        (eks_error(404, "UnknownOperationException"), false),
        (reply(404, json!({"message": "Not Found"})), false),
        (reply(404, "<html>"), false),
        (eks_error(403, "AccessDeniedException"), false),
    ] {
        aws.script("/clusters", [outcome]);
        let found = client.find(&Request::get("clusters"), &job()).await.map(|reply| reply.is_some());
        assert_eq!(found.ok(), is_gone.then_some(false));
    }
}

#[tokio::test(start_paused = true)]
async fn max_retries_limits_the_tries_of_a_failing_call() {
    for (block, tries) in [(json!({"max_retries": 2}), 2), (json!({"max_retries": 0}), 3)] {
        for (call, fault) in [("/clusters", eks_error(500, "Server")), ("GetCallerIdentity", sts_error(500, "Server"))]
        {
            let aws = Aws::new();
            aws.script(call, copies(fault, 9));
            aws.error(block.clone(), &[KEYS[0], KEYS[1], ("AWS_MAX_ATTEMPTS", "3")]).await;
            assert_eq!(aws.calls(call).len(), tries, "{call}");
        }
    }
}

const VERSIONS: &str = "DescribeLaunchTemplateVersions";

fn versions(items: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<{VERSIONS}Response xmlns=\"http://ec2.amazonaws.com/doc/2016-11-15/\">\n\
         <requestId>1</requestId><launchTemplateVersionSet>{items}</launchTemplateVersionSet></{VERSIONS}Response>\n"
    )
}

fn version(data: &str) -> String {
    format!(
        "<item>\n <launchTemplateId>lt-1</launchTemplateId><launchTemplateName>a&amp;b</launchTemplateName>\n\
         <versionNumber>7</versionNumber><launchTemplateData>{data}</launchTemplateData></item>"
    )
}

fn ec2_error(status: u16, code: &str) -> Outcome {
    reply(
        status,
        format!("<Response><Errors><Error><Code>{code}</Code><Message>no</Message></Error></Errors></Response>"),
    )
}

#[tokio::test(start_paused = true)]
async fn a_template_s_version_is_read_once_for_all_who_ask() {
    let aws = Aws::new();
    let (session, job) = (aws.session(json!({}), &KEYS), job());
    let nested = "<other><item><imageId>decoy</imageId></item></other><instanceType/><imageId>ami-1</imageId>";
    let bodies = [versions(&version(nested)), versions(&version("<instanceType>m5.large</instanceType>"))];
    aws.script(VERSIONS, bodies.map(|body| reply(200, body)));

    let name = TemplateRef::Name("a&b".into());
    let expected = TemplateVersion {
        id: "lt-1".into(),
        name: "a&b".into(),
        number: 7,
        image_id: Some("ami-1".into()),
        instance_type: None,
    };
    for found in join_all((0..30).map(|_| session.launch_template(REGION, &name, "$Latest", &job))).await {
        assert_eq!(found.unwrap().as_ref(), Some(&expected));
    }
    let [call] = &aws.calls(VERSIONS)[..] else { panic!("one read") };
    assert_eq!([&call.form["LaunchTemplateName"], &call.form["LaunchTemplateVersion.1"]], ["a&b", "$Latest"]);
    assert_eq!((call.url.as_str(), call.scope()[3]), ("https://ec2.eu-west-1.amazonaws.com/", "ec2"));

    let found = session.launch_template(REGION, &TemplateRef::Id("lt-1".into()), "7", &job).await.unwrap().unwrap();
    assert_eq!((found.image_id, found.instance_type.as_deref()), (None, Some("m5.large")));
    assert_eq!(aws.last(VERSIONS).form["LaunchTemplateId"], "lt-1");
}

#[tokio::test(start_paused = true)]
async fn only_ec2_s_own_word_means_that_a_template_is_missing() {
    let whole = versions(&version("<imageId>ami-1</imageId>"));
    for (outcome, is_missing) in [
        (ec2_error(400, "InvalidLaunchTemplateId.NotFound"), true),
        (ec2_error(400, "InvalidLaunchTemplateId.VersionNotFound"), true),
        (ec2_error(400, "InvalidLaunchTemplateName.NotFoundException"), true),
        (ec2_error(403, "UnauthorizedOperation"), false),
        (ec2_error(503, "RequestLimitExceeded"), false),
        (reply(404, "<html></html>"), false),
        (reply(200, versions("")), false),
        (reply(200, whole.split("<imageId>").next().unwrap()), false),
        (reply(200, ""), false),
        (Err(TransportError::Dropped("reset".into())), false),
    ] {
        let (aws, started) = (Aws::new(), Instant::now());
        aws.script(VERSIONS, copies(outcome, 9));
        let found =
            aws.session(json!({}), &KEYS).launch_template(REGION, &TemplateRef::Id("lt-1".into()), "1", &job()).await;
        assert_eq!(found.ok(), is_missing.then_some(None));
        assert!(aws.calls(VERSIONS).len() <= 2 && started.elapsed() < Duration::from_secs(1));
    }
}

#[tokio::test(start_paused = true)]
async fn zones_are_given_only_if_every_subnet_s_is_known() {
    let aws = Aws::new();
    let item = |id, zone| format!("<item><subnetId>{id}</subnetId><availabilityZone>{zone}</availabilityZone></item>");
    let items = [item("a", "z1"), item("b", "z2"), item("c", "z1"), item("unasked", "z3")].concat();
    let body = format!("<DescribeSubnetsResponse><subnetSet>{items}</subnetSet></DescribeSubnetsResponse>");
    aws.script("DescribeSubnets", copies(reply(200, body), 2));
    let session = aws.session(json!({}), &KEYS);
    let zones = async |ids: &str| {
        session.subnet_zones(REGION, &Vec::from_iter(ids.chars().map(String::from)), &job()).await.map(Vec::from_iter)
    };
    assert!(zones("").await.unwrap().is_empty());
    assert_eq!(zones("cba").await.unwrap(), ["z1", "z2"]);
    assert_eq!(zones("abc").await.unwrap(), ["z1", "z2"]);
    let [call] = &aws.calls("DescribeSubnets")[..] else { panic!("one read") };
    assert_eq!([&call.form["SubnetId.1"], &call.form["SubnetId.3"]], ["a", "c"]);
    assert_says(&zones("ad").await.unwrap_err().to_string(), &["every subnet's zone"]);
}
