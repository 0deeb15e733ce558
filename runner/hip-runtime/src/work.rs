//! What streams and graphs hold. Each operation is a value that needs nothing more from the call that made it.

use crate::handles::Handle;
use crate::kernels::KernelCall;
use crate::transfers::{Extent, Place, Region};

#[derive(Clone)]
pub enum Work {
    Nothing,
    Kernel(KernelCall),
    /// The direction is the `hipMemcpyKind` that the program stated. It decides nothing.
    Copy {
        to: Region,
        from: Region,
        extent: Extent,
        direction: i32,
    },
    Fill {
        to: Region,
        pattern: Vec<u8>,
        extent: Extent,
    },
    Values(Vec<ValueOperation>),
    Host(HostCall),
    /// It gets the stream, a status and the data.
    Callback {
        function: extern "C" fn(Handle, i32, usize),
        stream: Handle,
        data: usize,
    },
    Record(Handle),
    Wait(Handle),
    /// Puts memory behind an address that a graph has planned.
    Allocate(u64),
    Free(u64),
    /// The graph that a node owns.
    Child(Handle),
    /// Of this instance of a graph. No node holds one.
    Launch(Handle),
}

#[derive(Clone, Copy)]
pub struct HostCall {
    pub function: extern "C" fn(usize),
    pub data: usize,
}

/// Writes a word of 4 or 8 bytes, or waits until one passes a test.
#[derive(Clone, Copy)]
pub struct ValueOperation {
    pub place: Place,
    pub bytes: usize,
    pub value: u64,
    /// The test, and the bits of the word that it sees.
    pub wait: Option<(Test, u64)>,
}

#[derive(Clone, Copy)]
pub enum Test {
    AtLeast,
    Equal,
    And,
    Nor,
}

impl ValueOperation {
    /// Whether a stream may go on if memory holds this word.
    pub fn is_met_by(self, word: u64) -> bool {
        self.wait.is_none_or(|(test, mask)| match test {
            Test::AtLeast => word & mask >= self.value,
            Test::Equal => word & mask == self.value,
            Test::And => word & mask & self.value != 0,
            Test::Nor => (word | self.value) & mask != u64::MAX >> (64 - 8 * self.bytes),
        })
    }
}
