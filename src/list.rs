//! `cryptmark list`

use super::check;
use super::print::Print;
use bench::Testbed;
use report::offers::{self, Offer};
use results::case::Unmeasured;
use system::error::{Exit, Result};

pub fn main(print: Print) -> Result<Exit> {
    system::interrupt::catch()?;
    let mut testbed = Testbed::new(Default::default(), false);
    let mut offers = Vec::new();

    for engine in check::engines() {
        let mut missing = testbed.unavailable(engine);
        let mut ciphers = Vec::new();
        if missing.is_none() {
            for keyed in testbed
                .lineup(engine)
                .iter()
                .flat_map(|pick| pick.keyed(&[]))
            {
                ciphers.push(check::offer(&mut testbed, engine, &keyed)?);
            }
        }
        // An engine that can run no cipher, as ZFS's cannot without ZFS, is not available.
        if !ciphers.is_empty() && ciphers.iter().all(|offer| offer.drivers.is_err()) {
            missing = ciphers.swap_remove(0).drivers.err().map(|why| why.reason);
            ciphers.clear();
        }

        let drivers = missing.map_or(Ok(Vec::new()), |why| Err(Unmeasured::unavailable(why)));
        offers.push(Offer {
            engine: Some(engine),
            keyed: None,
            drivers,
        });
        offers.extend(ciphers);
    }

    testbed.close()?;
    print.signed(offers::list(&offers))
}
