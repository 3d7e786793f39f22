//! The container that carries blocks through a timely dataflow.

use super::block::Block;
use bytemuck::{Pod, Zeroable};
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};

/// What a packet says about itself, in the layout that crosses the network.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    pub(super) from: u32,
    pub(super) to: u32,
    /// Which collective operation the sender is in, or [`RECEIPT`].
    pub(super) operation: u32,
    /// The bytes in this packet, when it is a piece of a block.
    pub(super) piece: u32,
    /// The bytes in the whole block.
    pub(super) total: u64,
}

/// Marks a packet that only says that a piece has arrived and another may follow.
pub(super) const RECEIPT: u32 = u32::MAX;

#[derive(Clone, Default)]
pub(super) enum PacketContent {
    /// What timely leaves behind in a container that it has sent on.
    #[default]
    Taken,
    /// A receipt has only its header.
    Empty,
    /// A piece on its way to the network.
    Leaving(Arc<Block>, Range<usize>),
    /// A piece in timely's receive buffer.
    Arrived(Bytes),
}

#[derive(Clone, Default)]
pub(super) struct Packet {
    pub(super) header: Header,
    pub(super) content: PacketContent,
}

impl Packet {
    pub(super) fn bytes(&self) -> &[u8] {
        match &self.content {
            PacketContent::Taken | PacketContent::Empty => &[],
            PacketContent::Leaving(block, range) => &block.as_slice()[range.clone()],
            PacketContent::Arrived(bytes) => &bytes[..self.header.piece as usize],
        }
    }
}

impl Accountable for Packet {
    fn record_count(&self) -> i64 {
        i64::from(!matches!(self.content, PacketContent::Taken))
    }
}

impl ContainerBytes for Packet {
    fn from_bytes(mut bytes: Bytes) -> Self {
        let header = bytemuck::pod_read_unaligned(&bytes.extract_to(size_of::<Header>()));
        Self { header, content: PacketContent::Arrived(bytes) }
    }

    fn length_in_bytes(&self) -> usize {
        size_of::<Header>() + self.bytes().len().next_multiple_of(8)
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let bytes = self.bytes();
        let padding = &[0; 8][..bytes.len().next_multiple_of(8) - bytes.len()];
        for part in [bytemuck::bytes_of(&self.header), bytes, padding] {
            writer.write_all(part).expect("timely reserves the length that a container announces");
        }
    }
}

/// Sends each packet, whole, to the worker that it is addressed to.
pub(super) struct ByAddress;

impl Distributor<Packet> for ByAddress {
    fn partition<T: Clone, P: Push<Message<T, Packet>>>(
        &mut self,
        packet: &mut Packet,
        stamp: &Stamp<T>,
        to: &mut [P],
    ) {
        let pusher = &mut to[packet.header.to as usize];
        Message::push_at(packet, stamp.clone(), pusher);
    }

    fn flush<T: Clone, P: Push<Message<T, Packet>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
