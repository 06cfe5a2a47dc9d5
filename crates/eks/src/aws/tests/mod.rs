//! A session against an AWS that lives in this process.

mod calls;
mod settings;
mod signatures;
mod sources;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_cloud::{Request, TransportError, Unproxied};
use poolwright_model::{Json, Stop};
use serde_json::json;

use super::*;

const ACCOUNT: &str = "111122223333";
const REGION: &str = "eu-west-1";
/// Every secret in these tests holds this, and no error may.
const SECRET: &str = "hush";
const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "VARIABLE"), ("AWS_SECRET_ACCESS_KEY", SECRET)];

type Outcome = Result<http::Response<Bytes>, TransportError>;

#[derive(Clone)]
struct Seen {
    /// The `Action` of a call to STS or EC2, or else the path.
    call: String,
    url: String,
    headers: http::HeaderMap,
    form: BTreeMap<String, String>,
    is_unproxied: bool,
}

impl Seen {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The key's id, the date, the region and the service.
    fn scope(&self) -> Vec<&str> {
        self.header("authorization").split_once("Credential=").map_or(vec![""], |(_, rest)| rest.split('/').collect())
    }

    fn key(&self) -> &str {
        self.scope()[0]
    }
}

/// A fake AWS. A role's key is named after the role, numbered from the second on, and lasts as long as requested.
struct Aws {
    home: tempfile::TempDir,
    seen: Mutex<Vec<Seen>>,
    /// Replies that come before the usual ones, by call.
    scripted: Mutex<HashMap<String, VecDeque<Outcome>>>,
}

fn reply(status: u16, body: impl ToString) -> Outcome {
    Ok(http::Response::builder().status(status).body(body.to_string().into()).unwrap())
}

fn eks_error(status: u16, kind: &str) -> Outcome {
    let mut response = reply(status, json!({"message": "EKS's words"}))?;
    response.headers_mut().insert("x-amzn-ErrorType", format!("{kind}:http://internal.test/").parse().unwrap());
    Ok(response)
}

fn sts_error(status: u16, code: &str) -> Outcome {
    reply(
        status,
        format!("<ErrorResponse><Error><Code>{code}</Code><Message>STS's words</Message></Error></ErrorResponse>"),
    )
}

fn copies(outcome: Outcome, count: usize) -> impl Iterator<Item = Outcome> {
    std::iter::repeat_n(outcome, count)
}

fn in_seconds(seconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + seconds).unwrap()
}

#[async_trait]
impl Transport for Aws {
    async fn send(&self, request: http::Request<Bytes>) -> Outcome {
        let form: BTreeMap<_, _> = url::form_urlencoded::parse(request.body()).into_owned().collect();
        let seen = Seen {
            call: form.get("Action").cloned().unwrap_or_else(|| request.uri().path().to_owned()),
            url: request.uri().to_string(),
            headers: request.headers().clone(),
            is_unproxied: request.extensions().get::<Unproxied>().is_some(),
            form,
        };
        self.seen.lock().unwrap().push(seen.clone());
        // Lets concurrent callers overlap.
        tokio::task::yield_now().await;
        let scripted = self.scripted.lock().unwrap().get_mut(&seen.call).and_then(VecDeque::pop_front);
        scripted.unwrap_or_else(|| self.usual(&seen))
    }
}

impl Aws {
    fn new() -> Arc<Self> {
        Arc::new(Self { home: tempfile::tempdir().unwrap(), seen: Mutex::default(), scripted: Mutex::default() })
    }

    fn usual(&self, seen: &Seen) -> Outcome {
        let action = &seen.call;
        let result = |inner: String| {
            reply(200, format!("<{action}Response><{action}Result>{inner}</{action}Result></{action}Response>"))
        };
        let issued = |id: &str| {
            let expiry = in_seconds(3600).to_string();
            reply(200, json!({"AccessKeyId": id, "SecretAccessKey": SECRET, "Token": SECRET, "Expiration": expiry}))
        };
        match action.as_str() {
            "GetCallerIdentity" => result(format!("<Account>{ACCOUNT}</Account>")),
            "AssumeRole" | "AssumeRoleWithWebIdentity" => {
                let arn = &seen.form["RoleArn"];
                let count = self.calls(action).iter().filter(|it| it.form["RoleArn"] == *arn).count();
                let name = arn.rsplit('/').next().unwrap();
                let id = if count == 1 { name.to_owned() } else { format!("{name}{count}") };
                let expiry = in_seconds(seen.form.get("DurationSeconds").map_or(3600, |it| it.parse().unwrap()));
                result(format!(
                    "<Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>{SECRET}</SecretAccessKey>\
                     <SessionToken>{SECRET}-{id}</SessionToken><Expiration>{expiry}</Expiration></Credentials>"
                ))
            }
            "/latest/api/token" => {
                let response = http::Response::builder().header("x-aws-ec2-metadata-token-ttl-seconds", "21600");
                Ok(response.body("metadata-token".into()).unwrap())
            }
            "/latest/meta-data/placement/region" => reply(200, "ap-south-1"),
            "/latest/meta-data/iam/security-credentials/" => reply(200, "node\n"),
            "/latest/meta-data/iam/security-credentials/node" => issued("INSTANCE"),
            "/task" => issued("CONTAINER"),
            "/federation/credentials" => {
                let expiry = in_seconds(3600).as_millisecond();
                let keys = json!({"accessKeyId": "SSO", "secretAccessKey": SECRET, "expiration": expiry});
                reply(200, json!({"roleCredentials": keys}))
            }
            "/token" => reply(200, json!({"accessToken": "refreshed", "expiresIn": 3600})),
            "/clusters" => reply(200, "{}"),
            _ => reply(404, "<html>"),
        }
    }

    fn script(&self, call: &str, outcomes: impl IntoIterator<Item = Outcome>) {
        self.scripted.lock().unwrap().insert(call.to_owned(), outcomes.into_iter().collect());
    }

    fn calls(&self, call: &str) -> Vec<Seen> {
        self.seen.lock().unwrap().iter().filter(|seen| seen.call == call).cloned().collect()
    }

    fn last(&self, call: &str) -> Seen {
        self.calls(call).pop().unwrap_or_else(|| panic!("{call} was not called"))
    }

    fn count(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    /// Writes a file under the home folder, and gives its path.
    fn write(&self, name: &str, text: &str) -> String {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    fn variables(&self, variables: &[(&str, &str)]) -> Variables {
        let all = [&[("HOME", self.home.path().to_str().unwrap())], variables].concat();
        let all: HashMap<_, _> = all.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Arc::new(move |name| all.get(name).cloned())
    }

    fn try_session(self: &Arc<Self>, block: Json, variables: &[(&str, &str)]) -> Result<Session, Diagnostic> {
        Session::new(&block.into(), self.variables(variables), Some(self.clone()))
    }

    fn session(self: &Arc<Self>, block: Json, variables: &[(&str, &str)]) -> Session {
        self.try_session(block, variables).unwrap()
    }

    /// Calls EKS, and gives what arrived.
    async fn call(&self, session: &Session) -> Result<Seen, String> {
        let call = async { session.eks(REGION, &job()).await?.send(&Request::get("clusters"), &job()).await };
        let error = match call.await {
            Ok(_) => return Ok(self.last("/clusters")),
            Err(error) => error.to_string(),
        };
        assert!(!error.contains(SECRET), "{error}");
        Err(error)
    }

    /// The key with which a new session calls EKS.
    async fn key(self: &Arc<Self>, block: Json, variables: &[(&str, &str)]) -> String {
        self.call(&self.session(block, variables)).await.unwrap().key().to_owned()
    }

    async fn error(self: &Arc<Self>, block: Json, variables: &[(&str, &str)]) -> String {
        self.call(&self.session(block, variables)).await.err().expect("the call must fail")
    }
}

fn job() -> Job {
    Job::new(Stop::default(), Duration::from_secs(600))
}

fn role(name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:role/{name}")
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
