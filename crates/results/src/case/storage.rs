//! What lies under and over the encryption.

use super::layout::{Layer, Layout};
use super::values::{Checksum, Target};
use system::raid::Geometry;
use system::units::Bytes;

#[derive(Clone, Debug, PartialEq, Eq, Hash, strum::EnumTryAs)]
pub enum Storage {
    /// The cipher alone.
    Memory,
    Stack(Stack),
    /// One bare member of a stack, counted from 1.
    Member {
        target: Target,
        number: u32,
        of: u32,
    },
    /// Another tool's, of which little or nothing is said.
    Reported(Option<Target>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    pub target: Target,
    pub layout: Layout,
    pub members: u32,
    /// Where the encrypted data starts.
    pub offset: Bytes,
    /// Of a striped array.
    pub chunk: Option<Bytes>,
    /// Of a parity array, where it is not the kernel's own.
    pub stripe_cache: Option<u32>,
    /// Of a pool.
    pub checksum: Option<Checksum>,
}

impl Stack {
    /// One mapping over the whole of one member.
    pub fn plain(target: Target) -> Self {
        Self {
            target,
            layout: Layout::only(Layer::Crypt),
            members: 1,
            offset: Bytes(0),
            chunk: None,
            stripe_cache: None,
            checksum: None,
        }
    }

    /// The array under the encryption, if there is one that is striped.
    pub fn geometry(&self) -> Option<Geometry> {
        Some(Geometry::of(
            self.layout.raid_below()?,
            self.members,
            self.chunk?,
        ))
    }
}
