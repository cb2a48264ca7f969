//! The words in front of cryptmark on each side: the user's own, or virtme-ng's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use system::error::{Context, Error, Result};
use system::host::{self, tool};
use system::text::{command_line, excerpt};

/// `LABEL=TEXT`.
#[derive(Clone, Debug)]
pub struct Labelled {
    pub label: String,
    pub text: String,
}

impl FromStr for Labelled {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let parts = given
            .split_once('=')
            .map(|(label, text)| (label.trim(), text));
        // `env A=b` without a label must not pass for the label `env A`.
        match parts.filter(|(label, _)| !label.is_empty() && !label.contains(char::is_whitespace)) {
            Some((label, text)) => Ok(Self {
                label: label.into(),
                text: text.into(),
            }),
            None => Err("start with a label of one word, like 'pinned=taskset -c 1'"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Prefix {
    pub label: String,
    words: Vec<String>,
    /// Where cryptmark may be on that side, the likeliest first.
    pub programs: Vec<String>,
    /// Each turn boots a guest, which sees this machine's files.
    pub boots: bool,
}

fn own_path() -> Result<String> {
    let path = std::env::current_exe().or_failed("cannot find cryptmark's own file")?;
    Ok(path.display().to_string())
}

impl Prefix {
    pub fn via(via: &Labelled, program: Option<&Labelled>) -> Result<Self> {
        let words = shlex::split(&via.text).ok_or_else(|| {
            Error::usage(format!("a quote is left open in `{}`", excerpt(&via.text)))
                .help("close it; the command is split into words as a shell would")
        })?;
        let programs = match program {
            Some(program) => vec![program.text.clone()],
            None => vec![own_path()?, "cryptmark".into()],
        };

        Ok(Self {
            label: via.label.clone(),
            words,
            programs,
            boots: false,
        })
    }

    /// Each kernel with each set of arguments.
    pub fn guests(kernels: &[PathBuf], appends: &[String]) -> Result<Vec<Self>> {
        let images: Vec<String> = kernels
            .iter()
            .map(|path| image(path))
            .collect::<Result<_>>()?;
        if tool::find("vng").is_none() {
            return Err(Error::refused("vng is not installed, or not on PATH")
                .help("install virtme-ng and QEMU, which boot the kernels"));
        }

        let mut all = Vec::new();
        for (image, name) in images.iter().zip(names(kernels)) {
            let settings = appends.iter().map(|append| Some(append.trim()));
            for append in settings.chain(appends.is_empty().then_some(None)) {
                let mut words = tool::command!["vng", "--run", image, "--memory", "2G"];
                words.extend(
                    covered(image, &own_path()?)
                        .iter()
                        .map(|folder| format!("--rodir={folder}")),
                );

                words.extend(append.map(|append| format!("--append={append}")));

                let label = match append {
                    None => name.clone(),
                    Some("") => format!("{name} default"),
                    Some(append) => format!("{name} {append}"),
                };
                all.push(Self {
                    label,
                    words,
                    programs: vec![own_path()?],
                    boots: true,
                });
            }
        }
        Ok(all)
    }

    /// The whole command that runs `program` with `arguments`, which need no quoting.
    pub fn command(&self, program: &str, arguments: &[String], emulates: bool) -> Vec<String> {
        let has_shell = |word: &String| host::file_name(Path::new(word)) == "ssh";
        let inner = [&[program.into()], arguments].concat();
        let mut words = self.words.clone();
        if self.boots && emulates {
            // Emulated CPUs that run side by side can miss the kernel patching itself, and hang.
            words.extend(tool::command!["--disable-kvm", "--cpus=1"]);
        }
        if self.boots {
            words.extend(tool::command!["--exec", command_line(&inner)]);
        } else if self.words.iter().any(has_shell) {
            words.push(command_line(&inner));
        } else {
            words.extend(inner);
        }
        words
    }
}

/// A whole path, since virtme-ng would download a kernel for a name like `v6.1`.
fn image(path: &Path) -> Result<String> {
    let found = path.metadata().and_then(|_| std::path::absolute(path));
    let whole = found
        .or_usage(format!("cannot read {}", path.display()))?
        .display()
        .to_string();

    if !needs_no_quotes(&whole) {
        return Err(
            Error::usage(format!("virtme-ng would hand {whole} to a shell unquoted"))
                .help("move the kernel to a path of letters, digits and - _ . +"),
        );
    }
    Ok(whole)
}

/// The folders that a guest needs and would not see, since virtme-ng covers parts of /var and /run.
fn covered(image: &str, program: &str) -> BTreeSet<String> {
    let has_modules = |folder: &&Path| {
        ["lib/modules", "modules.order"]
            .iter()
            .any(|name| folder.join(name).exists())
    };
    let here = std::env::current_dir().ok();
    let needed = [
        Path::new(image).ancestors().find(has_modules),
        Path::new(program).parent(),
        here.as_deref(),
    ];

    let is_covered = |folder: &&Path| {
        ["/var", "/run", "/dev/shm"]
            .iter()
            .any(|top| folder.starts_with(top))
    };
    let folders = needed
        .into_iter()
        .flatten()
        .filter(is_covered)
        .map(|folder| folder.display().to_string());
    folders.filter(|folder| needs_no_quotes(folder)).collect()
}

fn needs_no_quotes(word: &str) -> bool {
    command_line(&[word.into()]) == word
}

/// The files' names, numbered where two are alike.
fn names(kernels: &[PathBuf]) -> Vec<String> {
    let name = |path: &PathBuf| {
        let whole = std::path::absolute(path).unwrap_or_default();
        host::file_name(&whole)
            .trim_start_matches("vmlinuz-")
            .to_string()
    };
    let names: Vec<String> = kernels.iter().map(name).collect();

    let numbered = |(name, number): (&String, u32)| match names
        .iter()
        .filter(|other| *other == name)
        .count()
    {
        1 => name.clone(),
        _ => format!("{name}#{number}"),
    };
    names.iter().zip(1..).map(numbered).collect()
}
