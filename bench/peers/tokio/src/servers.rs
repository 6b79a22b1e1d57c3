//! What each scenario does with a connection. `forward` flushes only when no reply is ready.

use std::io;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep};
use tokio_util::codec::{FramedRead, FramedWrite};
use tokio_util::time::DelayQueue;

use crate::codecs::{Cut, Cutter, LengthPrefixed};
use crate::number;

/// Asks the producer's thread to write a payload to a connection.
pub type Order = (UnboundedSender<Bytes>, Bytes);

const TICK: Bytes = Bytes::from_static(b"tick");
const READ_SIZE: usize = 1 << 18;

pub async fn serve(scenario: &str, mut socket: TcpStream, orders: mpsc::Sender<Order>) -> io::Result<()> {
    match scenario {
        "echo" => echo(socket).await,
        "lines" => echo_messages(socket, Cut::Lines).await,
        "text" => echo_messages(socket, Cut::Text).await,
        "delimiter" => echo_messages(socket, Cut::Delimiter).await,
        "fixed" => echo_messages(socket, Cut::Fixed(number("BENCH_SIZE"))).await,
        "http" | "post" => Box::pin(serve_http(socket)).await,
        "proxy" => Box::pin(proxy(socket)).await,
        _ => {
            let (input, output) = socket.split();
            answer_frames(scenario, input, output, orders).await
        }
    }
}

async fn echo(mut socket: TcpStream) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(READ_SIZE);
    while socket.read_buf(&mut buffer).await? > 0 {
        socket.write_all(&buffer).await?;
        buffer.clear();
    }
    Ok(())
}

/// Buffers of the default 8 KiB would cost a system call for every few messages.
async fn echo_messages(mut socket: TcpStream, cut: Cut) -> io::Result<()> {
    let (input, output) = socket.split();
    let mut replies = FramedWrite::new(output, cut);
    replies.set_backpressure_boundary(READ_SIZE);
    FramedRead::with_capacity(input, Cutter::new(cut), READ_SIZE).forward(replies).await
}

async fn answer_frames(
    scenario: &str,
    input: ReadHalf<'_>,
    output: WriteHalf<'_>,
    orders: mpsc::Sender<Order>,
) -> io::Result<()> {
    let round = number("BENCH_DEPTH") * (number("BENCH_SIZE") + 4);
    let frames = FramedRead::with_capacity(input, LengthPrefixed, (2 * round).clamp(1024, READ_SIZE));
    let mut replies = FramedWrite::new(output, LengthPrefixed);
    replies.set_backpressure_boundary(READ_SIZE);
    match scenario {
        "frames" => frames.map_ok(ack).forward(replies).await,
        "deadlines" => with_deadline(frames).forward(replies).await,
        "timers" => ticks(frames).forward(replies).await,
        "threads" => produced(frames, orders).forward(replies).await,
        "tasks" => {
            let tasks = frames.map_ok(|_| async { Ok(tokio::task::spawn_blocking(|| TICK).await?) });
            Box::pin(tasks.try_buffered(64).forward(replies)).await
        }
        _ => panic!("no such scenario"),
    }
}

fn ack(mut frame: BytesMut) -> BytesMut {
    frame.truncate(8);
    frame
}

trait Frames: Stream<Item = io::Result<BytesMut>> + Unpin {}
impl<T: Stream<Item = io::Result<BytesMut>> + Unpin> Frames for T {}

fn with_deadline(mut frames: impl Frames) -> impl Stream<Item = io::Result<BytesMut>> {
    const PATIENCE: Duration = Duration::from_secs(60);
    let mut deadline = Box::pin(sleep(PATIENCE));
    stream::poll_fn(move |cx| match frames.poll_next_unpin(cx) {
        Poll::Ready(frame) => {
            deadline.as_mut().reset(Instant::now() + PATIENCE);
            Poll::Ready(frame.map(|it| it.map(ack)))
        }
        Poll::Pending => deadline.as_mut().poll(cx).map(|()| None),
    })
}

fn ticks(mut frames: impl Frames) -> impl Stream<Item = io::Result<Bytes>> {
    let mut timers = DelayQueue::new();
    stream::poll_fn(move |cx| {
        while let Poll::Ready(frame) = frames.poll_next_unpin(cx) {
            let Some(Ok(_)) = frame else { return Poll::Ready(None) };
            timers.insert((), Duration::from_millis(1));
        }
        match timers.poll_expired(cx) {
            Poll::Ready(Some(_)) => Poll::Ready(Some(Ok(TICK))),
            _ => Poll::Pending,
        }
    })
}

fn produced(mut frames: impl Frames, orders: mpsc::Sender<Order>) -> impl Stream<Item = io::Result<Bytes>> {
    let (writer, mut written) = unbounded_channel();
    stream::poll_fn(move |cx| {
        if let Poll::Ready(payload) = written.poll_recv(cx) {
            return Poll::Ready(payload.map(Ok));
        }
        while let Poll::Ready(frame) = frames.poll_next_unpin(cx) {
            let Some(Ok(frame)) = frame else { return Poll::Ready(None) };
            orders.send((writer.clone(), frame.freeze())).expect("the producer runs");
        }
        Poll::Pending
    })
}

async fn serve_http(socket: TcpStream) -> io::Result<()> {
    let pages = service_fn(async |request: Request<Incoming>| {
        let body = match request.uri().path() {
            "/hello" => Bytes::from_static(b"Hello, World!"),
            _ => request.into_body().collect().await?.to_bytes(),
        };
        let mut response = Response::new(Full::new(body));
        let plain_text = hyper::header::HeaderValue::from_static("text/plain");
        response.headers_mut().insert(hyper::header::CONTENT_TYPE, plain_text);
        Ok::<_, hyper::Error>(response)
    });
    let mut builder = http1::Builder::new();
    builder.pipeline_flush(number("BENCH_DEPTH") > 1);
    builder.serve_connection(TokioIo::new(socket), pages).await.map_err(io::Error::other)
}

async fn proxy(mut client: TcpStream) -> io::Result<()> {
    let mut upstream = TcpStream::connect(("127.0.0.1", number("BENCH_UPSTREAM") as u16)).await?;
    upstream.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut client, &mut upstream, READ_SIZE, READ_SIZE).await.map(drop)
}
