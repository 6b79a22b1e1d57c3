//! The server's side, on a port of its own or on one that also serves HTTP.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::handshake::{Handshake, Refusal};
use super::origin::Origins;
use super::placing::insert_before;
use super::{WebSocketOptions, subprotocol};
use crate::options::invalid;
use crate::protocol::http::{self, Request};
use crate::{Context, Handler, Interests, Message, Pipeline, Result};

type Hook = dyn Fn(&Handshake) -> Result<()> + Send + Sync;
pub(super) type Setup = dyn Fn(&Pipeline) -> Result<()> + Send + Sync;

/// Accepts WebSockets. Clones are cheap, and one serves any number of channels.
///
/// As a handler it is all that a port needs, and gives way to one named `websocket`. For a port that also
/// serves HTTP, see [`upgrade`](Self::upgrade).
#[derive(Clone)]
pub struct Server(pub(super) Arc<Rules>);

#[derive(Clone)]
pub(super) struct Rules {
    pub(super) options: Arc<WebSocketOptions>,
    path: Option<String>,
    pub(super) origins: Origins,
    pub(super) subprotocols: Vec<String>,
    pub(super) hook: Option<Arc<Hook>>,
}

impl Server {
    /// Checks the options.
    pub fn new(options: WebSocketOptions) -> Result<Self> {
        let (options, origins) = (options.share()?, Origins::default());
        Ok(Self(Arc::new(Rules { options, path: None, origins, subprotocols: Vec::new(), hook: None })))
    }

    /// Serves only this path, whatever the query. By default it serves all.
    pub fn path(mut self, path: &str) -> Result<Self> {
        if !path.starts_with('/') || path.contains('?') {
            return Err(invalid(format!("a path starts with / and has no query, unlike {path:?}")));
        }
        Arc::make_mut(&mut self.0).path = Some(path.to_owned());
        Ok(self)
    }

    /// Lets in the web pages of these origins, such as `https://example.org`, or with `*` of any. By default
    /// a page must come from the host that it connects to. A client that is no browser sends no origin,
    /// and is let in either way.
    pub fn origins(mut self, origins: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        Arc::make_mut(&mut self.0).origins = Origins::new(origins)?;
        Ok(self)
    }

    /// The subprotocols to agree to, best first. A client that offers none of them goes without.
    pub fn subprotocols(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        Arc::make_mut(&mut self.0).subprotocols = subprotocol::list(names)?;
        Ok(self)
    }

    /// Has `hook` decide on each valid request, on the channel's loop. It answers the handshake, or keeps a
    /// clone to answer later. If it fails or drops the handshake unanswered, the client gets a 500.
    pub fn authenticate(mut self, hook: impl Fn(&Handshake) -> Result<()> + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0).hook = Some(Arc::new(hook));
        self
    }

    /// A handler to put after an [`http::Server`]. It passes on every request that is no WebSocket's for
    /// this server's path. At an upgrade, the HTTP server and all handlers after it are removed, and `setup`
    /// adds the WebSocket's.
    pub fn upgrade(&self, setup: impl Fn(&Pipeline) -> Result<()> + Send + Sync + 'static) -> Upgrade {
        Upgrade { server: self.clone(), setup: Arc::new(setup) }
    }

    /// The options that it was made with.
    pub fn options(&self) -> &WebSocketOptions {
        &self.0.options
    }

    fn serves(&self, request: &Request) -> bool {
        self.0.path.as_deref().is_none_or(|path| path == request.path())
    }
}

impl Handler for Server {
    fn name(&self) -> Cow<'static, str> {
        "websocket_server".into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE | Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let head_timeout = self.0.options.handshake_timeout;
        // A request with a body is refused all the same, so none is gathered.
        let options = http::ServerOptions { head_timeout, stream_bodies: true, ..Default::default() };
        let (http, pipeline) = (http::Server::new(options)?, cx.pipeline());
        // A second one would stay after the upgrade, and read the frames as requests.
        if pipeline.names()?.iter().any(|name| *name == http.name()) {
            return Err(invalid(format!(
                "a WebSocket server brings its own HTTP server; to share a port with yours, add the \
                 WebSocket server's upgrade instead; the pipeline is {pipeline}"
            )));
        }
        insert_before(&cx.handle(), Box::new(http))?;
        cx.begin_handshake("WebSocket handshake", head_timeout);
        Ok(())
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        match Request::of(message).zip(message.object()) {
            Some((request, _)) if !self.serves(request) => Refusal::NOT_FOUND.send(request),
            Some((request, _)) if !asks_for_websocket(request) => Refusal::NO_UPGRADE.send(request),
            Some((_, request)) => Handshake::begin(cx, self, request, None),
            None => Ok(()),
        }
    }
}

/// Takes the WebSocket requests on a port that also serves HTTP; see [`Server::upgrade`].
#[derive(Clone)]
pub struct Upgrade {
    server: Server,
    setup: Arc<Setup>,
}

impl Handler for Upgrade {
    fn name(&self) -> Cow<'static, str> {
        "websocket_upgrade".into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let is_ours = Request::of(message).is_some_and(|it| asks_for_websocket(it) && self.server.serves(it));
        match message.object().filter(|_| is_ours) {
            Some(request) => return Handshake::begin(cx, &self.server, request, Some(self.setup.clone())),
            None => cx.pass(message),
        }
        Ok(())
    }
}

fn asks_for_websocket(request: &Request) -> bool {
    request.is_upgrade() && request.headers().has_token("Upgrade", "websocket")
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("path", &self.0.path).finish_non_exhaustive()
    }
}

impl fmt::Debug for Upgrade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Upgrade").field(&self.server).finish()
    }
}
