//! Turns scratch files and devices into the members that setups are built on.

use super::access::Access;
use super::build::geom;
use super::build::step::Interpreter;
use super::kernel::loopdev::LoopRange;
use super::kernel::node::Node;
use results::case::Target;
use std::time::Duration;
use system::error::Result;
use system::tag;
use system::units::{Bytes, MIB};

/// A read-only window starts here, where no signature lies: udev would take one for a second copy of the volume.
const PAST_SIGNATURES: Bytes = Bytes::kib(1216);

/// What a scheme builds on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    /// Files and devices as they are.
    Files,
    DeviceMapper,
    Geom,
}

impl Backend {
    pub fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Geom => &["geom", "gnop", "mdconfig"],
            Self::Files | Self::DeviceMapper => &[],
        }
    }
}

/// What a run needs of the storage on one target.
#[derive(Clone, Copy, Debug)]
pub struct Requirements {
    pub backend: Backend,
    pub target: Target,
    pub members: u32,
    /// For each member: what the layers need, and what the user asked for.
    pub least: Bytes,
    pub asked: Option<Bytes>,
    /// Some layer is made by a tool that takes the whole of what it is given.
    pub layered: bool,
    /// The usual size of space that is written before it is read, and so is not filled first.
    pub unfilled: Option<Bytes>,
    /// How long filling the space, or finding data on a volume, may take.
    pub patience: Duration,
}

impl Requirements {
    /// One plain member of at least this size.
    pub fn one(backend: Backend, target: Target, least: Bytes) -> Self {
        Self {
            backend,
            target,
            members: 1,
            least,
            asked: None,
            layered: false,
            unfilled: None,
            patience: Duration::from_secs(2),
        }
    }

    pub fn is_read_only(&self, access: &Access) -> bool {
        self.target == Target::Volume || (self.target == Target::Device && access.read_only)
    }

    /// The size of each member, if there is room and time for it.
    pub fn size(&self, access: &Access) -> Bytes {
        let usual = match self.target {
            Target::Memory => 16,
            Target::Volume => 1024,
            _ if self.is_read_only(access) => 4096,
            _ if self.members > 1 => 128,
            Target::Ram | Target::File | Target::Device => 256,
        };
        self.asked
            .or(self.unfilled)
            .unwrap_or(Bytes::mib(usual).max(self.least))
            .round_down(MIB)
    }

    /// The least that slow storage of `size` is cut down to.
    pub fn least_of(&self, size: Bytes) -> Bytes {
        // A hold is made before the filling, and other tools would use all of it.
        let held_already = self.target == Target::Device || self.backend == Backend::Geom;
        let fixed = self.asked.is_some() || (self.layered && held_already);

        if fixed {
            size
        } else {
            self.least.max(Bytes::mib(16)).min(size)
        }
    }

    /// Where on each member the used space starts.
    pub fn start(&self, access: &Access) -> Bytes {
        if self.target == Target::Device && access.read_only {
            PAST_SIGNATURES
        } else {
            Bytes(0)
        }
    }

    /// How much of a device of `size` can be used. Its end has signatures too.
    pub fn room_on(&self, size: Bytes, access: &Access) -> Bytes {
        Bytes(size.0.saturating_sub(2 * self.start(access).0))
    }

    /// Puts a layer of our own over a device that will be written. It covers only the space that is used.
    pub fn hold(&self, device: &Node, steps: &mut dyn Interpreter) -> Result<Node> {
        match self.backend {
            Backend::Files => Ok(device.clone()),
            Backend::DeviceMapper => steps.pass_through(tag::DEVICE, device, false),
            Backend::Geom => geom::limit(tag::DEVICE, device, steps),
        }
    }

    /// Fills a scratch file or a held device, and makes it what the scheme builds on.
    pub fn prepare(
        &self,
        source: &Node,
        window: LoopRange,
        steps: &mut dyn Interpreter,
    ) -> Result<Member> {
        let is_held = self.target == Target::Device && !window.read_only;
        let mut node = Node {
            size: window.size,
            ..source.clone()
        };

        if self.backend == Backend::Geom && !is_held {
            let file = (self.target == Target::File).then_some(node.path.as_path());
            let disk = geom::memory_disk(file, node.size, steps)?;
            node = geom::limit(tag::MEMBER, &disk, steps)?;
        }

        if self.unfilled.is_some() {
            let mut start = node.clone();
            start.size = node.size.min(Bytes::mib(16));
            steps.fill_all(start)?;
            if self.target != Target::Device && self.backend != Backend::Geom {
                steps.extend(&node)?;
            }
        } else if !window.read_only {
            let least = self.least_of(node.size);
            node = steps.fill(node, least, self.patience / self.members)?;
        }
        if self.backend != Backend::DeviceMapper || is_held {
            return Ok(Member {
                filled: node.clone(),
                looped: None,
                node,
            });
        }

        // Under a mapping of ours, a member is hidden from udev, and known to `cleanup`.
        let size = node.size;
        let looped = steps.attach_loop(&node, LoopRange { size, ..window })?;
        let role = if window.read_only {
            tag::WINDOW
        } else {
            tag::MEMBER
        };
        let mapped = steps.pass_through(role, &looped, window.read_only)?;
        Ok(Member {
            filled: node,
            looped: Some(looped),
            node: mapped,
        })
    }

    /// The steps of `hold` and `prepare` for a dry run, which looks at sizes and opens nothing.
    pub fn describe(&self, access: &Access, steps: &mut dyn Interpreter) -> Result<Vec<Node>> {
        if let Some(volume) = access.in_use.filter(|_| self.target == Target::Volume) {
            let size = volume.offset.0 + self.size(access).min(volume.size).round_down(MIB).0;
            return Ok(vec![Node::at("/dev/YOUR_DEVICE", Bytes(size))]);
        }

        let devices = access
            .devices()
            .ok()
            .filter(|_| self.target == Target::Device)
            .unwrap_or_default()
            .0;
        let rooms = devices
            .iter()
            .map(|device| self.room_on(device.size, access).round_down(MIB));
        let size = rooms.fold(self.size(access), Bytes::min);
        let window = LoopRange {
            start: self.start(access),
            size,
            sector: 512,
            read_only: self.is_read_only(access),
        };

        let member = |number| {
            // Printed commands never name a real device: someone will paste them.
            let mut source = Node::at(
                match self.target {
                    Target::Device if self.members == 1 => "/dev/YOUR_DEVICE".into(),
                    Target::Device | Target::Volume => format!("/dev/YOUR_DEVICE_{number}"),
                    Target::File => format!("scratch{number}"),
                    Target::Memory | Target::Ram => format!("/dev/shm/scratch{number}"),
                },
                size,
            );

            if self.target == Target::Device && !window.read_only {
                source = self.hold(&source, steps)?;
            }
            Ok(self.prepare(&source, window, steps)?.node)
        };
        (1..=self.members).map(member).collect()
    }
}

pub struct Member {
    /// What setups are built on.
    pub node: Node,
    /// Where the noise was written.
    pub filled: Node,
    pub looped: Option<Node>,
}
