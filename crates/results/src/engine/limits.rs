//! Which cases a scheme takes on any machine.

use crate::case::{Layout, Unmeasured};
use cipher::{Keyed, Pick, SHORT_LIST, catalog};
use system::error::{Error, Result};

pub trait Limits {
    /// For a scheme that has a few ciphers of its own, and no choice of drivers: those worth measuring.
    fn own_ciphers(&self) -> Option<&'static [(&'static str, u32)]> {
        None
    }

    /// What is measured when no cipher is named.
    fn short_list(&self) -> &'static [(&'static str, u32)] {
        self.own_ciphers().unwrap_or(&SHORT_LIST)
    }

    /// What `list` shows.
    fn lineup(&self) -> Vec<Pick> {
        if let Some(own) = self.own_ciphers() {
            return own.iter().copied().map(Pick::of).collect();
        }
        let specs = catalog::in_best_modes();
        specs.iter().filter_map(|spec| spec.parse().ok()).collect()
    }

    /// A cipher without the parts of its name that mean nothing to this scheme.
    fn spelled(&self, keyed: Keyed) -> Keyed {
        keyed
    }

    fn check_cipher(&self, keyed: &Keyed) -> Result<(), Unmeasured> {
        keyed.check().map_err(Unmeasured::impossible)
    }

    fn check_layout(&self, layout: &Layout, with_offsets: bool) -> Result<()> {
        if with_offsets && layout.encrypts_files() {
            return Err(Error::usage(format!(
                "{layout} encrypts files, and has no data offset"
            )));
        }
        Ok(())
    }
}
