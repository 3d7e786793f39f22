//! Connects every node to every other. A node calls those before it in the list, and listens for those after it.

use super::channel::Channel;
use super::failure::check_interrupt;
use super::handshake::{self, Hello, Key, Proven, Purpose};
use crate::base::error::{Error, Result};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const DIAL_LIMIT: Duration = Duration::from_secs(3);

/// Both connections to one peer.
pub(super) struct PeerChannels {
    pub(super) data: Channel,
    pub(super) control: Channel,
}

/// What a node needs to meet the others.
pub(super) struct Connector {
    pub(super) names: Vec<String>,
    pub(super) hello: Hello,
    pub(super) key: Key,
    pub(super) timeout: Duration,
}

enum Event {
    /// A proven connection, with the node that was called if this side called.
    Connected {
        called: Option<usize>,
        purpose: Purpose,
        proven: Box<Proven>,
    },
    NotReached(usize, io::Error),
    Refused(IpAddr),
}

#[derive(Default)]
struct Peer {
    hello: Option<Hello>,
    data: Option<Channel>,
    control: Option<Channel>,
    trouble: Option<String>,
}

/// Listens on this node's own address in the list.
pub(super) fn listen(names: &[String], node: usize) -> Result<TcpListener> {
    let name = &names[node];
    let bind = || {
        let addresses: Vec<SocketAddr> = name.to_socket_addrs()?.collect();
        let has_remote_peer = || names.iter().any(|other| other != name && is_remote(other));
        TcpListener::bind(listening_addresses(name, addresses, has_remote_peer).as_slice())
    };
    bind().map_err(|cause| Error::failure(format_args!("process {node} cannot listen on {name}: {cause}")))
}

/// Debian resolves a machine's own name to 127.0.1.1, alone or beside its real address. Other machines know the name by
/// another address, so the node must then listen on all.
pub(super) fn listening_addresses(
    name: &str,
    mut addresses: Vec<SocketAddr>,
    has_remote_peer: impl Fn() -> bool,
) -> Vec<SocketAddr> {
    let is_host_name = name.parse::<SocketAddr>().is_err();
    if is_host_name && addresses.iter().any(|address| address.ip().is_loopback()) && has_remote_peer() {
        for address in &mut addresses {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() });
        }
    }
    addresses
}

/// A name that does not resolve here, or not yet, is not this machine's.
fn is_remote(name: &str) -> bool {
    !name.to_socket_addrs().is_ok_and(|mut addresses| addresses.any(|address| address.ip().is_loopback()))
}

impl Connector {
    /// Returns a link for each node but this one. `keep_waiting` can end the wait with an error.
    pub(super) fn connect(
        self,
        listener: TcpListener,
        keep_waiting: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<Option<PeerChannels>>> {
        let broken = |cause: io::Error| Error::failure(format_args!("cannot wait for the other nodes: {cause}"));
        listener.set_nonblocking(true).map_err(broken)?;
        let connector = Arc::new(self);
        let (sender, events) = mpsc::channel();
        let own = connector.hello.node;
        for node in 0..own {
            let connector = Arc::downgrade(&connector);
            let sender = sender.clone();
            thread::Builder::new().spawn(move || keep_calling(&connector, node, &sender)).map_err(broken)?;
        }
        let mut peers: Vec<Peer> = connector.names.iter().map(|_| Peer::default()).collect();
        let mut refused = None;
        let start = Instant::now();
        while let Some(&absent) = connector.absent(&peers).first() {
            check_interrupt()?;
            keep_waiting()?;
            if start.elapsed() > connector.timeout {
                connector.compare(&peers)?;
                return Err(connector.give_up(&peers, absent, refused));
            }
            if let Ok((stream, from)) = listener.accept() {
                connector.answer(stream, from.ip(), sender.clone());
            }
            match events.recv_timeout(POLL) {
                Ok(Event::Connected { called, purpose, proven }) => {
                    let Proven { channel, hello } = *proven;
                    let peer = &mut peers[connector.identify(called, &hello)?];
                    *(if purpose == Purpose::Data { &mut peer.data } else { &mut peer.control }) = Some(channel);
                    peer.hello = Some(hello);
                }
                Ok(Event::NotReached(node, cause)) if cause.kind() == io::ErrorKind::PermissionDenied => {
                    return Err(Error::failure(format_args!("cannot join {}: {cause}", connector.names[node])));
                }
                Ok(Event::NotReached(node, cause)) => peers[node].trouble = Some(cause.to_string()),
                Ok(Event::Refused(from)) => refused = Some(from),
                Err(_) => {}
            }
        }
        // Comparing only now lets every node learn of a difference.
        connector.compare(&peers)?;
        Ok(peers.into_iter().map(|peer| Some(PeerChannels { data: peer.data?, control: peer.control? })).collect())
    }

    fn absent(&self, peers: &[Peer]) -> Vec<usize> {
        let is_absent = |&node: &usize| peers[node].data.is_none() || peers[node].control.is_none();
        (0..peers.len()).filter(|&node| node != self.hello.node).filter(is_absent).collect()
    }

    /// Each caller gets its own thread, so a silent one holds nobody up.
    fn answer(&self, stream: TcpStream, from: IpAddr, sender: Sender<Event>) {
        let key = self.key.clone();
        let hello = self.hello.clone();
        // If no thread can be had, the connection closes and a real peer calls again.
        let _ = thread::Builder::new().stack_size(256 << 10).spawn(move || {
            let _ = match handshake::answer(stream, &key, &hello) {
                Ok(proven) => {
                    let purpose = proven.hello.purpose;
                    sender.send(Event::Connected { called: None, purpose, proven: Box::new(proven) }).map_err(drop)
                }
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                    sender.send(Event::Refused(from)).map_err(drop)
                }
                Err(_) => Ok(()),
            };
        });
    }

    fn identify(&self, called: Option<usize>, hello: &Hello) -> Result<usize> {
        let own = self.hello.node;
        let name = self.names.get(called.unwrap_or(hello.node)).map_or("another node", String::as_str);
        if hello.nodes != self.hello.nodes {
            self.hello.compare(&self.names[own], hello, name)?;
        }
        if called.map_or(hello.node > own && hello.node < self.names.len(), |called| called == hello.node) {
            return Ok(hello.node);
        }
        Err(Error::failure(format_args!(
            "the nodes differ in the order of the hosts: {name} takes itself for process {}",
            hello.node
        )))
    }

    fn compare(&self, peers: &[Peer]) -> Result<()> {
        let hello = |node: usize| if node == self.hello.node { Some(&self.hello) } else { peers[node].hello.as_ref() };
        let known: Vec<_> = (0..peers.len()).filter_map(|node| Some((hello(node)?, &self.names[node]))).collect();
        for (hello, name) in known.iter() {
            known[0].0.compare(known[0].1, hello, name)?;
        }
        Ok(())
    }

    fn give_up(&self, peers: &[Peer], first: usize, refused: Option<IpAddr>) -> Error {
        let absent: Vec<&str> = self.absent(peers).into_iter().map(|node| self.names[node].as_str()).collect();
        let reason = match (&peers[first].trouble, refused) {
            (Some(trouble), _) => format!(": {trouble}"),
            (None, Some(from)) => format!("; a caller from {from} had another INFOREG_SECRET"),
            (None, None) => String::new(),
        };
        let seconds = self.timeout.as_secs_f64();
        Error::failure(format_args!("{} did not join within {seconds} seconds{reason}", absent.join(", ")))
    }
}

/// Calls a node until both connections stand or the wait is over.
fn keep_calling(connector: &Weak<Connector>, node: usize, sender: &Sender<Event>) {
    let mut pause = POLL;
    for purpose in [Purpose::Data, Purpose::Control] {
        loop {
            let Some(connector) = connector.upgrade() else { return };
            let event = match call(&connector, node, purpose) {
                Ok(proven) => Event::Connected { called: Some(node), purpose, proven: Box::new(proven) },
                Err(cause) => Event::NotReached(node, cause),
            };
            let is_connected = matches!(event, Event::Connected { .. });
            if sender.send(event).is_err() {
                return;
            } else if is_connected {
                break;
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn call(connector: &Connector, node: usize, purpose: Purpose) -> io::Result<Proven> {
    let mut trouble = io::Error::other("its name has no address");
    for address in connector.names[node].to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, DIAL_LIMIT) {
            // Calling a free port of one's own machine can connect a socket to itself.
            Ok(stream) if stream.local_addr()? == address => trouble = io::ErrorKind::ConnectionRefused.into(),
            Ok(stream) => {
                return handshake::call(stream, &connector.key, &Hello { purpose, ..connector.hello.clone() });
            }
            Err(cause) => trouble = cause,
        }
    }
    Err(trouble)
}
