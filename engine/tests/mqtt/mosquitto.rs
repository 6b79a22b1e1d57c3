//! Mosquitto as the broker, and its clients as peers of both the client and the codec.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use ferrule::protocol::mqtt::*;
use ferrule::*;

use crate::codec::device_server;
use crate::peers::*;
use crate::support::*;

fn program(name: &str) -> Option<PathBuf> {
    installed(name, "mosquitto and mosquitto-clients")
}

/// `mosquitto_pub` or `mosquitto_sub`.
fn run(name: &str, port: u16, mqtt5: bool, arguments: &str) -> Output {
    let mut command = Command::new(program(name).unwrap());
    command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-V", if mqtt5 { "5" } else { "311" }]);
    command.args(arguments.split(' ')).output().unwrap()
}

struct Broker {
    engine: Engine,
    directory: tempfile::TempDir,
    port: u16,
    /// Keeps the port from everyone else while the broker is down.
    _reserved: socket2::Socket,
    child: Option<Child>,
}

impl Broker {
    /// One that has not started yet.
    fn new(settings: &str) -> Option<Self> {
        program("mosquitto").and(program("mosquitto_pub"))?;
        let (directory, (reserved, address)) = (tempfile::tempdir().unwrap(), refusing_port());
        reserved.set_reuse_address(true).unwrap();
        let (port, settings) = (address.port(), settings.replace("HERE", directory.path().to_str().unwrap()));
        // Started by root, it would otherwise become a user who cannot read the files.
        let text = format!("user root\nlistener {port} 127.0.0.1\n{settings}\n");
        std::fs::write(directory.path().join("conf"), text).unwrap();
        Some(Self {
            engine: Engine::start(loops(1)).unwrap(),
            directory,
            port,
            _reserved: reserved,
            child: None,
        })
    }

    fn open() -> Option<Self> {
        Self::new("allow_anonymous true").map(Self::started)
    }

    fn started(mut self) -> Self {
        self.stop();
        let mut command = Command::new(program("mosquitto").unwrap());
        command.arg("-c").arg(self.directory.path().join("conf")).stderr(Stdio::null());
        self.child = Some(command.spawn().unwrap());
        eventually("Mosquitto listened", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        self
    }

    fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }

    fn builder(&self, options: ClientOptions) -> ClientBuilder {
        eager(&format!("mqtt://127.0.0.1:{}", self.port), options)
    }

    fn client(&self, options: ClientOptions) -> Client {
        self.builder(options).start(self.engine.next_loop()).unwrap()
    }

    fn subscriber(&self, options: ClientOptions, filter: &str) -> Client {
        let client = self.client(options);
        client.subscribe(Subscription::new(filter, QOS[2])).unwrap().wait(PATIENCE).unwrap();
        client
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.stop();
    }
}

fn versions() -> [ClientOptions; 2] {
    [true, false].map(|mqtt5| ClientOptions { mqtt5, ..Default::default() })
}

#[test]
fn a_burst_and_a_close_at_once_lose_nothing_at_any_qos() {
    let Some(broker) = Broker::open() else { return };
    for (options, qos) in versions().iter().flat_map(|it| QOS.map(|qos| (it.clone(), qos))) {
        let (subscriber, publisher) = (broker.subscriber(options.clone(), "burst/+"), broker.client(options));
        let payload = |index: usize| vec![index as u8; if index % 50 == 9 { 300 * KIB } else { index }];
        for index in 0..100 {
            publisher
                .publish_untracked(&Publish::new(&format!("burst/{index}"), &payload(index), qos))
                .unwrap();
        }
        publisher.close(PATIENCE).unwrap().wait(PATIENCE).unwrap();
        for index in 0..100 {
            let received = subscriber.receive(PATIENCE).unwrap();
            let Publish { topic, payload: got, qos: level, .. } = received.message();
            assert!(
                topic == format!("burst/{index}") && got == payload(index) && level == qos,
                "{topic} for {index}"
            );
        }
        subscriber.close(PATIENCE).unwrap().wait(PATIENCE).unwrap();
    }
}

#[test]
fn mosquittos_clients_get_ours_and_we_get_theirs() {
    let Some(broker) = Broker::open() else { return };
    let client = broker.subscriber(Default::default(), "theirs/#");
    let mut list = Vec::new();
    PropertyId::USER_PROPERTY.append(&mut list, PropertyValue::Pair("unit", "kWh")).unwrap();
    let ours = Publish {
        retain: true,
        properties: Properties::new(&list).unwrap(),
        ..Publish::new("ours", b"7", QOS[2])
    };
    client.publish(&ours).unwrap().wait(PATIENCE).unwrap();
    assert_eq!(
        run("mosquitto_sub", broker.port, true, "-t ours -C 1 -W 60 -F %t,%p,%r,%P").stdout,
        b"ours,7,1,unit:kWh\n"
    );

    run("mosquitto_pub", broker.port, true, "-t theirs/a -q 2 -m 8 -D publish user-property unit kWh");
    let received = client.receive(PATIENCE).unwrap();
    assert_eq!((received.message().payload, received.message().properties), (&b"8"[..], ours.properties));
}

#[test]
fn the_will_is_published_after_an_abort_and_not_after_a_close() {
    let Some(broker) = Broker::open() else { return };
    let watcher = broker.subscriber(Default::default(), "wills/+");
    for options in versions() {
        let [closing, aborting] = ["wills/closed", "wills/aborted"].map(|topic| {
            let builder = broker.builder(options.clone()).will(&Publish::new(topic, b"", QOS[1]));
            builder
                .start(broker.engine.next_loop())
                .inspect(|it| it.ready().unwrap().wait(PATIENCE).unwrap())
                .unwrap()
        });
        closing.close(PATIENCE).unwrap().wait(PATIENCE).unwrap();
        aborting.abort().unwrap();
        assert_eq!(next_topic(&watcher), "wills/aborted");
    }
}

#[test]
fn a_persistent_session_keeps_what_was_missed_or_not_acknowledged() {
    let Some(broker) = Broker::open() else { return };
    for mqtt5 in [true, false] {
        let options = ClientOptions { mqtt5, client_id: Some(format!("kept{mqtt5}")), ..by_hand() };
        let (first, publisher) =
            (broker.subscriber(options.clone(), "bills/+"), broker.client(Default::default()));
        let _ = ["bills/paid", "bills/open"].map(|topic| publish(&first, topic, 1));
        first.ack(first.receive(PATIENCE).unwrap().receipt()).unwrap();
        assert_eq!(next_topic(&first), "bills/open");
        first.close(PATIENCE).unwrap().wait(PATIENCE).unwrap();
        publish(&publisher, "bills/missed", 1).wait(PATIENCE).unwrap();
        let second = broker.client(options);
        assert_eq!([next_topic(&second), next_topic(&second)], ["bills/open", "bills/missed"]);
        second.abort().unwrap();
    }
}

#[test]
fn a_broker_may_start_late_and_come_back_empty() {
    let Some(broker) = Broker::new("allow_anonymous true") else { return };
    let log = Log::default();
    let noted = log.clone();
    let builder = broker.builder(persistent()).on_state(move |_, state| noted.push(state.name()));
    let client = builder.start(broker.engine.next_loop()).unwrap();
    client.subscribe(Subscription::new("#", QOS[0])).unwrap();
    let early = publish(&client, "early", 1);
    eventually("it had tried twice", || log.count("down") >= 2);
    let mut broker = broker.started();
    early.wait(PATIENCE).unwrap();
    assert_eq!(next_topic(&client), "early");
    broker.stop();
    publish(&client, "meanwhile", 1);
    let _broker = broker.started();
    assert_eq!(next_topic(&client), "meanwhile");
}

#[test]
fn a_publish_past_the_brokers_size_limit_holds_up_no_other() {
    let Some(broker) = Broker::new("allow_anonymous true\nmax_packet_size 1000").map(Broker::started) else {
        return;
    };
    for (level, qos) in QOS.into_iter().enumerate().skip(1) {
        let client = broker.client(ClientOptions { mqtt5: false, ..persistent() });
        let large = client.publish(&Publish::new("large", &[0; 2000], qos)).unwrap();
        publish(&client, "small", level).wait(PATIENCE).unwrap();
        assert_fails(large.wait(PATIENCE), ErrorKind::Protocol, &["ended the connection"]);
        client.close(PATIENCE).unwrap().wait(PATIENCE).unwrap();
    }
}

#[test]
fn a_publish_that_an_earlier_process_left_unreleased_swallows_no_new_one() {
    let Some(broker) = Broker::open() else { return };
    let subscriber = broker.subscriber(Default::default(), "+");
    let kept = numbers(&[(PropertyId::SESSION_EXPIRY, 3600)]);
    let connect =
        Connect { client_id: "kept", properties: Properties::new(&kept).unwrap(), ..Default::default() };
    let mut earlier = Peer(patient(TcpStream::connect(("127.0.0.1", broker.port)).unwrap()));
    earlier.send(&[bytes(Packet::Connect(connect)), message("same", 2, 40001)].concat());
    earlier.expect(&["CONNACK", "PUBREC 40001"]);
    drop(earlier);
    let client = broker.client(persistent());
    ["same", "last"].iter().for_each(|topic| publish(&client, topic, 2).wait(PATIENCE).unwrap());
    assert_eq!([(); 3].map(|()| next_topic(&subscriber)), ["same", "same", "last"]);
}

#[test]
fn refusals_are_reported() {
    let Some(broker) = Broker::new("password_file HERE/passwords\nacl_file HERE/rules") else { return };
    let here: &Path = broker.directory.path();
    std::fs::write(here.join("rules"), "user meter\ntopic readwrite mine\n").unwrap();
    let mut command = Command::new(program("mosquitto_passwd").unwrap());
    assert!(
        command
            .args(["-c", "-b", "passwords", "meter", "right"])
            .current_dir(here)
            .status()
            .unwrap()
            .success()
    );
    let broker = broker.started();
    let log_in = |options, password| {
        broker.builder(options).username("meter").password(password).start(broker.engine.next_loop()).unwrap()
    };
    for options in versions() {
        let client = log_in(options, "wrong");
        assert_fails(
            client.ready().unwrap().wait(PATIENCE),
            ErrorKind::Protocol,
            &["refused", "not authorized"],
        );
        client.abort().unwrap();
    }
    let client = log_in(Default::default(), "right");
    for qos in 1..=2 {
        assert_fails(
            publish(&client, "theirs", qos).wait(PATIENCE),
            ErrorKind::Protocol,
            &["not authorized"],
        );
        publish(&client, "mine", qos).wait(PATIENCE).unwrap();
    }
}

#[test]
#[cfg(feature = "tls")]
fn mqtts_verifies_the_broker() {
    use ferrule::protocol::tls::{TlsClient, TlsClientOptions};
    let data = tls_file("");
    let files = format!("certfile {0}/server.pem\nkeyfile {0}/server-key.pem", data.display());
    let Some(broker) = Broker::new(&format!("allow_anonymous true\n{files}")).map(Broker::started) else {
        return;
    };
    let trusting = |ca: &str| {
        let tls = TlsClient::new(TlsClientOptions { ca: Some(data.join(ca).into()), ..Default::default() })
            .unwrap();
        let builder = eager(&format!("mqtts://127.0.0.1:{}", broker.port), Default::default());
        builder.tls(tls).unwrap().start(broker.engine.next_loop()).unwrap()
    };
    let (client, doubting) = (trusting("ca.pem"), trusting("client.pem"));
    assert_eq!(kind(doubting.ready().unwrap().wait(PATIENCE)), ErrorKind::Tls);
    doubting.abort().unwrap();
    client.subscribe(Subscription::new("t", QOS[2])).unwrap();
    for qos in 0..=2 {
        publish(&client, "t", qos).wait(PATIENCE).unwrap();
        assert_eq!(next_topic(&client), "t");
    }
    client.close(PATIENCE).unwrap().wait(PATIENCE).unwrap();
}

#[test]
fn a_server_on_the_codec_takes_mosquittos_clients() {
    let Some(_) = program("mosquitto_pub") else { return };
    let log = Log::default();
    let server = Server::start(device_server(&log));
    let port = server.listener.address().port().unwrap();
    for mqtt5 in [true, false] {
        for (qos, wanted) in [&["t 0"][..], &["t 1"], &["t 1", "PUBREL 1"]].iter().enumerate() {
            assert!(
                run("mosquitto_pub", port, mqtt5, &format!("-t t -m x -q {qos} --will-topic w"))
                    .status
                    .success()
            );
            log.wait_for("DISCONNECT");
            assert_eq!(log.take(), [&["CONNECT"], *wanted, &["DISCONNECT"]].concat());
        }
        assert_eq!(run("mosquitto_sub", port, mqtt5, "-t news -C 1 -W 60").stdout, b"welcome\n");
        log.wait_for("DISCONNECT");
        let refused = run("mosquitto_pub", port, mqtt5, "-t t -m x -u u -P wrong");
        assert!(
            String::from_utf8_lossy(&refused.stderr).to_lowercase().contains("bad user name or password")
        );
        assert_eq!(log.take(), ["CONNECT", "SUBSCRIBE news", "DISCONNECT", "CONNECT"]);
    }
}
