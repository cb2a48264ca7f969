//! `cryptmark cleanup`

use crate::error::{Context, Exit, Result};
use crate::stack::{cleanup, unrestored};
use crate::text::printable;
use crate::{interrupt, ui};

pub fn main() -> Result<Exit> {
    // Stopping halfway would leave a device half blanked.
    interrupt::catch()?;
    let mut report = String::new();
    for what in cleanup::sweep(cleanup::Consent::All)? {
        report += &format!("Removed {}.\n", printable(&what));
    }
    let markers = unrestored();
    for (_, command) in &markers {
        report += &format!(
            "A killed `tune --live` may have left a volume with trial options. They last only\n\
             until the next boot. To restore the old ones now, run:\n  {}\n",
            printable(command)
        );
    }
    ui::print(if report.is_empty() {
        "Nothing was left behind.\n"
    } else {
        &report
    })?;
    for (marker, _) in markers {
        std::fs::remove_file(&marker).or_failed(format!("cannot remove {}", marker.display()))?;
    }
    Ok(Exit::Done)
}
