//! Ferrule's Python module. It converts values, manages Python's lifetimes and maps errors.
//! What users read is in the stubs in `python/ferrule/_native/`.

mod asyncio;
mod buffer;
mod call;
mod callbacks;
mod channel;
mod claims;
mod classes;
mod clients;
mod codecs;
mod context;
mod decoding;
mod diagnostics;
mod engine;
mod errors;
mod event_loop;
mod files;
mod greenlets;
mod groups;
mod guards;
mod handler;
mod held;
mod hooks;
mod http;
mod idle;
mod interpreter;
mod listener;
mod logging;
mod memory;
mod message;
mod metrics;
mod mqtt;
mod natives;
mod offload;
mod options;
mod outbox;
mod pipeline;
mod postponed;
mod promise;
mod quotas;
mod redis;
mod running;
mod shutdown;
mod spare_bytes;
mod test_channel;
mod thread_exit;
mod timer;
mod tls;
mod udp;
mod values;
mod waiting;
mod websocket;

use pyo3::prelude::pymodule;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        asyncio::{CoroutineQueue, Driver, Inbox, Waiter},
        buffer::Buffer,
        callbacks::Callbacks,
        channel::Channel,
        clients::clients,
        codecs::{Codec, Delimiter, FixedLength, LengthField, Lines, Text},
        context::Context,
        diagnostics::diagnostics,
        engine::Engine,
        event_loop::EventLoop,
        files::files,
        groups::groups,
        guards::{Hold, PauseGuard, WorkPermit},
        http::http,
        idle::idle,
        listener::Listener,
        memory::{leak_report, leak_tracking, pool_stats, set_leak_tracking, trim_pool},
        metrics::metrics,
        mqtt::mqtt,
        offload::offload,
        options::{ConnectionOptions, EngineOptions, ListenerOptions},
        outbox::outbox,
        pipeline::Pipeline,
        postponed::Postponed,
        promise::{Completer, Connecting, Promise},
        quotas::quotas,
        redis::redis,
        test_channel::TestChannel,
        timer::Timer,
        tls::tls,
        udp::udp,
        websocket::websocket,
    };

    #[pyfunction]
    fn is_loop_thread() -> bool {
        ferrule::is_loop_thread()
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let py = module.py();
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("DEFAULT_MAX_FRAME", ferrule::codec::LinesOptions::default().max_frame)?;
        crate::classes::publish_submodules(module)?;
        crate::greenlets::watch_imports(py)?;
        crate::context::install_write(py)?;
        crate::options::install_properties(py)?;
        crate::memory::name_python_sites();
        // Before our exit hook is registered, so that `logging` shuts down after it.
        crate::logging::forward(py)?;
        crate::shutdown::register_hooks(module)
    }
}
