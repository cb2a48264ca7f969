//! What a run asks. That follows from its plan, and never from its figures.

use crate::analysis::varied;
use crate::case::Setting;
use crate::record::Header;
use crate::settings::Strategy;
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// Which cipher should I use, and what does it cost?
    Cipher,
    /// What difference do these stacks or settings make?
    Alternatives,
    /// How long does a flushed write take, or a read during a large write?
    Latency,
    /// What does my volume cost, and what should I change?
    Volume,
    /// Which settings are best?
    Tuning,
    UnlockTime,
    SustainedSpeed,
    /// What does my own test with another tool show?
    OwnTest,
}

impl Question {
    pub fn of(header: &Header) -> Self {
        let cases = &header.cases;
        let mut works = cases.iter().map(|case| case.workload.parameters());
        let crypts = cases.iter().filter_map(|case| case.setup.crypt());
        let has_one_cipher = crypts.map(|crypt| &crypt.ciphers).all_equal();
        let is_asked = |setting: &Setting| {
            setting.is_of_layout() || (has_one_cipher && *setting != Setting::Run)
        };

        if header.settings.strategy.purpose().is_some() {
            Self::Tuning
        } else if header.setup_in_use().is_some() {
            Self::Volume
        } else if cases.is_empty() {
            Self::UnlockTime
        } else if header.settings.strategy == Strategy::Sustained {
            Self::SustainedSpeed
        } else if works.clone().any(|work| work.background) || works.all(|work| work.fdatasync) {
            Self::Latency
        } else if varied(cases).iter().any(is_asked) {
            Self::Alternatives
        } else {
            Self::Cipher
        }
    }
}
