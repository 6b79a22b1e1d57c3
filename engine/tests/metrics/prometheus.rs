//! The text format, judged by Prometheus itself.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use ferrule::*;
use serde_json::Value;

use crate::get;
use crate::support::*;

const ODD_NAME: &str = "a\"b\\c\nferrule_fake 1 é";

/// An engine in which every metric has a series.
fn busy_server() -> (Server, std::net::TcpStream) {
    let server = Server::with(loops(2), Default::default(), line_echo);
    server.engine.worker_pool(WorkerPoolOptions { workers: 1, ..Default::default() }).unwrap();
    server.engine.set_quota("\x1b[31m\r\0", Default::default()).unwrap();
    server.engine.set_quota(ODD_NAME, Default::default()).unwrap();
    let (mut peer, channel) = server.connect();
    channel.join_quota(ODD_NAME).unwrap();
    assert_echoes(&mut peer);
    (server, peer)
}

#[test]
fn promtool_accepts_the_text() {
    let (server, _peer) = busy_server();
    let snapshot = server.engine.snapshot().unwrap();
    assert!(snapshot.metrics().iter().all(|it| !it.series.is_empty()));
    let text = snapshot.to_prometheus();
    assert!(!text.contains(|it: char| it.is_control() && it != '\n'));

    let Some(mut promtool) = installed("promtool", "prometheus").map(Command::new) else { return };
    let mut promtool = promtool.args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
}

#[test]
fn a_real_prometheus_scrapes_the_endpoint() {
    let Some(mut command) = installed("prometheus", "prometheus").map(Command::new) else { return };
    let (server, _peer) = busy_server();
    let (admin, home) = (server.engine.serve_admin(0).unwrap(), tempfile::tempdir().unwrap());
    let job = format!("job_name: ferrule, static_configs: [{{targets: ['{}']}}]", admin.address());
    let config = format!("global: {{scrape_interval: 1s}}\nscrape_configs: [{{{job}}}]\n");
    std::fs::write(home.path().join("prometheus.yml"), config).unwrap();
    command.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let mut prometheus = command.current_dir(home.path()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(prometheus.stderr.take().unwrap()).lines().map(Result::unwrap);
    let _ends = OnDrop(move || drop((prometheus.kill(), prometheus.wait())));
    let line = log.find(|line| line.contains("Listening on")).expect("Prometheus has not started");
    let address: Address =
        line.split(' ').find_map(|it| it.strip_prefix("address=")).unwrap().parse().unwrap();

    let query = |expression: &str| {
        let (_, answer) = get(&address, &format!("/api/v1/query?query={expression}"));
        serde_json::from_str::<Value>(&answer).unwrap_or_default()["data"]["result"][0].clone()
    };
    eventually("it had scraped", || {
        std::thread::sleep(ms(100));
        query("up")["value"][1] == "1"
    });
    assert_eq!(query("sum(ferrule_channels_open)")["value"][1], "1");
    assert_eq!(query("histogram_quantile(1,ferrule_frame_size_bytes_bucket)")["value"][1], "16");
    assert_eq!(query("topk(1,ferrule_quota_connections)")["metric"]["quota"], ODD_NAME);
    assert_eq!(query("ferrule_fake"), Value::Null);
}
