//! Sends the engine's log to the logger "ferrule".

use std::sync::Arc;

use ferrule::log::{self, Level, Record};
use pyo3::prelude::*;

use crate::call::call;
use crate::errors::cause;
use crate::interpreter::attached;
use crate::values::from_package;

/// Installs the sink. Debug records are left out unless the logger wants them now, since each takes the GIL.
pub fn forward(py: Python<'_>) -> PyResult<()> {
    let wants_debug = from_package(py, "_logging", "wants_debug")?.call0()?.is_truthy()?;
    let sink = |record: &Record<'_>| {
        let _ = attached(|py| Ok(emit(py, record).map_err(|error| error.write_unraisable(py, None))));
    };
    log::set_sink(Some((if wants_debug { Level::Debug } else { Level::Warning }, Arc::new(sink))));
    Ok(())
}

fn emit(py: Python<'_>, record: &Record<'_>) -> PyResult<()> {
    let level = match record.level {
        Level::Debug => 10,
        Level::Warning => 30,
        Level::Error => 40,
    };
    // Only a fault in the user's code earns a traceback; a peer's bad frame does not.
    let raised = record.error.filter(|_| record.level == Level::Error).and_then(|error| cause(py, error));
    let arguments =
        (level, record.message, raised, record.loop_index, record.channel_id).into_pyobject(py)?;
    let arguments: Vec<_> = arguments.iter().collect();
    call(&from_package(py, "_logging", "emit")?, &arguments).map(drop)
}
