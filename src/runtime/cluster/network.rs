//! The dataflow that carries blocks between workers of different processes.
//!
//! timely has no back-pressure, and its buffers grow to the largest message and stay so. A block therefore leaves in
//! pieces, and only a few pieces are under way at a time.
//!
//! The dataflow's time never advances. A superstep ends when its blocks have arrived, and each advance would make every
//! worker send its progress to every other.

use super::block::Block;
use super::failure::FailureState;
use super::operation::{NAP, Operation, out_of_step};
use super::packet::{ByAddress, Header, Packet, PacketContent, RECEIPT};
use crate::base::error::Result;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::operators::generic::Operator;
use timely::worker::Worker;

/// The pieces that may be under way from one worker to another.
const WINDOW: usize = 4;
/// The bytes that may be under way from one process to another, unless there are very many threads.
const UNDER_WAY: usize = 2 << 20;

/// A block for a worker of another process.
pub(super) struct Outgoing {
    pub to: usize,
    pub block: Arc<Block>,
}

struct Leaving {
    block: Arc<Block>,
    sent: usize,
}

struct Arrived {
    operation: u32,
    block: Block,
}

/// The traffic with one other worker.
#[derive(Default)]
struct PeerTraffic {
    leaving: Option<Leaving>,
    arriving: Block,
    /// A worker can be one superstep ahead, so this holds at most two blocks.
    arrived: VecDeque<Arrived>,
}

pub(super) struct Network {
    input: InputHandle<u64, CapacityContainerBuilder<Packet>>,
    inbox: Rc<RefCell<VecDeque<Packet>>>,
    peers: Vec<PeerTraffic>,
    index: usize,
    piece: usize,
    pub(super) bytes_sent: u64,
}

impl Network {
    pub(super) fn new(worker: &mut Worker, threads: usize) -> Self {
        let mut input = InputHandle::new();
        let inbox = Rc::new(RefCell::new(VecDeque::new()));
        let delivered = Rc::clone(&inbox);
        worker.dataflow_named("Supersteps", |scope| {
            input.to_stream(scope).sink(DistributorPact(|_| ByAddress), "Deliver", move |(packets, _)| {
                packets.for_each(|_, packet| delivered.borrow_mut().push_back(mem::take(packet)));
            });
        });
        Self {
            input,
            inbox,
            peers: (0..worker.peers()).map(|_| PeerTraffic::default()).collect(),
            index: worker.index(),
            piece: (UNDER_WAY / WINDOW / threads / threads).clamp(16 << 10, 256 << 10).next_multiple_of(8),
            bytes_sent: 0,
        }
    }

    /// Sends the blocks, and returns one from each of their receivers, in the same order.
    pub(super) fn exchange(
        &mut self,
        worker: &mut Worker,
        failure: &FailureState,
        operation: Operation,
        outgoing: Vec<Outgoing>,
    ) -> Result<Vec<Block>> {
        let operation = operation as u32;
        let partners: Vec<usize> = outgoing.iter().map(|outgoing| outgoing.to).collect();
        for Outgoing { to, block } in outgoing {
            self.peers[to].leaving = Some(Leaving { block, sent: 0 });
            for _ in 0..WINDOW {
                self.send_piece(to, operation);
            }
        }
        loop {
            while let Some(packet) = self.next_packet() {
                self.accept(packet, operation);
            }
            let is_done = |peer: &PeerTraffic| peer.leaving.is_none() && !peer.arrived.is_empty();
            if partners.iter().all(|&partner| is_done(&self.peers[partner])) {
                break;
            }
            failure.check()?;
            worker.step_or_park(Some(NAP));
        }
        let mut blocks = Vec::with_capacity(partners.len());
        for partner in partners {
            match self.peers[partner].arrived.pop_front() {
                Some(arrived) if arrived.operation == operation => blocks.push(arrived.block),
                _ => {
                    failure.fail(out_of_step());
                    return Err(out_of_step());
                }
            }
        }
        Ok(blocks)
    }

    fn send_piece(&mut self, to: usize, operation: u32) {
        let Some(Leaving { block, sent }) = self.peers[to].leaving.take() else { return };
        let end = block.len().min(sent + self.piece);
        if end < block.len() {
            self.peers[to].leaving = Some(Leaving { block: Arc::clone(&block), sent: end });
        }
        self.bytes_sent += (size_of::<Header>() + end - sent) as u64;
        let header = Header { operation, piece: (end - sent) as u32, total: block.len() as u64, from: 0, to: 0 };
        self.post(to, header, PacketContent::Leaving(block, sent..end));
    }

    fn post(&mut self, to: usize, header: Header, content: PacketContent) {
        let header = Header { from: self.index as u32, to: to as u32, ..header };
        self.input.send_batch(&mut Packet { header, content });
    }

    fn next_packet(&self) -> Option<Packet> {
        self.inbox.borrow_mut().pop_front()
    }

    fn accept(&mut self, packet: Packet, operation: u32) {
        let header = packet.header;
        let from = header.from as usize;
        if header.operation == RECEIPT {
            return self.send_piece(from, operation);
        }
        let peer = &mut self.peers[from];
        let start = peer.arriving.len();
        let total = header.total as usize;
        if start == 0 {
            peer.arriving = Block::with_capacity(total);
        }
        peer.arriving.extend(packet.bytes());
        if peer.arriving.len() == total {
            peer.arrived.push_back(Arrived { operation: header.operation, block: mem::take(&mut peer.arriving) });
        } else if start + WINDOW * self.piece < total {
            // A receipt is sent only if a piece waits for it, so none strays into the next superstep.
            self.post(from, Header { operation: RECEIPT, ..Header::default() }, PacketContent::Empty);
        }
    }
}
