//! The client against a scripted server, on a paused clock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use poolwright_model::{Job, Stop};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::*;

type Outcome = Result<http::Response<Bytes>, TransportError>;

#[derive(Default)]
struct Script {
    outcomes: Mutex<VecDeque<Outcome>>,
    seen: Mutex<Vec<http::Request<Bytes>>>,
}

#[async_trait]
impl Transport for Script {
    async fn send(&self, request: http::Request<Bytes>) -> Outcome {
        self.seen.lock().unwrap().push(request);
        self.outcomes.lock().unwrap().pop_front().expect("one request too many")
    }
}

impl Script {
    fn tokens(&self) -> Vec<String> {
        self.seen.lock().unwrap().iter().map(|seen| seen.headers()["authorization"].to_str().unwrap().into()).collect()
    }
}

#[derive(Default)]
struct Numbered(AtomicU32);

#[async_trait]
impl TokenSource for Numbered {
    async fn token(&self) -> Result<Token, Error> {
        let number = self.0.fetch_add(1, Ordering::Relaxed);
        Ok(Token { secret: number.to_string().into(), lifetime: Some(Duration::from_secs(3600)) })
    }
}

fn scripted(outcomes: impl IntoIterator<Item = Outcome>) -> (Client, Arc<Script>) {
    let script = Arc::new(Script { outcomes: Mutex::new(outcomes.into_iter().collect()), ..Script::default() });
    let client = Client::new("https://api.test/v1/".parse().unwrap(), script.clone())
        .signed_in(Arc::new(Numbered::default()))
        .classifying(
            |refusal| if refusal.code == "Busy" { FailureKind::Busy } else { FailureKind::by_status(refusal) },
        );
    (client, script)
}

fn reply(status: u16, body: impl ToString) -> Outcome {
    Ok(http::Response::builder().status(status).body(body.to_string().into()).unwrap())
}

fn refusal(status: u16, code: &str) -> Outcome {
    reply(status, json!({"error": {"code": code, "message": "the cloud's words"}}))
}

fn dropped() -> Outcome {
    Err(TransportError::Dropped("reset".into()))
}

fn job() -> Job {
    Job::new(Stop::default(), Duration::from_secs(600))
}

#[tokio::test(start_paused = true)]
async fn transient_failures_are_tried_again_and_retry_after_is_honoured() {
    let mut throttled = refusal(429, "Throttled").unwrap();
    throttled.headers_mut().insert("retry-after", 40.into());
    let outcomes =
        [Ok(throttled), refusal(503, ""), dropped(), reply(200, "<html>"), refusal(409, "Busy"), reply(200, "{}")];
    let (client, _) = scripted(outcomes);
    let started = Instant::now();
    assert_eq!(client.send(&Request::get("a"), &job()).await.unwrap().body, json!({}));
    assert!(started.elapsed() >= Duration::from_secs(40));
}

#[tokio::test(start_paused = true)]
async fn a_lasting_refusal_gives_the_message_of_the_cloud_at_once() {
    let (client, _) = scripted([reply(400, json!({"code": "Bad", "message": "no\u{1b}[2J"}))]);
    let error = client.send(&Request::get("a").query("sig", "secret"), &job()).await.err().unwrap();
    assert_eq!(error.to_string(), "no[2J\n\nGET /v1/a was answered with 400 Bad.");
}

#[tokio::test(start_paused = true)]
async fn only_a_404_from_the_api_means_gone() {
    let (client, _) = scripted([refusal(404, "NotFound"), reply(404, "<html>"), reply(404, ""), reply(200, "")]);
    assert!(client.find(&Request::get("a"), &job()).await.unwrap().is_none());
    for _ in 0..3 {
        assert!(matches!(client.find(&Request::get("a"), &job()).await, Err(Error::Unexpected { .. })));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unreachable_endpoint_fails_within_seconds() {
    let (client, _) = scripted((0..3).map(|_| Err(TransportError::Unreachable("refused".into()))));
    let started = Instant::now();
    let error = client.send(&Request::get("a"), &job()).await.err().unwrap();
    assert!(error.to_string().starts_with("Could not reach https://api.test: refused."));
    assert!(started.elapsed() < Duration::from_secs(2));
}

#[tokio::test(start_paused = true)]
async fn a_busy_cluster_is_waited_for_until_the_time_is_up() {
    let (client, _) = scripted((0..100).map(|_| refusal(409, "Busy")));
    let error = client.send(&Request::get("a"), &job()).await.err().unwrap().to_string();
    assert!(error.starts_with("Gave up after 10m") && error.contains("the cloud's words"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_token_is_renewed_when_refused_or_old_but_not_for_ever() {
    let ok = || reply(200, "{}");
    let (client, script) = scripted([ok(), refusal(401, ""), ok(), ok(), refusal(401, ""), refusal(401, "")]);
    let get = async || client.send(&Request::get("a"), &job()).await;
    assert!(get().await.is_ok() && get().await.is_ok());
    sleep(Duration::from_secs(3500)).await;
    assert!(get().await.is_ok());
    assert!(get().await.err().unwrap().has_status(401));
    assert_eq!(script.tokens(), [0, 0, 1, 2, 2, 3].map(|number| format!("Bearer {number}")));
}

/// Gives a token that lasts an hour, then fails as many times as the second field says, then succeeds again.
struct Flaky(AtomicU32, u32);

#[async_trait]
impl TokenSource for Flaky {
    async fn token(&self) -> Result<Token, Error> {
        match self.0.fetch_add(1, Ordering::Relaxed) {
            call if (1..=self.1).contains(&call) => Err(Error::SignIn("the issuer is down.".into())),
            call => Ok(Token { secret: call.to_string().into(), lifetime: Some(Duration::from_secs(3600)) }),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_fails_for_a_while_fails_no_request() {
    let (client, script) = scripted((0..3).map(|_| reply(200, "{}")));
    let client = client.signed_in(Arc::new(Flaky(AtomicU32::new(0), 3)));
    for seconds in [0, 3500, 200] {
        sleep(Duration::from_secs(seconds)).await;
        assert!(client.send(&Request::get("a"), &job()).await.is_ok());
    }
    assert_eq!(script.tokens(), ["Bearer 0", "Bearer 0", "Bearer 4"]);
}

#[tokio::test(start_paused = true)]
async fn a_read_outlasts_a_long_outage_and_a_write_does_not() {
    let outage = || (0..15).map(|_| refusal(503, "")).chain([reply(200, "{}")]);
    assert!(scripted(outage()).0.send(&Request::get("a"), &job()).await.is_ok());
    assert!(scripted(outage()).0.send(&Request::delete("a"), &job()).await.err().unwrap().has_status(503));
}

#[tokio::test(start_paused = true)]
async fn an_empty_reply_is_no_empty_list() {
    let listed = scripted([reply(200, "")]).0.list(Request::get("a"), "value", |_| None, &job()).await;
    assert!(matches!(listed, Err(Error::Unexpected { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_reply_was_lost_is_repeated_only_if_it_did_not_land() {
    let put = Request::put("a", json!({}));
    let (client, _) = scripted([dropped()]);
    assert!(matches!(client.write(&put, &job(), || async { Ok(Some(7)) }).await, Ok(WriteOutcome::Landed(7))));

    let (client, _) = scripted([dropped(), reply(201, "{}")]);
    assert!(matches!(client.write(&put, &job(), || async { Ok(None::<()>) }).await, Ok(WriteOutcome::Replied(_))));

    // The first try arrives late, so the second is refused as a duplicate.
    let (client, _) = scripted([dropped(), refusal(409, "Exists")]);
    let mut answers = [None, Some(7)].into_iter();
    let written = client.write(&put, &job(), || std::future::ready(Ok(answers.next().unwrap()))).await;
    assert!(matches!(written, Ok(WriteOutcome::Landed(7))));

    let (client, _) = scripted([refusal(409, "Exists")]);
    assert!(client.write(&put, &job(), || async { Ok(Some(7)) }).await.err().unwrap().has_status(409));
}

#[tokio::test(start_paused = true)]
async fn a_revised_write_is_built_again_for_each_try() {
    let (client, script) = scripted([refusal(409, "Busy"), refusal(412, "Stale"), dropped()]);
    let mut builds = (1..=3).map(|version| Request::put("a", json!(version)));
    assert!(client.revise(&job(), || std::future::ready(Ok(builds.next()))).await.unwrap().is_none());
    let bodies: Vec<_> = script.seen.lock().unwrap().iter().map(|seen| seen.body().clone()).collect();
    assert_eq!(bodies, ["1", "2", "3"]);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_job_may_read_but_not_write() {
    let (client, _) = scripted([reply(200, "{}")]);
    let job = Job::new(Stop::when(async {}), Duration::from_secs(60));
    let written = client.write(&Request::delete("a"), &job, || async { Ok(None::<()>) }).await;
    assert!(matches!(written, Err(Error::Stopped { .. })));
    assert!(client.send(&Request::get("a"), &job).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn pages_are_followed_on_the_configured_host_only() {
    let list = async |links: [&str; 2]| {
        let (client, _) = scripted(links.map(|link| reply(200, json!({"value": [1], "next": link}))));
        let next = |page: &serde_json::Value| page["next"].as_str().filter(|link| !link.is_empty()).map(Request::get);
        client.list(Request::get("a"), "value", next, &job()).await
    };
    assert_eq!(list(["https://api.test/2", ""]).await.unwrap(), [1, 1]);
    assert!(matches!(list(["https://api.test/2"; 2]).await, Err(Error::Unexpected { .. })));
    for foreign in ["https://other.test/2", "http://api.test/2", "https://api.test:8443/2"] {
        assert!(matches!(list([foreign, ""]).await, Err(Error::ForeignHost { .. })));
    }
}

#[test]
fn a_name_stays_one_segment() {
    for name in ["a/b", "a?b", "a#b", "..", ".", "", "%2e%2e", "a\\b", "é"] {
        let url = url::Url::parse(&format!("https://api.test/pools/{}/x", segment(name))).unwrap();
        let segments: Vec<_> = url.path_segments().unwrap().collect();
        assert!(matches!(segments[..], ["pools", escaped, "x"] if !escaped.is_empty()), "{name}: {url}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_an_operation_is_noticed_within_a_second_or_a_tenth() {
    for length in [0.3, 2.0, 9.0, 45.0, 500.0].map(Duration::from_secs_f64) {
        let started = Instant::now();
        let check =
            || async { Ok(if started.elapsed() < length { PollStatus::running("") } else { PollStatus::Done(()) }) };
        poll("it", &job(), check).await.unwrap();
        assert!(started.elapsed() - length <= (length / 10).max(Duration::from_secs(1)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_is_shared_until_a_write_or_until_it_is_old() {
    let (reads, count) = (SharedRead::default(), AtomicU32::new(0));
    let get = || {
        reads.get("cluster", async {
            let number = count.fetch_add(1, Ordering::Relaxed);
            sleep(Duration::from_secs(1)).await;
            Ok(number)
        })
    };
    assert_eq!(tokio::try_join!(get(), get()).unwrap(), (0, 0));
    let writing = reads.writing("cluster");
    // A read that began during the write does not serve those who ask after it.
    let after_the_write = async {
        sleep(Duration::from_millis(500)).await;
        drop(writing);
        get().await
    };
    assert_eq!(tokio::try_join!(get(), after_the_write).unwrap(), (1, 2));
    assert_eq!(get().await.unwrap(), 2);
    sleep(Duration::from_secs(11)).await;
    assert_eq!(get().await.unwrap(), 3);
}

#[tokio::test]
async fn the_network_follows_no_redirect() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let routes = axum::Router::new()
        .route("/here", axum::routing::get(async || "{}"))
        .route("/moved", axum::routing::get(async || axum::response::Redirect::temporary("/here")));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let client = Client::new(endpoint, Arc::new(Network::default()));
    assert_eq!(client.send(&Request::get("here"), &job()).await.unwrap().body, json!({}));
    assert!(matches!(client.send(&Request::get("moved"), &job()).await, Err(Error::Unexpected { .. })));
}

/// Polls operations, each given as a start and a length in seconds. Returns the time of each poll, and how late each
/// operation's end was seen.
async fn polled(budget: &PollBudget, operations: &[(u64, u64)]) -> (Vec<Duration>, Vec<Duration>) {
    let (began, polls) = (Instant::now(), Mutex::new(Vec::new()));
    let wait = async |&(start, length): &(u64, u64)| {
        sleep(Duration::from_secs(start)).await;
        let end = began + Duration::from_secs(start + length);
        let check = || async {
            polls.lock().unwrap().push(began.elapsed());
            Ok(if Instant::now() < end { PollStatus::running("") } else { PollStatus::Done(()) })
        };
        budget.poll("it", &job(), check).await.unwrap();
        end.elapsed()
    };
    let lateness = futures_util::future::join_all(operations.iter().map(wait)).await;
    (polls.into_inner().unwrap(), lateness)
}

#[tokio::test(start_paused = true)]
async fn a_short_operation_is_seen_promptly_among_long_ones() {
    let budget = PollBudget::new(150, Duration::from_millis(500));
    let (_, lateness) = polled(&budget, &[[(0, 300); 10].as_slice(), &[(60, 1), (100, 7)]].concat()).await;
    assert!(lateness[10] < Duration::from_secs(1) && lateness[11] < Duration::from_millis(3500), "{lateness:?}");
}

#[tokio::test(start_paused = true)]
async fn no_number_of_operations_overdraws_the_budget() {
    let budget = PollBudget::new(20, Duration::from_millis(500));
    let operations: Vec<_> = (0..60).map(|start| (start * 2, 7)).collect();
    let (polls, _) = polled(&budget, &operations).await;
    // An operation's first poll is charged only with its second.
    let unpaid = |at: Duration| operations.iter().filter(|(start, _)| at.as_secs().wrapping_sub(*start) < 10).count();
    for (before, at) in polls.iter().enumerate() {
        assert!(before <= 20 + (at.as_millis() / 500) as usize + unpaid(*at), "{before} polls after {at:?}");
    }
    // An operation that is done at its first poll does not wait, even with the bucket empty.
    assert_eq!(polled(&budget, &[(0, 0); 500]).await.1, [Duration::ZERO; 500]);
}

fn behind(variable: &'static str, proxy: String) -> Network {
    Network::with(poolwright_net::Proxies::read(&|name| (name == variable).then(|| proxy.clone())))
}

#[tokio::test]
async fn a_socks_proxy_is_given_the_name_to_look_up() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let network = behind("HTTPS_PROXY", format!("socks5://{}", proxy.local_addr().unwrap()));
    let listen = async {
        let (mut client, mut asked) = (proxy.accept().await.unwrap().0, [0; 18]);
        client.read_exact(&mut [0; 3]).await.unwrap();
        client.write_all(&[5, 0]).await.unwrap();
        client.read_exact(&mut asked).await.unwrap();
        asked
    };
    let request = http::Request::get("https://api.invalid/").body(Bytes::new()).unwrap();
    let (asked, _) = tokio::join!(listen, network.send(request));
    assert_eq!(&asked, b"\x05\x01\x00\x03\x0bapi.invalid\x01\xbb");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn only_an_unproxied_request_goes_round_the_proxy() {
    let serve = async |name: &'static str| {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async move || name)).into_future());
        port
    };
    let (proxy, server) = (serve("proxy").await, serve("server").await);
    // On Linux, 0.0.0.0 reaches the server above. A loopback address would not do, as it always bypasses the proxy.
    let request = || http::Request::get(format!("http://0.0.0.0:{server}/"));
    let network = behind("HTTP_PROXY", format!("127.0.0.1:{proxy}"));
    assert_eq!(network.send(request().body(Bytes::new()).unwrap()).await.unwrap().body(), "proxy");
    assert_eq!(
        network.send(request().extension(Unproxied).body(Bytes::new()).unwrap()).await.unwrap().body(),
        "server"
    );

    let misspelt = behind("HTTP_PROXY", format!("htp://127.0.0.1:{proxy}"));
    let error = misspelt.send(request().body(Bytes::new()).unwrap()).await.unwrap_err();
    assert!(error.to_string().starts_with("HTTP_PROXY must be"), "{error}");
}

/// Signs the method, the address and the body, with a key that changes when a refusal calls it stale.
#[derive(Default)]
struct Signer(AtomicU32);

#[async_trait]
impl Authoriser for Signer {
    async fn authorise(&self, request: &mut http::Request<Bytes>) -> Result<Credential, Error> {
        let key = self.0.load(Ordering::Relaxed);
        let signature = format!("{key} {} {} {}", request.method(), request.uri(), request.body().len());
        request.headers_mut().insert("authorization", signature.parse().unwrap());
        Ok(Arc::new(key))
    }

    async fn renews_after(&self, refusal: &Refusal, used: &Credential) -> bool {
        self.0.store(used.downcast_ref::<u32>().unwrap() + u32::from(refusal.code == "Stale"), Ordering::Relaxed);
        refusal.code == "Stale"
    }
}

fn in_plain_text(_: &http::HeaderMap, body: &[u8]) -> Option<(String, String)> {
    std::str::from_utf8(body).ok()?.split_once('|').map(|(code, message)| (code.into(), message.into()))
}

#[tokio::test(start_paused = true)]
async fn an_authoriser_sees_the_whole_request_and_renews_once_after_its_own_kind_of_refusal() {
    let (client, script) = scripted([reply(403, "Stale|old"), reply(403, "Stale|still\u{7} old"), reply(401, "No|no")]);
    let client = client.authorised_by(Arc::new(Signer::default())).reading_errors(in_plain_text);
    let request = Request::post(format!("tags/{}", segment("a:b/c")), json!({})).query("key", "x").query("key", "y");
    let error = client.send(&request, &job()).await.err().unwrap();
    assert_eq!(error.to_string(), "still old\n\nPOST /v1/tags/a%3Ab%2Fc was answered with 403 Stale.");
    assert!(client.send(&request, &job()).await.err().unwrap().has_status(401));
    let signed = |key| format!("{key} POST https://api.test/v1/tags/a%3Ab%2Fc?key=x&key=y 2");
    assert_eq!(script.tokens(), [signed(0), signed(1), signed(1)]);
    assert!(client.token().await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_404_that_the_error_reader_does_not_know_says_nothing_about_the_object() {
    let (client, _) = scripted([refusal(404, "NotFound"), reply(404, "Gone|gone")]);
    let client = client.reading_errors(in_plain_text);
    assert!(matches!(client.find(&Request::get("a"), &job()).await, Err(Error::Unexpected { .. })));
    assert!(client.find(&Request::get("a"), &job()).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_limit_on_faults_does_not_count_throttling() {
    let (client, _) = scripted([refusal(429, ""), refusal(429, ""), refusal(500, ""), refusal(503, "")]);
    assert!(client.giving_up_after(2).send(&Request::get("a"), &job()).await.err().unwrap().has_status(503));
}

#[tokio::test]
async fn a_server_s_certificate_is_verified_against_the_chosen_trust() {
    use tokio_rustls::rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer};

    let issue = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (own, other) = (issue(), issue());
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der()).into();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        loop {
            let Ok(mut stream) = acceptor.accept(listener.accept().await.unwrap().0).await else { continue };
            assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
            stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            stream.flush().await.unwrap();
        }
    });
    let folder = tempfile::tempdir().unwrap();
    let bundle = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        Trust::Bundle(folder.path().join(name))
    };
    for (trust, expected) in [
        (bundle("both", other.cert.pem() + &own.cert.pem()), "204"),
        (Trust::Any, "204"),
        (Trust::System, "invalid peer certificate"),
        (bundle("other", other.cert.pem()), "invalid peer certificate"),
        (bundle("text", "hello".into()), "is not a list of certificates"),
        (Trust::Bundle(folder.path().join("missing")), "missing could not be read"),
    ] {
        let network = Network::with(poolwright_net::Proxies::read(&|_| None)).trusting(trust);
        let outcome = network.send(http::Request::get(&url).body(Bytes::new()).unwrap()).await;
        let outcome = outcome.map_or_else(|error| error.to_string(), |response| response.status().to_string());
        assert!(outcome.contains(expected), "{outcome}");
    }
}
