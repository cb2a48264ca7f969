//! Times one case on what was built, and checks that the bytes really moved.

use super::files;
use super::timed::{Timed, metered};
use crate::load::{self, Buffer, Job, Queue, Surface, Timing};
use crate::plan::wear;
use crate::scheme::Built;
use crate::stack::{Backing, Folder};
use cipher::transform::Way;
use indexmap::IndexSet;
use results::case::{Case, Direction, Io, Rw, Workload};
use results::record::{Event, Sample};
use system::error::{Error, Result};
use system::host;
use system::host::block::{Dev, Moved};
use system::host::usage::{self, Meter};
use system::units::Bytes;

/// What is kept from one pass to the next.
pub struct Workspace {
    buffer: Buffer,
    position: Bytes,
}

impl Workspace {
    pub fn new() -> Result<Self> {
        Ok(Self {
            buffer: Buffer::new(0)?,
            position: Bytes(0),
        })
    }
}

pub struct Timer<'a> {
    pub(super) case: &'a Case,
    pub(super) built: &'a Built,
    pub(super) backing: Option<&'a Backing>,
    pub(super) events: &'a mut IndexSet<Event>,
    pub(super) workspace: &'a mut Workspace,
}

/// An empty file with its space set aside, as etcd and fio make theirs.
fn fresh_log(folder: &Folder) -> Result<Surface> {
    let file = folder.create("log")?;
    let span = Bytes(folder.room().0 / 2);
    // ZFS has nothing to set aside.
    let _ = rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, span.0);
    Ok(Surface {
        file,
        start: 0,
        span,
        direct: false,
    })
}

impl Timer<'_> {
    /// One sample for each direction. The caller fills in the case and the round.
    pub fn sample(&mut self, timing: Timing) -> Result<Vec<Sample>> {
        let case = self.case;
        let mut samples = if case.workload.is_files() {
            self.sample_files(timing)?
        } else if case.workload.io().is_some() {
            self.pass(case, timing)?.samples(case)?
        } else if self.built.surface.is_some() {
            self.sample_mapping(timing)?
        } else {
            self.sample_cipher(timing)?
        };
        samples.retain(|sample| sample.bytes > 0 && sample.seconds > 0.0);
        Ok(samples)
    }

    fn sample_files(&self, timing: Timing) -> Result<Vec<Sample>> {
        let (Some(backing), Some(folder)) = (self.backing, &self.built.folder) else {
            return Err(Error::failed("there is no filesystem"));
        };
        let [written, read] = files::take(backing, folder, self.case, timing.time)?;
        Ok([written.samples(self.case)?, read.samples(self.case)?].concat())
    }

    /// A mapping over RAM encrypts when it is written to, and decrypts when it is read.
    fn sample_mapping(&mut self, timing: Timing) -> Result<Vec<Sample>> {
        let mut case = self.case.clone();
        let mut io = Io::new(Rw::Write, case.workload.block(), 1);
        io.threads = case.workload.threads();
        let mut samples = Vec::new();
        for (rw, direction) in [
            (Rw::Write, Direction::Encrypt),
            (Rw::Read, Direction::Decrypt),
        ] {
            case.workload = Workload::Io(Io { rw, ..io });
            for mut sample in self.pass(&case, timing)?.samples(&case)? {
                sample.direction = direction;
                sample.latency = None;
                samples.push(sample);
            }
        }
        Ok(samples)
    }

    fn sample_cipher(&mut self, timing: Timing) -> Result<Vec<Sample>> {
        let workload = &self.case.workload;
        let Some(cipher) = &self.built.cipher else {
            return Err(Error::failed("there is nothing to measure"));
        };
        self.note_pieces(workload);
        // Growing the buffer is not the cipher's work.
        let buffer = &mut self.workspace.buffer;
        buffer.grow(1 << 20)?;
        let mut samples = Vec::new();
        for (way, &direction) in [Way::Encrypt, Way::Decrypt]
            .into_iter()
            .zip(workload.directions())
        {
            let run = || load::memory::run(cipher, way, workload, timing.time, buffer);
            let ((bytes, seconds), cores) = metered(Meter::Process, run)?;
            samples.push(Sample {
                cpu_seconds: cores.map(|cores| cores * seconds),
                load: usage::load(),
                ..Sample::new(direction, bytes, seconds, bytes / workload.block().0)
            });
        }
        Ok(samples)
    }

    fn note_pieces(&mut self, workload: &Workload) {
        let block = workload.block();
        let piece = load::piece_size(workload);
        if piece < block {
            self.events.insert(Event::InPieces {
                block,
                threads: workload.threads(),
                piece,
            });
        }
    }

    fn queue(&mut self, io: Io, in_process: bool, direct: bool) -> Queue {
        // A flush waits, so each request in flight needs a thread of its own.
        let queue = if io.fdatasync {
            Queue::Threads
        } else {
            Queue::fair(!in_process, direct && !io.buffered)
        };
        if queue.works() {
            return queue;
        }
        if io.iodepth > 1 {
            self.events.insert(Event::NoAsyncIo);
        }
        Queue::Threads
    }

    /// One pass of a case's I/O.
    pub fn pass(&mut self, case: &Case, mut timing: Timing) -> Result<Timed> {
        let built = self.built;
        let (Some(io), Some(surface), Some(backing)) =
            (case.workload.io(), &built.surface, self.backing)
        else {
            return Err(Error::failed("there is nothing to measure"));
        };
        self.note_pieces(&case.workload);

        // Part of a page that is not cached would first be read, which a log's fresh end never is.
        let is_log = io.fdatasync && io.rw == Rw::Write && !io.block.0.is_multiple_of(4096);
        let log = built
            .folder
            .as_ref()
            .filter(|_| is_log)
            .map(fresh_log)
            .transpose()?;
        let surface = log.as_ref().unwrap_or(surface);
        let copy_to = (io.background && case.setup.is_in_use())
            .then(|| backing.second_file())
            .transpose()?;

        let in_process = !case.setup.source.makes_volumes();
        let queue_bytes = Bytes(wear::queue_bytes(case));
        timing.write_cap = timing.write_cap.map(|cap| cap.max(queue_bytes));
        let job = Job {
            io,
            timing,
            position: timing.continues.then_some(self.workspace.position),
            copy_to: copy_to.as_ref(),
            cipher: built.cipher.as_deref(),
            workers: if in_process {
                host::cores() / io.threads
            } else {
                1
            },
            queue: self.queue(io, in_process, surface.direct),
        };
        let check_steady = || {
            let why = backing
                .unsteady()
                .or_else(|| built.array.and_then(Dev::unsteady));
            why.map_or(Ok(()), |why| Err(Error::failed(why)))
        };

        check_steady()?;
        built.folder.iter().try_for_each(Folder::settle)?;
        backing.drop_caches();
        let ready = load::prepare(surface, &job, &mut self.workspace.buffer)?;

        let before = backing.moved();
        let disks_before = backing.moved_on_disks();
        let meter = if in_process {
            Meter::Process
        } else {
            Meter::Machine
        };
        let (outcome, cores) = metered(meter, || ready.run())?;
        let moved = Moved::between(before, backing.moved());
        let on_disks = Moved::between(disks_before, backing.moved_on_disks());
        check_steady()?;

        let own: u64 = outcome.tallies.iter().map(|tally| tally.bytes).sum();
        self.workspace.position.0 += own;
        Ok(Timed {
            cpu_seconds: cores.map(|cores| cores * outcome.seconds),
            outcome,
            counted: moved.map(|moved| [moved.read, moved.written]),
            others: on_disks.map_or(0, |all| (all.read + all.written).saturating_sub(own)),
        })
    }
}
