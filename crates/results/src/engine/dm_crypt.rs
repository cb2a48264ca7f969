//! The commands that make a LUKS2 volume, for the installed cryptsetup. They are printed, never run.

use super::{Limits, LuksFormat, Recipes};
use crate::case::{Engine, Fidelity, Profile};
use crate::engine::{DEVICE, ERASES, Instruction, Recipe};
use cipher::{Flag, Keyed};
use lazy_regex::regex;
use system::cryptsetup::{Command, Feature, Opt, Verb};
use system::text::list;

pub const ENGINE: Engine = Engine(&Profile {
    fidelity: Fidelity::Volume,
    name: "dm-crypt",
    system: Some("Linux"),
    default_cipher: cipher::DEFAULT,
    has_dm_options: true,
    files: None,
});

pub struct DmCrypt;

impl Limits for DmCrypt {}

impl Recipes for DmCrypt {
    fn luks_format(&self, recipe: &Recipe) -> Option<LuksFormat> {
        Some(LuksFormat {
            options: format_options(recipe),
            modules: module_names(recipe),
        })
    }

    fn instructions(&self, recipe: &Recipe) -> Vec<Instruction> {
        instructions(recipe)
    }

    fn protection(&self) -> &'static str {
        "LUKS hides everything but its header. Adding it usually means reformatting."
    }

    fn layer_commands(
        &self,
        recipe: &Recipe,
        below: &str,
        name: &str,
    ) -> Option<(Vec<String>, String)> {
        let open = Command::new(Verb::Open).operand(below).operand(name);
        let commands = vec![format(recipe, below), open.text()];
        Some((commands, format!("/dev/mapper/{name}")))
    }
}

const NAME: &str = "secure";

fn has(recipe: &Recipe, feature: Feature) -> bool {
    feature.is_in(recipe.cryptsetup)
}

fn instructions(recipe: &Recipe) -> Vec<Instruction> {
    let remark = |topic, text: &str| Instruction::new(topic, text, Vec::new()).essential();
    let mut all = Vec::new();

    if recipe.keyed.spec.family() != "aes-xts" && !has(recipe, Feature::KeyslotCipher) {
        all.push(remark("format", "This cryptsetup encrypts the key slots with the same cipher, so unlocking at boot needs \
             the module algif_skcipher in the initramfs. Upgrade to 2.1 or later first if you can."));
    }
    if recipe.keyed.spec.mode == "hctr2" && !has(recipe, Feature::Hctr2) {
        all.push(remark(
            "format",
            "HCTR2 needs cryptsetup 2.7.3 or later, which is newer than the one here.",
        ));
    }
    all.push(Instruction::new("format", ERASES, vec![format(recipe, DEVICE)]).essential());

    let (flags, too_new): (Vec<Flag>, Vec<Flag>) = recipe
        .flags
        .0
        .iter()
        .partition(|flag| has(recipe, flag.feature()));
    all.push(open(recipe, &flags));
    if !too_new.is_empty() {
        all.push(remark(
            "open",
            &format!(
                "This cryptsetup is too old to set {}.",
                list(too_new, "and")
            ),
        ));
    }

    if let Some(pages) = recipe.stripe_cache {
        let command = format!(
            "echo {pages} > /sys/block/$(basename $(realpath {DEVICE}))/md/stripe_cache_size"
        );
        let text = "Set the array's stripe cache, at every boot:";
        all.push(Instruction::new("stripe cache", text, vec![command]).essential());
    }
    all.extend([crypttab(&flags), modules(recipe)]);
    all
}

/// The options of `luksFormat`.
fn format_options(recipe: &Recipe) -> Vec<Opt> {
    let Keyed { spec, bits } = &recipe.keyed;
    let mut options = vec![Opt::Cipher(spec.to_string()), Opt::KeySize(*bits)];
    options.extend(recipe.sector_size.map(Opt::SectorSize));
    options.extend(recipe.offset.map(Opt::Offset));
    if let Some(mode) = recipe.integrity {
        options.push(Opt::Integrity(mode.to_string()));
    } else if spec.family() != "aes-xts" && has(recipe, Feature::KeyslotCipher) {
        // Key slots in any other cipher can be opened only through AF_ALG, which an initramfs may lack.
        options.push(Opt::KeyslotCipher(cipher::DEFAULT.0.into()));
        options.push(Opt::KeyslotKeySize(cipher::DEFAULT.1));
    }
    // Forced iterations would skip the benchmark in which cryptsetup lowers the memory to what there is.
    if let Some(unlock) = recipe.unlock {
        if let Some(memory) = unlock.memory {
            options.extend([Opt::Pbkdf("argon2id".into()), Opt::PbkdfMemory(memory)]);
        }
        options.extend(unlock.threads.map(Opt::PbkdfParallel));
        options.push(Opt::IterTime(unlock.time.0));
    }
    options
}

fn format(recipe: &Recipe, device: &str) -> String {
    let mut command = Command::new(Verb::LuksFormat);
    // LUKS2 came with 2.0, and became the default with 2.1.
    if has(recipe, Feature::Luks2) && !has(recipe, Feature::Luks2ByDefault) {
        command = command.with([Opt::Type("luks2")]);
    }
    command.with(format_options(recipe)).operand(device).text()
}

fn open(recipe: &Recipe, flags: &[Flag]) -> Instruction {
    let mut command = Command::new(Verb::Open).operand(DEVICE).operand(NAME);
    if flags.is_empty() {
        return Instruction::new("open", "Open it:", vec![command.text()]);
    }
    let mut text = "Open it with the flags:";
    if has(recipe, Feature::Luks2) {
        text = "Open it, and store the flags in its header. Add --allow-discards if you use TRIM:";
        command = command.with([Opt::Persistent]);
    }
    let command = command.with(flags.iter().map(|flag| Opt::Perf(flag.word())));
    Instruction::new("open", text, vec![command.text()]).essential()
}

fn crypttab(flags: &[Flag]) -> Instruction {
    // crypttab has no word for high_priority that every distribution knows; the header carries it.
    let known = flags.iter().filter(|flag| **flag != Flag::HighPriority);
    let options: String = known
        .map(|flag| format!(",{}", flag.word().replace('_', "-")))
        .collect();

    Instruction::new(
        "crypttab",
        format!(
            "The line for /etc/crypttab, where YOUR_UUID is what `cryptsetup luksUUID {DEVICE}` prints:"
        ),
        vec![format!("{NAME} UUID=YOUR_UUID none luks{options}")],
    )
}

fn module_names(recipe: &Recipe) -> Vec<String> {
    let spec = &recipe.keyed.spec;
    let mut names = recipe.modules.clone().unwrap_or_else(|| {
        // Each algorithm's name is an alias of every module that implements it.
        let helper = (spec.mode == "adiantum").then_some("nhpoly1305");
        let names = spec
            .cipher
            .split(',')
            .chain([spec.mode.as_str()])
            .chain(helper);
        names.map(|name| format!("crypto-{name}")).collect()
    });
    // A result file is anyone's text, and these names may be pasted into a shell.
    names.retain(|name| regex!("^[A-Za-z0-9_-]+$").is_match(name));
    names.insert(0, "dm_crypt".into());
    names
}

fn modules(recipe: &Recipe) -> Instruction {
    let text = format!(
        "To unlock at boot, the initramfs needs the modules {}.",
        list(module_names(recipe), "and")
    );
    Instruction {
        evidence: Some(match recipe.modules {
            Some(_) => "From the driver that ran; the rest is built into this kernel.",
            None => "No kernel driver was seen, so these are the algorithms' module aliases.",
        }),
        measured: recipe.modules.is_some(),
        ..Instruction::new("initramfs", text, Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;
    use system::facts::Version;

    fn said(cipher: (&'static str, u32), flags: &str, version: [u32; 3]) -> String {
        let recipe = Recipe {
            keyed: Keyed::built_in(cipher),
            sector_size: None,
            flags: flags.parse().unwrap(),
            offset: None,
            stripe_cache: None,
            integrity: None,
            unlock: None,
            cryptsetup: Some(Version(version)),
            modules: None,
        };
        let lines = instructions(&recipe)
            .into_iter()
            .flat_map(|one| [vec![one.text], one.commands].concat());
        lines.into_iter().join("\n")
    }

    #[test]
    fn commands_suit_the_installed_version() {
        let [new, old] = [[2, 6, 1], [2, 0, 2]]
            .map(|version| said(cipher::DEFAULT, "no_read_workqueue+same_cpu_crypt", version));
        for (said, part) in [
            (
                &new,
                "cryptsetup open --persistent --perf-same_cpu_crypt --perf-no_read_workqueue /dev/YOUR_DEVICE secure",
            ),
            (
                &new,
                "secure UUID=YOUR_UUID none luks,same-cpu-crypt,no-read-workqueue",
            ),
            (&old, "luksFormat --type luks2"),
            (&old, "open --persistent --perf-same_cpu_crypt /dev"),
            (&old, "too old to set no_read"),
        ] {
            assert!(said.contains(part), "{part} is not in:\n{said}");
        }
    }

    #[test]
    fn key_slots_stay_in_a_cipher_that_any_initramfs_opens() {
        let slots = "--keyslot-cipher aes-xts-plain64 --keyslot-key-size 512";
        let old = said(cipher::ADIANTUM, "none", [2, 0, 6]);
        assert!(said(cipher::ADIANTUM, "none", [2, 6, 1]).contains(slots));
        assert!(old.contains("algif_skcipher") && !old.contains(slots));
        assert!(!said(cipher::DEFAULT, "none", [2, 6, 1]).contains(slots));
    }
}
