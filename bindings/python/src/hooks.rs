//! Where Python takes part in an engine's work.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use ferrule::{Engine, EngineOptions, Hooks};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::call::{call, plain_callback};
use crate::diagnostics;
use crate::errors::OrRaise;
use crate::held::Held;
use crate::interpreter::{attached, end_thread, end_turn, in_python};
use crate::{logging, shutdown};

pub struct PythonHooks {
    /// It is given up when the engine has stopped, since it may refer to the engine.
    resolver: Option<Weak<Held>>,
}

/// Starts an engine with the hooks that `wrap` makes of Python's.
pub fn start_engine(
    py: Python<'_>,
    options: EngineOptions,
    resolver: Option<Bound<'_, PyAny>>,
    wrap: impl FnOnce(PythonHooks) -> Arc<dyn Hooks>,
) -> PyResult<Arc<Engine>> {
    let resolver = resolver.map(|it| plain_callback("resolver", it).map(Arc::new)).transpose()?;
    let hooks = wrap(PythonHooks { resolver: resolver.as_ref().map(Arc::downgrade) });
    logging::forward(py)?;
    let engine = shutdown::adopt(py, || Engine::start_with_hooks(options, hooks))?;
    engine.stopped().on_done(move |_| drop(resolver)).or_raise(py)?;
    Ok(engine)
}

fn ask(resolver: &Bound<'_, PyAny>, host: &str, port: u16) -> PyResult<Vec<(String, u16)>> {
    let arguments = [host.into_bound_py_any(resolver.py())?, port.into_bound_py_any(resolver.py())?];
    call(resolver, &arguments)?.try_iter()?.map(|address| host_and_port(&address?)).collect()
}

/// `socket` gives an IPv6 address with its flow and its zone as well.
fn host_and_port(address: &Bound<'_, PyAny>) -> PyResult<(String, u16)> {
    match address.extract::<(String, u16, u32, u32)>() {
        Ok((host, port, _, zone)) if zone != 0 && !host.contains('%') => Ok((format!("{host}%{zone}"), port)),
        Ok((host, port, ..)) => Ok((host, port)),
        Err(_) => address.extract(),
    }
}

impl Hooks for PythonHooks {
    fn turn_ended(&self) {
        end_turn();
    }

    fn thread_ending(&self) {
        end_thread();
    }

    fn stack_of(&self, thread: usize) -> Vec<String> {
        attached(|py| Ok(diagnostics::stack_of(py, thread).unwrap_or_default())).unwrap_or_default()
    }

    fn collect_garbage(&self) {
        let _ = attached(|py| {
            diagnostics::collect_garbage(py);
            Ok(())
        });
    }

    /// Python's own threads block none, and `subprocess` hands the mask on to its children.
    fn blocks_signals(&self) -> bool {
        false
    }

    fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let Some(resolver) = &self.resolver else { return ().resolve(host, port) };
        let resolver = resolver.upgrade().ok_or_else(|| io::Error::other("the engine has stopped"))?;
        let found = in_python(|py| ask(resolver.bind(py), host, port)).map_err(io::Error::other)?;
        let lists = found.iter().map(|(host, port)| ().resolve(host, *port));
        lists.collect::<io::Result<Vec<_>>>().map(|lists| lists.concat())
    }
}
