//! Each source of credentials, the order between them, and renewal.

use tokio::time::sleep;

use super::*;

fn key_lines(id: &str) -> String {
    format!("aws_access_key_id = {id}\naws_secret_access_key = {SECRET}\n")
}

/// The libraries for containers and SSO read the process's own variables, so their tests run again in a process that
/// has `variables` and an empty home. True in that process.
fn is_alone_with(variables: &[(&str, &str)]) -> bool {
    const MARK: &str = "POOLWRIGHT_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let home = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).current_dir(home.path());
    let output = command.env_clear().env(MARK, "1").env("HOME", home.path()).envs(variables.to_vec()).output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stdout), &["ok. 1 passed"]);
    false
}

#[tokio::test(start_paused = true)]
async fn each_source_gives_way_to_those_before_it() {
    let aws = Aws::new();
    let (token, web_role) = (aws.write("token", SECRET), role("WEB_VARIABLE"));
    let (mut block, mut variables) = (json!({}), Vec::new());
    assert_eq!(aws.key(block.clone(), &variables).await, "INSTANCE");
    let asked_instance = aws.calls("/latest/api/token").len();

    aws.write(".aws/config", &format!("[default]\n{}[profile named]\n{}", key_lines("CONFIG"), key_lines("NAMED")));
    variables.push(("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/task"));
    assert_eq!(aws.key(block.clone(), &variables).await, "CONFIG");
    aws.write(".aws/credentials", &format!("[default]\n{}[in-block]\n{}", key_lines("FILE"), key_lines("IN_BLOCK")));
    assert_eq!(aws.key(block.clone(), &variables).await, "FILE");
    variables.push(("AWS_PROFILE", "named"));
    assert_eq!(aws.key(block.clone(), &variables).await, "NAMED");
    variables.extend([("AWS_WEB_IDENTITY_TOKEN_FILE", token.as_str()), ("AWS_ROLE_ARN", &web_role)]);
    assert_eq!(aws.key(block.clone(), &variables).await, "WEB_VARIABLE");
    variables.extend(KEYS);
    assert_eq!(aws.key(block.clone(), &variables).await, "VARIABLE");
    block["profile"] = "in-block".into();
    assert_eq!(aws.key(block.clone(), &variables).await, "IN_BLOCK");
    block["assume_role_with_web_identity"] = json!([{"role_arn": role("WEB_BLOCK"), "web_identity_token": SECRET}]);
    assert_eq!(aws.key(block.clone(), &variables).await, "WEB_BLOCK");
    (block["access_key"], block["secret_key"], block["token"]) = ("BLOCK".into(), SECRET.into(), "temporary".into());
    assert_eq!(aws.key(block, &variables).await, "BLOCK");

    assert_eq!(aws.last("/clusters").header("x-amz-security-token"), "temporary");
    assert_eq!(aws.calls("/latest/api/token").len(), asked_instance);
}

#[tokio::test(start_paused = true)]
async fn a_secret_in_the_place_of_its_path_is_not_quoted() {
    let variables = [("AWS_WEB_IDENTITY_TOKEN_FILE", SECRET), ("AWS_ROLE_ARN", &role("W"))];
    let error = Aws::new().error(json!({}), &variables).await;
    assert_says(&error, &["AWS_WEB_IDENTITY_TOKEN_FILE could not be read", "Give the path"]);
    assert!(!error.contains(SECRET), "{error}");

    let contents = format!("[p]\n{}", key_lines("MISPLACED"));
    for variable in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"] {
        let error = Aws::new().error(json!({"profile": "p"}), &[(variable, &contents)]).await;
        assert!(error.contains("may be a secret") && !error.contains(SECRET), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_shared_files_can_be_elsewhere_missing_or_indented() {
    let aws = Aws::new();
    aws.write(".aws/credentials", &format!("[default]\n{}", key_lines("USUAL")));
    let first = aws.write("first", &format!("[default]\n{}", key_lines("FIRST")));
    let indented =
        format!("\u{feff}[default]\r\n  aws_access_key_id = SECOND\r\n  aws_secret_access_key = {SECRET}\r\n");
    aws.write("team/second", &indented);
    let variables = [("AWS_SHARED_CREDENTIALS_FILE", first.as_str()), ("TEAM", "team")];
    assert_eq!(aws.key(json!({}), &variables).await, "FIRST");
    let files = ["$HOME/first", "~/${TEAM}/second", "~/missing"];
    assert_eq!(aws.key(json!({"shared_credentials_files": files}), &variables).await, "SECOND");
}

#[tokio::test(start_paused = true)]
async fn roles_are_assumed_in_turn_with_all_their_arguments() {
    let aws = Aws::new();
    let first = json!({
        "role_arn": role("A"), "session_name": "ci", "duration": "1h30m", "external_id": "x&y=z", "policy": "{}",
        "policy_arns": ["arn:p"], "source_identity": "me", "tags": {"team": "a b"}, "transitive_tag_keys": ["team"],
    });
    let block =
        json!({"assume_role": [first, {"role_arn": role("B")}], "region": "eu-west-2", "sts_region": "us-east-2"});
    assert_eq!(aws.key(block, &KEYS).await, "B");
    let [first, second] = &aws.calls("AssumeRole")[..] else { panic!("two roles") };
    let expected = json!({
        "Action": "AssumeRole", "Version": "2011-06-15", "RoleArn": role("A"), "RoleSessionName": "ci",
        "DurationSeconds": "5400", "ExternalId": "x&y=z", "Policy": "{}", "PolicyArns.member.1.arn": "arn:p",
        "SourceIdentity": "me", "Tags.member.1.Key": "team", "Tags.member.1.Value": "a b",
        "TransitiveTagKeys.member.1": "team",
    });
    assert_eq!(json!(first.form), expected);
    assert_eq!(Vec::from_iter(second.form.keys()), ["Action", "RoleArn", "RoleSessionName", "Version"]);
    assert_eq!([first.key(), second.key(), aws.last("GetCallerIdentity").key()], ["VARIABLE", "A", "B"]);
    assert_eq!((first.url.as_str(), first.scope()[2]), ("https://sts.us-east-2.amazonaws.com/", "us-east-2"));
}

#[tokio::test(start_paused = true)]
async fn a_profile_s_roles_come_before_the_block_s() {
    let aws = Aws::new();
    let (token, arn) = (aws.write("token", SECRET), role(""));
    let config = format!(
        "[profile outer]\nrole_arn = {arn}OUTER\nsource_profile = own\nexternal_id = e\nduration_seconds = 1800\n\
         [profile own]\nrole_arn = {arn}OWN\nsource_profile = own\n{}\
         [profile variables]\nrole_arn = {arn}V\ncredential_source = Environment\n\
         [profile instance]\nrole_arn = {arn}I\ncredential_source = Ec2InstanceMetadata\n\
         [profile web]\nrole_arn = {arn}W\nweb_identity_token_file = {token}\nrole_session_name = pod\n",
        key_lines("BASE")
    );
    aws.write(".aws/config", &config);
    assert_eq!(aws.key(json!({"profile": "outer", "assume_role": [{"role_arn": role("LAST")}]}), &[]).await, "LAST");
    let calls = aws.calls("AssumeRole");
    assert_eq!(Vec::from_iter(calls.iter().map(Seen::key)), ["BASE", "OWN", "OUTER"]);
    assert_eq!([&calls[1].form["ExternalId"], &calls[1].form["DurationSeconds"]], ["e", "1800"]);

    for (profile, caller, key) in [("variables", "VARIABLE", "V"), ("instance", "INSTANCE", "I")] {
        assert_eq!(aws.key(json!({"profile": profile}), &KEYS).await, key);
        assert_eq!(aws.last("AssumeRole").key(), caller);
    }
    assert_eq!(aws.key(json!({"profile": "web"}), &KEYS).await, "W");
    assert_eq!(aws.last("AssumeRoleWithWebIdentity").form["RoleSessionName"], "pod");
}

#[tokio::test(start_paused = true)]
async fn a_profile_that_cannot_work_is_an_error_and_no_other_identity_takes_its_place() {
    for (config, words) in [
        ("[profile q]", &["no profile \"p\"", ".aws/config or", "aws configure"][..]),
        ("[profile p]\nrole_arn = r\nsource_profile = q", &["no profile \"q\""]),
        ("[profile p]\nrole_arn = r\nsource_profile = q\n[profile q]", &["\"q\"", "no credentials"]),
        ("[profile p]\nrole_arn = r\nsource_profile = q\n[profile q]\nrole_arn = r\nsource_profile = p", &["circle"]),
        ("[profile p]\nsource_profile = q", &["no `role_arn`"]),
        ("[profile p]\nrole_arn = r\nsource_profile = q\ncredential_source = Environment", &["Keep one"]),
        ("[profile p]\nrole_arn = r\ncredential_source = EcsContainer", &["Run in a container"]),
        ("[profile p]\nrole_arn = r\nmfa_serial = m", &["MFA", "export-credentials"]),
        ("[profile p]\nlogin_session = s", &["aws login", "export-credentials"]),
        ("[profile p]\naws_secret_access_key = hush", &["half of a key"]),
        ("[profile p]\nsso_session = s", &["[sso-session s]"]),
        (
            "[profile p]\nsso_start_url = u\nsso_region = a.test/\nsso_account_id = 1\nsso_role_name = r",
            &["not a region"],
        ),
        ("[profile p]\n\naws_secret_access_key hush", &[".aws/config cannot be used", "line 3"]),
    ] {
        let aws = Aws::new();
        aws.write(".aws/config", config);
        assert_says(&aws.error(json!({"profile": "p"}), &KEYS).await, words);
        assert_eq!(aws.count(), 0, "{config}");
    }
}

#[tokio::test]
async fn a_credential_process_is_run_and_its_output_is_never_shown() {
    let aws = Aws::new();
    let output = json!({"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": SECRET});
    let (good, cut) =
        (aws.write("good", &output.to_string()), aws.write("cut", "{\"SecretAccessKey\": \"hush\" \"hush"));
    let config = format!(
        "[profile good]\nsso_start_url = u\ncredential_process = cat {good}\n\
         [profile cut]\ncredential_process = cat {cut}\n\
         [profile fails]\ncredential_process = echo hush && echo the vault is locked >&2 && exit 3"
    );
    aws.write(".aws/config", &config);
    assert_eq!(aws.key(json!({"profile": "good"}), &[]).await, "PROCESS");
    assert_says(&aws.error(json!({"profile": "cut"}), &[]).await, &["credential_process", "\"cut\"", "no credentials"]);
    assert_says(&aws.error(json!({"profile": "fails"}), &[]).await, &["the vault is locked", "Run that command"]);
}

#[tokio::test(start_paused = true)]
async fn an_sso_login_is_used_refreshed_or_asked_for() {
    if !is_alone_with(&[]) {
        return;
    }
    let aws = Aws::new();
    let config = "[profile new]\nsso_session = admin\nsso_account_id = 42\nsso_role_name = Deploy\n\
         [sso-session admin]\nsso_region = us-east-2\nsso_start_url = https://start.test\n\
         [profile old]\nsso_account_id = 42\nsso_role_name = Deploy\nsso_region = us-west-2\nsso_start_url = admin";
    aws.write(".aws/config", config);
    assert_says(&aws.error(json!({"profile": "new"}), &[]).await, &["SSO login", "aws sso login --profile new"]);

    // The SHA-1 of "admin", which is one profile's session and the other's start URL.
    let cache = ".aws/sso/cache/d033e22ae348aeb5660fc2140aec35850c4da997.json";
    std::fs::create_dir_all(".aws/sso/cache").unwrap();
    let log_in = |seconds| {
        let login = json!({
            "accessToken": SECRET, "expiresAt": in_seconds(seconds), "refreshToken": SECRET, "clientId": "c",
            "clientSecret": SECRET, "registrationExpiresAt": in_seconds(86_400),
        });
        std::fs::write(cache, login.to_string()).unwrap();
    };
    log_in(3600);
    assert_eq!(aws.key(json!({"profile": "old"}), &[]).await, "SSO");
    let call = aws.last("/federation/credentials");
    assert_says(&call.url, &["https://portal.sso.us-west-2.amazonaws.com/", "role_name=Deploy", "account_id=42"]);
    assert_eq!(call.header("x-amz-sso_bearer_token"), SECRET);

    aws.script("/federation/credentials", [eks_error(401, "UnauthorizedException")]);
    assert_says(&aws.error(json!({"profile": "new"}), &[]).await, &["EKS's words", "aws sso login"]);

    log_in(-60);
    assert_says(&aws.error(json!({"profile": "old"}), &[]).await, &["expired", "aws sso login --profile old"]);
    assert_eq!(aws.key(json!({"profile": "new", "endpoints": [{"sso": "https://sso.test"}]}), &[]).await, "SSO");
    assert_eq!(aws.last("/token").url, "https://oidc.us-east-2.amazonaws.com/token");
    let call = aws.last("/federation/credentials");
    assert!(call.url.starts_with("https://sso.test/") && call.header("x-amz-sso_bearer_token") == "refreshed");
}

#[tokio::test(start_paused = true)]
async fn a_container_s_role_comes_before_the_instance_s_and_takes_no_proxy() {
    let variables = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:9/task"),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", SECRET),
    ];
    if !is_alone_with(&variables) {
        return;
    }
    let aws = Aws::new();
    assert_eq!(aws.session(json!({}), &variables).region().await, None);
    assert_eq!(aws.key(json!({}), &variables).await, "CONTAINER");
    let call = aws.last("/task");
    assert!(call.is_unproxied && call.header("authorization") == SECRET);
    aws.script("/task", [reply(403, "no")]);
    assert_says(&aws.error(json!({}), &variables).await, &["container's role", "403"]);
    assert!(aws.calls("/latest/api/token").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_container_s_token_is_not_sent_in_the_clear_to_another_machine() {
    let variables = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://192.0.2.1/task")];
    if !is_alone_with(&variables) {
        return;
    }
    let aws = Aws::new();
    assert_says(&aws.error(json!({}), &variables).await, &["container's role", "allowed IP"]);
    assert_eq!(aws.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_metadata_service_is_asked_directly_where_the_settings_say_or_not_at_all() {
    let disabled = ("AWS_EC2_METADATA_DISABLED", "TRUE");
    let moved = ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://variable.test");
    for (block, variables, origin) in [
        (json!({}), &[][..], "http://169.254.169.254/"),
        (json!({"ec2_metadata_service_endpoint_mode": "IPv6"}), &[], "http://[fd00:ec2::254]/"),
        (json!({"skip_metadata_api_check": "false"}), &[disabled, moved], "http://variable.test/"),
        (json!({"ec2_metadata_service_endpoint": "http://block.test:81"}), &[moved], "http://block.test:81/"),
    ] {
        let aws = Aws::new();
        assert_eq!(aws.key(block, variables).await, "INSTANCE");
        let call = aws.last("/latest/meta-data/iam/security-credentials/node");
        assert!(call.is_unproxied && call.url.starts_with(origin), "{}", call.url);
        assert_eq!(call.header("x-aws-ec2-metadata-token"), "metadata-token");
        assert!(!aws.last("GetCallerIdentity").is_unproxied && !aws.last("/clusters").is_unproxied);
    }
    let aws = Aws::new();
    assert_says(&aws.error(json!({}), &[disabled]).await, &["AWS_EC2_METADATA_DISABLED", "Name a profile"]);
    assert_says(&aws.error(json!({"skip_metadata_api_check": "true"}), &[]).await, &["skip_metadata_api_check"]);
    assert_eq!(aws.session(json!({}), &[disabled]).region().await, None);
    assert_eq!(aws.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn unkind_replies_during_a_sign_in_name_the_source_and_the_cure() {
    let roles = "/latest/meta-data/iam/security-credentials/";
    let unreachable = || Err(TransportError::Unreachable("no route".into()));
    let assume = json!({"assume_role": [{"role_arn": role("A")}]});
    let web = json!({"assume_role_with_web_identity": [{"role_arn": role("W"), "web_identity_token": SECRET}]});
    let cut_off = "<AssumeRoleResponse><AssumeRoleResult><Credentials><SecretAccessKey>hush";
    for (block, variables, call, outcome, words) in [
        (json!({}), &[][..], "/latest/api/token", unreachable(), &["no route", "No other credentials"][..]),
        (json!({}), &[], roles, reply(404, ""), &["instance's role", "404"]),
        (json!({}), &[], roles, reply(200, "<html> a portal"), &["names no role"]),
        (json!({}), &[], &format!("{roles}node"), reply(200, "{\"Token\": \"hush\"}"), &["no credentials for node"]),
        (
            json!({}),
            &KEYS,
            "GetCallerIdentity",
            sts_error(403, "InvalidClientTokenId"),
            &["AWS_ACCESS_KEY_ID", "STS's words"],
        ),
        (json!({}), &KEYS, "GetCallerIdentity", reply(200, "<html></html>"), &["not one of STS's"]),
        (json!({}), &KEYS, "GetCallerIdentity", unreachable(), &["sts.eu-west-1.amazonaws.com", "no route"]),
        (
            assume.clone(),
            &KEYS,
            "AssumeRole",
            sts_error(403, "AccessDenied"),
            &["role/A", "AWS_ACCESS_KEY_ID", "trusts"],
        ),
        (assume.clone(), &KEYS, "AssumeRole", sts_error(403, "ExpiredToken"), &["AWS_ACCESS_KEY_ID", "not expired"]),
        (assume, &KEYS, "AssumeRole", reply(200, cut_off), &["role/A"]),
        (
            web,
            &KEYS,
            "AssumeRoleWithWebIdentity",
            sts_error(400, "ExpiredTokenException"),
            &["web identity", "current"],
        ),
    ] {
        let aws = Aws::new();
        aws.script(call, copies(outcome, 20));
        assert_says(&aws.error(block, variables).await, words);
        // Five tries, and five more after a renewal.
        assert!(aws.calls(call).len() <= 10 && aws.calls("/clusters").is_empty(), "{words:?}");
    }
    let aws = Aws::new();
    assert_says(&aws.error(json!({}), &[KEYS[0], KEYS[1], ("AWS_SESSION_TOKEN", "hush\n")]).await, &["line break"]);
    assert_says(&aws.error(json!({}), &[("AWS_WEB_IDENTITY_TOKEN_FILE", "f")]).await, &["without AWS_ROLE_ARN"]);
}

#[tokio::test(start_paused = true)]
async fn each_role_is_renewed_before_it_expires_and_no_sooner() {
    let aws = Aws::new();
    let file = aws.write("token", "first\n");
    let web = json!({"role_arn": role("W"), "web_identity_token_file": file, "duration": "2h", "policy": "{}"});
    let block = json!({"assume_role_with_web_identity": [web], "assume_role": [{"role_arn": role("A")}]});
    let session = aws.session(block, &[]);
    let key_after = async |minutes: u64| {
        sleep(Duration::from_secs(minutes * 60)).await;
        aws.call(&session).await.unwrap().key().to_owned()
    };
    assert_eq!([key_after(0).await, key_after(57).await, key_after(2).await], ["A", "A", "A2"]);
    let [exchange] = &aws.calls("AssumeRoleWithWebIdentity")[..] else { panic!("one exchange") };
    assert_eq!([exchange.key(), &exchange.form["WebIdentityToken"], &exchange.form["Policy"]], ["", "first", "{}"]);

    aws.write("token", "second");
    assert_eq!(key_after(60).await, "A3");
    assert_eq!(aws.last("AssumeRole").key(), "W2");
    assert_eq!(aws.last("AssumeRoleWithWebIdentity").form["WebIdentityToken"], "second");

    aws.script("AssumeRole", copies(sts_error(503, "ServiceUnavailable"), 5));
    assert_eq!(key_after(59).await, "A3", "credentials that still work outlast a failed renewal");
    assert_eq!(aws.calls("GetCallerIdentity").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn keys_that_are_refused_as_expired_are_read_again_and_the_call_is_repeated_once() {
    let aws = Aws::new();
    aws.write(".aws/credentials", &format!("[default]\n{}", key_lines("OLD")));
    let session = aws.session(json!({}), &[]);
    assert_eq!(aws.call(&session).await.unwrap().key(), "OLD");
    aws.write(".aws/credentials", &format!("[default]\n{}", key_lines("NEW")));
    aws.script("/clusters", [eks_error(403, "ExpiredTokenException")]);
    assert_eq!(aws.call(&session).await.unwrap().key(), "NEW");

    aws.script("/clusters", copies(eks_error(403, "ExpiredTokenException"), 9));
    assert_says(&aws.call(&session).await.err().unwrap(), &["403 ExpiredTokenException"]);
    assert_eq!(aws.calls("/clusters").len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_renewal_cannot_lead_into_an_account_that_is_not_allowed() {
    let aws = Aws::new();
    let session = aws.session(json!({"allowed_account_ids": [ACCOUNT]}), &[]);
    aws.call(&session).await.unwrap();
    sleep(Duration::from_secs(3600)).await;
    let other = "<GetCallerIdentityResponse><GetCallerIdentityResult><Account>9</Account>\
                 </GetCallerIdentityResult></GetCallerIdentityResponse>";
    aws.script("GetCallerIdentity", copies(reply(200, other), 20));
    assert_says(&aws.call(&session).await.err().unwrap(), &["account \"9\"", "allowed_account_ids"]);
    assert_eq!(aws.calls("/clusters").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_role_is_assumed_again_if_sts_calls_it_expired_before_its_time() {
    let aws = Aws::new();
    let web = json!({"role_arn": role("W"), "web_identity_token": SECRET});
    aws.script("AssumeRole", [sts_error(403, "ExpiredToken")]);
    let then = json!({"role_arn": role("A")});
    aws.key(json!({"assume_role_with_web_identity": [web], "assume_role": [then], "max_retries": 1}), &[]).await;
    assert_eq!(Vec::from_iter(aws.calls("AssumeRole").iter().map(Seen::key)), ["W", "W2"]);
}
