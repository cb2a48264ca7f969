//! The options that make an encrypted ZFS pool.

use super::{Limits, Recipe, Recipes};
use crate::case::{Engine, Fidelity, FileScheme, Layer, PoolLayout, Profile, Unmeasured};
use cipher::{Keyed, Spec};

pub const ENGINE: Engine = Engine(&Profile {
    fidelity: Fidelity::Volume,
    name: "zfs-native",
    system: None,
    default_cipher: CIPHERS[0],
    has_dm_options: false,
    files: Some(FileScheme {
        title: "native encryption",
        goes_on: &[
            Layer::Pool(PoolLayout::Stripe),
            Layer::Pool(PoolLayout::Mirror),
            Layer::Pool(PoolLayout::Raidz1),
            Layer::Pool(PoolLayout::Raidz2),
        ],
        program: Some("zfs"),
        needs_feature: false,
        is_buffered: false,
        authenticates: true,
    }),
});

pub const CIPHERS: [(&str, u32); 3] = [("aes-gcm", 256), ("aes-gcm", 128), ("aes-ccm", 256)];

/// The value of the property `encryption`.
pub fn property(keyed: &Keyed) -> String {
    format!("aes-{}-{}", keyed.bits, keyed.spec.mode)
}

pub struct ZfsNative;

impl Limits for ZfsNative {
    fn own_ciphers(&self) -> Option<&'static [(&'static str, u32)]> {
        Some(&CIPHERS)
    }

    fn spelled(&self, keyed: Keyed) -> Keyed {
        let has_own_iv = ["gcm", "ccm"].contains(&keyed.spec.mode.as_str());
        let iv = keyed.spec.iv.filter(|_| !has_own_iv);
        Keyed {
            spec: Spec { iv, ..keyed.spec },
            ..keyed
        }
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Unmeasured> {
        let is_known = ["aes-gcm", "aes-ccm"].contains(&keyed.spec.to_string().as_str());
        if is_known && [128, 192, 256].contains(&keyed.bits) {
            Ok(())
        } else {
            Err(Unmeasured::impossible(
                "ZFS has aes-gcm and aes-ccm, with 128, 192 or 256 bits",
            ))
        }
    }
}

impl Recipes for ZfsNative {
    fn protection(&self) -> &'static str {
        "ZFS hides contents and file names, not sizes. It needs only a new dataset."
    }

    fn pool_options(&self, recipe: &Recipe) -> Option<String> {
        Some(format!(
            " -O encryption={} -O keyformat=passphrase",
            property(&recipe.keyed)
        ))
    }
}
