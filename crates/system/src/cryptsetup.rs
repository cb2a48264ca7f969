//! cryptsetup as one typed command, and the one table of what each version of it can do.

use crate::error::{Context, Error, Result};
use crate::facts::Version;
use crate::host::{child, tool};
use crate::units::Bytes;
use lazy_regex::regex;
use std::fmt::Display;
use std::io::{self, PipeReader, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::Output;
use std::thread::Scope;
use std::time::Duration;
use zeroize::Zeroizing;

pub(crate) const PROGRAM: &str = "cryptsetup";
/// cryptsetup's exit status for a secret that opens nothing.
const WRONG_SECRET: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    CpuFlags,
    Luks2,
    Luks2ByDefault,
    Refresh,
    KeyslotCipher,
    Reencrypt,
    WorkqueueFlags,
    /// Plugins open slots by token, and can be switched off.
    TokenPlugins,
    KeepKey,
    ForceOffline,
    /// `luksAddKey` can be told which slot to unlock, also one that is otherwise ignored.
    NewKeySlot,
    Hctr2,
    HighPriority,
    /// From here on, `reencrypt --key-size` describes the present key and is ignored.
    NewKeySize,
}

impl Feature {
    /// From cryptsetup's release notes.
    pub fn since(self) -> Version {
        Version(match self {
            Self::CpuFlags => [1, 6, 7],
            Self::Luks2 => [2, 0, 0],
            Self::Luks2ByDefault | Self::Refresh | Self::KeyslotCipher => [2, 1, 0],
            Self::Reencrypt => [2, 2, 0],
            Self::WorkqueueFlags => [2, 3, 4],
            Self::TokenPlugins => [2, 4, 0],
            Self::KeepKey | Self::ForceOffline => [2, 5, 0],
            Self::NewKeySlot => [2, 6, 0],
            Self::Hctr2 => [2, 7, 3],
            Self::HighPriority | Self::NewKeySize => [2, 8, 0],
        })
    }

    /// An unknown cryptsetup is taken to be a current one.
    pub fn is_in(self, installed: Option<Version>) -> bool {
        installed.is_none_or(|version| version >= self.since())
    }
}

pub fn installed() -> Option<Version> {
    tool::run(&tool::command![PROGRAM, "--version"])
        .ok()?
        .parse()
        .ok()
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "camelCase")]
pub enum Verb {
    Benchmark,
    Close,
    Config,
    Convert,
    LuksAddKey,
    LuksChangeKey,
    LuksConvertKey,
    LuksFormat,
    LuksHeaderBackup,
    LuksHeaderRestore,
    LuksKillSlot,
    Open,
    Reencrypt,
    Refresh,
    Repair,
    Token,
}

/// An option. Its name on the command line is the variant's.
#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Opt {
    ActiveName(String),
    AllowDiscards,
    BatchMode,
    Cipher(String),
    DisableExternalTokens,
    DisableKeyring,
    DisableLocks,
    ForceOfflineReencrypt,
    ForcePassword,
    Hash(String),
    Header(PathBuf),
    HeaderBackupFile(PathBuf),
    HotzoneSize(Bytes),
    InitOnly,
    Integrity(String),
    IntegrityNoJournal,
    IntegrityNoWipe,
    IterTime(Duration),
    KeepKey,
    KeyFile(PathBuf),
    KeySize(u32),
    KeySlot(u32),
    KeyslotCipher(String),
    KeyslotKeySize(u32),
    Label(String),
    NewKeySize(u32),
    NewKeySlot(u32),
    Offset(Bytes),
    Pbkdf(String),
    PbkdfForceIterations(u64),
    PbkdfMemory(Bytes),
    PbkdfParallel(u32),
    /// One of dm-crypt's flags, by the kernel's name for it.
    Perf(&'static str),
    Persistent,
    Priority(&'static str),
    Readonly,
    ResumeOnly,
    SectorSize(u32),
    Subsystem(&'static str),
    TestPassphrase,
    TokenId(u32),
    Type(&'static str),
    Verbose,
}

impl Opt {
    /// Its name, and its value if it has one, as people write them.
    pub fn words(&self) -> Vec<String> {
        let name: &str = self.into();
        let value: &dyn Display = match self {
            Self::Perf(flag) => return vec![format!("--perf-{flag}")],
            Self::ActiveName(text)
            | Self::Cipher(text)
            | Self::Hash(text)
            | Self::Integrity(text)
            | Self::KeyslotCipher(text)
            | Self::Label(text)
            | Self::Pbkdf(text) => text,
            Self::Priority(word) | Self::Subsystem(word) | Self::Type(word) => word,
            Self::Header(path) | Self::HeaderBackupFile(path) | Self::KeyFile(path) => {
                &path.display()
            }
            Self::KeySize(number)
            | Self::KeySlot(number)
            | Self::KeyslotKeySize(number)
            | Self::NewKeySize(number)
            | Self::NewKeySlot(number)
            | Self::PbkdfParallel(number)
            | Self::SectorSize(number)
            | Self::TokenId(number) => number,
            Self::PbkdfForceIterations(count) => count,
            Self::IterTime(time) => &time.as_millis(),
            Self::HotzoneSize(bytes) => &bytes.0,
            Self::Offset(bytes) => &bytes.sectors(),
            Self::PbkdfMemory(bytes) => &(bytes.0 >> 10),
            Self::AllowDiscards
            | Self::BatchMode
            | Self::DisableExternalTokens
            | Self::DisableKeyring
            | Self::DisableLocks
            | Self::ForceOfflineReencrypt
            | Self::ForcePassword
            | Self::InitOnly
            | Self::IntegrityNoJournal
            | Self::IntegrityNoWipe
            | Self::KeepKey
            | Self::Persistent
            | Self::Readonly
            | Self::ResumeOnly
            | Self::TestPassphrase
            | Self::Verbose => return vec![format!("--{name}")],
        };
        vec![format!("--{name}"), value.to_string()]
    }
}

/// Secrets reach cryptsetup through pipes, which are never swapped out or shown to other processes.
#[derive(Clone)]
pub struct Command<'a> {
    verb: Verb,
    options: Vec<Opt>,
    operands: Vec<String>,
    secret: Option<&'a [u8]>,
    new_secret: Option<&'a [u8]>,
    lines: Vec<&'a [u8]>,
}

impl<'a> Command<'a> {
    pub fn new(verb: Verb) -> Self {
        Self {
            verb,
            options: Vec::new(),
            operands: Vec::new(),
            secret: None,
            new_secret: None,
            lines: Vec::new(),
        }
    }

    pub fn with(mut self, options: impl IntoIterator<Item = Opt>) -> Self {
        self.options.extend(options);
        self
    }

    pub fn operand(mut self, operand: impl Display) -> Self {
        self.operands.push(operand.to_string());
        self
    }

    /// The secret that unlocks. cryptsetup takes an empty one only as a line.
    pub fn secret(mut self, secret: &'a [u8]) -> Self {
        if secret.is_empty() {
            return self.line(secret);
        }
        self.secret = Some(secret);
        self
    }

    /// The secret of the slot that is written.
    pub fn new_secret(mut self, secret: &'a [u8]) -> Self {
        if secret.is_empty() {
            return self.line(secret);
        }
        self.new_secret = Some(secret);
        self
    }

    /// Adds a line to standard input.
    pub fn line(mut self, line: &'a [u8]) -> Self {
        self.lines.push(line);
        self
    }

    /// The command line, without any secret.
    pub fn words(&self) -> Vec<String> {
        let mut words = tool::command![PROGRAM, self.verb];
        words.extend(self.options.iter().map(|option| option.words().join("=")));
        if self.operands.iter().any(|operand| operand.starts_with('-')) {
            words.push("--".into());
        }
        words.extend(self.operands.iter().cloned());
        words
    }

    /// The command as a user would type it. Where it would not fit on a line, it has the short names of options.
    pub fn text(&self) -> String {
        let mut words = tool::command![PROGRAM, self.verb];
        words.extend(self.options.iter().flat_map(Opt::words));
        words.extend(self.operands.iter().cloned());
        if words.join(" ").len() + 2 > crate::ui::WIDTH {
            for word in &mut words {
                match word.as_str() {
                    "--cipher" => *word = "-c".into(),
                    "--key-size" => *word = "-s".into(),
                    _ => {}
                }
            }
        }
        words.join(" ")
    }

    pub fn run(self) -> Result<()> {
        self.read().map(drop)
    }

    /// Runs it, and returns what it printed.
    pub fn read(self) -> Result<String> {
        self.run_watched(&mut || false)
    }

    /// `should_stop` is asked several times a second. cryptsetup then stops where that is safe.
    pub fn run_watched(self, should_stop: &mut dyn FnMut() -> bool) -> Result<String> {
        let name = format!("{PROGRAM} {}", self.verb);
        let output = self.output(should_stop)?;
        if !output.status.success() {
            return Err(tool::failure(&name, &output));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn output(mut self, should_stop: &mut dyn FnMut() -> bool) -> Result<Output> {
        let mut input = Zeroizing::new(Vec::with_capacity(
            self.lines.iter().map(|line| line.len() + 1).sum(),
        ));
        for line in &self.lines {
            input.extend_from_slice(line);
            input.push(b'\n');
        }

        std::thread::scope(|scope| {
            let pipes = [self.secret, self.new_secret]
                .map(|secret| secret.map(|bytes| pipe_of(bytes, scope)));
            let [secret, new_secret] =
                pipes.map(|pipe| pipe.transpose().or_failed("cannot pass a secret on"));
            let pipes = [secret?, new_secret?];
            self.options.extend(
                pipes[0]
                    .iter()
                    .map(|pipe| Opt::KeyFile(path_of(pipe).into())),
            );
            self.operands.extend(pipes[1].iter().map(path_of));
            child::run_to_its_end(
                PROGRAM,
                &mut tool::prepared(&self.words())?,
                &input,
                should_stop,
            )
        })
    }
}

/// A pipe that a child inherits, and reads `bytes` from.
fn pipe_of<'scope>(
    bytes: &'scope [u8],
    scope: &'scope Scope<'scope, '_>,
) -> io::Result<PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    rustix::io::fcntl_setfd(&reader, rustix::io::FdFlags::empty())?;
    // A key file can be larger than a pipe. A child that does not read it says why by its status.
    std::thread::Builder::new().spawn_scoped(scope, move || drop(writer.write_all(bytes)))?;
    Ok(reader)
}

/// The path by which a child opens a descriptor that it inherits.
pub fn path_of(inherited: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", inherited.as_raw_fd())
}

/// The key slot that a secret opens, of all or of only one. The header is never written to: with its
/// locks, cryptsetup would repair a damaged copy.
pub fn slot_opened(
    header: impl Display,
    secret: &[u8],
    only: Option<u32>,
    installed: Option<Version>,
) -> Result<Option<u32>> {
    slot_opened_unless(&mut || false, header, secret, only, installed)
}

/// The same, with a way to give up, which is an error.
pub fn slot_opened_unless(
    should_stop: &mut dyn FnMut() -> bool,
    header: impl Display,
    secret: &[u8],
    only: Option<u32>,
    installed: Option<Version>,
) -> Result<Option<u32>> {
    let mut command = Command::new(Verb::Open)
        .with([Opt::TestPassphrase, Opt::DisableLocks, Opt::Verbose])
        .with(only.map(Opt::KeySlot));
    // A TPM would otherwise answer in place of the secret.
    if installed.is_some() && Feature::TokenPlugins.is_in(installed) {
        command = command.with([Opt::DisableExternalTokens]);
    }
    let output = command.operand(header).secret(secret).output(should_stop)?;
    // During a re-encryption, a wrong secret gets only this message and the status of any other error.
    let has_no_slot = String::from_utf8_lossy(&output.stderr).contains("No usable keyslot");
    if output.status.code() == Some(WRONG_SECRET) || has_no_slot {
        return Ok(None);
    }
    if !output.status.success() {
        return Err(tool::failure(PROGRAM, &output));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    let found = regex!(r"Key slot ([0-9]+) unlocked").captures(&printed);
    let slot = found.and_then(|found| found[1].parse().ok());
    slot.map(Some)
        .ok_or_else(|| Error::failed("cryptsetup did not say which key slot it opened"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_an_option_and_a_secret_is_not_shown() {
        let command = Command::new(Verb::LuksAddKey)
            .with([
                Opt::KeySlot(1),
                Opt::PbkdfMemory(Bytes::mib(64)),
                Opt::Perf("no_read_workqueue"),
            ])
            .operand("-v")
            .secret(b"hidden");
        assert_eq!(
            command.words().join(" "),
            "cryptsetup luksAddKey --key-slot=1 --pbkdf-memory=65536 --perf-no_read_workqueue -- -v"
        );
    }
}
