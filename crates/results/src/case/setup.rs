//! A setup is what is built; a case is a setup with one workload.

use super::encryption::{Crypt, Encryption};
use super::layout::{Layer, Layout};
use super::source::{Engine, Source};
use super::storage::{Stack, Storage};
use super::values::{Checksum, Integrity, Target};
use super::workload::Workload;
use cipher::{BASELINE, Flags, Keyed, Spec};
use std::rc::Rc;
use system::raid::Geometry;
use system::units::Bytes;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setup {
    pub source: Source,
    pub encryption: Encryption,
    pub storage: Storage,
    /// Tells apart setups that are otherwise the same, such as two runs in one paste.
    pub run: Option<String>,
}

impl Setup {
    pub fn new(source: Source, encryption: Encryption, storage: Storage) -> Self {
        Self {
            source,
            encryption,
            storage,
            run: None,
        }
    }

    /// The same stack without its encryption.
    pub fn baseline(&self) -> Self {
        Self::new(self.source, Encryption::None, self.storage.clone())
    }

    /// This setup with its encryption changed, if it has any.
    pub fn with_crypt(&self, change: impl FnOnce(&mut Crypt)) -> Self {
        let mut changed = self.clone();
        if let Encryption::Encrypted(crypt) = &mut changed.encryption {
            change(Rc::make_mut(crypt));
        }
        changed
    }

    /// This setup with its stack changed, if it has one.
    pub fn with_stack(&self, change: impl FnOnce(&mut Stack)) -> Self {
        let mut changed = self.clone();
        if let Storage::Stack(stack) = &mut changed.storage {
            change(stack);
        }
        changed
    }

    pub fn crypt(&self) -> Option<&Crypt> {
        match &self.encryption {
            Encryption::None => None,
            Encryption::Encrypted(crypt) => Some(crypt),
        }
    }

    pub fn is_baseline(&self) -> bool {
        self.crypt().is_none()
    }

    pub fn is_in_use(&self) -> bool {
        self.crypt().is_some_and(|crypt| crypt.in_use)
    }

    /// Whether it is the user's mapping or the device under that, so that nothing has to be built.
    pub fn exists_already(&self) -> bool {
        self.is_in_use() || (self.is_baseline() && self.target() == Some(Target::Volume))
    }

    /// The `cipher` column.
    pub fn cipher_name(&self) -> String {
        self.crypt()
            .map_or_else(|| BASELINE.into(), |crypt| crypt.ciphers.to_string())
    }

    /// The cipher as `-c` takes it.
    pub fn name(&self) -> String {
        match self.key_bits() {
            Some(bits) => format!("{}/{bits}", self.cipher_name()),
            None => self.cipher_name(),
        }
    }

    pub fn spec(&self) -> Option<&Spec> {
        self.crypt()?.ciphers.spec()
    }

    /// Whether this is exactly the built-in cipher `(spec, bits)`.
    pub fn is_cipher(&self, (spec, bits): (&str, u32)) -> bool {
        self.key_bits() == Some(bits) && self.spec().is_some_and(|own| own.to_string() == spec)
    }

    /// No cipher for the baseline, one for most setups, and one for each member where they differ.
    pub fn ciphers(&self) -> Vec<Keyed> {
        self.crypt()
            .map(|crypt| crypt.ciphers.keyed())
            .unwrap_or_default()
    }

    /// The strength and rating of its weakest cipher, as its scheme uses that.
    pub fn safety(&self) -> Option<(Option<u32>, cipher::Rating)> {
        let (strength, rating) = self.crypt()?.ciphers.safety();
        match (self.source.engine(), &self.ciphers()[..]) {
            (Some(engine), [keyed]) => Some((strength, engine.rating(keyed))),
            _ => Some((strength, rating)),
        }
    }

    pub fn key_bits(&self) -> Option<u32> {
        self.crypt()?.ciphers.key_bits()
    }

    pub fn sector_size(&self) -> Option<u32> {
        self.crypt()?.sector_size
    }

    /// The engine that measured it, unless that was another tool.
    pub fn engine(&self) -> Option<Engine> {
        self.source.engine()
    }

    pub fn pinned_driver(&self) -> Option<&str> {
        self.crypt()?.driver.as_deref()
    }

    /// `None` where none is set.
    pub fn flags(&self) -> Option<&Flags> {
        Some(&self.crypt()?.flags).filter(|flags| !flags.is_empty())
    }

    pub fn integrity(&self) -> Option<Integrity> {
        self.crypt()?.integrity
    }

    pub fn lacks_journal(&self) -> bool {
        self.crypt().is_some_and(|crypt| crypt.no_journal)
    }

    pub fn in_memory(&self) -> bool {
        self.storage == Storage::Memory
    }

    pub fn target(&self) -> Option<Target> {
        match &self.storage {
            Storage::Memory => Some(Target::Memory),
            Storage::Stack(Stack { target, .. }) | Storage::Member { target, .. } => Some(*target),
            Storage::Reported(target) => *target,
        }
    }

    pub fn stack(&self) -> Option<&Stack> {
        self.storage.try_as_stack_ref()
    }

    /// Where there is no stack, one plain mapping is built.
    pub fn layout(&self) -> Layout {
        self.stack()
            .map_or_else(|| Layout::only(Layer::Crypt), |stack| stack.layout.clone())
    }

    pub fn members(&self) -> Option<u32> {
        match &self.storage {
            Storage::Stack(Stack { members, .. }) | Storage::Member { of: members, .. } => {
                Some(*members)
            }
            Storage::Memory | Storage::Reported(_) => None,
        }
    }

    pub fn member(&self) -> Option<u32> {
        if let Storage::Member { number, .. } = self.storage {
            Some(number)
        } else {
            None
        }
    }

    pub fn offset(&self) -> Option<Bytes> {
        self.stack().map(|stack| stack.offset)
    }

    pub fn chunk(&self) -> Option<Bytes> {
        self.stack()?.chunk
    }

    pub fn checksum(&self) -> Option<Checksum> {
        self.stack()?.checksum
    }

    pub fn stripe_cache(&self) -> Option<u32> {
        self.stack()?.stripe_cache
    }

    pub fn geometry(&self) -> Option<Geometry> {
        self.stack()?.geometry()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub setup: Setup,
    pub workload: Workload,
}

impl Case {
    /// The bytes that one call of the cipher covers.
    pub fn unit(&self) -> u64 {
        let whole = if self.setup.source.makes_volumes() && self.setup.layout().encrypts_files() {
            4096
        } else {
            self.workload.block().0
        };
        self.setup.sector_size().map_or(whole, u64::from)
    }

    pub fn baseline(&self) -> Self {
        Self {
            setup: self.setup.baseline(),
            workload: self.workload,
        }
    }

    /// For a case from a file: whether options could have made it.
    pub fn is_within_limits(&self) -> bool {
        let setup = &self.setup;
        let workload = &self.workload;

        (16..=1 << 30).contains(&workload.block().0)
            && (1..=4096).contains(&workload.in_flight())
            && workload.parameters().reads() <= 100
            && setup
                .sector_size()
                .is_none_or(|size| [512, 1024, 2048, 4096].contains(&size))
            && (setup.is_baseline() || self.unit() <= 64 << 10)
            && setup
                .members()
                .is_none_or(|members| (1..=32).contains(&members))
            && setup.offset() <= Some(Bytes::mib(4096))
    }
}
