//! Reads `zfs get`, for datasets that ZFS encrypts itself.

use crate::encryption::IntegrityTag;
use crate::*;
use cipher::Keyed;
use indexmap::IndexMap;
use lazy_regex::regex;
use std::collections::HashMap;

/// What an audit asks for.
pub(crate) const PROPERTIES: &str = "encryption,encryptionroot,keyformat,keylocation,pbkdf2iters";

type Properties<'a> = HashMap<&'a str, &'a str>;

fn datasets(text: &str) -> IndexMap<&str, Properties<'_>> {
    let line = regex!(
        r"(?m)(\S+)[ \t]+(encryption|encryptionroot|keyformat|keylocation|pbkdf2iters)[ \t]+(\S+)(?:[ \t]+(?:-|local|default|received|inherited.*))?[ \t]*$"
    );
    let mut datasets: IndexMap<&str, Properties> = IndexMap::new();
    for found in line.captures_iter(text) {
        let (_, [name, property, value]) = found.extract();
        // A snapshot or a bookmark has the settings of its dataset.
        if value != "-" && !name.contains(['@', '#']) {
            datasets.entry(name).or_default().insert(property, value);
        }
    }
    datasets
}

/// The datasets that are not encrypted although one above them is.
pub(crate) fn plain_children(text: &str) -> Vec<String> {
    let datasets = datasets(text);
    let cipher = |name: &str| datasets.get(name)?.get("encryption").copied();
    let is_exception = |name: &&&str| {
        let mut ancestors = name.match_indices('/').map(|(end, _)| &name[..end]);
        cipher(name) == Some("off")
            && ancestors.any(|ancestor| cipher(ancestor).is_some_and(|own| own != "off"))
    };
    datasets
        .keys()
        .filter(is_exception)
        .map(|name| fields::name(name))
        .take(MOST)
        .collect()
}

/// Every encryption root in a listing. Its children share its key, and are left out.
pub fn find(text: &str) -> Vec<Volume> {
    let datasets = datasets(text);
    let has_listed_root = |name: &str, properties: &Properties| {
        let root = properties.get("encryptionroot");
        root.is_some_and(|root| *root != name && datasets.contains_key(root))
    };
    let roots = datasets
        .iter()
        .filter(|(name, properties)| !has_listed_root(name, properties));
    roots
        .filter_map(|(name, properties)| dataset(name, properties))
        .take(MOST + 1)
        .collect()
}

fn dataset(name: &str, properties: &Properties) -> Option<Volume> {
    let encryption = properties.get("encryption")?.replace("on", "aes-256-gcm");
    let parts = regex!(r"^aes-([0-9]{3})-(gcm|ccm)$").captures(&encryption)?;
    let keyed = Keyed::parse(&format!("aes-{}", &parts[2]), parts[1].parse().ok()?).ok()?;

    let iterations = properties
        .get("pbkdf2iters")
        .and_then(|count| count_of(count));
    let format = properties.get("keyformat").copied();
    let has_passphrase = format == Some("passphrase") || iterations.is_some_and(|count| count > 0);
    let slot = Keyslot {
        protection: Protection::Pbkdf2 {
            hash: Some("sha1".into()),
            iterations,
        },
        key_bits: Some(256),
        ..Keyslot::default()
    };

    Some(Volume {
        name: fields::name(name),
        format: Some(VolumeFormat::Zfs),
        dataset_key: properties
            .get("keylocation")
            .and_then(|place| place.strip_prefix("file://"))
            .map(|path| fields::name(path).into()),
        segments: vec![Segment::encrypted(SegmentEncryption {
            key_bits: Some(keyed.bits),
            cipher: Some(keyed.spec.into()),
            integrity: Some(IntegrityTag::default()),
            ..SegmentEncryption::default()
        })],
        header: VolumeHeader {
            seen: if format.is_some() {
                Seen::Whole
            } else {
                Seen::Part
            },
            keyslots: Vec::from_iter(has_passphrase.then_some(slot)),
            ..VolumeHeader::default()
        },
        ..Volume::default()
    })
}

/// Without `-p`, some releases shorten the count as they do a size: 350000 becomes 342K.
fn count_of(text: &str) -> Option<u64> {
    let parts = regex!(r"^([0-9]+(?:\.[0-9]+)?)([KM]?)$").captures(text)?;
    let unit = match &parts[2] {
        "K" => 1024.0,
        "M" => 1024.0 * 1024.0,
        _ => 1.0,
    };
    Some((parts[1].parse::<f64>().ok()? * unit).round() as u64)
}
