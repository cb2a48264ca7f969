//! One thing to measure: what is built, and the work that is put through it.

use super::{Checksum, Direction, Engine, Geometry, Integrity, Layer, Layout, Rw, Status, Target};
use crate::cipher::{BASELINE, Flags, Keyed, Rating, Security, Spec, geli};
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// What is built. A field is `None` where it does not apply, or where an imported source did not say.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    pub engine: Engine,
    /// A spec; `none`; or `spec/bits+spec/bits`, one for each member.
    pub cipher: String,
    pub key_bits: Option<u32>,
    pub sector_size: Option<u32>,
    /// Only where it was pinned.
    pub driver: Option<String>,
    pub flags: Option<Flags>,
    pub integrity: Option<Integrity>,
    pub target: Option<Target>,
    pub stack: Option<Layout>,
    pub members: Option<u32>,
    /// One bare member of the stack, counted from 1.
    pub member: Option<u32>,
    pub chunk: Option<Bytes>,
    pub stripe_cache: Option<u32>,
    pub offset: Option<Bytes>,
    pub checksum: Option<Checksum>,
    /// Tells apart setups that are otherwise the same, such as two runs in one paste.
    pub run: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    /// `None` in memory, where there is only encrypting and decrypting.
    pub rw: Option<Rw>,
    pub read_percent: Option<u32>,
    pub block_size: Option<Bytes>,
    pub threads: Option<u32>,
    pub iodepth: Option<u32>,
    pub buffered: bool,
    /// A large write runs beside the measured work.
    pub background: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Case {
    pub setup: Setup,
    pub workload: Workload,
}

/// Why a case has no figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub status: Status,
    pub reason: String,
}

impl Obstacle {
    pub fn impossible(reason: impl Display) -> Self {
        Self { status: Status::Impossible, reason: reason.to_string() }
    }

    pub fn unavailable(reason: impl Display) -> Self {
        Self { status: Status::Unavailable, reason: reason.to_string() }
    }

    pub fn failed(reason: impl Display) -> Self {
        Self { status: Status::Failed, reason: reason.to_string() }
    }
}

impl Setup {
    pub fn new(engine: Engine, cipher: impl Display) -> Self {
        Self {
            engine,
            cipher: cipher.to_string(),
            key_bits: None,
            sector_size: None,
            driver: None,
            flags: None,
            integrity: None,
            target: None,
            stack: None,
            members: None,
            member: None,
            chunk: None,
            stripe_cache: None,
            offset: None,
            checksum: None,
            run: None,
        }
    }

    pub fn is_baseline(&self) -> bool {
        self.cipher == BASELINE
    }

    pub fn in_memory(&self) -> bool {
        self.target == Some(Target::Memory)
    }

    /// The same stack without its encryption.
    pub fn baseline(&self) -> Self {
        let (key_bits, sector_size, driver, flags, integrity, run) = (None, None, None, None, None, None);
        Self { cipher: BASELINE.into(), key_bits, sector_size, driver, flags, integrity, run, ..self.clone() }
    }

    /// No cipher for the baseline, one for most setups, and one for each member where they differ.
    pub fn ciphers(&self) -> Vec<Keyed> {
        let one = |text: &str| match text.split_once('/') {
            Some((spec, bits)) => Keyed::parse(spec, bits.parse().ok()?).ok(),
            None => Keyed::parse(text, self.key_bits?).ok(),
        };
        self.cipher.split('+').filter(|_| !self.is_baseline()).filter_map(one).collect()
    }

    /// The strength and rating of the weakest cipher. The baseline has neither.
    pub fn safety(&self) -> (Option<u32>, Option<Rating>) {
        let ciphers = self.ciphers();
        let strength = ciphers.iter().map(Keyed::strength).min().flatten();
        let without_key = || match self.cipher.parse::<Spec>() {
            Ok(spec) if spec.known().is_some() => spec.rating(None),
            _ => Rating { security: Security::Unknown, reasons: vec!["the cipher is not known".into()] },
        };
        let worst = ciphers.iter().map(Keyed::rating).max_by_key(|rating| rating.security);
        (strength, (!self.is_baseline()).then(|| worst.unwrap_or_else(without_key)))
    }

    pub fn layout(&self) -> Layout {
        self.stack.clone().unwrap_or_else(|| Layout::only(Layer::Crypt))
    }

    /// The array under the encryption, if this setup builds one that is striped.
    pub fn geometry(&self) -> Option<Geometry> {
        Some(Geometry::of(self.stack.as_ref()?.raid_below()?, self.members?, self.chunk?))
    }
}

impl Workload {
    pub fn block(&self) -> Bytes {
        self.block_size.unwrap_or(Bytes::kib(4))
    }

    /// How many requests in a hundred are reads.
    pub fn reads(&self) -> u32 {
        match self.rw {
            Some(Rw::Read | Rw::RandRead) => 100,
            Some(Rw::Write | Rw::RandWrite) => 0,
            _ => self.read_percent.unwrap_or(50),
        }
    }

    pub fn writes(&self) -> bool {
        self.rw.is_some() && (self.reads() < 100 || self.background)
    }

    pub fn is_random(&self) -> bool {
        self.rw.is_some_and(Rw::is_random)
    }

    pub fn in_flight(&self) -> u64 {
        u64::from(self.threads.unwrap_or(1)) * u64::from(self.iodepth.unwrap_or(1))
    }

    pub fn directions(&self) -> &'static [Direction] {
        match (self.rw, self.reads()) {
            (None, _) => &[Direction::Encrypt, Direction::Decrypt],
            (_, 100) => &[Direction::Read],
            (_, 0) => &[Direction::Write],
            _ => &[Direction::Read, Direction::Write],
        }
    }
}

impl Case {
    /// The bytes that one call of the cipher covers.
    pub fn unit(&self) -> u64 {
        self.setup.sector_size.map_or(self.workload.block().0, u64::from)
    }

    /// For a case from a file: the limits that options are held to.
    pub fn check_limits(&self) -> Result<(), String> {
        let (setup, workload) = (&self.setup, &self.workload);
        let within = (16..=1 << 30).contains(&workload.block().0)
            && (1..=4096).contains(&workload.in_flight())
            && workload.reads() <= 100
            && setup.sector_size.is_none_or(|size| [512, 1024, 2048, 4096].contains(&size))
            && (setup.is_baseline() || self.unit() <= 64 << 10)
            && setup.members.is_none_or(|members| (1..=32).contains(&members))
            && setup.offset <= Some(Bytes::mib(4096));
        if within { Ok(()) } else { Err("a case has a size or count that no option allows".into()) }
    }

    /// What rules the case out on any machine, or on its engine everywhere.
    pub fn check(&self) -> Result<(), Obstacle> {
        let (setup, block) = (&self.setup, self.workload.block());
        for keyed in setup.ciphers() {
            if setup.engine == Engine::Geli {
                keyed.check_family().map_err(Obstacle::impossible)?;
                geli::Algorithm::of(&keyed).map_err(Obstacle::unavailable)?;
            } else {
                keyed.check().map_err(Obstacle::impossible)?;
            }
            keyed.check_request(self.unit()).map_err(Obstacle::impossible)?;
            if keyed.spec.is_authenticated() && setup.integrity.is_none() {
                return Err(Obstacle::unavailable("this spec needs room for tags: add --integrity"));
            }
        }
        // The page cache gathers whole sectors for the kernel, but nothing does for a cipher in our own process.
        if !block.0.is_multiple_of(self.unit()) && (!self.workload.buffered || setup.engine == Engine::Userspace) {
            return Err(Obstacle::impossible(format!("a block of {block} is not whole {}-byte sectors", self.unit())));
        }
        if let Some(offset) =
            setup.offset.filter(|offset| !setup.is_baseline() && !offset.0.is_multiple_of(self.unit()))
        {
            return Err(Obstacle::impossible(format!(
                "an offset of {offset} is not whole {}-byte sectors",
                self.unit()
            )));
        }
        if setup.layout().has(Layer::Luks2) {
            if setup.offset.is_some_and(|offset| offset < Bytes::mib(1) || !offset.0.is_multiple_of(4096)) {
                return Err(Obstacle::impossible("LUKS2 data starts after the header, on a multiple of 4 KiB"));
            }
            if setup.driver.is_some() {
                return Err(Obstacle::unavailable("cryptsetup cannot pin a driver: use crypt in --stack"));
            }
        }
        let dm_only = [
            (setup.flags.as_ref().is_some_and(|flags| !flags.is_empty()), "--flags"),
            (setup.integrity.is_some(), "--integrity"),
            (setup.driver.is_some() && setup.engine == Engine::Geli, "--driver"),
        ];
        match dm_only.iter().find(|(asked, _)| *asked && setup.engine != Engine::DmCrypt) {
            Some((_, option)) => Err(Obstacle::unavailable(format!("{option} needs the dm-crypt engine"))),
            None => Ok(()),
        }
    }
}
