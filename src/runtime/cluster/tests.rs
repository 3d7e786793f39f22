use super::*;
use crate::base::error::ErrorKind;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::thread;

const PATIENCE: Duration = Duration::from_secs(20);

fn setups(nodes: usize) -> Vec<NodeSetup> {
    let listeners: Vec<_> = (0..nodes).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    let names: Vec<_> = listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect();
    let setup = |(node, listener)| NodeSetup { node, names: names.clone(), key: Key::new(b"secret"), listener };
    listeners.into_iter().enumerate().map(setup).collect()
}

fn join(setup: NodeSetup, threads: usize, timeout: Duration, silence: Duration) -> Result<Cluster> {
    let mut cluster = Cluster::alone(threads);
    cluster.is_local = false;
    let hello = Hello::new(setup.node, setup.names.len(), threads);
    cluster.connect(setup, hello, timeout, silence)?;
    Ok(cluster)
}

fn on_setups<T: Send>(setups: Vec<NodeSetup>, node: impl Fn(NodeSetup) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let nodes: Vec<_> = setups.into_iter().map(|setup| scope.spawn(|| node(setup))).collect();
        nodes.into_iter().map(|node| node.join().unwrap()).collect()
    })
}

/// Runs a job on nodes that live in this process and talk over loopback.
fn on_nodes(nodes: usize, threads: usize, job: fn(&Team) -> Result<()>) -> Vec<Result<()>> {
    on_setups(setups(nodes), |setup| join(setup, threads, PATIENCE, SILENCE)?.run(job))
}

fn on_every_shape(job: fn(&Team) -> Result<()>) {
    on_workers(1, job).unwrap();
    on_workers(3, job).unwrap();
    for (nodes, threads) in [(2, 1), (3, 2)] {
        on_nodes(nodes, threads, job).into_iter().for_each(Result::unwrap);
    }
}

fn common_error(outcomes: Vec<Result<()>>) -> Error {
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
    outcomes[0].clone().unwrap_err()
}

#[track_caller]
fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_block_keeps_bytes_of_any_length() {
    let mut block = Block::from_slice(&[1u8, 2, 3]);
    block.extend(&[u64::from_ne_bytes([4; 8])]);
    block.extend::<f32>(&[]);
    assert_eq!(block.as_slice::<u8>(), [1, 2, 3, 4, 4, 4, 4, 4, 4, 4, 4]);
    block = Block::default();
    assert!(block.as_slice::<f64>().is_empty());
    block.extend(&[0f32; 3]);
    assert_eq!(block, Block::zeroed(12));
}

#[test]
fn blocks_of_every_size_reach_their_workers() {
    fn block(from: usize, to: usize, round: usize) -> Block {
        let lengths = [0, 1, 13, 128 << 10, 512 << 10, (512 << 10) + 1, 1 << 20, (1 << 20) + 1, 2_500_003];
        let length = lengths[(from * 2 + to + round) % lengths.len()];
        Block::from_slice(&(0..length).map(|at| (at % 251 + from * 7 + to) as u8).collect::<Vec<_>>())
    }
    on_every_shape(|team| {
        for round in 0..9 {
            let got = team.exchange((0..team.size()).map(|to| block(team.index(), to, round)).collect())?;
            assert_eq!(got, (0..team.size()).map(|from| block(from, team.index(), round)).collect::<Vec<_>>());
        }
        assert_eq!(team.bytes_sent() > 0, team.nodes() > 1);
        Ok(())
    });
}

#[test]
fn a_block_moves_between_threads_without_a_copy() {
    let job = |team: &Team| {
        let mut blocks = vec![Block::zeroed(8); 2];
        for block in &mut blocks {
            block.as_mut_slice()[0] = block.as_slice::<u8>().as_ptr() as u64;
        }
        let got = team.exchange(blocks)?;
        assert!(got.iter().all(|block| block.as_slice::<u64>()[0] == block.as_slice::<u8>().as_ptr() as u64));
        Ok(())
    };
    on_workers(2, job).unwrap();
}

#[test]
fn collectives_give_all_workers_the_same_answer() {
    on_every_shape(|team| {
        let index = team.index();
        let size = team.size();
        assert_eq!(team.all_gather(&index)?, (0..size).collect::<Vec<_>>());
        assert_eq!(team.from_root(|| Ok(index + 5))?, 5);
        assert_eq!(team.from_root::<()>(|| Err(Error::input("no"))), Err(Error::input("no")));
        assert_eq!(team.max(index as f64)?, (size - 1) as f64);
        assert!(team.max(if index == size - 1 { f64::NAN } else { 1.0 })?.is_nan());
        assert!(team.any(index == size - 1)? && !team.any(false)?);
        let term = |worker: usize, at: usize| 0.1f64.powi(worker as i32 * 3) / (at + 1) as f64;
        for length in [0, 3, 10_001] {
            let mut values: Vec<_> = (0..length).map(|at| term(index, at)).collect();
            team.sum(&mut values)?;
            assert!((0..length).all(|at| values[at] == (0..size).map(|worker| term(worker, at)).sum::<f64>()));
        }
        for round in 0..3 {
            assert_eq!(*team.per_process(|| Ok(index + round))?, team.node() * team.threads() + round);
        }
        let to_node = |node: usize| Block::from_slice(&[index, node]);
        let from_node = |node: usize| Block::from_slice(&[node * team.threads() + team.thread(), team.node()]);
        let received = team.exchange_between_nodes((0..team.nodes()).map(to_node).collect())?;
        assert_eq!(received, (0..team.nodes()).map(from_node).collect::<Vec<_>>());
        team.process_barrier()?;
        team.agree("the config", "same")
    });
}

#[test]
fn one_workers_error_ends_all_nodes_alike() {
    let error = common_error(on_nodes(3, 2, |team| match team.index() {
        3 => Err(Error::input("rows.tsv:7: short row")),
        0 => loop {
            team.check()?;
            thread::yield_now();
        },
        _ => team.barrier(),
    }));
    assert_eq!(error.kind(), ErrorKind::Input);
    assert_says(&error, "rows.tsv:7: short row");
}

#[test]
fn different_errors_at_once_become_one() {
    let outcomes = on_nodes(3, 1, |team| Err(Error::failure(format_args!("disk {} is full", team.node()))));
    assert_says(&common_error(outcomes), "is full");
}

#[test]
fn a_panic_becomes_an_error() {
    let error = common_error(on_nodes(2, 2, |team| if team.index() == 2 { panic!("oh no") } else { team.barrier() }));
    assert_says(&error, "internal error: oh no");
}

#[test]
fn a_worker_that_returns_early_lets_no_exchange_pass() {
    let job = |team: &Team| {
        if team.index() != 1 {
            team.barrier()?;
            panic!("the barrier passed");
        }
        Ok(())
    };
    assert_says(&on_workers(3, job).unwrap_err(), "out of step");
    assert_says(&common_error(on_nodes(2, 1, job)), "out of step");
}

#[test]
fn a_disagreement_shows_the_line_that_differs() {
    let error = common_error(on_nodes(2, 1, |team| team.agree("config", &format!("a = 1\nb = {}\n", team.node()))));
    for words in ["differ in config", "has b = 0, but 127.0.0.1:", "has b = 1"].iter() {
        assert_says(&error, words);
    }
}

#[test]
fn nodes_of_another_version_or_worker_count_are_refused() {
    let outcomes = on_setups(setups(3), |setup| {
        let threads = 1 + setup.node / 2;
        join(setup, threads, PATIENCE, SILENCE).map(drop)
    });
    assert_says(&common_error(outcomes), "differ in worker count");
    let outcomes = on_setups(setups(2), |setup| {
        let hello = Hello { version: format!("9.{}", setup.node), ..Hello::new(setup.node, 2, 1) };
        Cluster::alone(1).connect(setup, hello, PATIENCE, SILENCE)
    });
    assert_says(&common_error(outcomes), "has 9.1");
    let outcomes = on_setups(setups(2), |setup| {
        let mut hello = Hello::new(setup.node, 2, 1);
        if setup.node == 1 {
            hello.version = hello.version.replace(env!("INFOREG_SOURCE_DIGEST"), "0");
        }
        Cluster::alone(1).connect(setup, hello, PATIENCE, SILENCE)
    });
    assert_says(&common_error(outcomes), "(source 0); install the same build on all");
}

#[test]
fn a_node_with_another_secret_stays_out() {
    let mut setups = setups(2);
    setups[1].key = Key::new(b"terces");
    let names = setups[0].names.clone();
    let errors = on_setups(setups, |setup| join(setup, 1, Duration::from_secs(2), SILENCE).map(drop).unwrap_err());
    for (error, other) in errors.iter().zip(names.iter().rev()) {
        assert_says(error, other);
        assert_says(error, "another INFOREG_SECRET");
    }
}

#[test]
fn stray_connections_do_not_hold_up_the_start() {
    let setups = setups(2);
    let mut strays: Vec<_> = (0..6).map(|_| TcpStream::connect(&setups[0].names[0]).unwrap()).collect();
    strays[0].write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    strays[1].write_all(&[b"inforeg\x02".as_slice(), &[1; 4000]].concat()).unwrap();
    let outcomes = on_setups(setups, |setup| join(setup, 1, Duration::from_secs(4), SILENCE)?.run(Team::barrier));
    assert_eq!(outcomes, [Ok(()), Ok(())]);
}

#[test]
fn a_dead_peer_is_named() {
    let setups = setups(3);
    let name = setups[0].names[2].clone();
    let mut outcomes = on_setups(setups, |setup| {
        let cluster = join(setup, 2, PATIENCE, SILENCE)?;
        if cluster.node() == 2 { Ok(()) } else { cluster.run(Team::barrier) }
    });
    outcomes.pop();
    assert_says(&common_error(outcomes), &format!("lost the peer {name}"));
}

#[test]
fn a_silent_peer_is_dropped_and_a_busy_one_is_not() {
    let silence = Duration::from_secs(1);
    let busy = move |team: &Team| {
        thread::sleep(silence * 2 * team.node() as u32);
        team.barrier()
    };
    assert_eq!(on_setups(setups(2), |setup| join(setup, 1, PATIENCE, silence)?.run(busy)), [Ok(()), Ok(())]);

    let mut setups = setups(2);
    let NodeSetup { names, key, listener, .. } = setups.remove(1);
    let connector = Connector { names: names.clone(), hello: Hello::new(1, 2, 1), key, timeout: PATIENCE };
    let frozen = thread::spawn(|| connector.connect(listener, &mut || Ok(())));
    let flood = |team: &Team| team.exchange(vec![Block::zeroed(20 << 20); 2]);
    let error = join(setups.remove(0), 1, PATIENCE, silence).unwrap().run(flood).unwrap_err();
    assert_says(&error, &format!("lost the peer {}: it was silent", names[1]));
    frozen.join().unwrap().unwrap();
}

#[test]
fn a_hosts_file_is_read_or_refused_by_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |text: &str| {
        std::fs::write(file.path(), text).unwrap();
        hosts::read_hosts(file.path())
    };
    assert_eq!(read("\u{feff}# nodes\r\n a:1 # first\r\n\r\n[::1]:2").unwrap(), ["a:1", "[::1]:2"]);
    for text in ["a:1\nb", "a:1\nb:0", "a:1\nb:70000", "a:1\na:1", "a:1\nb c:1", "a:1\n:1"] {
        assert_says(&read(text).unwrap_err(), ":2: ");
    }
    assert_says(&read("\n").unwrap_err(), "no host");
}

#[test]
fn slurm_places_the_tasks_of_a_step() {
    let hosts = |tasks: &str, list: &str, layout: &str| {
        slurm::step(&|name| match name {
            "SLURM_STEP_NUM_TASKS" => Some(tasks.to_owned()),
            "SLURM_STEP_NODELIST" => Some(list.to_owned()),
            "SLURM_STEP_TASKS_PER_NODE" => Some(layout.to_owned()),
            _ => None,
        })
        .map(|step| step.map(|step| step.hosts))
    };
    let wanted = ["n09:7420", "n09:7421", "n10:7420", "n12:7420", "r1x3:7420", "r2x3:7420", "big:7420"];
    assert_eq!(hosts("7", "n[09-10,12],r[1-2]x[3],big", "2,1(x5)").unwrap().unwrap(), wanted);
    assert_eq!(hosts("1", "n1", "1"), Ok(None));
    for (list, layout) in [("n[1-", "2"), ("n[1-99999999999]", "2"), ("n1", "3"), ("", "2")] {
        assert_eq!(hosts("2", list, layout).unwrap_err().kind(), ErrorKind::Input);
    }
}

#[test]
fn a_slurm_task_finds_its_place_and_its_neighbours_under_a_cyclic_distribution() {
    // The ranks 0, 2 and 4 are on the first machine, and 1 and 3 on the second.
    let environment = |name: &str| {
        let value = match name {
            "SLURM_STEP_NUM_TASKS" => "5",
            "SLURM_STEP_NODELIST" => "n[1-2]",
            "SLURM_STEP_TASKS_PER_NODE" => "3,2",
            "SLURM_PROCID" | "SLURM_NODEID" => "1",
            "SLURM_LOCALID" => "0",
            _ => return None,
        };
        Some(value.to_owned())
    };
    let together = ClusterOptions::default().topology_in(&environment).unwrap();
    assert_eq!((together.nodes, together.processes_on_machine), (5, 2));
    let place = together.place.unwrap();
    assert_eq!(place.hosts[place.node], "n2:7420");
    let apart = ClusterOptions { processes: Some(3), ..ClusterOptions::default() }.topology_in(&environment).unwrap();
    assert_eq!((apart.nodes, apart.processes_on_machine), (3, 6));
}

#[test]
fn a_name_that_resolves_to_loopback_is_listened_for_on_all_addresses() {
    let chosen = |name: &str, resolved: &[&str], has_remote_peer: bool| {
        let addresses = resolved.iter().map(|address| address.parse().unwrap()).collect();
        connect::listening_addresses(name, addresses, || has_remote_peer)[0].to_string()
    };
    assert_eq!(chosen("a:1", &["127.0.1.1:1"], true), "0.0.0.0:1");
    assert_eq!(chosen("a:1", &["127.0.1.1:1", "192.0.2.1:1"], true), "0.0.0.0:1");
    assert_eq!(chosen("a:1", &["192.0.2.1:1"], true), "192.0.2.1:1");
    assert_eq!(chosen("a:1", &["127.0.1.1:1"], false), "127.0.1.1:1");
    assert_eq!(chosen("127.0.0.1:1", &["127.0.0.1:1"], true), "127.0.0.1:1");
}

#[test]
fn a_frame_is_taken_once_and_only_as_it_was_sent() {
    use std::io::Read;
    const FRAME_BYTES: usize = 18 + 5 + 16;
    let receive = |channel: &channel::Channel| loop {
        let mut buffer = [0; 64];
        match channel.receive(&mut buffer) {
            Err(cause) if cause.kind() == std::io::ErrorKind::Interrupted => {}
            outcome => return outcome.map(|count| buffer[..count].to_vec()).map_err(|cause| cause.kind()),
        }
    };
    // The length, its tag, the content and its tag; and last no change, so that the copy is the fault.
    for changed in [Some(1), Some(17), Some(18), Some(FRAME_BYTES - 1), None] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let caller = thread::spawn(|| handshake::call(stream, &Key::new(b"secret"), &Hello::new(1, 2, 1)));
        let answered = handshake::answer(listener.accept().unwrap().0, &Key::new(b"secret"), &Hello::new(0, 2, 1));
        let receiver = answered.unwrap().channel;
        let sender = caller.join().unwrap().unwrap().channel;
        sender.send(b"hello").unwrap();
        let mut frame = [0; FRAME_BYTES];
        (&receiver.stream).read_exact(&mut frame).unwrap();
        if let Some(position) = changed {
            frame[position] ^= 0x40;
        }
        (&sender.stream).write_all(&[frame, frame].concat()).unwrap();
        if changed.is_none() {
            assert_eq!(receive(&receiver), Ok(b"hello".to_vec()));
        }
        assert_eq!(receive(&receiver), Err(std::io::ErrorKind::InvalidData));
    }
}
