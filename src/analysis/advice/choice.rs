//! Which cipher to use. The most standard sound one is the incumbent, and keeps its place unless another
//! clearly beats it: a tie goes to the stronger, more standard choice.

use super::claim::{Advice, Basis, Claim, Confidence, Unmeasured};
use super::options::AdviceOptions;
use super::partial;
use crate::analysis::row::{Group, Row};
use crate::analysis::rows::Results;
use crate::analysis::stats::Estimate;
use crate::case::{Engine, Setup};
use crate::cipher::{self, Iv, Keyed, Security, Spec};
use crate::facts::Medium;
use crate::plan::cost::LEAST_ROUNDS;
use crate::scheme;
use crate::units::{MIB, Speed};
use std::cmp::Reverse;

/// What a challenger has to gain on a real disk, and where only the cipher was measured or its key is shorter.
const MARGINS: (f64, f64) = (1.10, 1.25);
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

pub struct Choice<'r, 'a> {
    /// The scheme that would run it.
    pub engine: Engine,
    pub keyed: Keyed,
    /// Its rows for the deciding work, if it was measured.
    pub group: Option<Group<'r, 'a>>,
    /// Whether those rows say anything of a disk.
    pub on_disk: bool,
    pub confidence: Confidence,
    pub advice: Vec<Advice>,
    /// The cases of comparisons that more rounds could settle.
    pub close_calls: Vec<usize>,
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

/// The kind of work that decides: on the real disk, large sequential requests, and one thread.
pub fn weight(row: &Row) -> impl Ord + use<> {
    let work = row.work();
    let plain = !work.is_random()
        && !work.background
        && work.read_percent.is_none_or(|share| share % 100 == 0);

    (
        row.setup().target(),
        plain,
        !work.buffered,
        work.block_size.map(|size| size.0.min(MIB)),
        Reverse(work.threads),
        work.iodepth,
    )
}

/// The sound ciphers that did the deciding work under the same conditions, most standard first.
fn contenders<'r, 'a>(groups: &[Group<'r, 'a>]) -> Vec<Group<'r, 'a>> {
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
    let deciding = |group: &Group<'r, 'a>| Group {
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

/// What came of setting each contender against the best so far.
struct Contest<'g, 'r, 'a> {
    best: &'g Group<'r, 'a>,
    beaten: Option<(&'a Setup, Estimate)>,
    rivals: Vec<(&'a Setup, Estimate)>,
    close_calls: Vec<usize>,
}

fn contest<'g, 'r, 'a>(
    incumbent: &'g Group<'r, 'a>,
    contenders: &'g [Group<'r, 'a>],
    real_disk: bool,
    disk_speed: Option<Speed>,
) -> Contest<'g, 'r, 'a> {
    let mut contest = Contest {
        best: incumbent,
        beaten: None,
        rivals: Vec::new(),
        close_calls: Vec::new(),
    };

    for challenger in contenders
        .iter()
        .filter(|group| group.setup != incumbent.setup)
    {
        let best = contest.best;
        let Some(ratio) = challenger.against(best) else {
            continue;
        };
        contest.rivals.push((challenger.setup, ratio));

        // Portable code can win, and never lose. Nor is anything given up for speed that no disk will see.
        let weaker = challenger.rows[0].strength < best.rows[0].strength;
        let held_back = real_disk || disk_speed.is_some_and(|disk| disk.0 > best.speed());
        if best.rows[0].is_lower_bound() || (!held_back && (weaker || disk_speed.is_some())) {
            continue;
        }

        let margin = if real_disk && !weaker {
            MARGINS.0
        } else {
            MARGINS.1
        };
        if ratio.is_above(margin) || (challenger.rows[0].rounds.is_empty() && ratio.median > margin)
        {
            (contest.beaten, contest.best) = (Some((best.setup, ratio)), challenger);
        } else if ratio.median > margin || (ratio.median > 1.0 && ratio.bounds().1 > margin) {
            contest.close_calls.extend(
                challenger
                    .rows
                    .iter()
                    .chain(&best.rows)
                    .map(|row| row.index),
            );
        }
    }
    contest
}

pub fn confidence_in(group: &Group) -> Confidence {
    let exact =
        group.setup.source.makes_volumes() && group.rows[0].rounds.len() >= LEAST_ROUNDS as usize;
    if exact {
        Confidence::Measured
    } else {
        Confidence::Estimated
    }
}

pub fn choose<'r, 'a>(
    results: &Results,
    groups: &[Group<'r, 'a>],
    options: &AdviceOptions,
) -> Choice<'r, 'a> {
    let header = &results.record.header;
    let engine = scheme::advised(
        header.cases.iter().map(|case| case.setup.source),
        header.host.os.as_deref(),
    );
    let (scheme, disk) = (scheme::of(engine), header.disk.as_ref());
    let has = |keyed: &Keyed| scheme.check_cipher(&scheme.spelled(keyed.clone())).is_ok();
    let claim = |keyed: &Keyed, basis| Claim::Cipher {
        keyed: scheme.spelled(keyed.clone()),
        basis,
    };

    // A filesystem's own encryption is judged only where it is the scheme that is advised.
    let layer_of = |group: &&Group| group.setup.source.engine().and_then(|engine| engine.layer);
    let own: Vec<Group> = groups
        .iter()
        .filter(|group| layer_of(group) == engine.layer)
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
        } else if engine.layer.is_some() {
            engine.default_cipher
        } else {
            cipher::DEFAULT
        });
        let evidence = slow_aes.map_or_else(|| partial::for_default(groups), Unmeasured::SlowAes);
        let advice = vec![claim(&keyed, Basis::Unmeasured(evidence)).general()];
        return Choice {
            engine,
            keyed,
            group: None,
            on_disk: false,
            confidence: Confidence::General,
            advice,
            close_calls: Vec::new(),
        };
    };

    let on_disk = !incumbent.setup.in_memory() && !disk.is_some_and(|disk| disk.misleads());
    let real_disk = on_disk && disk.is_none_or(|disk| disk.medium != Some(Medium::Ram));
    let Contest {
        best,
        beaten,
        rivals,
        close_calls,
    } = contest(incumbent, &contenders, real_disk, options.disk_speed);
    let (keyed, confidence) = (
        advisable(best.setup).unwrap_or_else(|| Keyed::built_in(cipher::DEFAULT)),
        confidence_in(best),
    );

    let fastest_rival = rivals
        .into_iter()
        .max_by(|one, other| one.1.median.total_cmp(&other.1.median));
    let basis = match beaten {
        Some((loser, ratio)) => Basis::Beats {
            loser: loser.clone(),
            ratio,
        },
        None => Basis::Holds {
            setup: best.setup.clone(),
            speed: Speed(best.speed()),
            is_default: keyed == Keyed::built_in(engine.default_cipher)
                || best.setup.is_cipher(engine.default_cipher),
            slow_aes: slow_aes.is_some(),
            is_close: !close_calls.is_empty(),
            rival: fastest_rival.map(|(setup, ratio)| (setup.clone(), ratio)),
        },
    };
    let claims = [claim(&keyed, basis)]
        .into_iter()
        .chain(key_size(&contenders));
    let advice = claims.map(|claim| claim.with(confidence)).collect();
    Choice {
        engine,
        keyed,
        group: Some(best.clone()),
        on_disk,
        confidence,
        advice,
        close_calls,
    }
}

/// What AES-256 costs over AES-128.
fn key_size(contenders: &[Group]) -> Option<Claim> {
    let aes = |strength| {
        contenders.iter().find(|group| {
            has_spec(group, |spec| spec.family() == "aes-xts")
                && group.rows[0].strength == Some(strength)
        })
    };

    let ratio = aes(256)?.against(aes(128)?)?;
    Some(Claim::KeySize(ratio))
}
