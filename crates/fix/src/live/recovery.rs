//! Frees a volume from an online re-encryption that was killed.
//!
//! While cryptsetup works, the volume lies on an overlay. That maps the stretch being rewritten, the hotzone,
//! with the new key, through a suspended device of its own. Requests that wait there are encrypted already,
//! so they may go on only once the header, too, says that the hotzone has the new key.

use super::header::Header;
use super::mappings::{load, text_of};
use super::reencrypt::bytes_done;
use rustix::fs::{MemfdFlags, memfd_create};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use system::cryptsetup::{self, Command, Opt, Verb};
use system::dm::{self, Mapping, TableLine};
use system::error::{Context, Error, Result};
use system::host::block::Dev;
use system::host::tool::{self, command};
use system::tag;
use system::units::Bytes;
use volume::{OpenMapping, Role, Volume};

fn needs_reboot(cause: &str) -> Error {
    Error::refused(cause).help("reboot, which recovers it")
}

impl Header {
    pub(super) fn read(&self) -> Result<Volume> {
        let found =
            volume::read::luks::header::read(&self.path).or_failed("cannot read the header")?;
        found.ok_or_else(|| Error::failed("the header is gone"))
    }
}

pub fn recover(header: &Header, volume: &Volume, secret: &[u8]) -> Result<()> {
    let was_mid_write = header
        .read()?
        .reencryption
        .is_some_and(|state| state.mid_write);
    if was_mid_write {
        header.data_command(Verb::Repair).secret(secret).run()?;
    }
    let Some(mapping) = &volume.mapping else {
        return Ok(());
    };
    let overlay = helper(mapping, "overlay");
    let hotzone = helper(mapping, "hotzone-forward").or(helper(mapping, "hotzone-backward"));
    if overlay.is_none() && hotzone.is_none() {
        return Ok(());
    }

    // `repair` has finished a hotzone that the header knew of.
    if let (Some(overlay), Some(hotzone)) = (&overlay, &hotzone)
        && hotzone.dev.is_suspended()
        && !was_mid_write
        && let Some(range) = range_through(overlay, hotzone.dev)?
    {
        finish_hotzone(header, mapping, range, secret)?;
    }
    let table = table_of_header(header, volume, mapping.backing, secret)?;
    if Some(Bytes(table.iter().map(|line| line.size.0).sum())) != mapping.dev.size() {
        return Err(needs_reboot(
            "the open volume is not as large as its header says",
        ));
    }

    if let Some(hotzone) = hotzone
        .as_ref()
        .filter(|hotzone| !hotzone.dev.members().is_empty())
    {
        tool::run(&command!["dmsetup", "resume", "--", hotzone.name])?;
    }
    for name in overlay
        .iter()
        .map(|overlay| &overlay.name)
        .chain([&mapping.name])
    {
        load(name, &table, &["--nolockfs", "--noflush"])?;
    }
    overlay
        .iter()
        .chain(&hotzone)
        .try_for_each(|helper| remove(&helper.name))
}

fn remove(name: &str) -> Result<()> {
    tool::run(&command!["dmsetup", "remove", "--retry", "--", name]).map(drop)
}

fn helper(mapping: &OpenMapping, suffix: &str) -> Option<Mapping> {
    let found = dm::find(&format!("{}-{suffix}", mapping.name))?;
    let is_on_our_disk =
        found.dev.members().is_empty() || found.dev.with_all_below().contains(&mapping.backing);
    (found.uuid.starts_with("CRYPT-") && is_on_our_disk).then_some(found)
}

/// The bytes of the volume that the overlay sends through a device.
fn range_through(overlay: &Mapping, dev: Dev) -> Result<Option<Range<u64>>> {
    let mut start = 0;
    for line in dm::table(&overlay.name)? {
        if line
            .parameters
            .split(' ')
            .any(|word| word == dev.to_string())
        {
            return Ok(Some(start..start + line.size.0));
        }
        start += line.size.0;
    }
    Ok(None)
}

/// Has cryptsetup rewrite the hotzone, and nothing beyond it, since the rest of the volume is in use.
/// It is given a view of the disk that fails from there on, and stops at the first read that fails.
fn finish_hotzone(
    header: &Header,
    mapping: &OpenMapping,
    hotzone: Range<u64>,
    secret: &[u8],
) -> Result<()> {
    const UNRECOVERABLE: &str =
        "the killed re-encryption cannot be recovered while the volume is open";
    let size = mapping.dev.size().unwrap_or_default().0;
    let done_in = |volume: &Volume| {
        if volume.reencryption.is_some() {
            bytes_done(volume, size).unwrap_or(0)
        } else {
            size
        }
    };
    let before = header.read()?;
    let done = done_in(&before);
    if done == size {
        return Ok(());
    }

    // Only a re-encryption that leaves the data where it is works forward from the start.
    let offset_of = |role| {
        before
            .segments
            .iter()
            .find(|segment| segment.role == role)?
            .offset
    };
    let offset =
        offset_of(Role::Target).filter(|offset| Some(*offset) == offset_of(Role::Previous));
    let offset = offset.ok_or_else(|| needs_reboot(UNRECOVERABLE))?;
    if done == hotzone.end {
        return Ok(());
    }
    if !hotzone.contains(&done) {
        return Err(needs_reboot(UNRECOVERABLE));
    }

    // The view has no header, which udev would take for a second copy of the volume.
    let beyond = mapping
        .backing
        .size()
        .unwrap_or_default()
        .0
        .saturating_sub(offset.0 + hotzone.end);
    let mut view = vec![
        TableLine::new("zero", offset, String::new()),
        TableLine::new(
            "linear",
            Bytes(hotzone.end),
            format!("{} {}", mapping.backing, offset.sectors()),
        ),
        TableLine::new("error", Bytes(beyond), String::new()),
    ];
    view.retain(|line| line.size.0 > 0);
    let name = tag::name("hotzone");
    tool::run_with_input(
        &command![
            "dmsetup",
            "create",
            "--noudevrules",
            "--uuid",
            tag::uuid(&name),
            name
        ],
        text_of(&view).as_bytes(),
    )?;
    let outcome = Command::new(Verb::Reencrypt)
        .with([
            Opt::BatchMode,
            Opt::ResumeOnly,
            Opt::Header(header.path.clone()),
            Opt::HotzoneSize(Bytes(hotzone.end - done)),
        ])
        .with(header.offline())
        .operand(format!("/dev/mapper/{name}"))
        .secret(secret)
        .run();
    remove(&name)?;

    let after = header.read()?;
    if done_in(&after) == hotzone.end && !after.reencryption.is_some_and(|state| state.mid_write) {
        return Ok(());
    }
    Err(needs_reboot(
        &outcome.err().map_or(UNRECOVERABLE.into(), |error| {
            format!("{UNRECOVERABLE} ({error})")
        }),
    ))
}

/// cryptsetup itself works out the segments and keys, by opening the header over an empty file of the same size.
fn table_of_header(
    header: &Header,
    volume: &Volume,
    disk: Dev,
    secret: &[u8],
) -> Result<Vec<TableLine>> {
    let blank = || -> std::io::Result<File> {
        let file = File::from(memfd_create("blank", MemfdFlags::empty())?);
        file.set_len(File::open(&header.data)?.seek(SeekFrom::End(0))?)?;
        Ok(file)
    };
    let blank = blank().or_failed("cannot make a file in memory")?;
    let name = system::tag::name("luks");
    Command::new(Verb::Open)
        .with([
            Opt::Readonly,
            Opt::DisableKeyring,
            Opt::Header(header.path.clone()),
        ])
        .with(volume.flags.iter().flat_map(super::header::flag_options))
        .operand(cryptsetup::path_of(&blank))
        .operand(&name)
        .secret(secret)
        .run()?;
    let stand_in = dm::find(&name).and_then(|mapping| mapping.dev.members().pop());
    let table = dm::table(&name);
    Command::new(Verb::Close).operand(&name).run()?;

    let stand_in = stand_in
        .ok_or_else(|| Error::failed("cryptsetup made no mapping"))?
        .to_string();
    let disk = disk.to_string();
    let on_disk = |line: TableLine| {
        let words = line
            .parameters
            .split(' ')
            .map(|word| if word == stand_in { &disk } else { word });
        TableLine::new(&line.kind, line.size, words.collect::<Vec<_>>().join(" "))
    };
    Ok(table?.into_iter().map(on_disk).collect())
}
