//! Which cipher to use. The most standard sound one is the incumbent, and keeps its place unless another
//! clearly beats it: a tie goes to the stronger, more standard choice.

use super::caveats::Support;
use super::contest::{self, contest};
use super::options::AdviceOptions;
use super::partial::{self, Unmeasured};
use crate::analysis::stats::{self, Estimate};
use crate::analysis::{Group, Results, Row, weight};
use crate::case::{Engine, Fidelity, Setup};
use crate::engine;
use crate::policy::{HIGH_MARGIN, MARGIN};
use cipher::drivers::Acceleration;
use cipher::{Iv, Keyed, Security, Spec};
use std::cmp::Reverse;
use system::facts::Medium;
use system::units::Speed;

const ORDER: [&str; 8] = [
    "aes-xts",
    "aes-hctr2",
    "xchacha20,aes-adiantum",
    "xchacha12,aes-adiantum",
    "serpent-xts",
    "twofish-xts",
    "aes-gcm",
    "aes-ccm",
];

#[derive(Clone, Debug)]
pub struct CipherAdvice {
    /// As its scheme spells it.
    pub keyed: Keyed,
    pub grounds: Grounds,
    /// AES-256's speed over AES-128's.
    pub key_size: Option<Estimate>,
    pub support: Support,
}

#[derive(Clone, Debug)]
pub enum Grounds {
    /// It clearly beat a more standard cipher.
    Beats {
        loser: Setup,
        ratio: Estimate,
    },
    /// Nothing clearly beat it. `rival` is the fastest other sound cipher, with its speed over this one's.
    Holds {
        is_default: bool,
        slow_aes: bool,
        rival: Option<(Setup, Estimate)>,
    },
    Unmeasured(Unmeasured),
}

pub struct Choice<'a> {
    /// The scheme that would run it.
    pub engine: Engine,
    pub keyed: Keyed,
    /// Its rows for the deciding work, if it was measured.
    pub group: Option<Group<'a>>,
    /// Whether those rows say anything of a disk.
    pub on_disk: bool,
    pub advice: CipherAdvice,
    /// The ciphers that may yet win, each with its speed over this one's and what it has to gain.
    challengers: Vec<(Group<'a>, Estimate, f64)>,
}

impl<'a> Choice<'a> {
    /// The challengers that more samples could let win.
    pub fn close_calls(&self, precision: f64) -> impl Iterator<Item = &Group<'a>> {
        let open = self
            .challengers
            .iter()
            .filter(move |(_, ratio, margin)| contest::is_open(*ratio, *margin, precision));
        open.map(|(group, ..)| group)
    }
}

/// The cipher that advice would name for a setup. That has the plain64 IV, and may quote only that
/// one's figures. A source without IVs timed just that work.
pub fn advisable(setup: &Setup) -> Option<Keyed> {
    let (spec, bits) = (setup.spec()?, setup.key_bits()?);
    let names_driver = spec
        .api
        .as_ref()
        .is_some_and(|api| *api != format!("{}({})", spec.mode, spec.cipher));

    (spec.iv.is_none_or(|iv| iv == Iv::Plain64) && spec.key_count == 1 && !names_driver).then(
        || Keyed {
            spec: Spec {
                api: None,
                iv: Some(Iv::Plain64),
                iv_option: None,
                ..spec.clone()
            },
            bits,
        },
    )
}

fn has_spec(group: &Group, test: impl Fn(&Spec) -> bool) -> bool {
    group.setup.spec().is_some_and(test)
}

/// Lower is more standard.
fn rank(group: &Group) -> impl Ord + use<> {
    let (setup, strength) = (group.setup, group.rows[0].strength);
    let family = ORDER
        .iter()
        .position(|family| has_spec(group, |spec| spec.family() == *family));

    let tuned = (
        setup.flags().is_some(),
        setup.stripe_cache().is_some_and(|pages| pages != 256),
    );
    let extras = (
        setup.pinned_driver().is_some(),
        tuned,
        setup.integrity().is_some(),
        Reverse(setup.sector_size()),
    );
    // AES-192-XTS is in no standard, so it comes after both that are.
    (
        family.unwrap_or(ORDER.len()),
        strength == Some(192),
        Reverse(strength),
        extras,
    )
}

/// The sound ciphers that did the deciding work under the same conditions, most standard first.
fn contenders<'a>(groups: &[Group<'a>]) -> Vec<Group<'a>> {
    // A row in doubt, such as a dd figure from the page cache, supports no advice.
    let usable = |row: &&Row| {
        row.security == Some(Security::Sound) && row.reason.is_none() && row.strength.is_some()
    };
    let groups = groups
        .iter()
        .filter(|group| advisable(group.setup).is_some());
    let best = groups
        .clone()
        .flat_map(|group| &group.rows)
        .copied()
        .filter(usable)
        .map(weight)
        .max();
    let deciding = |group: &Group<'a>| Group {
        rows: group
            .rows
            .iter()
            .copied()
            .filter(usable)
            .filter(|row| Some(weight(row)) == best)
            .collect(),
        ..*group
    };

    let all = groups.map(deciding).filter(|group| !group.rows.is_empty());
    let Some(first) = all.clone().min_by_key(rank).map(|group| group.setup) else {
        return Vec::new();
    };
    let alike = |group: &Group| {
        group.setup.crypt().is_some_and(|own| {
            first.with_crypt(|crypt| crypt.ciphers = own.ciphers.clone()) == *group.setup
        })
    };
    let mut all: Vec<Group> = all.filter(alike).collect();
    all.sort_by_cached_key(rank);
    all
}

/// What decides how much a cipher has to gain over another.
struct Terms<'a> {
    results: &'a Results<'a>,
    is_real_disk: bool,
    has_slow_aes: bool,
    disk_speed: Option<Speed>,
}

impl Terms<'_> {
    fn speed_in_memory(&self, group: &Group) -> Option<f64> {
        let (record, ciphers) = (self.results.record, group.setup.ciphers());
        let own = record
            .screenings()
            .find(|one| record.header.cases[one.case].setup.ciphers() == ciphers);
        own.map(|one| one.bytes_per_second)
    }

    fn margin(&self, challenger: &Group, best: &Group) -> Option<f64> {
        let is_weaker = challenger.rows[0].strength < best.rows[0].strength;
        let margin = if self.is_real_disk && !is_weaker {
            MARGIN
        } else {
            HIGH_MARGIN
        };

        // Nothing is given up for speed that no disk will see.
        let holds_disk_back =
            self.is_real_disk || self.disk_speed.is_some_and(|disk| disk.0 > best.speed());
        let gains_nothing = !holds_disk_back && (is_weaker || self.disk_speed.is_some());
        // A disk can only narrow the difference that two ciphers show in memory.
        let in_memory = self
            .speed_in_memory(challenger)
            .zip(self.speed_in_memory(best));
        let is_no_faster = in_memory.is_some_and(|(own, other)| own <= margin * other);
        // AES from tables leaks its key through the cache, and this process may have instructions that the kernel lacks.
        let has_engine = challenger.rows[0]
            .driver()
            .is_some_and(|driver| Acceleration::of(driver) == Acceleration::Engine);
        let is_unsafe_aes = self.has_slow_aes
            && has_spec(challenger, |spec| spec.cipher == "aes")
            && challenger.setup.source.fidelity().is_some()
            && !(has_engine && challenger.setup.source.fidelity() != Some(Fidelity::Estimate));

        // Portable code can win, and never lose.
        (!best.rows[0].is_lower_bound() && !gains_nothing && !is_no_faster && !is_unsafe_aes)
            .then_some(margin)
    }
}

pub fn choose<'a>(results: &Results, groups: &[Group<'a>], options: &AdviceOptions) -> Choice<'a> {
    let header = &results.record.header;
    let engine = engine::advised(
        header.cases.iter().map(|case| case.setup.source),
        header.host.os.as_deref(),
    );
    let (scheme, disk) = (engine.description(), header.disk.as_ref());
    let has = |keyed: &Keyed| scheme.check_cipher(&scheme.spelled(keyed.clone())).is_ok();

    // A filesystem's own encryption is judged only where it is the scheme that is advised.
    let layer_of = |group: &&Group| group.setup.engine().and_then(|engine| engine.layer());
    let own: Vec<Group> = groups
        .iter()
        .filter(|group| layer_of(group) == engine.layer())
        .cloned()
        .collect();
    let mut contenders = contenders(&own);
    contenders.retain(|group| advisable(group.setup).is_some_and(|keyed| has(&keyed)));
    let slow_aes =
        partial::slow_aes(results, groups).filter(|_| has(&Keyed::built_in(cipher::ADIANTUM)));
    let incumbent = contenders
        .iter()
        .find(|group| slow_aes.is_none() || has_spec(group, |spec| spec.mode == "adiantum"));
    // A cipher's speed in memory is no reason to leave the default, until that has one too.
    let can_lead = |group: &&Group| {
        let is_default = has_spec(group, |spec| spec.family() == "aes-xts")
            && group.rows[0].strength == Some(256);
        is_default
            || slow_aes.is_some()
            || !group.setup.in_memory()
            || partial::is_small_board(results, groups, group)
    };
    let Some(incumbent) = incumbent.filter(can_lead) else {
        let keyed = Keyed::built_in(if slow_aes.is_some() {
            cipher::ADIANTUM
        } else if engine.layer().is_some() {
            engine.default_cipher
        } else {
            cipher::DEFAULT
        });
        let evidence = slow_aes.map_or_else(|| partial::for_default(groups), Unmeasured::SlowAes);
        let advice = CipherAdvice {
            keyed: scheme.spelled(keyed.clone()),
            grounds: Grounds::Unmeasured(evidence),
            key_size: None,
            support: Support::general(),
        };
        return Choice {
            engine,
            keyed,
            group: None,
            on_disk: false,
            advice,
            challengers: Vec::new(),
        };
    };

    let on_disk = !incumbent.setup.in_memory() && !disk.is_some_and(|disk| disk.misleads());
    let terms = Terms {
        results,
        is_real_disk: on_disk && disk.is_none_or(|disk| disk.medium != Some(Medium::Ram)),
        has_slow_aes: slow_aes.is_some(),
        disk_speed: options.disk_speed,
    };
    let outcome = contest(incumbent, &contenders, |challenger, best| {
        terms.margin(challenger, best)
    });
    let best = outcome.best;
    let keyed = advisable(best.setup).unwrap_or_else(|| Keyed::built_in(cipher::DEFAULT));

    let fastest_rival = outcome
        .challenges
        .iter()
        .max_by(|one, other| one.ratio.median.total_cmp(&other.ratio.median));
    let grounds = match outcome.gain {
        Some(ratio) => Grounds::Beats {
            loser: incumbent.setup.clone(),
            ratio,
        },
        None => Grounds::Holds {
            is_default: keyed == Keyed::built_in(engine.default_cipher)
                || best.setup.is_cipher(engine.default_cipher),
            slow_aes: slow_aes.is_some(),
            rival: fastest_rival.map(|one| (one.group.setup.clone(), one.ratio)),
        },
    };

    // No cipher outruns the bare disk, so more samples cannot show a gain larger than this one's cost.
    let factors = best.rows.iter().filter_map(|row| Some(row.factor?.median));
    let factor = stats::geometric_mean(factors).unwrap_or(0.0);
    let challengers = outcome
        .challenges
        .iter()
        .filter_map(|one| Some((one.group.clone(), one.ratio, one.margin?)))
        .filter(|(.., margin)| factor * margin < 1.0);
    Choice {
        engine,
        group: Some(best.clone()),
        on_disk,
        advice: CipherAdvice {
            keyed: scheme.spelled(keyed.clone()),
            grounds,
            key_size: key_size(&contenders).filter(|_| !results.was_machine_busy),
            support: Support::of(results, &[best.setup]),
        },
        challengers: challengers.collect(),
        keyed,
    }
}

/// What AES-256 costs over AES-128.
fn key_size(contenders: &[Group]) -> Option<Estimate> {
    let aes = |strength| {
        contenders.iter().find(|group| {
            has_spec(group, |spec| spec.family() == "aes-xts")
                && group.rows[0].strength == Some(strength)
        })
    };

    aes(256)?.against(aes(128)?)
}
