//! What rules a case out on every machine.

use results::case::{Case, Fidelity, Layer, Target, Unmeasured};
use system::units::Bytes;

pub fn check(case: &Case) -> Result<(), Unmeasured> {
    let setup = &case.setup;
    let engine = setup
        .engine()
        .ok_or_else(|| Unmeasured::unavailable(format!("{} is another tool", setup.source)))?;
    let scheme = engine.description();

    // A mapping that exists is possible, whatever its cipher.
    if setup.is_in_use() {
        return check_sectors(case, engine.fidelity);
    }

    for keyed in setup.ciphers() {
        scheme.check_cipher(&keyed)?;
        keyed
            .check_request(case.unit())
            .map_err(Unmeasured::impossible)?;
        if keyed.spec.is_authenticated() && setup.integrity().is_none() && !engine.authenticates() {
            return Err(Unmeasured::unavailable(
                "this spec needs room for tags: add --integrity",
            ));
        }
    }
    check_sectors(case, engine.fidelity)?;
    check_luks(case)?;

    let option = if setup.flags().is_some() && !engine.has_dm_options {
        "--flags"
    } else if setup.integrity().is_some() && !engine.has_dm_options {
        "--integrity"
    } else if setup.pinned_driver().is_some() && scheme.own_ciphers().is_some() {
        "--driver"
    } else {
        return Ok(());
    };
    let why = format!("{option} needs the dm-crypt engine");
    Err(Unmeasured::unavailable(why))
}

fn check_sectors(case: &Case, fidelity: Fidelity) -> Result<(), Unmeasured> {
    let block = case.workload.block();
    let unit = case.unit();

    // The page cache gathers whole sectors for the kernel, but nothing does for a cipher in our own process.
    let gathered = (case.workload.is_buffered() && fidelity != Fidelity::Estimate)
        || case.setup.layout().encrypts_files();
    if !block.0.is_multiple_of(unit) && !gathered {
        return Err(Unmeasured::impossible(format!(
            "a block of {block} is not whole {unit}-byte sectors"
        )));
    }

    let offset = case.setup.offset().unwrap_or_default();
    let is_ours = case.setup.target() != Some(Target::Volume) && !case.setup.is_baseline();
    if is_ours && !offset.0.is_multiple_of(unit) {
        let why = format!("an offset of {offset} is not whole {unit}-byte sectors");
        return Err(Unmeasured::impossible(why));
    }
    Ok(())
}

fn check_luks(case: &Case) -> Result<(), Unmeasured> {
    if !case.setup.layout().has(Layer::Luks2) {
        return Ok(());
    }
    let offset = case.setup.offset().unwrap_or_default();
    if offset < Bytes::mib(1) || !offset.0.is_multiple_of(4096) {
        return Err(Unmeasured::impossible(
            "LUKS2 data starts after the header, on a multiple of 4 KiB",
        ));
    }
    if case.setup.pinned_driver().is_some() {
        return Err(Unmeasured::unavailable(
            "cryptsetup cannot pin a driver: use crypt in --stack",
        ));
    }
    Ok(())
}
