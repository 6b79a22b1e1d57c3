//! The admin endpoint. It has a loop of its own, whose channels are not the engine's.

use std::net::IpAddr;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::{ChannelInfo, ChannelOrder, EnginePhase, Observer};
use crate::options::invalid;
use crate::protocol::http::{Request, Server, ServerOptions};
use crate::runtime::{Bound, Reactor};
use crate::sync::Mutex;
use crate::{
    Address, Channel, ConnectionOptions, Context, Error, Handler, Listener, ListenerOptions, Message,
    Pipeline,
};
use crate::{Result, log, sys};

const MEMORY_BUDGET: usize = 64 << 20;
const MOST_CONNECTIONS: usize = 64;
const DEFAULT_CHANNELS: usize = 20;
const MOST_CHANNELS: usize = 1000;

const TEXT: &str = "text/plain; charset=utf-8";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";
const JSON: &str = "application/json";

/// The thread ends when the listener is closed.
pub(crate) fn serve(observer: &Observer, address: &Address) -> Result<(Listener, JoinHandle<()>)> {
    let common = observer.common.sibling(MEMORY_BUDGET);
    let connection = ConnectionOptions::default();
    let bound = Bound::new(address, &ListenerOptions::default(), &connection, &common)?;
    let is_local = matches!(bound.address(), Address::Ip(it) if it.ip().to_canonical().is_loopback());
    let pages = Pages { observer: observer.clone(), is_local, visitors: Arc::default() };
    let server = Server::new(ServerOptions { max_head: 16 << 10, max_body: 0, ..Default::default() })?;
    let setup = move |pipeline: &Pipeline| {
        pages.note_visit(pipeline.channel());
        pipeline.add(server.clone()).and(pipeline.add(pages.clone())).map(drop)
    };

    let reactor = Reactor::new(0, &common, true)?;
    let home = reactor.handle().clone();
    let listener = bound.serve(&home, std::slice::from_ref(&home), &connection, setup)?;
    // The user's callbacks for the close run on this loop too.
    listener.closed().on_done(|_| log::keep_quiet(false))?;
    // The thread waits for its loop, so that a failure to start it leaves that here to be ended.
    let (hand_over, handed) = std::sync::mpsc::channel::<Reactor>();
    let thread = sys::thread::spawn("ferrule-admin".into(), move || {
        // The host's logger may be what a loop is blocked in, or need a lock that it holds.
        log::keep_quiet(true);
        handed.recv().into_iter().for_each(Reactor::run_to_end);
        log::run_logged("a hook", || common.hooks.thread_ending());
    });
    match thread {
        Ok(thread) => {
            let _ = hand_over.send(reactor);
            Ok((listener, thread))
        }
        Err(error) => {
            listener.close()?;
            reactor.run_to_end();
            Err(Error::io("start the admin endpoint's thread", &error))
        }
    }
}

#[derive(Clone)]
struct Pages {
    observer: Observer,
    /// Whether it listens on loopback.
    is_local: bool,
    /// The one that has connected or asked last comes last.
    visitors: Arc<Mutex<Vec<Channel>>>,
}

impl Pages {
    /// The longest idle connection makes room for a new one, so idle ones cannot lock a health check out.
    fn note_visit(&self, channel: &Channel) {
        let mut visitors = self.visitors.lock();
        visitors.retain(|it| it != channel && it.close_reason().is_none());
        visitors.push(channel.clone());
        let longest_idle = (visitors.len() > MOST_CONNECTIONS).then(|| visitors.remove(0));
        drop(visitors);
        longest_idle.inspect(|it| _ = it.abort());
    }

    fn page(&self, request: &Request) -> Result<(u16, &'static str, String)> {
        // A web page can reach a loopback port through a name of its own that it points there.
        if self.is_local && !request.host().is_none_or(is_local_host) {
            return Ok((403, TEXT, "the Host must be localhost or a loopback address\n".into()));
        }
        if !matches!(request.method(), "GET" | "HEAD") {
            return Ok((405, TEXT, "only GET and HEAD are allowed\n".into()));
        }
        Ok(match request.path() {
            "/metrics" => (200, PROMETHEUS, self.observer.snapshot()?.to_prometheus()),
            "/metrics.json" => (200, JSON, self.observer.snapshot()?.to_json()),
            "/healthz" => {
                let phase = self.observer.phase();
                (if phase == EnginePhase::Serving { 200 } else { 503 }, TEXT, format!("{}\n", phase.name()))
            }
            "/channels" => match read_query(request) {
                Ok((order, limit)) => {
                    (200, JSON, ChannelInfo::list_to_json(&self.observer.inspect_channels(order, limit)?))
                }
                Err(error) => (400, TEXT, format!("{}\n", error.message())),
            },
            path => {
                let pages = "the pages are /metrics, /metrics.json, /healthz and /channels\n";
                (if path == "/" { 200 } else { 404 }, TEXT, pages.into())
            }
        })
    }
}

impl Handler for Pages {
    fn on_message(&mut self, cx: &mut Context<'_>, message: &Message<'_>) -> Result<()> {
        let Some(request) = Request::of(message) else { return Ok(()) };
        self.note_visit(cx.channel());
        let (status, content_type, body) = self.page(request)?;
        // A page can take long, and must not hold up a health check behind a pipeline of others.
        cx.count_as_messages(usize::MAX);
        request
            .response(status)
            .via(cx)
            .header("Content-Type", content_type)
            .header("X-Content-Type-Options", "nosniff")
            .header("Cache-Control", "no-store")
            .header("Allow", "GET, HEAD")
            .send(body.as_bytes())
    }

    /// Keeps the error out of the log, which this loop must not wait for.
    fn on_error(&mut self, cx: &mut Context<'_>, _: &Error) -> Result<()> {
        let _ = cx.channel().close();
        Ok(())
    }
}

fn read_query(request: &Request) -> Result<(ChannelOrder, usize)> {
    let (mut order, mut limit) = (ChannelOrder::default(), DEFAULT_CHANNELS);
    for (name, value) in request.query() {
        match &*name {
            "sort" => order = value.parse()?,
            "limit" => {
                let number = value.parse().ok().filter(|it| *it <= MOST_CHANNELS);
                limit = number.ok_or_else(|| invalid(format!("limit must be from 0 to {MOST_CHANNELS}")))?;
            }
            _ => return Err(invalid("the parameters are sort and limit")),
        }
    }
    Ok((order, limit))
}

fn is_local_host(host: &[u8]) -> bool {
    let Ok(host) = str::from_utf8(host) else { return false };
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|it| it.is_ascii_digit()) => name,
        _ => host,
    };
    let bare = name.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(name);
    name.strip_suffix('.').unwrap_or(name).eq_ignore_ascii_case("localhost")
        || bare.parse::<IpAddr>().is_ok_and(|it| it.to_canonical().is_loopback())
}
