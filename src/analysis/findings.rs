//! What stands out in a result: a slow driver or member, a misaligned offset, and where the speed goes.

use super::{Group, Results, stats};
use crate::cipher::catalog;
use crate::plan::{Direction, Engine, Geometry, Setup, Target};
use crate::units::{Bytes, Speed};
use std::collections::HashMap;

/// A ratio as a change in percent, without its sign.
pub fn percent(ratio: f64) -> String {
    format!("{:.0}%", (ratio - 1.0).abs() * 100.0)
}

/// A cipher as `-c` takes it.
pub fn name(setup: &Setup) -> String {
    setup.key_bits.map_or_else(|| setup.cipher.clone(), |bits| format!("{}/{bits}", setup.cipher))
}

pub fn all(results: &Results) -> Vec<String> {
    let groups = results.by_setup();
    let mut found = drivers(&groups);
    found.extend(slow_members(&groups));
    found.extend(alignment(&groups, results.record.header.disk.as_ref().and_then(|disk| disk.geometry)));
    found.extend(Stages::of(results).map(|stages| stages.limit()));
    found
}

/// Where the engine's own pick loses to a driver that was pinned.
fn drivers(groups: &[Group]) -> Vec<String> {
    let own: HashMap<&Setup, &Group> =
        groups.iter().filter(|group| group.setup.driver.is_none()).map(|group| (group.setup, group)).collect();
    let mut best: Vec<(&Group, &Group, f64)> = Vec::new();
    for pinned in groups.iter().filter(|group| group.setup.driver.is_some()) {
        let Some(pick) = own.get(&Setup { driver: None, ..pinned.setup.clone() }) else { continue };
        if let Some(gain) =
            pinned.against(pick).filter(|gain| gain.is_above(1.1) && pick.rows[0].driver() != pinned.rows[0].driver())
        {
            best.push((pick, pinned, gain.median));
        }
    }
    best.sort_by(|one, other| other.2.total_cmp(&one.2));
    let mut seen = std::collections::HashSet::new();
    let say = |(pick, pinned, gain): (&Group, &Group, f64)| {
        let (own, faster) = (pick.rows[0].driver().unwrap_or("unnamed"), pinned.rows[0].driver().unwrap_or_default());
        let picker = if pick.setup.engine == Engine::Userspace { "userspace engine" } else { "kernel" };
        format!(
            "For {}, the {picker}'s own pick ({own}) is not the fastest driver: {faster} is {} faster.",
            name(pick.setup),
            percent(gain)
        )
    };
    best.into_iter().filter(|(pick, ..)| seen.insert(pick.setup)).take(8).map(say).collect()
}

fn slow_members(groups: &[Group]) -> Vec<String> {
    let mut members: Vec<&Group> = groups.iter().filter(|group| group.setup.member.is_some()).collect();
    members.sort_by(|one, other| one.speed().total_cmp(&other.speed()));
    let Some(usual) = members.get(members.len() / 2) else { return Vec::new() };
    let slow = |member: &&Group| {
        let share = member
            .against(usual)
            .filter(|share| share.median < 0.8 && share.interval.is_none_or(|(_, high)| high < 0.9))?;
        Some(format!(
            "Member {} is {} slower than the rest, and holds the array back.",
            member.setup.member?,
            percent(share.median)
        ))
    };
    members.iter().filter_map(slow).collect()
}

/// Other offsets against the one that cryptsetup would pick, by how they write.
fn alignment(groups: &[Group], existing: Option<Geometry>) -> Option<String> {
    let is_own =
        |group: &&Group| group.setup.offset == Some(Geometry::luks2_offset(group.setup.geometry().or(existing)));
    let own = groups.iter().filter(|group| !group.setup.is_baseline()).find(is_own)?;
    let others = groups.iter().filter(|group| {
        group.setup != own.setup && Setup { offset: own.setup.offset, ..group.setup.clone() } == *own.setup
    });
    let judge = |other: &Group| {
        let writes: Vec<_> =
            other.pairs(own).into_iter().filter(|(row, _)| row.direction == Direction::Write).collect();
        let (ratio, offset) = (super::ratio(&writes)?, other.setup.offset.unwrap_or(Bytes(0)));
        Some(match () {
            () if ratio.is_below(0.95) => format!("{offset} is {} slower", percent(ratio.median)),
            () if ratio.is_above(1.05) => format!("{offset} is {} faster", percent(ratio.median)),
            () => format!("{offset} shows no clear difference"),
        })
    };
    let judged: Vec<String> = others.filter_map(judge).collect();
    let offset = own.setup.offset.filter(|_| !judged.is_empty())?;
    Some(format!("cryptsetup would pick an offset of {offset}. Against that, in writing: {}.", judged.join("; ")))
}

/// One cipher's speed at each step from the bare cipher to the encrypted disk.
pub struct Stages {
    pub cipher: String,
    /// Alone, `cipher_null` on RAM, on RAM, the raw disk, and the encrypted disk.
    pub speeds: [f64; 5],
}

impl Stages {
    pub const NAMES: [&str; 5] =
        ["cipher alone, one thread", "cipher_null on RAM", "encrypted RAM", "raw disk", "encrypted disk"];

    pub fn of(results: &Results) -> Option<Self> {
        let on_disk = |setup: &Setup| matches!(setup.target, Some(Target::File | Target::Device));
        let is_null = |setup: &Setup| setup.cipher.starts_with(catalog::NULL);
        results.ok().find(|row| is_null(row.setup()) && row.setup().target == Some(Target::Ram))?;
        let cipher = name(results.ok().map(|row| row.setup()).find(|setup| on_disk(setup) && !setup.is_baseline())?);
        let speed = |test: &dyn Fn(&Setup) -> bool| {
            stats::geometric_mean(
                results
                    .ok()
                    .filter(|row| test(row.setup()) && !row.workload().is_random())
                    .filter_map(|row| row.speed()),
            )
        };
        let speeds = [
            speed(&|setup| setup.in_memory() && name(setup) == cipher)?,
            speed(&|setup| setup.target == Some(Target::Ram) && is_null(setup))?,
            speed(&|setup| setup.target == Some(Target::Ram) && name(setup) == cipher)?,
            speed(&|setup| on_disk(setup) && setup.is_baseline())?,
            speed(&|setup| on_disk(setup) && name(setup) == cipher)?,
        ];
        Some(Self { cipher, speeds })
    }

    pub fn limit(&self) -> String {
        let [alone, null, ram, raw, encrypted] = self.speeds.map(Speed);
        let limit = if encrypted.0 >= 0.85 * raw.0 {
            format!("the disk: it does {raw} unencrypted")
        } else if ram.0 >= 1.5 * raw.0 {
            format!("the disk ({raw} raw) together with the wait for the cipher, which adds to each request")
        } else if ram.0 >= 0.6 * null.0 {
            format!("the encryption layer's own copying and queueing: with no cipher at all it reaches only {null}")
        } else {
            format!("the cipher: even on RAM it reaches only {ram}")
        };
        format!("{} does {alone} alone and {encrypted} on the disk. The limit is {limit}.", self.cipher)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{Fake, around};
    use super::*;

    #[test]
    fn only_the_slow_member_is_pointed_out() {
        let members = [100.0, 103.0, 60.0, 97.0].into_iter().zip(1..);
        let fake = members.fold(Fake::disk(), |fake, (speed, number)| {
            fake.row_with("none", 0, &around(speed, 6), |setup| setup.member = Some(number))
        });
        let found = all(&Results::of(&fake.record));
        assert!(found.len() == 1 && found[0].starts_with("Member 3 is "), "{found:?}");
    }

    #[test]
    fn a_pinned_driver_that_beats_the_engine_s_pick_is_named() {
        for (engine, picker) in [(Engine::DmCrypt, "the kernel's"), (Engine::Userspace, "the userspace engine's")] {
            let drivers = [(None, 100.0), (Some("fast"), 300.0), (Some("slow"), 50.0)];
            let fake = drivers.into_iter().fold(Fake::memory(), |fake, (driver, speed)| {
                fake.row_with("aes-xts-plain64", 512, &around(speed, 6), |setup| {
                    (setup.engine, setup.driver) = (engine, driver.map(String::from));
                })
            });
            let found = all(&Results::of(&fake.record));
            assert!(found.len() == 1 && found[0].contains(": fast is ") && found[0].contains(picker), "{found:?}");
        }
    }

    #[test]
    fn the_limit_follows_the_stages() {
        let limit = |speeds| Stages { cipher: "c".into(), speeds }.limit();
        assert!(limit([2000.0, 3000.0, 1500.0, 300.0, 290.0]).contains("limit is the disk:"));
        assert!(limit([100.0, 3000.0, 190.0, 500.0, 180.0]).contains("limit is the cipher"));
        assert!(limit([5000.0, 900.0, 800.0, 3000.0, 700.0]).contains("layer's own"));
    }
}
