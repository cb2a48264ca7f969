//! What a plan asks of the machine.

use super::held::{Testbed, exists_here};
use crate::plan::{Devices, EngineChoice, Machine, Place};
use cipher::Keyed;
use cipher::Pick;
use results::case::{Engine, Fidelity};
use std::time::Instant;
use system::error::{Error, Result};
use system::host;
use system::host::block::Dev;

impl Testbed {
    /// The ciphers that `list` shows: the usual ones, and any others that this kernel has.
    pub fn lineup(&self, engine: Engine) -> Vec<Pick> {
        let mut all = engine.description().lineup();
        for (name, bits) in self.schemes[&engine].other_ciphers() {
            all.extend(format!("{name}-cbc-plain64/{bits}").parse());
        }
        all
    }

    fn is_too_late_to_ask(&self) -> bool {
        self.asks_until.is_some_and(|end| Instant::now() > end)
    }

    fn can_run(&mut self, engine: Engine, keyed: &Keyed, driver: Option<&str>) -> bool {
        // An error here is an interruption or a broken probe, and stops the run at its next step.
        matches!(self.lacks(engine, keyed, driver), Ok(None))
    }
}

impl Machine for Testbed {
    fn cores(&self) -> u32 {
        host::cores()
    }

    fn has_aes(&self) -> bool {
        host::features().is_none_or(|features| features.iter().any(|name| name == "aes"))
    }

    fn physical_sector(&self) -> Option<u32> {
        self.access().disk()?.physical_sector
    }

    fn devices(&self) -> Devices {
        let access = self.access();
        let geometry = if let [only] = &access.device[..] {
            Dev::of_node(only).and_then(Dev::geometry)
        } else {
            None
        };
        Devices {
            count: access.device.len() as u32,
            read_only: access.read_only,
            geometry,
        }
    }

    fn engine(&mut self, place: Place, choice: EngineChoice) -> Result<Engine> {
        let can_reach = |engine: &Engine| {
            engine.fidelity != Fidelity::KernelCipher
                || matches!(place, Place::Memory | Place::Cipher)
        };
        let preferred = match choice {
            EngineChoice::Auto => None,
            EngineChoice::Preferred(engine) => Some(engine),
            EngineChoice::Required(engine) if !can_reach(&engine) => {
                return Err(
                    Error::usage(format!("{engine} measures ciphers alone")).help("add --memory")
                );
            }
            EngineChoice::Required(engine) => {
                let Some(why) = self.unavailable(engine).filter(|_| !self.context.dry) else {
                    return Ok(engine);
                };
                return Err(Error::refused(format!("the {engine} engine is not available: {why}"))
                    .help("leave out --engine to get the best one that works, or add --dry-run to see its steps"));
            }
        };

        let usual = results::engine::engines().filter(|engine| {
            exists_here(*engine)
                && engine.layer().is_none()
                && !(engine.makes_volumes() && place == Place::Cipher)
        });
        for engine in preferred.into_iter().chain(usual).filter(can_reach) {
            let why = match (self.unavailable(engine), self.schemes[&engine].drawback()) {
                (Some(why), _) => format!("not {engine}: {why}"),
                (None, Some(why)) => format!("{engine} only where it can: {why}"),
                (None, None) => return Ok(engine),
            };
            self.passed_over.insert(why);
        }
        Err(Error::refused("no engine works here").help("`cryptmark list` says why"))
    }

    fn better_engine(&mut self, place: Place, chosen: Engine, keyed: &Keyed) -> Option<Engine> {
        let in_memory = matches!(place, Place::Memory | Place::Cipher);
        let mut earlier =
            results::engine::engines().take_while(|engine| in_memory && *engine != chosen);

        earlier.find(|engine| {
            self.schemes[engine].drawback().is_some()
                && self.unavailable(*engine).is_none()
                && self.can_run(*engine, keyed, None)
        })
    }

    fn offers(&mut self, engine: Engine, keyed: &Keyed) -> bool {
        self.is_too_late_to_ask() || self.can_run(engine, keyed, None)
    }

    fn drivers(&mut self, engine: Engine, keyed: &Keyed) -> Vec<String> {
        if keyed.check().is_err() || !self.offers(engine, keyed) {
            return Vec::new();
        }

        let mut names = self.schemes[&engine].driver_names(keyed);
        // A name that is not this cipher's is then found out in its turn, if that comes.
        names.retain(|name| self.is_too_late_to_ask() || self.can_run(engine, keyed, Some(name)));
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::Access;
    use std::time::Duration;

    #[test]
    fn once_there_is_no_time_to_ask_a_cipher_is_listed_unchecked() {
        let mut testbed = Testbed::new(Access::default(), true);
        let mut engines = results::engine::engines();
        let userspace = engines.find(|engine| engine.name == "userspace").unwrap();
        let missing = Keyed {
            spec: "khazad-cbc-plain64".parse().unwrap(),
            bits: 128,
        };
        assert!(!testbed.offers(userspace, &missing));

        testbed.asks_until = Some(Instant::now() - Duration::from_secs(1));
        assert!(testbed.offers(userspace, &missing));
        assert!(testbed.drivers(userspace, &missing).is_empty());
    }
}
