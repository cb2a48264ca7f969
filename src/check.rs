//! `cryptmark check`

use super::print::Print;
use bench::Testbed;
use bench::plan::Machine;
use cipher::{Keyed, Pick};
use report::Format;
use report::offers::{self, Offer};
use results::case::{Engine, Unmeasured};
use system::error::{Error, Exit, Result};

#[derive(Debug, clap::Args)]
pub struct CipherOptions {
    /// A cipher as cryptsetup spells it
    #[arg(short, long, value_name = "SPEC[/BITS]")]
    cipher: Pick,
    /// Key size in bits; XTS counts both halves [default: cryptsetup's]
    #[arg(short = 's', long, value_name = "BITS")]
    key_size: Option<u32>,
}

impl CipherOptions {
    pub fn keyed(&self) -> Result<Keyed> {
        self.cipher
            .keyed(self.key_size.as_slice())
            .pop()
            .ok_or_else(|| Error::usage("name one cipher, like aes-xts-plain64"))
    }
}

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    cipher: CipherOptions,
    #[command(flatten)]
    print: Print,
}

/// The engines of this operating system, whether they work here or not.
pub fn engines() -> impl Iterator<Item = Engine> {
    let own = results::engine::native().system;
    results::engine::engines().filter(move |engine| engine.system.is_none() || engine.system == own)
}

/// Whether an engine takes the cipher on any machine. GELI and ZFS name theirs without an IV generator.
fn check_on(engine: Engine, keyed: &Keyed) -> Result<(), Unmeasured> {
    let scheme = engine.description();
    scheme.check_cipher(&scheme.spelled(keyed.clone()))
}

pub fn offer(testbed: &mut Testbed, engine: Engine, keyed: &Keyed) -> Result<Offer> {
    let spelled = engine.description().spelled(keyed.clone());
    let drivers = if let Some(why) = testbed.unavailable(engine) {
        Err(Unmeasured::unavailable(why))
    } else if let Err(why) = check_on(engine, keyed) {
        Err(why)
    } else if let Some(why) = testbed.lacks(engine, &spelled, None)? {
        Err(Unmeasured::unavailable(why))
    } else {
        Ok(testbed.drivers(engine, &spelled))
    };
    Ok(Offer {
        engine: Some(engine),
        keyed: Some(keyed.clone()),
        drivers,
    })
}

pub fn main(args: Args) -> Result<Exit> {
    let keyed = args.cipher.keyed()?;
    let taker = engines().find(|engine| check_on(*engine, &keyed).is_ok());
    let rating = match (keyed.check(), taker) {
        (_, Some(engine)) => engine.rating(&keyed),
        (Ok(()), None) => keyed.rating(),
        (Err(why), None) => return Err(impossible(&keyed, &why, args.print)?),
    };
    system::interrupt::catch()?;
    let mut testbed = Testbed::new(Default::default(), false);
    let offers = engines()
        .map(|engine| offer(&mut testbed, engine, &keyed))
        .collect::<Result<Vec<_>>>()?;
    testbed.close()?;
    args.print.signed(offers::check(&keyed, &rating, &offers))
}

/// The error, after its row for a program that reads the output.
fn impossible(keyed: &Keyed, why: &str, print: Print) -> Result<Error> {
    if print.format != Format::Table {
        let offer = Offer {
            engine: None,
            keyed: Some(keyed.clone()),
            drivers: Err(Unmeasured::impossible(why)),
        };
        print.signed(offers::check(keyed, &keyed.rating(), &[offer]))?;
    }
    Ok(Error::usage(format!(
        "{} with a {}-bit key is impossible: {why}",
        keyed.spec, keyed.bits
    )))
}
