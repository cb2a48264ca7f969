//! `cryptmark list`

use super::check;
use super::print::Print;
use crate::case::Obstacle;
use crate::cipher::Pick;
use crate::error::{Exit, Result};
use crate::report::offers::{self, Offer};
use crate::scheme::{self, Scheme};
use crate::testbed::Testbed;

fn lineup(scheme: &dyn Scheme) -> Vec<Pick> {
    let others = scheme
        .other_ciphers()
        .into_iter()
        .map(|(name, bits)| format!("{name}-cbc-plain64/{bits}"));
    scheme
        .lineup()
        .into_iter()
        .chain(others.filter_map(|spec| spec.parse().ok()))
        .collect()
}

pub fn main(print: Print) -> Result<Exit> {
    crate::interrupt::catch()?;
    let (mut testbed, mut offers) = (Testbed::new(Default::default(), false), Vec::new());

    for engine in scheme::engines() {
        let missing = testbed.unavailable(engine);
        let lineup = if missing.is_none() {
            lineup(&*scheme::of(engine))
        } else {
            Vec::new()
        };
        let drivers = missing.map_or(Ok(Vec::new()), |why| Err(Obstacle::unavailable(why)));

        offers.push(Offer {
            engine: Some(engine),
            keyed: None,
            drivers,
        });
        for keyed in lineup.iter().flat_map(|pick| pick.keyed(&[])) {
            offers.push(check::offer(&mut testbed, engine, &keyed)?);
        }
    }

    testbed.close()?;
    print.signed(offers::list(&offers))
}
