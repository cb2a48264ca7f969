//! The pages of `check` and `list`: what a spec is, and which engines have it.

use super::page::Page;
use super::render::document::{Block, Cell, Kind, Table, Tone};
use super::render::sheet::{Sheet, cells};
use cipher::{Iv, Keyed};
use results::case::{Engine, Status, Unmeasured};
use system::group::grouped;

/// What one engine has of one cipher: its drivers, or why none.
pub struct Offer {
    pub engine: Option<Engine>,
    pub keyed: Option<Keyed>,
    pub drivers: Result<Vec<String>, Unmeasured>,
}

impl Offer {
    fn rating(&self, keyed: &Keyed) -> cipher::Rating {
        self.engine
            .map_or_else(|| keyed.rating(), |engine| engine.rating(keyed))
    }

    fn cells(&self) -> [Cell; 2] {
        match &self.drivers {
            Ok(drivers) => [
                Cell::new("available").tone(Tone::Good),
                Cell::new(drivers.join(", ")),
            ],
            Err(why) => [
                Cell::new(why.status).tone(Tone::Doubtful),
                Cell::new(&why.reason),
            ],
        }
    }
}

fn sheet(offers: &[Offer]) -> Sheet {
    let row = |offer: &Offer| {
        let keyed = offer.keyed.as_ref();
        let why = offer.drivers.as_ref().err();
        let possible = keyed.filter(|_| why.is_none_or(|why| why.status != Status::Impossible));
        let rating = possible.map(|keyed| offer.rating(keyed));
        cells![
            offer.engine,
            keyed.map(|keyed| keyed.spec.to_string()),
            keyed.map(|keyed| keyed.bits),
            possible.and_then(Keyed::strength),
            rating.as_ref().map(|rating| rating.security),
            offer.drivers.as_ref().ok().map(|drivers| drivers.join(" ")),
            why.map_or(Status::Ok, |why| why.status),
            why.map(|why| &why.reason),
            rating.map(|rating| rating.reasons.join("; ")),
        ]
    };
    Sheet::new(
        &[
            "engine",
            "cipher",
            "key_bits",
            "strength_bits",
            "security",
            "driver",
            "status",
            "reason",
            "security_reason",
        ],
        offers.iter().map(row),
    )
}

fn engines<'a>(offers: impl Iterator<Item = &'a Offer>) -> Block {
    let rows = offers.map(|offer| {
        [Cell::maybe(offer.engine)]
            .into_iter()
            .chain(offer.cells())
            .collect()
    });
    Block::Table(Table::new(
        &[
            ("engine", Kind::Word),
            ("status", Kind::Word),
            ("", Kind::Prose),
        ],
        rows.collect(),
    ))
}

fn meaning(keyed: &Keyed) -> String {
    let spec = &keyed.spec;
    let cipher = keyed
        .cipher_bits()
        .filter(|_| spec.known().is_some())
        .map_or_else(
            || spec.cipher.clone(),
            |bits| format!("{} with a {bits}-bit key", spec.cipher),
        );
    let mode = match spec.mode.as_str() {
        "xts" => " in XTS mode, whose tweak takes the key's other half".into(),
        "lrw" => " in LRW mode, whose tweak takes the key's last 128 bits".into(),
        wide @ ("adiantum" | "hctr2") => {
            format!(" in {wide}, where any change scrambles the whole sector")
        }
        "" => String::new(),
        other => format!(" in {} mode", other.to_uppercase()),
    };
    let iv = match spec.iv {
        None => return cipher + &mode,
        Some(Iv::Plain64 | Iv::Plain64be) => "the 64-bit sector number",
        Some(Iv::Plain) => "the low 32 bits of the sector number",
        Some(Iv::Null) => "always zero",
        Some(Iv::Benbi) => "the number of the sector's first block",
        Some(Iv::Essiv) => "the sector number, encrypted under a hash of the key",
        Some(Iv::Eboiv | Iv::Elephant) => "the sector's byte offset, encrypted, as in BitLocker",
        Some(Iv::Lmk) => "a hash of the sector, as in Loop-AES",
        Some(Iv::Tcw) => "the sector number mixed with a seed, as in early TrueCrypt",
        Some(Iv::Random) => "random, and stored by dm-integrity",
    };
    format!("{cipher}{mode}; the IV is {iv}")
}

/// `offers` has one entry for each engine, or one without an engine if the spec is impossible.
pub fn check(keyed: &Keyed, rating: &cipher::Rating, offers: &[Offer]) -> Page {
    let name = format!("{} with a {}-bit key", keyed.spec, keyed.bits);
    let blocks = match offers {
        [
            Offer {
                engine: None,
                drivers: Err(why),
                ..
            },
        ] => {
            vec![Block::Text(format!(
                "{name} is impossible: {}.",
                why.reason
            ))]
        }
        _ => {
            let reasons = if rating.reasons.is_empty() {
                "no practical attack on its secrecy is known".into()
            } else {
                rating.reasons.join("; ")
            };
            let facts = Table::facts([
                ("meaning", Some(meaning(keyed))),
                (
                    "strength",
                    keyed.strength().map(|bits| format!("{bits} bits")),
                ),
                ("security", Some(format!("{}: {reasons}", rating.security))),
                ("spelling", keyed.spec.likely_typo()),
            ]);
            vec![
                Block::Heading(format!("{name} is possible")),
                Block::Table(facts),
                engines(offers.iter()),
            ]
        }
    };
    Page {
        is_narrow: false,
        title: name,
        blocks,
        sheet: sheet(offers),
    }
}

/// `offers` has one entry without a cipher for each engine, then each working engine's ciphers.
pub fn list(offers: &[Offer]) -> Page {
    let mut blocks = vec![engines(offers.iter().filter(|offer| offer.keyed.is_none()))];
    for ciphers in grouped(
        offers.iter().filter(|offer| offer.keyed.is_some()),
        |offer| offer.engine,
    ) {
        let row = |offer: &&Offer| {
            let (keyed, [_, detail]) = (offer.keyed.as_ref()?, offer.cells());
            let security = Some(offer.rating(keyed).security);
            let tone = if offer.drivers.is_ok() {
                Tone::Plain
            } else {
                Tone::Quiet
            };
            Some(vec![
                Cell::new(keyed).tone(tone),
                Cell::maybe(security).tone(security),
                detail.tone(tone),
            ])
        };
        blocks.push(Block::Heading(format!(
            "Ciphers of {}",
            ciphers[0].engine.map_or("", |engine| engine.name)
        )));
        blocks.push(Block::Table(Table::new(
            &[
                ("cipher", Kind::Word),
                ("security", Kind::Word),
                ("drivers, or why none", Kind::Prose),
            ],
            ciphers.iter().filter_map(row).collect(),
        )));
    }
    blocks.push(Block::Note(
        "Each cipher is shown in its best mode. `cryptmark check -c SPEC` tells of any other."
            .into(),
    ));
    Page {
        is_narrow: false,
        title: "cryptmark: engines and ciphers".into(),
        blocks,
        sheet: sheet(offers),
    }
}
