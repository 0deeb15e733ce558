//! The host's side of hostcall, through which ROCm's device library prints, asserts and allocates.
//!
//! A wave takes a packet from the free stack, fills it, pushes it on the ready stack, and sleeps until its
//! ready flag clears. We look at that stack whenever a wave waits.

use rustc_hash::FxHashMap;

use crate::Error;
use crate::lanes;
use crate::memory::{BufferId, Memory};

/// A power of two, and more than any device has resident waves.
const PACKETS: usize = 1 << 14;
const HEADER_BYTES: usize = 24;
const LANE_BYTES: usize = 64;
const PAYLOAD_BYTES: usize = 64 * LANE_BYTES;

/// The control block, as the device library lays it out; then our places for what it points to.
const READY_STACK_AT: usize = 32;
const DOORBELL_AT: usize = 128;
const HEADERS_AT: usize = 256;
const PAYLOADS_AT: usize = HEADERS_AT + PACKETS * HEADER_BYTES;

/// The allocator's own bookkeeping, which starts zeroed.
const HEAP_STATE_BYTES: usize = 128 << 10;
/// It finds a block's slab by masking the address.
const SLAB_ALIGNMENT: u64 = 2 << 20;

const PRINT: u32 = 2;
const ALLOCATE: u32 = 3;

/// In the first word of a part of a message. The length in words follows from bit 5, and an id from bit 8.
const BEGINS: u64 = 1;
const ENDS: u64 = 2;
const LONGEST_MESSAGE: usize = 16 << 20;

/// Takes a whole message, and gives what `printf` returns.
pub type Printer = fn(&[u8]) -> u64;

pub struct Hostcall {
    buffer: BufferId,
    heap: BufferId,
    messages: FxHashMap<u64, Vec<u8>>,
    last_id: u64,
    has_effects: bool,
}

fn word(bytes: &[u8], at: usize) -> u64 {
    bytemuck::pod_read_unaligned(&bytes[at..][..8])
}

fn put(bytes: &mut [u8], at: usize, words: &[u64]) {
    bytes[at..][..size_of_val(words)].copy_from_slice(bytemuck::cast_slice(words));
}

impl Hostcall {
    pub fn new(memory: &mut Memory) -> Result<Self, Error> {
        let buffer = memory.allocate("hostcall", PAYLOADS_AT + PACKETS * PAYLOAD_BYTES)?;
        let heap = memory.allocate("heap state", HEAP_STATE_BYTES)?;
        let address = |at: usize| memory.address_of(buffer) + at as u64;
        let (top, mask) = (PACKETS as u64, PACKETS as u64 - 1);
        let control = [address(HEADERS_AT), address(PAYLOADS_AT), address(DOORBELL_AT), top, 0, mask];
        let bytes = memory.contents_mut(buffer);
        put(bytes, 0, &control);
        // A link is a packet's index plus a tag, so that zero can end a stack.
        (0..PACKETS)
            .for_each(|index| put(bytes, HEADERS_AT + index * HEADER_BYTES, &[top + index as u64 + 1]));
        Ok(Self { buffer, heap, messages: FxHashMap::default(), last_id: 0, has_effects: true })
    }

    /// For a replay: it prints nothing, and refuses to allocate.
    pub fn without_effects(&self) -> Self {
        Self { messages: FxHashMap::default(), has_effects: false, ..*self }
    }

    pub fn buffers(&self) -> [BufferId; 2] {
        [self.buffer, self.heap]
    }

    /// For the hidden arguments: the hostcall buffer, and the heap.
    pub fn addresses(&self, memory: &Memory) -> [u64; 2] {
        self.buffers().map(|buffer| memory.address_of(buffer))
    }

    /// Answers every ready packet. Gives the number of a service that we lack.
    pub fn serve(&mut self, memory: &mut Memory, print: Printer) -> Result<(), u32> {
        let mut link = word(memory.contents(self.buffer), READY_STACK_AT);
        put(memory.contents_mut(self.buffer), READY_STACK_AT, &[0]);
        // The count bounds a stack that a stray store has tied into a loop.
        for _ in 0..PACKETS {
            if link == 0 {
                break;
            }
            let index = link as usize % PACKETS;
            let header = HEADERS_AT + index * HEADER_BYTES;
            let [next, active, service] =
                [0, 8, 16].map(|at| word(memory.contents(self.buffer), header + at));
            for lane in lanes::each(active) {
                let at = PAYLOADS_AT + index * PAYLOAD_BYTES + lane * LANE_BYTES;
                let request = std::array::from_fn(|slot| word(memory.contents(self.buffer), at + 8 * slot));
                let answer = match service as u32 {
                    PRINT => self.append(request, if self.has_effects { print } else { |_| 0 }),
                    ALLOCATE if self.has_effects => allocate_or_free(request, memory),
                    other => return Err(other),
                };
                put(memory.contents_mut(self.buffer), at, &[answer]);
            }
            // The ready flag is in the upper half.
            put(memory.contents_mut(self.buffer), header + 16, &[service & u64::from(u32::MAX)]);
            link = next;
        }
        Ok(())
    }

    fn append(&mut self, [descriptor, words @ ..]: [u64; 8], print: Printer) -> u64 {
        self.last_id += descriptor & BEGINS;
        let id = if descriptor & BEGINS != 0 { self.last_id } else { descriptor >> 8 };
        let message = self.messages.entry(id).or_default();
        if message.len() < LONGEST_MESSAGE {
            message.extend(bytemuck::cast_slice(&words[..descriptor as usize >> 5 & 7]));
        }
        if descriptor & ENDS == 0 {
            return id << 8 | descriptor & 0xff & !BEGINS;
        }
        print(&self.messages.remove(&id).unwrap_or_default())
    }
}

fn allocate_or_free([address, bytes, ..]: [u64; 8], memory: &mut Memory) -> u64 {
    const NAME: &str = "device heap";
    if address == 0 {
        let buffer = memory.allocate_unwritten(NAME, bytes.saturating_add(SLAB_ALIGNMENT) as usize);
        return buffer.map_or(0, |buffer| memory.address_of(buffer).next_multiple_of(SLAB_ALIGNMENT));
    }
    if let Some(place) =
        memory.locate(address, 0).ok().filter(|place| memory.buffer(place.buffer).name == NAME)
    {
        memory.free(place.buffer);
    }
    0
}
