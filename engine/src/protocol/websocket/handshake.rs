//! From a client's request, through authentication, to the upgrade or a refusal.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::headers::{self, ACCEPT, EXTENSIONS, KEY, OUR_VERSION, PROTOCOL, VERSION};
use super::placing::give_way;
use super::server::{Server, Setup};
use super::session::{Role, Session};
use super::{extension, subprotocol};
use crate::log::{self, Level};
use crate::options::invalid;
use crate::protocol::http::Request;
use crate::{Channel, Context, ContextHandle, Error, ErrorKind, Object, Pipeline, Result};

/// A valid request for a WebSocket, waiting for the verdict of [`Server::authenticate`].
///
/// Any thread may answer, once. No frame is read until then.
#[derive(Clone)]
pub struct Handshake(Arc<Pending>);

struct Pending {
    request: Object,
    server: Server,
    /// Only on a port that also serves HTTP.
    setup: Option<Arc<Setup>>,
    /// That of the handler which took the request.
    place: ContextHandle,
    is_answered: AtomicBool,
}

impl Handshake {
    pub(super) fn begin(
        cx: &mut Context<'_>,
        server: &Server,
        request: &Object,
        setup: Option<Arc<Setup>>,
    ) -> Result<()> {
        let (request, place, is_answered) = (request.clone(), cx.handle(), AtomicBool::new(false));
        let pending = Pending { request, server: server.clone(), setup, place, is_answered };
        let (hook, timeout) = (&server.0.hook, server.0.options.handshake_timeout);
        let hook = match (pending.check(), hook) {
            (Err(refusal), _) => return pending.claim().and_then(|()| refusal.send(pending.request())),
            (Ok(()), None) => return pending.claim().and_then(|()| pending.switch()),
            (Ok(()), Some(hook)) => hook,
        };
        let handshake = Self(Arc::new(pending));
        if handshake.0.setup.is_some() {
            // The channel is open already, so no handshake of its own bounds the wait.
            let late = Arc::downgrade(&handshake.0);
            cx.handle().schedule(timeout, move |_| {
                late.upgrade()
                    .map_or(Ok(()), |it| it.claim().map_or(Ok(()), |()| Refusal::LATE.send(it.request())))
            })?;
        }
        if let Err(error) = crate::catch_panic(|| hook(&handshake)) {
            let is_late = error.kind() == ErrorKind::Closed && !cx.channel().is_open();
            let level = if is_late { Level::Debug } else { Level::Error };
            cx.channel().log(level, Some(&error), format_args!("authentication failed: {error}"));
            let _ = handshake.refuse(500);
        }
        Ok(())
    }

    /// The request, with its headers, cookies and query.
    pub fn request(&self) -> &Request {
        self.0.request()
    }

    /// The [request](Self::request) in a form that can be kept.
    pub fn request_object(&self) -> &Object {
        &self.0.request
    }

    /// The client's channel.
    pub fn channel(&self) -> &Channel {
        self.0.place.channel()
    }

    /// Lets the client in. With an `identity`, the channel is [authenticated](Channel::authenticate).
    /// Fails as [`Closed`](ErrorKind::Closed) if the client has gone, or the handshake has timed out.
    pub fn accept(&self, identity: Option<Object>) -> Result<()> {
        self.0.claim()?;
        if let Some(identity) = identity {
            self.channel().authenticate(identity)?;
        }
        // On the loop, where a set-up belongs.
        let pending = self.0.clone();
        self.0.place.schedule(Duration::ZERO, move |_| pending.switch()).map(drop)
    }

    /// Answers with a status from 400 to 599, and closes. A 401 asks for a bearer token.
    /// For other headers or a body, answer the [request](Self::request) itself.
    pub fn refuse(&self, status: u16) -> Result<()> {
        if !(400..600).contains(&status) {
            return Err(invalid(format!("a refusal's status is from 400 to 599, not {status}")));
        }
        let header = (status == 401).then_some(("WWW-Authenticate", "Bearer"));
        self.0.claim().and_then(|()| Refusal { status, header, text: "" }.send(self.request()))
    }
}

impl Pending {
    fn request(&self) -> &Request {
        self.request.get().expect("a handshake begins with a request")
    }

    fn check(&self) -> Result<(), Refusal> {
        let (request, headers) = (self.request(), self.request().headers());
        let mut keys = headers.get_all(KEY);
        if request.method() != "GET" {
            return Err(Refusal::NOT_GET);
        }
        if !headers.has_token(VERSION, OUR_VERSION) {
            return Err(Refusal::OTHER_VERSION);
        }
        if !keys.next().is_some_and(headers::is_key) || keys.next().is_some() {
            return Err(Refusal::BAD_KEY);
        }
        let host = request.host().unwrap_or_default();
        if !headers.get_all("Origin").all(|origin| self.server.0.origins.allow(origin, host)) {
            return Err(Refusal::FOREIGN_ORIGIN);
        }
        Ok(())
    }

    fn claim(&self) -> Result<()> {
        let was_answered = self.is_answered.swap(true, Ordering::Relaxed) || self.request().is_answered();
        let channel = self.place.channel();
        match (was_answered, channel.is_open()) {
            (false, true) => Ok(()),
            (true, true) => Err(invalid("this handshake has been answered already")),
            (_, false) => {
                Err(Error::new(ErrorKind::Closed, format!("{channel} closed during its handshake")))
            }
        }
    }

    fn switch(&self) -> Result<()> {
        let (rules, request, headers) = (&*self.server.0, self.request(), self.request().headers());
        let is_offered = |name: &&String| headers.elements(PROTOCOL).any(|it| it == name.as_bytes());
        let offers = headers.elements(EXTENSIONS).filter_map(|it| str::from_utf8(it).ok());
        let deflate =
            extension::answer(offers.filter(|_| rules.options.compression), rules.options.context_takeover);

        let accept = headers::accept_value(headers.get(KEY).unwrap_or_default());
        let mut response = request.response(101).header("Upgrade", "websocket").header(ACCEPT, &accept);
        if let Some(name) = rules.subprotocols.iter().find(is_offered) {
            subprotocol::publish(self.place.channel(), name);
            response = response.header(PROTOCOL, name);
        }
        if let Some((_, answer)) = &deflate {
            response = response.header(EXTENSIONS, answer);
        }
        let session = Session::new(Role::Server, rules.options.clone(), deflate.as_ref().map(|it| it.0));
        response.switch_protocols(|pipeline, http| self.take_over(pipeline, http, session))
    }

    fn take_over(&self, pipeline: &Pipeline, http: &str, session: Session) -> Result<()> {
        let Some(setup) = &self.setup else { return give_way(&self.place, session) };
        let names = pipeline.names()?;
        names.iter().skip_while(|name| *name != http).skip(1).try_for_each(|name| pipeline.remove(name))?;
        let session = pipeline.add(session)?;
        setup(pipeline)?;
        pipeline.open_behind(session)
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !*self.is_answered.get_mut() && self.claim().is_ok() {
            log::warning!(self.place.channel(), "a WebSocket handshake was dropped without an answer");
            let _ = Refusal { status: 500, header: None, text: "" }.send(self.request());
        }
    }
}

impl fmt::Debug for Handshake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handshake({})", self.channel())
    }
}

pub(super) struct Refusal {
    status: u16,
    header: Option<(&'static str, &'static str)>,
    text: &'static str,
}

impl Refusal {
    pub(super) const NOT_FOUND: Self = Self::new(404, None, "There is no WebSocket at this path.\n");
    pub(super) const NO_UPGRADE: Self = Self::new(426, None, "Only WebSockets are served here.\n");
    const NOT_GET: Self = Self::new(405, Some(("Allow", "GET")), "A WebSocket starts with GET.\n");
    const OTHER_VERSION: Self = Self::new(426, Some((VERSION, OUR_VERSION)), "Only version 13 is served.\n");
    const BAD_KEY: Self = Self::new(400, None, "Sec-WebSocket-Key must be 16 bytes in base64.\n");
    const FOREIGN_ORIGIN: Self =
        Self::new(403, None, "The page's origin is not among the server's origins.\n");
    const LATE: Self = Self::new(503, None, "Authentication took too long.\n");

    const fn new(status: u16, header: Option<(&'static str, &'static str)>, text: &'static str) -> Self {
        Self { status, header, text }
    }

    pub(super) fn send(&self, request: &Request) -> Result<()> {
        let Self { status, header, text } = *self;
        let channel = request.channel();
        channel.log(Level::Debug, None, format_args!("WebSocket refused with {status}. {}", text.trim_end()));
        let mut response = match request.response(status) {
            // HTTP wants a 426 to name the protocol, and any Upgrade header to be listed in Connection.
            it if status == 426 => it.header("Upgrade", "websocket").header("Connection", "Upgrade, close"),
            it => it.header("Connection", "close"),
        };
        if let Some((name, value)) = header {
            response = response.header(name, value);
        }
        response.header("Content-Type", "text/plain").send(text)
    }
}
