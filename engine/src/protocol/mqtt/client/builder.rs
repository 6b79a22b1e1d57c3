//! What a client is made from, and how it rides on a link.

use std::sync::{Arc, OnceLock};

use super::connection::Connection;
use super::publishing::check_properties;
use super::session::{Phase, Session};
use super::url::Url;
use super::{Client, ClientOptions, Receipt, Shared};
use crate::handlers::{Link, LinkOptions, LinkState};
use crate::options::Options;
use crate::protocol::mqtt::{Connect, Packet, Properties, PropertyId, PropertyValue, Publish, QoS};
use crate::protocol::random;
#[cfg(feature = "tls")]
use crate::protocol::tls::TlsClient;
use crate::sync::Mutex;
use crate::{ConnectionOptions, ErrorKind, EventLoop, Object, Result, log};

pub(super) type OnMessage = Arc<dyn Fn(&Client, &Publish<'_>, Receipt) -> Result<()> + Send + Sync>;
type OnState = Box<dyn FnMut(&Client, &LinkState) + Send>;

struct Will {
    topic: String,
    payload: Vec<u8>,
    qos: QoS,
    retain: bool,
    properties: Vec<u8>,
}

/// What a [`Client`] is made from. The callbacks run on its loop, one at a time, and are dropped after the
/// state `Closed`.
#[must_use = "nothing connects before `start`"]
pub struct ClientBuilder {
    url: Url,
    options: ClientOptions,
    link: LinkOptions,
    connection: ConnectionOptions,
    will: Option<Will>,
    on_message: Option<OnMessage>,
    on_state: Option<OnState>,
    owned: Option<Box<dyn Send>>,
}

impl Client {
    /// Begins a client for `mqtt://host:1883` or `mqtts://host:8883`, with `user:password@` if need be.
    pub fn builder(url: &str) -> Result<ClientBuilder> {
        let (options, link, connection) = Default::default();
        Ok(ClientBuilder {
            url: Url::parse(url)?,
            options,
            link,
            connection,
            will: None,
            on_message: None,
            on_state: None,
            owned: None,
        })
    }
}

impl ClientBuilder {
    /// Sets the session's options and the limits.
    pub fn options(self, options: ClientOptions) -> Self {
        Self { options, ..self }
    }

    /// Sets the delays between attempts, and the time that CONNACK may take.
    pub fn link(self, link: LinkOptions) -> Self {
        Self { link, ..self }
    }

    /// Sets the options of each connection.
    pub fn connection(self, connection: ConnectionOptions) -> Self {
        Self { connection, ..self }
    }

    /// Sets the user name, in place of the URL's.
    pub fn username(mut self, username: &str) -> Self {
        self.url.username = Some(username.into());
        self
    }

    /// Sets the password, in place of the URL's.
    pub fn password(mut self, password: impl AsRef<[u8]>) -> Self {
        self.url.password = Some(password.as_ref().into());
        self
    }

    /// What the broker publishes when a connection ends other than by a close or the engine's stop.
    pub fn will(self, &Publish { topic, payload, qos, retain, properties, .. }: &Publish<'_>) -> Self {
        let (topic, payload, properties) = (topic.into(), payload.into(), properties.as_bytes().into());
        Self { will: Some(Will { topic, payload, qos, retain, properties }), ..self }
    }

    /// The TLS client for an `mqtts://` URL. By default it is [`TlsClient::system`].
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: TlsClient) -> Result<Self> {
        self.url.endpoint.set_tls(tls).map(|()| self)
    }

    /// Gives each message to `callback`, and acknowledges it once that has returned, unless `manual_ack` is
    /// set. An error counts as [`Client::fail`]. Without a callback, messages wait for [`Client::receive`].
    pub fn on_message(
        self,
        callback: impl Fn(&Client, &Publish<'_>, Receipt) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { on_message: Some(Arc::new(callback)), ..self }
    }

    /// Tells `callback` of each state, in order. Without one, `Down` is logged as a warning.
    pub fn on_state(self, callback: impl FnMut(&Client, &LinkState) + Send + 'static) -> Self {
        Self { on_state: Some(Box::new(callback)), ..self }
    }

    /// Keeps `value` for as long as the callbacks, whether or not there are any.
    pub fn owning(self, value: impl Send + 'static) -> Self {
        Self { owned: Some(Box::new(value)), ..self }
    }

    fn connect_packet(&self, client_id: &str) -> Result<Vec<u8>> {
        let options = &self.options;
        let mut list = Vec::new();
        let mut add =
            |id: PropertyId, number: u64| id.append(&mut list, PropertyValue::Number(number as u32));
        add(PropertyId::RECEIVE_MAXIMUM, options.max_unacknowledged as u64)?;
        add(PropertyId::MAXIMUM_PACKET_SIZE, options.max_packet as u64)?;
        options.session_expiry.iter().try_for_each(|it| add(PropertyId::SESSION_EXPIRY, it.as_secs()))?;
        let will = self.will.as_ref().map(|Will { topic, payload, qos, retain, properties }| {
            let properties = Properties::new(properties)?;
            let will = Publish { retain: *retain, properties, ..Publish::new(topic, payload, *qos) };
            check_properties(&will, options, &[PropertyId::WILL_DELAY]).map(|()| will)
        });
        let connect = Connect {
            version: options.version(),
            client_id,
            clean_start: options.session_expiry.is_none(),
            keepalive: options.keepalive.map_or(0, |it| it.as_secs() as u16),
            username: self.url.username.as_deref(),
            password: self.url.password.as_deref(),
            will: will.transpose()?,
            properties: Properties::new(&list)?,
        };
        Packet::Connect(connect).to_bytes(options.version())
    }

    /// Makes the first attempt, and does not wait for it. Every connection lives on `event_loop`.
    pub fn start(self, event_loop: &EventLoop) -> Result<Client> {
        self.options.validate()?;
        let client_id = self.options.client_id.clone().map_or_else(random_id, Ok)?;
        let connect = self.connect_packet(&client_id)?;
        let (on_message, mut on_state, owned) = (self.on_message, self.on_state, self.owned);
        let client = Client(Arc::new(Shared {
            options: self.options,
            client_id,
            address: self.url.endpoint.address.clone(),
            event_loop: event_loop.clone(),
            has_callback: on_message.is_some(),
            link: OnceLock::new(),
            session: Mutex::new(Session { charge: event_loop.lasting_charge(), ..Default::default() }),
            is_running: true.into(),
            nudge: Object::new(()),
            outcome: OnceLock::new(),
            closed: event_loop.promise(),
        }));
        let (connecting, watching) = (client.clone(), client.clone());
        let setup = self.url.endpoint.setup(move |pipeline| {
            connecting.with_session(|session, _| session.channel.replace(pipeline.channel().clone()))?;
            pipeline.add(Connection::new(connecting.clone(), on_message.clone())).map(drop)
        })?;
        let link = Link::builder(setup).options(self.link).connection(self.connection);
        let link = link.login(move |_, channel| channel.write(&connect)).on_state(move |link, state| {
            let _kept_until_closed = &owned;
            let _ = watching.follow(link, state);
            match (&mut on_state, state) {
                (Some(callback), _) => callback(&watching, state),
                (None, LinkState::Down { .. }) => log::warning!("{watching} is {state}"),
                (None, _) => {}
            }
        });
        let link = link.start(event_loop, self.url.endpoint.address)?;
        let _ = client.0.link.set(link.clone());
        let closed = client.clone();
        link.closed().on_done(move |_| {
            closed.0.closed.1.complete(closed.0.outcome.get().cloned().unwrap_or(Ok(())));
        })?;
        Ok(client)
    }
}

/// Every broker has to take 23 letters and digits.
fn random_id() -> Result<String> {
    random::id().map(|id| format!("ferrule{id}"))
}

impl Client {
    fn follow(&self, link: &Link, state: &LinkState) -> Result<()> {
        // The loop may get here before `start` has returned.
        self.0.link.get_or_init(|| link.clone());
        match state {
            LinkState::Down { reason, .. } => {
                let refusal =
                    reason.error().filter(|it| matches!(it.kind(), ErrorKind::Protocol | ErrorKind::Tls));
                let is_over = self.with_session(|session, later| {
                    refusal.inspect(|error| session.ready.fail(error, later));
                    session.phase == Phase::Closing && session.outbound.count == 0
                })?;
                if is_over { link.close() } else { Ok(()) }
            }
            LinkState::Closed => self.finish(),
            _ => Ok(()),
        }
    }
}
