//! Certificates and keywords as the options of TLS servers and clients.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ferrule::protocol::tls::{Certificate, Pem, TlsClientOptions, TlsServerOptions, TlsVersion};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::errors::{OrRaise, invalid};
use crate::message::immutable_bytes;
use crate::values::seconds;

fn pem(value: &Bound<'_, PyAny>) -> PyResult<Pem> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Pem::path_or_contents(text.extract::<PathBuf>()?.as_os_str().as_bytes()));
    }
    if let Ok(contents) = immutable_bytes(value) {
        return Ok(Pem::bytes(contents.as_bytes()));
    }
    value.extract::<PathBuf>().map(Pem::file)
}

fn optional_pem(value: &Bound<'_, PyAny>) -> PyResult<Option<Pem>> {
    (!value.is_none()).then(|| pem(value)).transpose()
}

pub fn certificate(chain: &Bound<'_, PyAny>, key: Option<&Bound<'_, PyAny>>) -> PyResult<Certificate> {
    Ok(match key.filter(|key| !key.is_none()) {
        Some(key) => Certificate::new(pem(chain)?, pem(key)?),
        None => Certificate::bundle(pem(chain)?),
    })
}

/// One certificate, or a list in which each is a bundle or a pair.
pub fn certificates(given: &Bound<'_, PyAny>, key: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<Certificate>> {
    if given.is_instance_of::<PyTuple>() {
        return Err(invalid(
            given.py(),
            "give a chain and its key as two arguments, and several pairs in a list",
        ));
    }
    let Ok(list) = given.cast::<PyList>() else { return Ok(vec![certificate(given, key)?]) };
    if key.is_some() {
        return Err(invalid(given.py(), "with a list of certificates, give each key in a (chain, key) pair"));
    }
    let read = |item: Bound<'_, PyAny>| match item.cast::<PyTuple>() {
        Ok(pair) => {
            pair.extract().and_then(|(chain, key): (Bound<'_, PyAny>, _)| certificate(&chain, Some(&key)))
        }
        Err(_) => certificate(&item, None),
    };
    list.iter().map(read).collect()
}

fn plain<'py, T: FromPyObjectOwned<'py>>(value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract().map_err(Into::into)
}

fn version(value: &Bound<'_, PyAny>) -> PyResult<TlsVersion> {
    value.extract::<String>()?.parse().or_raise(value.py())
}

/// Sets each keyword's option: those that servers and clients share, and the ones listed.
macro_rules! set_options {
    ($options:ident, $keywords:ident, $($name:ident: $convert:expr),*) => {
        for (name, value) in $keywords.iter().flat_map(|it| it.iter()) {
            let py = value.py();
            let mut set = |name: &str| {
                match name {
                    $(stringify!($name) => $options.$name = $convert(&value)?,)*
                    "alpn" => $options.alpn = value.extract()?,
                    "min_version" => $options.min_version = version(&value)?,
                    "max_version" => $options.max_version = version(&value)?,
                    "resumption" => $options.resumption = value.extract()?,
                    "handshake_timeout" => $options.handshake_timeout = seconds(py, name, value.extract()?)?,
                    _ => {
                        let own = concat!($(stringify!($name), ", "),*);
                        let shared = "alpn, min_version, max_version, resumption, handshake_timeout";
                        let text = format!("there is no option {name}; the options are {own}{shared}");
                        return Err(invalid(py, text));
                    }
                }
                Ok(())
            };
            set(&name.extract::<String>()?).map_err(|error| match error {
                error if !error.is_instance_of::<PyTypeError>(py) => error,
                error => PyTypeError::new_err(format!("option {name}: {}", error.value(py))),
            })?;
        }
    };
}

pub fn set_server_options(
    options: &mut TlsServerOptions,
    keywords: Option<Bound<'_, PyDict>>,
) -> PyResult<()> {
    set_options!(options, keywords, client_ca: optional_pem, allow_anonymous: plain);
    Ok(())
}

pub fn set_client_options(
    options: &mut TlsClientOptions,
    keywords: Option<Bound<'_, PyDict>>,
) -> PyResult<()> {
    set_options!(options, keywords, ca: optional_pem, verify: plain, server_name: plain);
    Ok(())
}
