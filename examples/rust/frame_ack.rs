//! Answers each length-prefixed frame with its first 8 bytes. Usage: frame_ack [PORT]

use std::time::Duration;

use ferrule::codec::LengthField;
use ferrule::{Context, Engine, EngineOptions, Handler, Message, Result};

struct Ack;

impl Handler for Ack {
    fn on_message(&mut self, cx: &mut Context<'_>, frame: &Message<'_>) -> Result<()> {
        let payload = frame.bytes();
        cx.write(&payload[..payload.len().min(8)])
    }
}

fn main() -> Result<()> {
    let port = std::env::args().nth(1).unwrap_or("9000".into());
    let engine = Engine::start(EngineOptions::default())?;
    let framing = LengthField::default();
    let listener = engine.listen(&*format!("127.0.0.1:{port}"), move |pipeline| {
        pipeline.add(framing.clone())?;
        pipeline.add(Ack)?;
        Ok(())
    })?;
    println!("listening on {}", listener.address());
    engine.wait(Duration::MAX)?;
    Ok(())
}
