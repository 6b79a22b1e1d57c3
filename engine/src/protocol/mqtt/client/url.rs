//! `mqtt://` and `mqtts://` URLs.

use percent_encoding::percent_decode_str;

use crate::Result;
use crate::options::invalid;
use crate::protocol::url::{Endpoint, UrlForm};

const FORM: UrlForm = UrlForm { scheme: "mqtt", port: 1883, secure_port: 8883, has_target: false };

pub(super) struct Url {
    pub(super) endpoint: Endpoint,
    pub(super) username: Option<String>,
    pub(super) password: Option<Vec<u8>>,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let url = FORM.parse(url)?;
        if !matches!(url.rest, "" | "/") {
            return Err(invalid("an MQTT URL ends with its host or port"));
        }
        let login = url.login.map(|it| it.split_once(':').map_or((it, None), |it| (it.0, Some(it.1))));
        let username = login.map(|it| percent_decode_str(it.0).decode_utf8()).transpose();
        Ok(Self {
            endpoint: url.endpoint,
            username: username.map_err(|_| invalid("a URL's user name is not UTF-8"))?.map(Into::into),
            password: login.and_then(|it| it.1).map(|it| percent_decode_str(it).collect()),
        })
    }
}
