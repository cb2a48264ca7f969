//! Runs a re-encryption, and recovers one that was killed.

use super::header::Header;
use super::recovery;
use crate::machine::Unlock;
use crate::policy::{LEAST_BATTERY_PERCENT, PROGRESS_INTERVAL};
use indicatif::{ProgressBar, ProgressStyle};
use std::fs::{File, TryLockError};
use std::time::Instant;
use system::cryptsetup::{Feature, Opt, Verb};
use system::error::{Error, Result};
use system::host::block::Dev;
use system::units::about;
use system::{host, interrupt, ui};
use volume::plan::Rewrite;
use volume::{Content, Mode, Volume};

pub fn check_battery() -> Result<()> {
    for supply in host::entries("/sys/class/power_supply") {
        let says =
            |name: &str, value: &str| host::read(supply.join(name)).as_deref() == Some(value);
        // The scope "Device" is that of a mouse's battery.
        if !says("type", "Battery") || !says("status", "Discharging") || says("scope", "Device") {
            continue;
        }
        let charge = host::number(supply.join("capacity"));
        if charge < Some(LEAST_BATTERY_PERCENT) {
            let charge = charge.map_or("an unknown level".into(), |percent| format!("{percent}%"));
            return Err(Error::refused(format!(
                "the battery is at {charge}, which is too low for a re-encryption"
            ))
            .help("plug the machine in"));
        }
    }
    Ok(())
}

impl Header {
    /// cryptsetup cannot tell whether an image is in use, and would not enlarge the sectors of a volume
    /// that it does not see open. Our own survey has checked both.
    pub(super) fn offline(&self) -> Option<Opt> {
        Some(Opt::ForceOfflineReencrypt).filter(|_| self.has(Feature::ForceOffline))
    }
}

/// Only writes the header. From then on, the work can be finished by anyone, but not taken back.
pub fn begin(header: &Header, rewrite: &Rewrite, unlock: &Unlock) -> Result<()> {
    check_battery()?;
    let mut command = header
        .data_command(Verb::Reencrypt)
        .with([Opt::InitOnly])
        .with(header.offline())
        .with(rewrite.sector_size.map(Opt::SectorSize));
    if let Some(keyed) = &rewrite.cipher {
        let key_size = if header.has(Feature::NewKeySize) {
            Opt::NewKeySize
        } else {
            Opt::KeySize
        };
        command = command.with([Opt::Cipher(keyed.spec.to_string()), key_size(keyed.bits)]);
    }
    // With a new key, --key-slot would delete the other slots.
    command = match &unlock.proofs[..] {
        [only] if rewrite.new_key => command.secret(only.secret.bytes()),
        [only] => command
            .with([Opt::KeepKey, Opt::KeySlot(only.slot)])
            .secret(only.secret.bytes()),
        several => several
            .iter()
            .fold(command, |command, proof| command.line(proof.secret.bytes())),
    };
    command.run()
}

pub fn finish(header: &Header, volume: &Volume, unlock: &Unlock) -> Result<()> {
    if volume.reencryption.is_none() {
        return Err(Error::failed(
            "the re-encryption has ended with other settings than were asked for",
        ));
    }
    check_battery()?;
    check_nobody_is_at_it(volume)?;
    let secret = unlock.proof()?.secret.bytes();

    recovery::recover(header, volume, secret)?;
    // The recovery may have done the last stretch.
    if header.read()?.reencryption.is_none() {
        return Ok(());
    }

    let state = match &volume.mapping {
        Some(mapping) => Some(Opt::ActiveName(mapping.name.clone())),
        None => header
            .offline()
            .filter(|_| Dev::of_node(&header.data).is_none()),
    };
    let command = header
        .data_command(Verb::Reencrypt)
        .with([Opt::ResumeOnly])
        .with(state)
        .secret(secret);
    let mut progress = Progress::new(header, volume);
    let outcome = command.run_watched(&mut || {
        progress.show();
        interrupt::requested()
    });
    drop(progress);
    // cryptsetup may exit with 0 after a signal.
    interrupt::check()?;
    outcome.map(drop)
}

/// cryptsetup holds this lock for as long as it re-encrypts.
fn check_nobody_is_at_it(volume: &Volume) -> Result<()> {
    let ending = format!(
        "reencryption-{}",
        volume.uuid.as_deref().unwrap_or_default()
    );
    let locks = host::entries("/run/cryptsetup")
        .into_iter()
        .filter(|path| host::file_name(path).ends_with(&ending));
    if locks
        .filter_map(|path| File::open(path).ok())
        .any(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
    {
        return Err(Error::refused(format!(
            "another cryptsetup is re-encrypting {}",
            volume.name
        ))
        .help("let it finish"));
    }
    Ok(())
}

/// Follows the header, which every version of cryptsetup updates after each stretch.
struct Progress<'a> {
    header: &'a Header,
    size: u64,
    bar: ProgressBar,
    start: (Instant, u64),
    last_line: Option<Instant>,
}

impl<'a> Progress<'a> {
    fn new(header: &'a Header, volume: &Volume) -> Self {
        let size = volume.size.unwrap_or_default().0.max(1);
        let style = ProgressStyle::with_template("  {bar:40} {percent:>3}%  {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(size).with_style(style);
        ui::set_bar(Some(bar.clone()));
        Self {
            header,
            size,
            bar,
            start: (Instant::now(), bytes_done(volume, size).unwrap_or(0)),
            last_line: None,
        }
    }

    fn show(&mut self) {
        let Some(done) = self
            .header
            .read()
            .ok()
            .and_then(|now| bytes_done(&now, self.size))
        else {
            return;
        };
        let (began, done_then) = self.start;
        if done <= done_then.max(self.bar.position()) {
            return self.bar.tick();
        }
        let left = about(
            began
                .elapsed()
                .mul_f64(self.size.saturating_sub(done) as f64 / (done - done_then) as f64),
        );
        self.bar.set_position(done);
        self.bar.set_message(format!("about {left} left"));
        if self.bar.is_hidden()
            && self
                .last_line
                .is_none_or(|line| line.elapsed() > PROGRESS_INTERVAL)
        {
            ui::say(format!(
                "Re-encrypting: {}% done, about {left} left.",
                done * 100 / self.size
            ));
            self.last_line = Some(Instant::now());
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        ui::set_bar(None);
    }
}

/// The finished part is the first segment, except where an encryption works backward from the end.
pub(super) fn bytes_done(volume: &Volume, size: u64) -> Option<u64> {
    let segments: Vec<_> = volume.current_segments().collect();
    if volume.reencryption?.mode == Some(Mode::Encrypt)
        && segments.first()?.content == Content::Plaintext
    {
        let plain = segments
            .iter()
            .filter(|one| one.content == Content::Plaintext);
        return size.checked_sub(plain.map(|one| Some(one.length?.0)).sum::<Option<u64>>()?);
    }
    // A stretch that is being written is a segment of its own, and is not done yet.
    let is_first_stretch = volume.reencryption?.mid_write && segments.len() < 3;
    Some(segments.first()?.length?.0).filter(|_| segments.len() > 1 && !is_first_stretch)
}
