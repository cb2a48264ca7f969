//! The commands that make a LUKS2 volume, for the installed cryptsetup. They are printed, never run.

use crate::cipher::Flag;
use crate::facts::Version;
use crate::macros::regex;
use crate::scheme::recipe::{DEVICE, ERASES, Instruction, Recipe, Unlock};
use crate::text::list;
use crate::ui::WIDTH;

const NAME: &str = "secure";

/// An unknown cryptsetup is taken to be a current one.
fn has(recipe: &Recipe, version: [u32; 3]) -> bool {
    recipe
        .cryptsetup
        .is_none_or(|installed| installed >= Version(version))
}

pub fn instructions(recipe: &Recipe) -> Vec<Instruction> {
    let remark = |topic, text: &str| Instruction::new(topic, text, Vec::new()).brief();
    let mut all = Vec::new();

    if recipe.keyed.spec.family() != "aes-xts" && !has(recipe, [2, 1, 0]) {
        all.push(remark("format", "This cryptsetup encrypts the key slots with the same cipher, so unlocking at boot needs \
             the module algif_skcipher in the initramfs. Upgrade to 2.1 or later first if you can."));
    }
    if recipe.keyed.spec.mode == "hctr2" && !has(recipe, [2, 7, 3]) {
        all.push(remark(
            "format",
            "HCTR2 needs cryptsetup 2.7.3 or later, which is newer than the one here.",
        ));
    }
    all.push(Instruction::new("format", ERASES, vec![format(recipe, DEVICE)]).brief());

    let (flags, too_new): (Vec<Flag>, Vec<Flag>) = recipe
        .flags
        .0
        .iter()
        .partition(|flag| has(recipe, flag.since().1));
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
        all.push(Instruction::new("stripe cache", text, vec![command]).brief());
    }
    all.extend([crypttab(&flags), modules(recipe)]);
    all
}

pub fn layer(recipe: &Recipe, device: &str, name: &str) -> Vec<String> {
    vec![
        format(recipe, device),
        format!("cryptsetup open {device} {name}"),
    ]
}

fn format(recipe: &Recipe, device: &str) -> String {
    let (keyed, mut options) = (&recipe.keyed, Vec::new());

    // LUKS2 came with 2.0, and became the default with 2.1.
    if has(recipe, [2, 0, 0]) && !has(recipe, [2, 1, 0]) {
        options.push("--type luks2".to_string());
    }
    options.extend([
        format!("--cipher {}", keyed.spec),
        format!("--key-size {}", keyed.bits),
    ]);
    options.extend(
        recipe
            .sector_size
            .map(|size| format!("--sector-size {size}")),
    );
    options.extend(
        recipe
            .offset
            .map(|offset| format!("--offset {}", offset.sectors())),
    );

    if let Some(mode) = recipe.integrity {
        options.push(format!("--integrity {mode}"));
    } else if keyed.spec.family() != "aes-xts" && has(recipe, [2, 1, 0]) {
        // Key slots in any other cipher can be opened only through AF_ALG, which an initramfs may lack.
        options.push("--keyslot-cipher aes-xts-plain64 --keyslot-key-size 512".into());
    }

    // Forced iterations would skip the benchmark in which cryptsetup lowers the memory to what there is.
    if let Some(Unlock {
        time,
        memory,
        threads,
    }) = recipe.unlock
    {
        options.extend(
            memory.map(|memory| format!("--pbkdf argon2id --pbkdf-memory {}", memory.0 >> 10)),
        );
        options.extend(threads.map(|threads| format!("--pbkdf-parallel {threads}")));
        options.push(format!("--iter-time {}", time.0.as_millis()));
    }

    let command = format!("cryptsetup luksFormat {} {device}", options.join(" "));
    if command.len() + 2 <= WIDTH {
        command
    } else {
        command
            .replacen(" --cipher ", " -c ", 1)
            .replacen(" --key-size ", " -s ", 1)
    }
}

fn open(recipe: &Recipe, flags: &[Flag]) -> Instruction {
    let options: String = flags.iter().map(|flag| format!(" --perf-{flag}")).collect();
    let open = format!("cryptsetup open {DEVICE} {NAME}");

    if flags.is_empty() {
        Instruction::new("open", "Open it:", vec![open])
    } else if has(recipe, [2, 1, 0]) {
        let text = "Open it, and store the flags in its header. That replaces any stored before, so \
                    add --allow-discards if you use it:";
        Instruction::new(
            "open",
            text,
            vec![
                open,
                format!("cryptsetup refresh --persistent{options} {NAME}"),
            ],
        )
        .brief()
    } else {
        let open = format!("cryptsetup open{options} {DEVICE} {NAME}");
        Instruction::new("open", "Open it with the flags:", vec![open]).brief()
    }
}

fn crypttab(flags: &[Flag]) -> Instruction {
    // crypttab has no word for high_priority that every distribution knows; the header carries it.
    let known = flags.iter().filter(|flag| **flag != Flag::HighPriority);
    let options: String = known
        .map(|flag| format!(",{}", flag.word().replace('_', "-")))
        .collect();

    Instruction::new(
        "crypttab",
        &format!(
            "The line for /etc/crypttab, where YOUR_UUID is what `cryptsetup luksUUID {DEVICE}` prints:"
        ),
        vec![format!("{NAME} UUID=YOUR_UUID none luks{options}")],
    )
}

fn modules(recipe: &Recipe) -> Instruction {
    let spec = &recipe.keyed.spec;
    let (mut names, evidence) = match recipe.modules.clone() {
        Some(names) => (
            names,
            "From the driver that ran; the rest is built into this kernel.",
        ),
        None => {
            // Each algorithm's name is an alias of every module that implements it.
            let helper = (spec.mode == "adiantum").then_some("nhpoly1305");
            let names = spec
                .cipher
                .split(',')
                .chain([spec.mode.as_str()])
                .chain(helper);
            let evidence =
                "No kernel driver was seen, so these are the algorithms' module aliases.";
            (
                names.map(|name| format!("crypto-{name}")).collect(),
                evidence,
            )
        }
    };

    // A result file is anyone's text, and these names may be pasted into a shell.
    names.retain(|name| regex!("^[A-Za-z0-9_-]+$").is_match(name));
    names.insert(0, "dm_crypt".into());

    let text = format!(
        "To unlock at boot, the initramfs needs the modules {}.",
        list(names, "and")
    );
    Instruction {
        evidence: Some(evidence),
        measured: recipe.modules.is_some(),
        ..Instruction::new("initramfs", text, Vec::new())
    }
}
