//! From a client's keyword arguments to the engine's builder.

use ferrule::handlers::LinkOptions;
use ferrule::log::{self, Level};
use ferrule::options::Options;
use ferrule::protocol::mqtt::{Client, ClientBuilder};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::client::BaseClient;
use super::message::{Draft, Message};
use super::to_bytes;
use crate::call::{call_back, callable, plain_callback};
use crate::clients::to_state;
use crate::errors::OrRaise;
use crate::held::Held;
use crate::interpreter::in_python;
use crate::options::{ConnectionOptions, from_keywords};

/// `owner` is what the callbacks get as their client.
pub fn builder(
    owner: &Bound<'_, BaseClient>,
    url: &str,
    keywords: &Bound<'_, PyDict>,
) -> PyResult<ClientBuilder> {
    let (py, keywords) = (owner.py(), keywords.copy()?);
    let pop = |name: &str| {
        keywords.call_method1("pop", (name, py.None())).map(|it| Some(it).filter(|it| !it.is_none()))
    };
    let mut builder = Client::builder(url).or_raise(py)?;
    if let Some(username) = pop("username")? {
        builder = builder.username(username.extract()?);
    }
    if let Some(password) = pop("password")? {
        builder = builder.password(to_bytes(&password)?.as_bytes());
    }
    if let Some(will) = pop("will")? {
        builder = builder.will(&Draft::of(&will)?.get()?);
    }
    if let Some(tls) = pop("tls")? {
        builder = builder.tls(tls.cast::<crate::tls::Client>()?.get().inner.clone()).or_raise(py)?;
    }
    if let Some(connection) = pop("connection")? {
        builder = builder.connection(connection.cast::<ConnectionOptions>()?.get().0.clone());
    }
    if let Some(on_message) = pop("on_message")?.map(callable).transpose()? {
        let owner = Held::from(owner.clone());
        builder = builder.on_message(move |client, message, receipt| {
            tell(&on_message, &owner, client, |py| {
                Bound::new(py, Message::new(py, client, message, receipt)).map(Bound::into_any)
            })
        });
    }
    if let Some(on_state) = pop("on_state")?.map(|it| plain_callback("on_state", it)).transpose()? {
        let owner = Held::from(owner.clone());
        builder = builder.on_state(move |client, state| {
            if let Err(error) = tell(&on_state, &owner, client, |py| to_state(py, state)) {
                log::write(Level::Error, Some(&error), format_args!("{client}: on_state failed: {error}"));
            }
        });
    }
    let of_link = PyDict::new(py);
    for name in LinkOptions::NAMES {
        pop(name)?.iter().try_for_each(|value| of_link.set_item(name, value))?;
    }
    Ok(builder.link(from_keywords(Some(&of_link))?).options(from_keywords(Some(&keywords))?))
}

#[inline]
fn tell(
    callback: &Held,
    owner: &Held<BaseClient>,
    client: &Client,
    argument: impl for<'py> FnOnce(Python<'py>) -> PyResult<Bound<'py, PyAny>>,
) -> ferrule::Result<()> {
    // The loop may get here before the constructor has returned.
    owner.get().started.get_or_init(|| client.clone());
    in_python(|py| call_back(callback.bind(py), &[owner.bind(py).clone().into_any(), argument(py)?]))
}
