//! Made-up records for tests.

use crate::case::{Case, Parameters, Rw, Target, Workload};
pub use crate::record::wire::Setup;
use crate::record::{Entry, Header, Proof, Record, Reference, Sample};
use system::facts::{Disk, Medium};
use system::units::{Bytes, MIB};

pub struct Fake {
    pub record: Record,
    target: Target,
}

impl Fake {
    fn on(target: Target, disk: Option<Disk>) -> Self {
        let mut header = Header {
            disk,
            ..Header::new()
        };
        header.host.features = Some(vec!["aes".into()]);
        Self {
            record: Record::new(header),
            target,
        }
    }

    pub fn disk() -> Self {
        Self::on(
            Target::Device,
            Some(Disk {
                name: Some("sda".into()),
                medium: Some(Medium::Disk),
                ..Disk::default()
            }),
        )
    }

    /// The blocks under a volume in use.
    pub fn volume() -> Self {
        Self {
            target: Target::Volume,
            ..Self::disk()
        }
    }

    pub fn memory() -> Self {
        Self::on(Target::Memory, None)
    }

    /// A cipher with these MiB/s in successive rounds, in both directions.
    pub fn row(self, cipher: &str, bits: u32, speeds: &[f64]) -> Self {
        self.row_with(cipher, bits, speeds, |_| {})
    }

    pub fn row_with(
        mut self,
        cipher: &str,
        bits: u32,
        speeds: &[f64],
        change: impl Fn(&mut Setup),
    ) -> Self {
        let key_bits = Some(bits).filter(|_| cipher != "none");
        let mut setup = Setup {
            key_bits,
            sector_size: key_bits.and(Some(4096)),
            target: Some(self.target),
            stack: "crypt".parse().ok(),
            engine: "dm-crypt".into(),
            cipher: cipher.into(),
            ..Setup::default()
        };
        change(&mut setup);
        let kinds: &[Option<Rw>] = if self.target == Target::Memory {
            &[None]
        } else {
            &[Some(Rw::Read), Some(Rw::Write)]
        };
        for &rw in kinds {
            let workload = Workload::from(Parameters {
                rw,
                block_size: Some(Bytes::mib(1)),
                threads: Some(1),
                ..Parameters::default()
            });
            let case = self.record.header.cases.len();
            self.record.header.cases.push(Case {
                setup: setup.clone().try_into().unwrap(),
                workload,
            });
            for (speed, round) in speeds.iter().zip(0..) {
                let bytes = (speed * MIB as f64) as u64;
                for &direction in workload.directions() {
                    let mut sample = Sample::new(direction, bytes, 1.0, 1);
                    sample.case = case;
                    sample.round = round;
                    self.record.entries.push(Entry::Sample(sample));
                }
            }
        }
        self
    }

    /// Marks the last cipher as portable code.
    pub fn lower_bound(mut self) -> Self {
        let cases = &self.record.header.cases;
        let own =
            (0..cases.len()).filter(|case| cases[*case].setup == cases[cases.len() - 1].setup);
        let proof = |case| {
            Entry::Proof(Proof {
                case,
                lower_bound: true,
                ..Proof::default()
            })
        };
        self.record.entries.extend(own.map(proof));
        self
    }

    pub fn reference(mut self, speeds: &[f64]) -> Self {
        self.record
            .entries
            .extend(speeds.iter().zip(0..).map(|(speed, round)| {
                Entry::Reference(Reference {
                    round,
                    steps_per_second: *speed,
                })
            }));
        self
    }
}

/// `count` values within 2% of `middle`.
pub fn around(middle: f64, count: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(middle.to_bits());
    (0..count)
        .map(|_| middle * (0.98 + 0.04 * random.f64()))
        .collect()
}
