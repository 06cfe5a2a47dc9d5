//! AWS over its socket. Requests are signed by AWS's own library, which the sandbox does not use.

mod groups;
mod neighbours;
mod signatures;
mod updates;

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::Method;
use serde_json::{Value, json};

use super::errors::TYPE_HEADER;
use super::{AWS_ACCESS_KEY_ID, AWS_REGION, AWS_SECRET_ACCESS_KEY};
use crate::fields::Fields;
use crate::plane::NodeShape;
use crate::{Options, Reply, Sandbox};

const CLUSTER: &str = "/clusters/main";
const GROUPS: &str = "/clusters/main/node-groups";
const WEB: &str = "/clusters/main/node-groups/web";
const ROLE: &str = "arn:aws:iam::111122223333:role/node";
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone)]
struct Signer {
    credentials: Credentials,
    region: &'static str,
    service: &'static str,
    time: SystemTime,
}

impl Signer {
    fn new(service: &'static str) -> Self {
        let credentials = Credentials::new(AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, None, None, "test");
        Self { credentials, region: AWS_REGION, service, time: SystemTime::now() }
    }

    fn sign(&self, request: &mut http::Request<String>, settings: SigningSettings) {
        let identity = self.credentials.clone().into();
        let params = SigningParams::builder().identity(&identity).region(self.region).name(self.service);
        let params = params.time(self.time).settings(settings).build().unwrap().into();
        let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        let body = SignableBody::Bytes(request.body().as_bytes());
        let signable = SignableRequest::new(request.method().as_str(), request.uri().to_string(), headers, body);
        let (instructions, _) = sign(signable.unwrap(), &params).unwrap().into_parts();
        instructions.apply_to_request_http1x(request);
    }
}

/// A sandbox that holds [`CLUSTER`].
struct Fixture {
    sandbox: Sandbox,
    client: reqwest::Client,
}

impl Fixture {
    async fn new() -> Self {
        Self::with(Options::default()).await
    }

    async fn with(options: Options) -> Self {
        let sandbox = Sandbox::start(options).await.unwrap();
        sandbox.add_eks_cluster("main").unwrap();
        let ca = reqwest::Certificate::from_pem(sandbox.ca_pem().as_bytes()).unwrap();
        Self { sandbox, client: reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap() }
    }

    /// Builds a request. A string body is sent as a form.
    fn request(&self, method: Method, target: &str, body: Value) -> http::Request<String> {
        let request = http::Request::builder().method(method).uri(format!("{}{target}", self.sandbox.url()));
        let request = match body {
            Value::Null => request.body(String::new()),
            Value::String(form) => request.header("content-type", "application/x-www-form-urlencoded").body(form),
            json => request.header("content-type", "application/json").body(json.to_string()),
        };
        request.unwrap()
    }

    fn signed(&self, signer: &Signer, method: Method, target: &str, body: Value) -> http::Request<String> {
        let mut request = self.request(method, target, body);
        signer.sign(&mut request, SigningSettings::default());
        request
    }

    async fn send(&self, request: http::Request<String>) -> Reply {
        let response = self.client.execute(request.try_into().unwrap()).await.unwrap();
        let mut reply = Reply::new(response.status().as_u16(), Value::Null);
        let code = response.headers().get(TYPE_HEADER).map(|code| code.to_str().unwrap().to_owned());
        reply.headers.extend(code.map(|code| (TYPE_HEADER, code)));
        let text = response.text().await.unwrap();
        Reply { body: serde_json::from_str(&text).unwrap_or(text.into()), ..reply }
    }

    async fn eks(&self, method: Method, target: &str, body: Value) -> Reply {
        self.send(self.signed(&Signer::new("eks"), method, target, body)).await
    }

    async fn get(&self, target: &str) -> Reply {
        self.eks(Method::GET, target, Value::Null).await
    }

    async fn delete(&self, target: &str) -> Reply {
        self.eks(Method::DELETE, target, Value::Null).await
    }

    /// Creates the group `web`, unless the settings name another.
    async fn create(&self, mut settings: Value) -> Reply {
        settings.fill(json!({"nodegroupName": "web", "nodeRole": ROLE, "subnets": ["subnet-0a", "subnet-0b"]}));
        self.eks(Method::POST, GROUPS, settings).await
    }

    async fn configure(&self, change: Value) -> Reply {
        self.eks(Method::POST, &format!("{WEB}/update-config"), change).await
    }

    async fn upgrade(&self, request: Value) -> Reply {
        self.eks(Method::POST, &format!("{WEB}/update-version"), request).await
    }

    async fn poll(&self, started: &Reply) -> Value {
        let target = format!("{CLUSTER}/updates/{}?nodegroupName=web", started.body.text("update.id"));
        self.get(&target).await.body["update"].take()
    }

    /// Makes a trusted call, which must succeed.
    fn call(&self, target: &str, body: Value) -> Value {
        let reply = self.sandbox.call(Method::POST, target, body);
        assert!(reply.is_success(), "{target}: {}", reply.body);
        reply.body
    }

    fn template(&self, name: &str, data: Value) {
        self.call("/ec2/CreateLaunchTemplate", json!({"LaunchTemplateName": name, "LaunchTemplateData": data}));
    }

    fn template_version(&self, name: &str, data: Value) {
        self.call("/ec2/CreateLaunchTemplateVersion", json!({"LaunchTemplateName": name, "LaunchTemplateData": data}));
    }

    fn edit(&self, id: &str, path: &str, value: Value) {
        self.sandbox.edit(id, |object| object.put(path, value.clone())).unwrap();
    }

    fn web(&self) -> Value {
        self.sandbox.get(WEB).unwrap()
    }

    fn nodes(&self) -> Vec<NodeShape> {
        self.sandbox.shapes().into_iter().flat_map(|cluster| cluster.pools).flat_map(|pool| pool.nodes).collect()
    }
}

/// A reply's status and error type.
fn status_and_code(reply: &Reply) -> (u16, &str) {
    (reply.status, reply.headers.get(TYPE_HEADER).map_or("", String::as_str))
}

#[track_caller]
fn assert_invalid(reply: &Reply, words: &str) {
    assert_eq!(status_and_code(reply), (400, "InvalidParameterException"), "{words}: {}", reply.body);
    assert!(reply.body.text("message").contains(words), "{words}: {}", reply.body);
}

/// The text of the first element of this name in an XML reply.
#[track_caller]
fn element<'a>(reply: &'a Reply, name: &str) -> &'a str {
    let rest = reply.body.as_str().and_then(|xml| xml.split_once(&format!("<{name}>")));
    rest.unwrap_or_else(|| panic!("no {name} in {}", reply.body)).1.split_once(&format!("</{name}>")).unwrap().0
}
