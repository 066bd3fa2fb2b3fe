//! Trying again after a fault that may pass.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{NetError, Network, Request, Response};

/// The pause before each retry, where the server names none.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
const SHORT_RETRY_AFTER: Duration = Duration::from_secs(5);

impl Network {
    /// Like [`send`](Self::send), but retries a connection fault, a 5xx or a short `Retry-After`.
    /// A 401 is never retried, since vendors lock accounts that repeat one.
    pub(crate) async fn send_patiently(
        &self,
        request: &Request,
        deadline: Instant,
        max_body: usize,
    ) -> Result<Response, NetError> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let started = Instant::now();
            let outcome = self.send(request, deadline, max_body).await;
            // A retry that the deadline would cut short only turns a clear answer into a time-out.
            let fits =
                |pause: &Duration| Instant::now() + *pause + started.elapsed() * 2 < deadline;
            match pauses.next().and_then(|usual| pause_after(&outcome, usual)).filter(fits) {
                Some(pause) => sleep(pause).await,
                None => return outcome,
            }
        }
    }
}

fn pause_after(outcome: &Result<Response, NetError>, usual: Duration) -> Option<Duration> {
    let response = match outcome {
        Ok(response) => response,
        Err(NetError::Unreachable(_) | NetError::Interrupted(_)) => return Some(usual),
        Err(_) => return None,
    };
    match (response.status().as_u16(), response.retry_after()) {
        (403 | 429 | 500.., Some(asked)) => (asked <= SHORT_RETRY_AFTER).then_some(asked),
        (500.., None) => Some(usual),
        _ => None,
    }
}
