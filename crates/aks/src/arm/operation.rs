//! Waits for the long-running operations that writes start.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use poolwright_cloud::{Error, FailureKind, PollStatus, Reply, Request, pause};
use poolwright_model::{Job, Json};

use super::{Accepted, Address, Arm, NETWORK_BUSY, state};

/// The pause before each further try of a create that failed on a busy network.
const NETWORK_PAUSES: [u64; 4] = [10, 20, 40, 80];
/// How long a create waits for its network before it is sent all the same.
const NETWORK_LIMIT: Duration = Duration::from_mins(5);
const NETWORK_VERSION: &str = "2024-05-01";

/// The URL at which an operation is polled, by the header that gave it.
#[derive(Clone, Copy)]
enum Monitor<'a> {
    /// `Azure-AsyncOperation`, which gives a status in its body.
    Status(&'a str),
    /// `Location`, which answers 202 until it gives the write's own answer.
    Result(&'a str),
}

impl<'a> Monitor<'a> {
    fn of(reply: &'a Reply) -> Option<Self> {
        let result = reply.header("location").filter(|_| reply.status == 202).map(Self::Result);
        reply.header("azure-asyncoperation").map(Self::Status).or(result)
    }
}

impl Arm {
    /// Waits for the end of a delete that Azure has accepted. The reply is missing if it was lost.
    pub(crate) async fn finish_delete(&self, address: &Address, reply: Option<Reply>, job: &Job) -> Result<(), Error> {
        if reply.as_ref().is_some_and(|reply| reply.status != 202) || self.follow(address, reply.as_ref(), job).await? {
            return Ok(());
        }
        let has_begun = AtomicBool::new(false);
        let check = || async {
            match self.find(address, job).await?.as_ref().map(state) {
                None => Ok(PollStatus::Done(())),
                Some(state @ ("Failed" | "Canceled")) => Err(left_in(address, state)),
                // A resource group whose delete is blocked goes back to this state.
                Some("Succeeded") if has_begun.load(Ordering::Relaxed) => Err(Error::OperationFailed(format!(
                    "Azure gave up deleting {}. Its activity log says why.",
                    address.name()
                ))),
                Some(state) => {
                    has_begun.fetch_or(state == "Deleting", Ordering::Relaxed);
                    Ok(PollStatus::running(state))
                }
            }
        };
        self.polls.poll(&format!("the deletion of {}", address.name()), job, check).await
    }

    /// Waits until a create or an update has succeeded. A create that fails on a busy network is sent again.
    pub(crate) async fn finish(&self, address: &Address, accepted: Accepted, job: &Job) -> Result<(), Error> {
        let Accepted { mut reply, retry } = accepted;
        let mut pauses = NETWORK_PAUSES.into_iter().map(Duration::from_secs);
        loop {
            let failure = match self.finish_once(address, reply.as_ref(), job).await {
                Err(Error::OperationFailed(why)) if why.contains(NETWORK_BUSY) => Error::OperationFailed(why),
                outcome => return outcome,
            };
            let Some((request, wait)) = retry.clone().zip(pauses.next()) else { return Err(failure) };
            log::info!("{} will be sent again in {} s, as its network was busy", address.name(), wait.as_secs());
            let resend = async {
                pause(wait, "the network", job).await?;
                self.send_idempotent(request, job).await
            };
            // If the retry is not accepted either, report the operation's failure first.
            reply = resend.await.map_err(|error| Error::OperationFailed(format!("{failure}\n\nThen: {error}")))?;
        }
    }

    async fn finish_once(&self, address: &Address, reply: Option<&Reply>, job: &Job) -> Result<(), Error> {
        if self.follow(address, reply, job).await? {
            return Ok(());
        }
        let check = || async {
            match state(&self.get(address, job).await?) {
                "Succeeded" => Ok(PollStatus::Done(())),
                state @ ("Failed" | "Canceled") => Err(left_in(address, state)),
                state => Ok(PollStatus::running(state)),
            }
        };
        self.polls.poll(address.name(), job, check).await
    }

    /// Waits while a subnet or its network is updating. A failed read is ignored, as creating a pool does not need the
    /// right to read them.
    pub(crate) async fn await_network(&self, subnet: &str, job: &Job) {
        let Some(at) = subnet.to_ascii_lowercase().find("/subnets/").filter(|_| subnet.starts_with('/')) else {
            return;
        };
        let left = job.remaining(tokio::time::Instant::now().into_std());
        let job = &job.follow_up(job.stop.clone(), NETWORK_LIMIT.min(left / 2));
        for id in [subnet, &subnet[..at]] {
            let address = Address::new(id.to_owned(), NETWORK_VERSION);
            let check = || async {
                let is_updating = state(&self.get(&address, job).await?) == "Updating";
                Ok(if is_updating { PollStatus::running("Updating") } else { PollStatus::Done(()) })
            };
            if let Err(error) = self.polls.poll(address.name(), job, check).await {
                return log::info!("Going on without knowing that {} is ready: {error}", address.name());
            }
        }
    }

    /// Waits for the operation that a reply names. False if there is none that we can follow.
    pub(super) async fn follow(&self, address: &Address, reply: Option<&Reply>, job: &Job) -> Result<bool, Error> {
        let Some((reply, monitor)) = reply.and_then(|reply| Some((reply, Monitor::of(reply)?))) else {
            return Ok(false);
        };
        let mut first_wait = reply.retry_after().filter(|wait| !wait.is_zero());
        let check = || {
            let retry_after = first_wait.take();
            async move {
                match retry_after {
                    Some(_) => Ok(PollStatus::Running { status: "Accepted".into(), retry_after }),
                    None => self.poll_operation(monitor, job).await,
                }
            }
        };
        match self.polls.poll(&format!("the operation on {}", address.name()), job, check).await {
            Err(error) if !error.is_interruption() && !matches!(error, Error::OperationFailed(_)) => {
                log::warn!("Watching {} itself, as its operation cannot be followed: {error}", address.name());
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    async fn poll_operation(&self, monitor: Monitor<'_>, job: &Job) -> Result<PollStatus<()>, Error> {
        let (Monitor::Status(url) | Monitor::Result(url)) = monitor;
        // A conflict here is how the operation ended, and no reason to ask again.
        let answer = self.client.clone().classifying(FailureKind::by_status).send(&Request::get(url), job).await;
        let operation = match (monitor, answer) {
            (Monitor::Result(_), Err(Error::Refused(refusal))) if matches!(refusal.status.as_u16(), 400 | 409) => {
                return Err(operation_failure("Failed", &refusal.error));
            }
            (_, answer) => answer?,
        };
        let running =
            |status: &str| PollStatus::Running { status: status.into(), retry_after: operation.retry_after() };
        match (monitor, operation.body["status"].as_str()) {
            (_, Some(status @ ("Failed" | "Canceled"))) => Err(operation_failure(status, &operation.body["error"])),
            (Monitor::Result(_), _) if operation.status == 202 => Ok(running("Accepted")),
            (Monitor::Result(_), None) | (_, Some("Succeeded")) => Ok(PollStatus::Done(())),
            (_, Some(status)) => Ok(running(status)),
            (Monitor::Status(_), None) => Err(operation.unexpected("the operation has no status")),
        }
    }
}

fn operation_failure(status: &str, error: &Json) -> Error {
    let details = error["details"].as_array().into_iter().flatten();
    let words = std::iter::once(error).chain(details).filter_map(|error| {
        Some(format!("\n\n{}: {}", error["code"].as_str().unwrap_or("Error"), error["message"].as_str()?))
    });
    Error::OperationFailed(format!("Azure's operation ended as {status}.{}", words.collect::<String>()))
}

fn left_in(address: &Address, state: &str) -> Error {
    Error::OperationFailed(format!("Azure left {} in the state {state}. Its activity log says why.", address.name()))
}
