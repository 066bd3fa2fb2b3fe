//! A stand-in for the host, so that a component's unit tests run natively.
//!
//! It answers from canned replies and does not enforce the grant. `host probes test` does.

use std::cell::RefCell;

use crate::routine::{ExecutionRecord, Finding, Moment, Output, Routine, RoutineCheck};
use crate::source::{Job, Source};
use crate::{Check, Probe, Settings};

thread_local! {
    static HOST: RefCell<Host> = RefCell::default();
}

/// A host with canned replies. A request that has none cannot be reached.
///
/// The [crate's example](crate) shows it in use.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Host {
    now: i64,
    key_prefix: Option<String>,
    is_keyless: bool,
    memo: Option<String>,
    replies: Vec<Canned>,
}

#[derive(Clone, Debug)]
struct Canned {
    request: String,
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Host {
    /// A host with no replies, whose clock stands at 1970.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the clock, in seconds since 1970.
    pub fn at(self, now: i64) -> Self {
        Self { now, ..self }
    }

    /// Sets the prefix that the key starts with.
    pub fn key_prefix(self, prefix: &str) -> Self {
        Self { key_prefix: Some(prefix.into()), ..self }
    }

    /// Attaches no key, as for an integration that names none.
    pub fn without_key(self) -> Self {
        Self { is_keyless: true, ..self }
    }

    /// Answers a request such as `GET /me`, once. Replies to one request are used in order.
    pub fn reply(mut self, request: &str, status: u16, body: &str) -> Self {
        let (request, body) = (request.into(), body.into());
        self.replies.push(Canned { request, status, headers: Vec::new(), body });
        self
    }

    /// Adds a header to the last reply.
    ///
    /// # Panics
    ///
    /// If there is no reply yet.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let reply = self.replies.last_mut().expect("a header belongs to a reply");
        reply.headers.push((name.into(), value.into()));
        self
    }

    /// Answers this thread's requests from now on, for testing a part of a probe.
    pub fn install(self) {
        HOST.set(self);
    }

    /// Runs a probe with these settings, given as JSON.
    ///
    /// # Panics
    ///
    /// If the probe refuses the settings.
    pub fn check<P: Probe>(self, settings: &str) -> Check {
        if let Err(why) = P::grant(&Settings::parse(settings)) {
            panic!("the probe refused its settings: {why}");
        }
        self.install();
        Check::run::<P>(settings)
    }

    /// Runs a source with these settings, given as JSON.
    ///
    /// # Panics
    ///
    /// If the source refuses the settings.
    pub fn list<S: Source>(self, settings: &str) -> Result<Vec<Job>, crate::Finding> {
        let settings = Settings::parse(settings);
        if let Err(why) = S::grant(&settings) {
            panic!("the source refused its settings: {why}");
        }
        self.install();
        S::list(&settings)
    }

    /// Runs a routine check on one routine.
    pub fn check_routine<C: RoutineCheck>(self, routine: &Routine) -> Vec<Finding> {
        self.install();
        C::check(routine)
    }
}

/// A routine about which nothing is known, for a test to fill in.
pub fn routine() -> Routine {
    Routine {
        id: "routine".into(),
        name: "Routine".into(),
        watched_since: Moment { at: 0, due_after: Vec::new() },
        restarted: false,
        last_fire: None,
        reports_fires: true,
        grace_seconds: None,
        max_run_seconds: None,
        execution: ExecutionRecord::Absent,
        tracking_added: None,
        output: Output::Unnamed,
        delivered: None,
        extra: "{}".into(),
    }
}

/// The same items as `glue::imports`.
pub(crate) mod imports {
    use std::cell::Cell;

    use super::{Canned, HOST};
    use crate::glue::probe::probehost::probe::http::Error;

    pub(crate) fn now() -> i64 {
        HOST.with_borrow(|host| host.now)
    }

    pub(crate) fn log(message: &str) {
        eprintln!("{message}");
    }

    pub(crate) fn memo() -> Option<String> {
        HOST.with_borrow(|host| host.memo.clone())
    }

    pub(crate) fn set_memo(text: &str) {
        HOST.with_borrow_mut(|host| host.memo = Some(text.into()));
    }

    pub(crate) fn is_attached() -> bool {
        HOST.with_borrow(|host| !host.is_keyless)
    }

    pub(crate) fn matched_prefix() -> Option<String> {
        HOST.with_borrow(|host| host.key_prefix.clone())
    }

    pub(crate) fn send(
        method: &str,
        path: &str,
        _headers: &[(String, String)],
        _body: &[u8],
        _stops_at_redirect: bool,
    ) -> Result<Response, Error> {
        let line = format!("{method} {path}");
        HOST.with_borrow_mut(|host| {
            let index = host.replies.iter().position(|reply| reply.request == line);
            let reply = host.replies.remove(index.ok_or(Error::Unreachable("no reply".into()))?);
            Ok(Response { unread: Cell::new(reply.body.clone()), reply })
        })
    }

    pub(crate) struct Response {
        reply: Canned,
        unread: Cell<String>,
    }

    impl Response {
        pub(crate) fn status(&self) -> u16 {
            self.reply.status
        }

        pub(crate) fn header(&self, name: &str) -> Option<String> {
            let mut headers = self.reply.headers.iter();
            headers.find(|(set, _)| set.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone())
        }

        pub(crate) fn read(&self) -> Result<Vec<u8>, Error> {
            Ok(self.unread.take().into_bytes())
        }

        pub(crate) fn latency_ms(&self) -> u32 {
            0
        }

        pub(crate) fn certificate_expiry(&self) -> Option<i64> {
            None
        }
    }
}
