//! `cryptmark list`

use super::{Print, check};
use crate::cipher::catalog::{self, CIPHERS};
use crate::cipher::{Pick, geli};
use crate::engine::{ENGINES, Rig};
use crate::error::{Exit, Result};
use crate::plan::{Engine, Machine, Obstacle};
use crate::report::offers::{self, Offer};

/// Each cipher in the best mode that it can have.
fn lineup(rig: &mut Rig, engine: Engine) -> Vec<Pick> {
    if engine == Engine::Geli {
        return geli::SHORT_LIST.map(Pick::of).to_vec();
    }
    let known = CIPHERS.iter().flat_map(|cipher| match (cipher.name, cipher.block) {
        ("aes", _) => vec!["aes-xts-plain64".into(), "aes-hctr2-plain64".into()],
        (name, _) if name.contains(',') => vec![format!("{name}-adiantum-plain64")],
        (name @ (catalog::NULL | "arc4"), _) => vec![format!("{name}-ecb")],
        (name, 16) => vec![format!("{name}-xts-plain64")],
        (name, 8) => vec![format!("{name}-cbc-eboiv")],
        (name, _) => vec![format!("{name}-cbc-plain64")],
    });
    let others = rig.other_ciphers(engine).into_iter().map(|(name, bits)| format!("{name}-cbc-plain64/{bits}"));
    known.chain(others).filter_map(|spec| spec.parse().ok()).collect()
}

pub fn main(print: Print) -> Result<Exit> {
    crate::interrupt::catch()?;
    let mut rig = Rig::new(Default::default(), false)?;
    let mut offers = Vec::new();
    for engine in ENGINES {
        let missing = rig.unavailable(engine);
        let lineup = if missing.is_none() { lineup(&mut rig, engine) } else { Vec::new() };
        offers.push(Offer {
            engine: Some(engine),
            keyed: None,
            drivers: missing.map_or(Ok(Vec::new()), |why| Err(Obstacle::unavailable(why))),
        });
        for keyed in lineup.iter().flat_map(|pick| pick.keyed(&[])) {
            offers.push(check::offer(&mut rig, engine, &keyed)?);
        }
    }
    rig.close()?;
    print.page(&offers::list(&offers))
}
