//! The client's side: the request, and the checks on its answer.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::extension::{self, Agreement};
use super::headers::{self, ACCEPT, EXTENSIONS, KEY, OUR_VERSION, PROTOCOL, VERSION};
use super::placing::{give_way, insert_before};
use super::session::{Role, Session};
use super::url::Url;
use super::{WebSocketOptions, subprotocol};
use crate::options::invalid;
use crate::protocol::http::{self, ClientRequest, ClientResponse};
#[cfg(feature = "tls")]
use crate::protocol::tls::TlsClient;
use crate::{Address, CloseReason, Context, Error, ErrorKind, Handler, Interests, Message, Result};

const OWN_HEADERS: [&str; 6] = ["Connection", "Upgrade", KEY, VERSION, PROTOCOL, EXTENSIONS];

/// Opens a WebSocket on the channel that it is added to, with TLS for a `wss://` URL. Connect that to its
/// [`address`](Self::address). Clones are cheap, and one serves any number of channels.
///
/// The connect's promise is kept once the server has agreed, and writes wait until then. The handler then
/// gives way to one named `websocket`.
#[derive(Clone)]
pub struct Client {
    plan: Arc<Plan>,
    /// What the server has to answer to this channel's key.
    expected: String,
}

#[derive(Clone)]
struct Plan {
    url: Url,
    options: Arc<WebSocketOptions>,
    subprotocols: Vec<String>,
    headers: Vec<(String, Vec<u8>)>,
}

impl Client {
    /// Checks the URL and the options. A user and password in the URL go out as basic authorization.
    pub fn new(url: &str, options: WebSocketOptions) -> Result<Self> {
        let (url, options) = (Url::parse(url)?, options.share()?);
        let plan = Plan { url, options, subprotocols: Vec::new(), headers: Vec::new() };
        Ok(Self { plan: Arc::new(plan), expected: String::new() })
    }

    /// The subprotocols to offer, best first.
    pub fn subprotocols(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        Arc::make_mut(&mut self.plan).subprotocols = subprotocol::list(names)?;
        Ok(self)
    }

    /// Adds a header to the request, such as `Authorization` or `Origin`.
    pub fn header(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<Self> {
        let name = String::from_utf8_lossy(name.as_ref());
        if OWN_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(&name)) {
            return Err(invalid(format!("the WebSocket client sets {name} itself")));
        }
        Arc::make_mut(&mut self.plan).headers.push((name.into_owned(), value.as_ref().to_vec()));
        self.plan.request("").to_message(b"").map(|_| self)
    }

    /// The TLS client for a `wss://` URL. By default it is [`TlsClient::system`].
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: TlsClient) -> Result<Self> {
        Arc::make_mut(&mut self.plan).url.endpoint.set_tls(tls).map(|()| self)
    }

    /// The URL's host and port.
    pub fn address(&self) -> Address {
        self.plan.url.endpoint.address.clone()
    }

    /// Returns what was agreed. Errors quote nothing that could be a token.
    fn check(&self, response: &ClientResponse) -> Result<(Option<&String>, Option<Agreement>), String> {
        let (Plan { options, subprotocols, .. }, headers) = (&*self.plan, response.headers());
        if response.status() != 101 {
            return Err(format!("refused the WebSocket with status {}", response.status()));
        }
        if !headers.has_token("Upgrade", "websocket") || !headers.has_token("Connection", "upgrade") {
            return Err("switched to a protocol that is not WebSocket".into());
        }
        if !headers.get_all(ACCEPT).eq([self.expected.as_bytes()]) {
            return Err(format!("sent a wrong {ACCEPT}"));
        }
        let offered = |chosen: &[u8]| subprotocols.iter().find(|it| it.as_bytes() == chosen);
        let deflate = |answer: &[u8]| {
            extension::accept(
                str::from_utf8(answer).ok().filter(|_| options.compression)?,
                options.context_takeover,
            )
        };
        Ok((
            at_most_one(headers.elements(PROTOCOL), offered)
                .ok_or("chose a subprotocol that was not offered")?,
            at_most_one(headers.elements(EXTENSIONS), deflate)
                .ok_or("chose an extension that was not offered")?,
        ))
    }
}

/// `None` if there are several, or `understand` does not take the one.
fn at_most_one<'a, T>(
    mut elements: impl Iterator<Item = &'a [u8]>,
    understand: impl FnOnce(&[u8]) -> Option<T>,
) -> Option<Option<T>> {
    match (elements.next(), elements.next()) {
        (None, _) => Some(None),
        (Some(only), None) => understand(only).map(Some),
        _ => None,
    }
}

impl Plan {
    fn request(&self, key: &str) -> ClientRequest {
        let mut request = ClientRequest::new("GET", &self.url.target)
            .header("Upgrade", "websocket")
            .header("Connection", "Upgrade")
            .header(KEY, key)
            .header(VERSION, OUR_VERSION);
        if !self.subprotocols.is_empty() {
            request = request.header(PROTOCOL, self.subprotocols.join(", "));
        }
        if self.options.compression {
            request = request.header(EXTENSIONS, extension::offer(self.options.context_takeover));
        }
        let has_own = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("Authorization"));
        if let Some(credentials) = self.url.credentials.as_ref().filter(|_| !has_own) {
            request = request.header("Authorization", credentials);
        }
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }
}

impl Handler for Client {
    fn name(&self) -> Cow<'static, str> {
        "websocket_client".into()
    }

    fn interests(&self) -> Interests {
        Interests::MESSAGE | Interests::LIFECYCLE
    }

    fn on_added(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let (plan, place) = (&*self.plan, cx.handle());
        if let Some(tls) = plan.url.endpoint.tls_handler()? {
            insert_before(&place, tls)?;
        }
        let options =
            http::ClientOptions { stream_bodies: true, response_timeout: None, ..Default::default() };
        insert_before(&place, Box::new(http::Client::new(&plan.url.authority, options)?))?;
        cx.begin_handshake("WebSocket handshake", plan.options.handshake_timeout);
        let key = headers::new_key()?;
        self.expected = headers::accept_value(key.as_bytes());
        // Not `emit`: it has to wait for the edits above.
        cx.write(plan.request(&key).to_message(b"")?)
    }

    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let Some(response) = ClientResponse::of(message) else { return Ok(()) };
        match self.check(response) {
            Ok((chosen, deflate)) => {
                if let Some(name) = chosen {
                    subprotocol::publish(cx.channel(), name);
                }
                give_way(&cx.handle(), Session::new(Role::Client, self.plan.options.clone(), deflate))
            }
            Err(fault) => {
                let error = Error::new(ErrorKind::Protocol, format!("{} {fault}", self.plan.url.authority));
                cx.channel().abort_with(CloseReason::Error(error))
            }
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("address", &self.address()).finish_non_exhaustive()
    }
}
