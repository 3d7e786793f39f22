//! `serve`, on loopback: its routes and guards. `tests/browser` has its page.

use crate::harness::Folder;
use crate::workbench::{build_notes, listed};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

pub struct Server {
    process: Child,
    address: String,
    token: String,
    log: Option<std::thread::JoinHandle<String>>,
}

impl Server {
    pub fn start(folder: &Folder) -> Self {
        Self::start_with(folder, "")
    }

    fn start_with(folder: &Folder, flags: &str) -> Self {
        let mut command =
            folder.command(&format!("serve --store s --listen 127.0.0.1:0 --log-json --workers 1 {flags}"));
        command.env_remove("INFOREG_TOKEN").env("TMPDIR", folder.path(""));
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let first = log.next().unwrap().unwrap();
        let log = Some(std::thread::spawn(move || log.map_while(Result::ok).collect()));
        let event: Value = serde_json::from_str(&first).expect(&first);
        let (url, token_file) = (event["url"].as_str().unwrap(), event["token_file"].as_str().unwrap());
        let token = std::fs::read_to_string(token_file).unwrap();
        assert!(!first.contains(&token), "{first}");
        assert_eq!(std::fs::metadata(token_file).unwrap().permissions().mode() & 0o777, 0o600);
        let address = url.trim_start_matches("http://").trim_end_matches('/').into();
        Self { process, address, token, log }
    }

    /// Returns all that it logged.
    pub fn stop(&mut self) -> String {
        self.process.kill().unwrap();
        self.log.take().unwrap().join().unwrap()
    }

    /// The status, and the whole answer.
    pub fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let message = format!("{request} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n{body}");
        stream.write_all(message.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer)
    }

    pub fn headers(&self) -> String {
        format!("Host: {}\r\nAuthorization: Bearer {}", self.address, self.token)
    }

    #[track_caller]
    pub fn ask(&self, status: u16, request: &str, body: &str) -> Value {
        let (got, answer) = self.send(request, &format!("{}\r\nContent-Length: {}", self.headers(), body.len()), body);
        assert_eq!(got, status, "{answer}");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    fn wait_for(&self, holds: impl Fn(&Value) -> bool) {
        let start = Instant::now();
        loop {
            let status = self.ask(200, "GET /api/status", "");
            if holds(&status) {
                return;
            }
            assert!(start.elapsed() < Duration::from_secs(90), "{status}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn requests_are_guarded_and_idle_clients_hold_up_no_one() {
    let folder = Folder::new();
    build_notes(&folder, 6);
    let mut server = Server::start(&folder);
    let own = server.headers();
    let address = &server.address;
    let cases = [
        (200, "GET /healthz", format!("Host: {address}")),
        (401, "GET /metrics", format!("Host: {address}")),
        (401, "GET /api/status", format!("{own}0")),
        (403, "GET /api/status", own.replace(address, "other.test")),
        (403, "GET /api/status", format!("{own}\r\nOrigin: http://other.test")),
        (403, "GET /api/status", format!("{own}\r\nOrigin: null")),
        (200, "GET /api/status", format!("{own}\r\nOrigin: http://{address}")),
        (413, "POST /api/labels", format!("{own}\r\nContent-Length: 9000000")),
        (400, "GET /api/points", own.clone()),
        (404, "GET /api/points?id=absent", own.clone()),
        (400, "GET /api/search?q=note&n=0", own.clone()),
    ];
    let idle: Vec<TcpStream> = (0..270).map(|_| TcpStream::connect(address).unwrap()).collect();
    for (status, request, headers) in cases {
        let (got, answer) = server.send(request, &headers, "");
        assert!(got == status && answer.contains("default-src 'none'"), "{request} {headers}: {answer}");
    }
    drop(idle);
    for body in ["{", r#"[{"id": "tea0"}]"#, r#"[{"id": "tea0", "label": ""}]"#, r#"[{"id": [], "label": "a"}]"#] {
        server.ask(400, "POST /api/labels", body);
    }
    server.ask(409, "POST /api/predict", "[]");
    let (_, metrics) = server.send("GET /metrics", &own, "");
    assert!(metrics.contains(r#"inforeg_requests_total{route="/api/status",status="403"} 3"#), "{metrics}");

    // SAFETY: the process is this test's child, and has not been waited for.
    unsafe { libc::kill(server.process.id() as i32, libc::SIGTERM) };
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn labels_are_solved_for_and_survive_a_kill() {
    let folder = Folder::new();
    build_notes(&folder, 30);
    let server = Server::start(&folder);
    let labels = json!([{ "id": "tea0", "label": "drink" }, { "id": "bike1", "label": "ride" }]);
    assert_eq!(server.ask(202, "POST /api/labels", &labels.to_string())["accepted"], 2);
    server.wait_for(|status| status["given"] == 2 && status["solving"] == false);
    assert_eq!(server.ask(200, "GET /api/points?id=tea3", "")["label"], "drink");
    let document = json!([{ "id": 7, "text": "bikea bikeb bikec biked bikee bikef bikeg bikeh" }]);
    let predicted = server.ask(200, "POST /api/predict", &document.to_string());
    assert!(predicted[0]["id"] == "7" && predicted[0]["label"] == "ride", "{predicted}");

    let long = "x".repeat(70_000);
    for (id, label) in [("tea1", "a;b"), ("tea1", "Drink"), ("tea1", &long), (" tea1", "ride"), ("absent", "new")] {
        server.ask(400, "POST /api/labels", &json!([{ "id": id, "label": label }]).to_string());
    }
    server.ask(400, "POST /api/labels", r#"[{"id": "tea1", "label": "drink"}, {"id": "tea1", "label": "ride"}]"#);
    let absent = server.ask(202, "POST /api/labels", r#"[{"id": "absent", "label": "ride"}]"#);
    assert_eq!(absent["absent"], json!(["absent"]));
    server.ask(202, "POST /api/labels", r#"[{"id": "absent", "label": null}]"#);

    folder.run("labels rename --store s drink tea");
    assert_eq!(server.ask(200, "GET /api/points?id=tea3", "")["label"], "tea");

    // While another writer holds the store, labels can only wait.
    let lock = std::fs::File::open(folder.path("s/inforeg.lock")).unwrap();
    lock.lock().unwrap();
    server.ask(202, "POST /api/labels", r#"[{"id": "rose2", "label": "tea"}, {"id": "tea3", "label": "tea"}]"#);
    server.ask(202, "POST /api/labels", r#"[{"id": "rose2", "label": "plant"}, {"id": "tea0", "label": null}]"#);
    server.wait_for(|status| status["problem"].as_str().is_some_and(|problem| problem.contains("locked")));
    drop(server);
    lock.unlock().unwrap();
    assert_eq!(listed(&folder), "bike1=ride rose2=plant tea3=tea");
    std::fs::create_dir(folder.path("in")).unwrap();
    for (copy, command) in [("a", "update"), ("b", "solve"), ("c", "watch in --once")] {
        folder.copy_in(&folder.path("s"), copy);
        folder.run(&format!("{command} --store {copy}"));
        assert_eq!(folder.results(&format!("export --store {copy}"))["rose5"].label, "plant", "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn large_requests_keep_the_budget() {
    let folder = Folder::new();
    build_notes(&folder, 30);
    folder.write("l.tsv", "id\tlabel\ntea0\tdrink\nbike1\tride\n");
    folder.run("solve --store s --labels l.tsv");
    let server = Server::start_with(&folder, "--memory 48M");
    let peak_megabytes = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
    };
    let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
    let tiny = r#"{"text":"teaa"}"#;
    let one = server.ask(200, "POST /api/predict", &list(tiny, 1));
    let at_rest = peak_megabytes();

    let many = server.ask(200, "POST /api/predict", &list(tiny, 100_000));
    assert!(many.as_array().unwrap().len() == 100_000 && many[99_999] == one[0]);
    let padded = format!("[{tiny}{}]", " ".repeat(8_000_000));
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(server.ask(200, "POST /api/predict", &padded), one));
        }
    });
    let refusal = server.ask(400, "POST /api/labels", &list(r#"{"id":1,"label":1}"#, 400_000));
    assert!(refusal["error"].as_str().unwrap().contains("--memory 48M is too small for so many labels"), "{refusal}");
    server.ask(400, "POST /api/labels", &format!(r#"[{{"id":{},"label":1}}]"#, list("0", 1_000_000)));
    // The program itself has the first 16 MB of a budget.
    assert!(peak_megabytes() - at_rest <= 48 - 16, "{} MB after {at_rest}", peak_megabytes());
}
