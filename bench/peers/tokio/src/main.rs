//! tokio, with tokio-util's framing, hyper and bytes. Usage: tokio-peer SCENARIO

mod codecs;
mod servers;

use std::hint::black_box;
use std::sync::mpsc;
use std::{env, io, thread};

use bytes::{Buf, BufMut, BytesMut};
use tokio::net::{TcpSocket, UdpSocket};
use tokio::runtime::Builder;

fn number(name: &str) -> usize {
    env::var(name).ok().and_then(|it| it.parse().ok()).expect("a setting from the benchmark's harness")
}

fn use_buffers() -> io::Result<()> {
    let payload = vec![b'x'; number("BENCH_SIZE")];
    println!("0");
    for line in io::stdin().lines() {
        let count: usize = line?.parse().map_err(io::Error::other)?;
        for _ in 0..count {
            let mut buffer = BytesMut::with_capacity(4 + payload.len());
            buffer.put_u32(payload.len() as u32);
            buffer.put_slice(&payload);
            let length = black_box(&mut buffer).get_u32();
            assert_eq!(black_box(buffer.split_to(length as usize)).len(), payload.len());
        }
        println!("{count}");
    }
    Ok(())
}

async fn echo_datagrams() -> io::Result<()> {
    let socket = UdpSocket::bind("127.0.0.1:0").await?;
    println!("listening on {}", socket.local_addr()?);
    let mut datagram = vec![0; 1 << 16];
    loop {
        let (len, peer) = socket.recv_from(&mut datagram).await?;
        socket.send_to(&datagram[..len], peer).await?;
    }
}

fn start_producer() -> mpsc::Sender<servers::Order> {
    let (orders, placed) = mpsc::channel::<servers::Order>();
    let copies = number("BENCH_DEPTH");
    thread::spawn(move || {
        for (writer, payload) in placed {
            let _ = (0..copies).try_for_each(|_| writer.send(payload.clone()));
        }
    });
    orders
}

async fn listen(scenario: &'static str) -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    let orders = start_producer();
    println!("listening on {}", listener.local_addr()?);
    loop {
        tokio::spawn(servers::serve(scenario, listener.accept().await?.0, orders.clone()));
    }
}

fn main() -> io::Result<()> {
    let scenario: &str = env::args().next_back().unwrap_or_default().leak();
    let loops = number("BENCH_LOOPS");
    let mut builder = if loops == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime =
        builder.worker_threads(loops).max_blocking_threads(number("BENCH_WORKERS")).enable_all().build()?;
    match scenario {
        "buffers" => use_buffers(),
        "udp" => runtime.block_on(echo_datagrams()),
        _ => runtime.block_on(listen(scenario)),
    }
}
