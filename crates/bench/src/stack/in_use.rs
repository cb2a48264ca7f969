//! An open volume of the user's, held only to read from it.

use super::guards::device::Device;
use super::guards::guard;
use super::kernel::node::Node;
use super::kernel::teardown::Teardown;
use super::written;
use crate::load::Surface;
use itertools::Itertools;
use std::time::Duration;
use system::error::Result;
use system::host::block::{Dev, Moved};
use system::units::{Bytes, MIB};

/// With less data than this in one stretch, blank blocks have to do.
const LEAST_WRITTEN: Bytes = Bytes::mib(8);

/// Where a volume's data lies.
#[derive(Clone, Copy, Debug)]
pub struct VolumeDevices {
    pub mapping: Dev,
    pub backing: Dev,
    pub offset: Bytes,
    pub size: Bytes,
}

pub struct InUse {
    /// Both are open for reading alone, and can be opened in no other way.
    mapping: Node,
    backing: Node,
    devices: VolumeDevices,
    /// The stretch of the data that is measured.
    pub start: Bytes,
    pub size: Bytes,
}

impl InUse {
    pub fn open(devices: VolumeDevices, teardown: &mut Teardown) -> Result<Self> {
        let mut open = |dev| -> Result<Node> {
            let node = Node::of(dev, teardown)?;
            let file = guard::open(&Device::at(&node.path)?, false)?;
            Ok(Node {
                handle: Some(file.into()),
                ..node
            })
        };

        Ok(Self {
            mapping: open(devices.mapping)?,
            backing: open(devices.backing)?,
            devices,
            start: Bytes(0),
            size: devices.size.round_down(MIB),
        })
    }

    /// Narrows the stretch to at most `wanted`, and says whether it holds data.
    pub fn find_data(&mut self, wanted: Bytes, patience: Duration) -> Result<bool> {
        let area = (self.devices.offset, self.devices.size);
        let (start, size) = written::find(&self.backing.open(false)?, area, wanted, patience)?;

        let holds_data = size >= LEAST_WRITTEN.min(wanted);
        (self.start, self.size) = if holds_data {
            (start, size)
        } else {
            (Bytes(0), self.size.min(wanted))
        };
        Ok(holds_data)
    }

    fn surface(&self, node: &Node, start: Bytes) -> Result<Surface> {
        Ok(Surface {
            file: node.open(false)?,
            start: start.0,
            span: self.size,
            direct: true,
        })
    }

    /// The stretch through the user's mapping.
    pub fn decrypted(&self) -> Result<Surface> {
        self.surface(&self.mapping, self.start)
    }

    /// The same blocks, on the backing device.
    pub fn raw(&self) -> Result<Surface> {
        self.surface(&self.backing, self.raw_start())
    }

    pub fn raw_start(&self) -> Bytes {
        Bytes(self.devices.offset.0 + self.start.0)
    }

    /// The backing device, up to the end of the stretch.
    pub fn lower(&self) -> Node {
        Node {
            size: Bytes(self.raw_start().0 + self.size.0),
            ..self.backing.clone()
        }
    }

    /// What the whole disks underneath have moved, for anyone.
    pub fn moved_on_disks(&self) -> Option<Moved> {
        let disks = self.devices.backing.leaves().into_iter().map(Dev::whole);
        disks.unique().map(Dev::moved).sum()
    }
}
