//! `cryptmark cleanup`

use bench::cleanup;
use system::error::{Exit, Result};
use system::text::printable;
use system::{interrupt, ui};

pub fn main() -> Result<Exit> {
    // Stopping halfway would leave a device half blanked.
    interrupt::catch()?;
    let mut report = String::new();
    for what in cleanup::sweep(cleanup::Consent::All)? {
        report += &format!("Removed {}.\n", printable(&what));
    }
    for (uuid, title) in fix::unfinished() {
        report += &printable(&format!(
            "An earlier run did not {title}. To finish that, run:"
        ));
        report += &format!(
            "
  cryptmark fix {}
",
            system::text::quoted(&format!("UUID={uuid}"))
        );
    }
    ui::print(if report.is_empty() {
        "Nothing was left behind.\n"
    } else {
        &report
    })?;
    Ok(Exit::Done)
}
