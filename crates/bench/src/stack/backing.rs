//! The storage that a run measures on, held from the first check to the end.

use super::access::Access;
use super::build::runner::Runner;
use super::build::{fill, geom, layers};
use super::direct::Route;
use super::guards::device::Device;
use super::guards::guard;
use super::in_use::InUse;
use super::kernel::loopdev::LoopRange;
use super::kernel::node::Node;
use super::members::{Backend, Requirements};
use super::scratch;
use super::slow_disk::is_slow;
use crate::load::{Surface, drop_cache, set_direct};
use results::case::{Setup, Stack, Target};
use results::record::Cache;
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;
use system::error::{Error, Result};
use system::facts::{Disk, Medium};
use system::host::block::{Dev, Moved};
use system::units::{Bytes, MIB, Speed};
use system::{host, tag};

/// The array under the encryption. It takes long to make, so it stays while setups share it.
struct SharedArray {
    shape: Stack,
    node: Node,
    runner: Runner,
}

pub struct Backing {
    /// These four are declared before the runner, to be dropped before it.
    pub in_use: Option<InUse>,
    array: Option<SharedArray>,
    /// The scratch files, or the devices as they are held.
    sources: Vec<Node>,
    members: Vec<Node>,
    runner: Runner,
    /// Scratch files that need a name until a memory disk has them.
    named: Vec<tempfile::TempPath>,
    needs: Requirements,
    /// The devices whose counters show what really moved.
    counted: Vec<Dev>,
    /// How much of each device has to be blanked.
    dirty: Rc<Cell<Bytes>>,
    start: Bytes,
    /// The space used on each member.
    pub size: Bytes,
    pub sector: u32,
    /// False where I/O has to pass through a page cache under us.
    pub direct: bool,
    /// How fast the members were filled, added up.
    pub fill_speed: Option<Speed>,
    pub route: Route,
    pub disk: Disk,
    pub identity: String,
}

impl Backing {
    /// Checks and takes hold of the storage. Nothing is written until `prepare`.
    pub fn claim(access: &Access, needs: Requirements) -> Result<Self> {
        let mut backing = Self {
            in_use: None,
            array: None,
            sources: Vec::new(),
            members: Vec::new(),
            runner: Runner::default(),
            named: Vec::new(),
            needs,
            counted: Vec::new(),
            dirty: Rc::default(),
            start: needs.start(access),
            size: needs.size(access),
            fill_speed: None,
            sector: 512,
            direct: true,
            route: Route::default(),
            disk: Disk {
                medium: Some(Medium::Ram),
                ..Disk::default()
            },
            identity: String::new(),
        };
        if backing.size < needs.least {
            return Err(Error::usage(format!(
                "these layers need at least {} on each member",
                needs.least
            ))
            .help("raise --size"));
        }

        match needs.target {
            Target::Device => backing.claim_devices(access)?,
            Target::Volume => backing.claim_volume(access)?,
            Target::Memory | Target::Ram | Target::File => backing.claim_scratch(access)?,
        }
        Ok(backing)
    }

    /// Whether `folder` can take a scratch file that is measured as it is.
    pub fn try_scratch(folder: &std::path::Path) -> Result<()> {
        let access = Access {
            dir: Some(folder.into()),
            ..Access::default()
        };
        let needs = Requirements::one(Backend::Files, Target::File, Bytes::mib(16));
        Self::claim(&access, needs).map(drop)
    }

    fn claim_volume(&mut self, access: &Access) -> Result<()> {
        let devices = access
            .in_use
            .ok_or_else(|| Error::usage("no volume was named").help("add --volume"))?;

        self.in_use = Some(InUse::open(devices, &mut self.runner.teardown)?);
        self.disk = Disk {
            read_only: true,
            ..host::disk::of_devices(&[devices.backing])
        };
        self.sector = devices.backing.logical_sector();
        self.counted = vec![devices.backing];
        Ok(())
    }

    /// Shrinks to `room`, unless the user or the layers need more.
    fn fit(&mut self, room: Bytes, what: &str) -> Result<()> {
        let needed = if self.needs.asked.is_some() {
            self.size
        } else {
            self.needs.least
        };
        if room < needed {
            let room = room.round_down(1024);
            return Err(Error::refused(format!(
                "not enough space: {what} has room for {room} a member, and {needed} is needed"
            ))
            .help("lower --size, free some space, or measure somewhere else"));
        }

        self.size = self.size.min(room.round_down(MIB));
        Ok(())
    }

    fn claim_scratch(&mut self, access: &Access) -> Result<()> {
        let mut folder = None;
        if self.needs.target == Target::File {
            folder = Some(access.scratch_folder()?);
        }
        if let Some(folder) = &folder {
            let device;
            (self.disk, device) = host::disk::of_folder(folder);
            self.counted = device
                .map(host::mounts::with_btrfs_peers)
                .unwrap_or_default();
            self.route = Route::to(folder, device);
            self.counted.extend(self.route.pool());
            self.identity = format!(
                "{:?} {:?} {:?}",
                self.disk.filesystem,
                self.disk.model,
                device.map(Dev::size)
            );

            // btrfs falls back to the page cache for anything less than its own blocks.
            self.sector = match self.disk.filesystem.as_deref() {
                Some("btrfs") => 4096,
                _ => device.map_or(512, Dev::logical_sector),
            };
        }

        if let Some(room) = scratch::room(folder.as_deref(), self.in_memory()) {
            let place = folder
                .as_ref()
                .map_or("memory".into(), |folder| folder.display().to_string());
            // A space this large was not asked for, and must not leave the filesystem nearly full.
            let is_greedy = self.needs.unfilled.is_some() && self.needs.asked.is_none();
            let parts = u64::from(self.needs.members) * if is_greedy { 2 } else { 1 };
            self.fit(Bytes(room.0 / parts), &place)?;
        }

        let filesystem = self.disk.filesystem.as_deref();
        for _ in 0..self.needs.members {
            self.sources.push(match (self.needs.backend, &folder) {
                (Backend::Geom, None) => Node::default(),
                (Backend::Geom, Some(folder)) => {
                    let path = scratch::create_named(folder, self.size)?;
                    let node = Node::at(&*path, self.size);
                    self.named.push(path);
                    self.disk.copy_on_write = scratch::copies_on_write(filesystem);
                    node
                }
                (Backend::Files | Backend::DeviceMapper, _) => {
                    let file = scratch::create(folder.as_deref())?;
                    self.disk.copy_on_write |= !scratch::keep_in_place(&file, filesystem);
                    self.sector = self.sector.max(self.route.open(&file).unwrap_or(0));
                    Node::of_file(file, self.size)
                }
            });
        }
        self.direct = self.route.cache.is_none() || self.in_memory();
        Ok(())
    }

    fn claim_devices(&mut self, access: &Access) -> Result<()> {
        access.check_consent()?;
        let devices;
        (devices, self.disk) = access.devices()?;
        self.sector = devices
            .iter()
            .map(|device| device.sector)
            .max()
            .unwrap_or(512);
        self.counted = devices.iter().filter_map(|device| device.dev).collect();
        self.identity = devices
            .iter()
            .map(|device| device.identity.as_str())
            .collect();

        if access.overwrite_unknown {
            devices.iter().try_for_each(guard::erase_own_header)?;
        }
        let files: Vec<_> = devices
            .iter()
            .map(|device| guard::open(device, !access.read_only))
            .collect::<Result<_>>()?;
        for (device, file) in devices.iter().zip(&files) {
            self.fit(
                self.needs.room_on(device.size, access),
                &device.path.display().to_string(),
            )?;
            if !access.read_only {
                let least = self.needs.least_of(self.size);
                self.size =
                    guard::check_empty(device, file, access.overwrite_unknown, least, self.size)?;
            }
        }
        if access.read_only {
            self.sources = files
                .into_iter()
                .map(|file| Node::of_file(file, self.size))
                .collect();
            return Ok(());
        }

        self.show_alive()?;
        for (device, checked) in devices.iter().zip(files) {
            // An exclusive handle would lock out our own layers, so it is traded at once for a hold
            // that on Linux is exclusive too. If something slips in between, that hold is refused.
            drop(checked);
            if let Err(error) = self.hold(device) {
                system::interrupt::check()?;
                return Err(Error::refused(error.cause).within(device.path.display()));
            }
        }
        Ok(())
    }

    fn hold(&mut self, device: &Device) -> Result<()> {
        let whole = match self.needs.backend {
            Backend::Files => Node::of_file(device.open_to_write()?, self.size),
            Backend::DeviceMapper | Backend::Geom => Node {
                dev: device.dev,
                ..Node::at(&device.path, self.size)
            },
        };
        let node = self.needs.hold(&whole, &mut self.runner)?;

        let held = node.clone();
        let dirty = self.dirty.clone();
        self.runner.teardown.push(move || blank(&held, dirty.get()));
        self.sources.push(node);
        Ok(())
    }

    /// Keeps a mapping open, which shows that this run lives even from another PID namespace.
    fn show_alive(&mut self) -> Result<()> {
        if self.needs.backend == Backend::DeviceMapper {
            self.runner.hold_empty_mapping(tag::ALIVE, Bytes::kib(4))?;
        }
        Ok(())
    }

    /// Fills the space, makes the members, and finds out whether the disk is slow.
    pub fn prepare(&mut self) -> Result<()> {
        let read_only = self.disk.read_only;
        if self.needs.target != Target::Device || read_only {
            self.show_alive()?;
        }

        let mut slow = false;
        if let Some(volume) = &mut self.in_use {
            // A size that the user has asked for is worth a longer search.
            let patience = self.needs.patience * if self.needs.asked.is_some() { 30 } else { 1 };
            self.disk.cached = !volume.find_data(self.size, patience)?;
            self.size = volume.size;

            let file = volume.raw()?.file;
            let start = volume.raw_start();
            slow = is_slow(&file, (start, self.size), None, self.needs.patience)?;
        }
        for source in self.sources.clone() {
            let window = LoopRange {
                start: self.start,
                size: self.size,
                sector: self.sector,
                read_only,
            };
            let before = self.dirty.replace(self.dirty.get().max(self.size));
            let member = self.needs.prepare(&source, window, &mut self.runner)?;
            self.size = member.node.size;
            self.dirty.set(before.max(self.size));

            let file = member.filled.open(false)?;
            // One slow member makes the whole set slow.
            let patience = if slow {
                Duration::ZERO
            } else {
                self.needs.patience
            };
            let space = (self.start, self.size);
            let fill_speed = self.runner.fill_speeds.pop();
            self.fill_speed =
                fill_speed.map(|own| Speed(own.0 + self.fill_speed.map_or(0.0, |sum| sum.0)));
            slow |= self
                .route
                .watch(&file, || is_slow(&file, space, fill_speed, patience))?;

            if let Some(looped) = member.looped.and_then(|looped| looped.dev) {
                self.direct &=
                    looped.attribute("loop/dio").as_deref() == Some("1") || self.in_memory();
                // Memory has no counters of its own.
                self.counted.extend(
                    (self.in_memory() && self.needs.target != Target::Device).then_some(looped),
                );
            }
            self.members.push(member.node);
        }

        self.named.clear();
        self.members
            .iter_mut()
            .for_each(|member| member.size = self.size);
        self.disk.slow = slow && !self.in_memory();
        if self.route.cache == Some(Cache::Arc) {
            // The pool's counters would only show what is known: the rows are unconfirmed.
            (self.direct, self.counted) = (false, Vec::new());
        }
        self.disk.cached |= !self.direct;
        Ok(())
    }

    pub fn in_memory(&self) -> bool {
        self.disk.medium == Some(Medium::Ram)
    }

    pub fn members(&self) -> u32 {
        self.needs.members
    }

    pub fn backend(&self) -> Backend {
        self.needs.backend
    }

    pub fn first_member(&self) -> Result<&Node> {
        self.members
            .first()
            .ok_or_else(|| Error::failed("the storage was not set up"))
    }

    fn close_array(&mut self) -> Result<()> {
        self.array
            .take()
            .map_or(Ok(()), |mut array| array.runner.teardown.close())
    }

    /// The devices that a setup's encryption goes on.
    pub fn lowers(&mut self, setup: &Setup) -> Result<Vec<Node>> {
        let shape = setup
            .stack()
            .filter(|stack| stack.layout.raid_below().is_some());
        let key = |stack: &Stack| {
            (
                stack.layout.raid_below(),
                stack.members,
                stack.chunk,
                stack.stripe_cache,
            )
        };
        if let Some(array) = self
            .array
            .as_ref()
            .filter(|array| Some(key(&array.shape)) == shape.map(key))
        {
            return Ok(vec![array.node.clone()]);
        }

        self.close_array()?;
        let mut runner = Runner::default();
        let lowers = layers::below(setup, &self.members, &mut runner)?;
        self.array = shape.zip(lowers.first()).map(|(shape, node)| SharedArray {
            shape: shape.clone(),
            node: node.clone(),
            runner,
        });
        Ok(lowers)
    }

    /// The first member as it is, for a scheme that makes no layers.
    pub fn bare(&mut self, setup: &Setup) -> Result<Surface> {
        let member = self
            .lowers(setup)?
            .pop()
            .ok_or_else(|| Error::failed("there is no scratch file"))?;

        Ok(Surface {
            file: member.open(!self.disk.read_only)?,
            start: self.start.0 + setup.offset().unwrap_or_default().0,
            span: layers::data_size(setup, &member),
            direct: self.direct,
        })
    }

    /// The second scratch file, for a large write beside the work on the first.
    pub fn second_file(&self) -> Result<Surface> {
        let member = self
            .members
            .get(1)
            .ok_or_else(|| Error::failed("there is no second scratch file"))?;
        Ok(Surface {
            file: member.open(true)?,
            start: 0,
            span: member.size,
            direct: false,
        })
    }

    /// What the members have moved so far, if every one of them counts.
    pub fn moved(&self) -> Option<Moved> {
        if self.needs.backend == Backend::Geom {
            return self.members.iter().map(geom::moved).sum();
        }
        self.counted.first()?;
        self.counted.iter().map(|dev| dev.moved()).sum()
    }

    /// What the disks under a volume in use have moved so far, for anyone.
    pub fn moved_on_disks(&self) -> Option<Moved> {
        self.in_use.as_ref()?.moved_on_disks()
    }

    /// Why an array under the encryption would give a wrong figure now.
    pub fn unsteady(&self) -> Option<String> {
        let own = self.array.as_ref().and_then(|array| array.node.dev);
        self.counted
            .iter()
            .copied()
            .chain(own)
            .find_map(Dev::unsteady)
    }

    pub fn drop_caches(&self) {
        let files = self
            .sources
            .iter()
            .filter_map(|source| source.handle.as_deref());
        files.filter(|_| !self.direct).for_each(drop_cache);
    }

    pub fn close(&mut self) -> Result<()> {
        self.close_array()?;
        self.in_use = None;
        self.sources.clear();
        self.members.clear();
        self.runner.teardown.close()
    }
}

/// Zeros what this run wrote to a device that it still holds.
fn blank(held: &Node, dirty: Bytes) -> Result<()> {
    // Zeros under a filesystem or pool that could not be removed would wedge it for good.
    if let Some(holder) = held.dev.and_then(|dev| dev.holders().pop()) {
        return Err(Error::failed(format!(
            "the device is still under {}",
            holder.name()
        )));
    }
    if dirty.0 == 0 {
        return Ok(());
    }

    let blanked = held.open(true).and_then(|file| {
        set_direct(&file, true);
        fill::blank(&file, dirty)
    });
    // A disk that has failed cannot be blanked, and must still be let go.
    if let Err(error) = blanked {
        system::ui::warn(format!("{error}; it still holds random test data"));
    }
    Ok(())
}
