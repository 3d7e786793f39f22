//! Tests with real processes. The test binary runs itself, with [`endless_run`] as its program.

use super::*;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

const AS_PROGRAM: &str = "INFOREG_TEST_AS_PROGRAM";

#[test]
#[ignore = "the program that the other tests here start"]
fn endless_run() {
    if std::env::var_os(AS_PROGRAM).is_none() {
        return;
    }
    // SAFETY: `interrupt` only stores to an atomic.
    unsafe { signal_hook::low_level::register(libc::SIGTERM, interrupt) }.unwrap();
    let options = ClusterOptions { processes: Some(3), workers: Some(1), ..ClusterOptions::default() };
    let outcome = Cluster::join(&options, options.topology().unwrap()).unwrap().run::<()>(|team| {
        let ids = team.all_gather(&std::process::id())?;
        println!("\nprocesses {} {} {} {}", ids[0], ids[1], ids[2], team.node_name(2));
        loop {
            team.barrier()?;
            std::thread::sleep(Duration::from_millis(5));
        }
    });
    if !is_child() {
        eprintln!("{}", outcome.unwrap_err());
    }
}

/// Signals one process of a run. Returns all that the run then says, and the last process's name.
fn signal_a_run(process: usize, signal: &str) -> (String, String) {
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "runtime::cluster::process_tests::endless_run", "--ignored", "--nocapture"])
        .env(AS_PROGRAM, "1")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| line.starts_with("processes ")).unwrap();
    let words: Vec<_> = line.split(' ').skip(1).collect();
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", words[process])]).status().unwrap();
    (last_words(&mut parent), words[3].to_owned())
}

/// All descendants share the standard error, so it closes only when every one of them has ended.
fn last_words(parent: &mut Child) -> String {
    let mut said = String::new();
    parent.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    parent.wait().unwrap();
    said
}

#[test]
fn a_killed_child_is_named() {
    let (said, name) = signal_a_run(2, "KILL");
    assert!(said.starts_with(&format!("lost the peer {name}: ")) && said.lines().count() == 1, "{said}");
}

#[test]
fn no_child_outlives_a_killed_parent() {
    assert_eq!(signal_a_run(0, "KILL").0, "");
}

#[test]
fn an_interrupt_ends_all_processes() {
    assert_eq!(signal_a_run(1, "TERM").0, "interrupted\n");
}

/// Starts the launcher with an `ssh` that runs its command here, and a shell script in place of the program.
fn launch(folder: &Path, program: &str) -> Child {
    for (name, text) in [("ssh", "echo \"$@\" >> calls; shift 4; exec sh -c \"$1\""), ("inforeg", program)] {
        fs::write(folder.join(name), format!("#!/bin/sh\n{text}\n")).unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::write(folder.join("hosts"), "# nodes\n127.0.0.1:1\n[::1]:2\n").unwrap();
    Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/launch-cluster"))
        .args(["hosts", "run", "it's $HOME", "--store", "store{process}"])
        .current_dir(folder)
        .env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()))
        .env(SECRET, "open sesame, open sesame")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

#[test]
fn the_launcher_passes_on_arguments_and_status_and_hides_the_secret() {
    let folder = tempfile::tempdir().unwrap();
    let program = "{ cat \"$3\"; echo \"$INFOREG_SECRET|$1|$6|$8\"; } > seen$5; exit $(($5 * 2))";
    let status = launch(folder.path(), program).wait().unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(read("seen1"), "127.0.0.1:1\n[::1]:2\nopen sesame, open sesame|run|it's $HOME|store1\n");
    // Each login shell has its own rules for these, and tcsh takes neither inside quotes.
    assert!(read("calls").lines().count() == 2 && !read("calls").contains('!'));
    assert!(read("seen0").ends_with("store0\n") && !read("calls").contains("sesame"));
    assert_eq!(status.code(), Some(2));
}

#[test]
fn the_nodes_end_with_a_killed_launcher() {
    let folder = tempfile::tempdir().unwrap();
    let mut launcher = launch(folder.path(), "echo started; exec sleep 60");
    assert_eq!(BufReader::new(launcher.stdout.take().unwrap()).lines().take(2).count(), 2);
    let start = Instant::now();
    launcher.kill().unwrap();
    last_words(&mut launcher);
    assert!(start.elapsed() < Duration::from_secs(30));
}
