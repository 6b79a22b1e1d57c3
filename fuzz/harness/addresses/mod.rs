//! Addresses, networks, URLs, topics and PROXY headers. Nothing that a case names is ever connected to.

mod proxy;

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use ferrule::protocol::{mqtt, redis, websocket};
use ferrule::*;

use super::{Input, find};

pub fn run(mut input: Input<'_>) {
    let kind = input.below(5);
    if kind == 4 {
        return proxy::run(input);
    }
    let [first, second] = [input.field(), input.field()].map(String::from_utf8_lossy);
    [check_address, check_networks, check_url, check_topic][kind](&first, &second);
}

fn check_address(text: &str, _: &str) {
    let parsed = text.parse::<Address>();
    if let Ok(address) = &parsed {
        assert_eq!(address.to_string().parse::<Address>().ok().as_ref(), Some(address));
    }
    if let Ok(address) = text.parse::<SocketAddr>() {
        assert!(parsed.unwrap() == Address::Ip(address) || text.contains('%'));
    }
}

fn check_networks(text: &str, probe: &str) {
    let Ok(networks) = text.parse::<Networks>() else { return };
    assert_eq!(networks.to_string().parse::<Networks>().unwrap(), networks);
    let wide = |ip: IpAddr| match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
        IpAddr::V6(ip) => ip.to_bits(),
    };
    // As an IPv6 address, and the number of bits at its end that are free.
    let listed: Vec<(u128, u32)> = text
        .split(|it: char| it == ',' || it.is_whitespace())
        .filter_map(|word| {
            let mut parts = word.split('/');
            let ip: IpAddr = parts.next()?.parse().ok()?;
            let bits = if ip.is_ipv4() { 32 } else { 128 };
            Some((wide(ip), parts.next().map_or(0, |prefix| bits - prefix.parse::<u32>().unwrap())))
        })
        .collect();
    let flipped = |ip: u128, bit: u32| ip ^ 1u128.unbounded_shl(bit);
    let borders =
        listed.iter().take(8).flat_map(|&(ip, free)| [flipped(ip, free), flipped(ip, free.wrapping_sub(1))]);
    for probe in borders.chain(probe.parse().map(wide)) {
        let ip = Ipv6Addr::from_bits(probe).to_canonical();
        // A network of IPv6 that is wider than all of IPv4 has none of that.
        let has_it = |&(network, free): &(u128, u32)| {
            (network ^ probe).unbounded_shr(free) == 0 && (ip.is_ipv6() || free <= 32)
        };
        assert_eq!(networks.contains(&Address::Ip((ip, 1).into())), listed.iter().any(has_it), "{ip}");
    }
}

/// No error quotes a URL, and no URL can add a line to a WebSocket's request.
fn check_url(before: &str, after: &str) {
    const SECRET: &str = "hunter2";
    let url = format!("{before}{SECRET}{after}");
    let client = websocket::Client::new(&url, Default::default());
    let errors = [
        client.as_ref().err().cloned(),
        mqtt::Client::builder(&url).err(),
        redis::Bridge::builder(&url).err(),
    ];
    assert!(
        errors
            .iter()
            .flatten()
            .all(|it| it.kind() == ErrorKind::InvalidArgument && !it.message().contains(SECRET))
    );

    let Some(client) = client.ok().filter(|_| !url.trim().to_lowercase().starts_with("wss")) else { return };
    let address = client.address();
    let sent = TestChannel::new(|pipeline| pipeline.add(client).map(drop)).unwrap().take_sent();
    let mut headers = [httparse::EMPTY_HEADER; 7];
    let mut request = httparse::Request::new(&mut headers);
    assert_eq!(request.parse(&sent).unwrap().unwrap(), sent.len());
    assert!(request.path.unwrap().starts_with('/') && request.headers[0].name == "Host");
    let host = String::from_utf8_lossy(request.headers[0].value);
    assert!(find(url.as_bytes(), host.as_bytes()).is_some());
    assert!(
        [host.to_string(), format!("{host}:80")].iter().any(|it| it.parse().ok().as_ref() == Some(&address))
    );
}

fn check_topic(filter: &str, topic: &str) {
    fn model(filter: &[&str], topic: &[&str]) -> bool {
        match (filter, topic) {
            (["#", ..], _) | ([], []) => true,
            ([wanted, filter @ ..], [level, topic @ ..]) => {
                ["+", level].contains(wanted) && model(filter, topic)
            }
            _ => false,
        }
    }
    let levels: Vec<_> = filter.split('/').collect();
    let levels = if let ["$share", _, _, ..] = levels[..] { &levels[2..] } else { &levels };
    let is_hidden = topic.starts_with('$') && levels[0].starts_with(['+', '#']);
    assert_eq!(
        mqtt::matches(filter, topic),
        !is_hidden && model(levels, &topic.split('/').collect::<Vec<_>>())
    );

    let level = mqtt::escape_level(topic);
    assert_eq!(mqtt::unescape_level(&level), topic);
    assert!(mqtt::matches("+", &level) && mqtt::matches(&level, &level));
    assert_eq!(mqtt::matches(&mqtt::escape_level(filter), &level), filter == topic);
    let message = mqtt::Packet::Publish(mqtt::Publish::new(&level, b"", mqtt::QoS::AtMostOnce));
    assert!(message.to_bytes(mqtt::Version::V5).is_ok());
}
