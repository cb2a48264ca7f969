//! What was measured. It is made to be posted, so it has no name that the machine's owner chose.

use crate::names;
use crate::render::document::Block;
use results::analysis::Results;
use results::analysis::advice::Answer;
use results::case::{Fidelity, Setting, Setup};
use results::engine;
use results::record::Header;

fn volume(header: &Header, setup: &Setup) -> Vec<String> {
    let (volume, disk) = (header.volume.as_ref(), header.disk.as_ref());
    let layers = volume.map(|volume| {
        if volume.layers.is_empty() {
            format!("dm-crypt on {}", volume.device)
        } else {
            volume.layers.join(" on ")
        }
    });
    let sectors = disk
        .and_then(|disk| disk.physical_sector)
        .map(|size| format!(" (a disk with {size}-byte sectors)"));

    let flags = names::setting(Setting::Flags, setup);
    let host = &header.host;
    let versions = [
        host.kernel.as_ref().map(|kernel| {
            format!(
                "Linux {}",
                lazy_regex::regex_find!(r"^[0-9]+\.[0-9]+", kernel).unwrap_or(kernel)
            )
        }),
        host.cryptsetup
            .map(|version| format!("cryptsetup {version}")),
    ];
    let versions: String = versions
        .into_iter()
        .flatten()
        .map(|one| format!(", {one}"))
        .collect();
    vec![
        format!(
            "Your volume: {}{}",
            layers.unwrap_or("dm-crypt".into()),
            sectors.unwrap_or_default()
        ),
        format!(
            "{}, {}-byte sectors, {flags}{versions}",
            names::cipher_label(setup),
            setup.sector_size().unwrap_or(512)
        ),
    ]
}

fn machine(header: &Header) -> Option<String> {
    let host = &header.host;
    if host.emulated {
        return Some("CPU: emulated, so these speeds say nothing of real hardware".into());
    }
    let aes = host.has_aes().map(|has| {
        format!(
            ", {} AES instructions",
            if has { "with" } else { "without" }
        )
    });
    Some(format!(
        "CPU: {}{}",
        host.cpu.as_ref()?,
        aes.unwrap_or_default()
    ))
}

pub fn blocks(results: &Results, answer: &Answer) -> Vec<Block> {
    let header = &results.record.header;
    let mut lines = match header.setup_in_use() {
        Some(setup) => volume(header, setup),
        None => {
            let setup = answer
                .subject
                .or(header.cases.last().map(|case| &case.setup));
            let is_only_stack = |setup: &&Setup| {
                !setup.layout().is_plain()
                    && header
                        .cases
                        .iter()
                        .all(|case| case.setup.layout() == setup.layout())
            };
            let stack = setup
                .filter(is_only_stack)
                .map(|setup| format!("{} on ", names::stack(setup)))
                .unwrap_or_default();

            let is_estimate =
                setup.is_some_and(|setup| setup.source.fidelity() == Some(Fidelity::Estimate));
            let how = if is_estimate {
                format!(
                    " (an estimate, without {})",
                    engine::advised([].into_iter(), header.host.os.as_deref()).title()
                )
            } else {
                String::new()
            };
            match &header.disk {
                Some(disk) => vec![format!("Measured: {stack}{disk}{how}")],
                None if header.identity.is_some() && setup.is_some() => {
                    vec![format!("Measured: ciphers in memory{how}")]
                }
                None => Vec::new(),
            }
        }
    };
    lines.extend(machine(header));
    Vec::from_iter((!lines.is_empty()).then_some(Block::List(lines)))
}
