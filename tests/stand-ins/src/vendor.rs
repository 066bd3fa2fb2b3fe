//! One vendor's stand-in, whose mood a test can change.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{ClosedPort, Reply, Request, Server, vendors};

/// The key that every stand-in accepts, after any prefix such as `ghs_`.
pub const KEY: &str = "stand-in-key-4f9a27c1";

/// The state that a vendor is in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mood {
    /// Everything works.
    #[default]
    Healthy,
    /// Everything works, and the account has nothing in it.
    Empty,
    /// The key has been revoked.
    DeadKey,
    /// The key signs in, and may read nothing else.
    MissingPermission,
    /// Every request is over the limit.
    RateLimited,
    /// Every request gets a 503.
    ServerError,
    /// No request is answered.
    Silent,
    /// A proxy answers with its sign-in page.
    WebPage,
}

/// A vendor's API on loopback. It dereferences to its [`Server`].
pub struct Vendor {
    server: Server,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    mood: Mood,
    ends_streams: bool,
    delay: Option<Duration>,
    overrides: Vec<Override>,
    complaints: Vec<String>,
    posted: Vec<Value>,
}

struct Override {
    /// Matches a request whose path or body holds it.
    needle: String,
    reply: Reply,
    once: bool,
}

impl Vendor {
    /// Starts the stand-in for one of the [`TYPES`](crate::TYPES).
    pub fn start(kind: &'static str) -> Self {
        Self::start_on(ClosedPort::default(), kind)
    }

    /// Starts it on a port that refused connections until now.
    pub fn start_on(port: ClosedPort, kind: &'static str) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        Self { server: Server::start_on(port, answerer(kind, &script)), script }
    }

    /// Starts it with HTTPS, and gives its certificate as PEM.
    pub fn start_tls(kind: &'static str) -> (Self, String) {
        let script = Arc::<Mutex<Script>>::default();
        let (server, certificate) = Server::start_tls(answerer(kind, &script));
        (Self { server, script }, certificate)
    }

    /// Changes its state, and forgets any special answers.
    pub fn set(&self, mood: Mood) {
        let mut script = self.script.lock().unwrap();
        (script.mood, script.overrides) = (mood, Vec::new());
    }

    /// Gives a special answer to every request whose path or body holds `needle`.
    pub fn answer(&self, needle: &str, reply: Reply) {
        self.script.lock().unwrap().overrides.push(Override {
            needle: needle.into(),
            reply,
            once: false,
        });
    }

    /// Gives a special answer to the next such request only.
    pub fn answer_once(&self, needle: &str, reply: Reply) {
        self.script.lock().unwrap().overrides.push(Override {
            needle: needle.into(),
            reply,
            once: true,
        });
    }

    /// Ends each event stream after its answer, as MCP recommends, where it would hold it open.
    pub fn end_streams(&self) {
        self.script.lock().unwrap().ends_streams = true;
    }

    /// Waits this long before each answer, as a distant server seems to.
    pub fn delay(&self, delay: Duration) {
        self.script.lock().unwrap().delay = Some(delay);
    }

    /// What was wrong with the form of the requests so far.
    pub fn complaints(&self) -> Vec<String> {
        self.script.lock().unwrap().complaints.clone()
    }

    /// The messages that Slack's stand-in accepted. The first has the `ts` `1.000001`.
    pub fn posted(&self) -> Vec<Value> {
        let all = self.script.lock().unwrap().posted.clone();
        all.into_iter().filter(|message| message["user"].is_null()).collect()
    }

    /// Has a person say something in a Slack thread, and gives the event that tells of it.
    pub fn say(&self, channel: &str, thread: &str, user: &str, text: &str) -> Value {
        let posted = &mut self.script.lock().unwrap().posted;
        let ts = format!("1.{:06}", posted.len() + 1);
        let message = json!({"type": "message", "channel": channel, "thread_ts": thread, "ts": ts, "user": user, "text": text});
        posted.push(message.clone());
        json!({"type": "event_callback", "event_id": format!("Ev{ts}"), "event": message, "authorizations": [{"user_id": "UBOT"}]})
    }
}

impl std::ops::Deref for Vendor {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

fn answerer(kind: &'static str, script: &Arc<Mutex<Script>>) -> impl Fn(&Request) -> Reply + use<> {
    let script = script.clone();
    move |request| script.lock().unwrap().answer(kind, request)
}

impl Script {
    fn answer(&mut self, kind: &str, request: &Request) -> Reply {
        self.delay.inspect(|&delay| tokio::task::block_in_place(|| std::thread::sleep(delay)));
        let applies =
            |o: &Override| request.path.contains(&o.needle) || request.body.contains(&o.needle);
        match (self.overrides.iter().position(applies), self.mood) {
            (Some(at), _) if self.overrides[at].once => self.overrides.remove(at).reply,
            (Some(at), _) => self.overrides[at].reply.clone(),
            (None, Mood::ServerError) => Reply::text(503, "upstream unavailable"),
            (None, Mood::Silent) => Reply::never(),
            (None, Mood::WebPage) => Reply::web_page(200),
            (None, mood) => {
                let reply = vendors::answer(kind, request, mood, &mut self.posted);
                reply
                    .map(|reply| if self.ends_streams { reply.whole() } else { reply })
                    .unwrap_or_else(|why| {
                        self.complaints.push(format!("{} {}: {why}", request.method, request.path));
                        Reply::text(400, why)
                    })
            }
        }
    }
}
