//! Lists of networks in CIDR form.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net};

use crate::options::{Field, Value, invalid};
use crate::{Address, Error, Result};

/// The bits that an IPv4-mapped IPv6 address has in front of the IPv4 one.
const MAPPED_PREFIX: u8 = 96;

/// A set of networks, parsed from text such as `10.0.0.0/8, 192.0.2.7, 2001:db8::/32`. Commas or white
/// space part them, and the word `unix` stands for every peer of a Unix socket.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Networks {
    /// In order, and none overlaps another.
    sorted: Arc<[IpNet]>,
    has_unix: bool,
}

impl Networks {
    /// Whether `address` is in one of them. An IPv4-mapped address counts as IPv4.
    pub fn contains(&self, address: &Address) -> bool {
        match address {
            Address::Ip(address) => {
                let ip = address.ip().to_canonical();
                let after = self.sorted.partition_point(|network| network.network() <= ip);
                self.sorted[..after].last().is_some_and(|network| network.contains(&ip))
            }
            Address::Unix(_) => self.has_unix,
            Address::Name(..) => false,
        }
    }

    fn words(&self) -> Vec<String> {
        self.sorted.iter().map(IpNet::to_string).chain(self.has_unix.then(|| "unix".into())).collect()
    }
}

fn parse_network(word: &str) -> Result<IpNet> {
    let (address, prefix) = word.split_once('/').map_or((word, None), |(front, back)| (front, Some(back)));
    let network = address.parse::<IpAddr>().ok().and_then(|address| match prefix {
        Some(prefix) => IpNet::new(address, prefix.parse().ok()?).ok(),
        None => Some(address.into()),
    });
    let network = network.ok_or_else(|| {
        invalid(format!("{word:?} is not an IP address, a network such as 10.0.0.0/8, or the word unix"))
    })?;
    Ok(match (network.addr().to_canonical(), network) {
        (IpAddr::V4(address), IpNet::V6(mapped)) if mapped.prefix_len() >= MAPPED_PREFIX => {
            Ipv4Net::new_assert(address, mapped.prefix_len() - MAPPED_PREFIX).trunc().into()
        }
        _ => network.trunc(),
    })
}

impl FromStr for Networks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = text.split(|it: char| it == ',' || it.is_whitespace()).filter(|word| !word.is_empty());
        let mut sorted: Vec<_> =
            words.clone().filter(|word| *word != "unix").map(parse_network).collect::<Result<_>>()?;
        sorted.sort_unstable_by_key(|network| (network.network(), network.prefix_len()));
        sorted.dedup_by(|later, earlier| earlier.contains(&*later));
        Ok(Self { sorted: sorted.into(), has_unix: words.clone().any(|word| word == "unix") })
    }
}

impl fmt::Display for Networks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().join(", "))
    }
}

fn parse_value(value: &Value) -> Option<Result<Networks>> {
    match value {
        Value::Text(text) => Some(text.parse()),
        Value::List(items) => Some(items.join(",").parse()),
        _ => None,
    }
}

impl Field for Networks {
    type Bound = ();
    const EXPECTED: &'static str = "a list of networks";

    fn from_value(value: &Value) -> Option<Self> {
        parse_value(value)?.ok()
    }
    fn to_value(&self) -> Value {
        Value::List(self.words())
    }
    fn fault_in(value: &Value) -> Option<Error> {
        parse_value(value)?.err()
    }
}
