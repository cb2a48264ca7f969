//! What a plan asks of the machine.

use super::held::{Testbed, exists_here};
use crate::case::{Engine, Fidelity};
use crate::cipher::Keyed;
use crate::error::{Error, Result};
use crate::host::{self, block::Dev};
use crate::plan::{Devices, EngineChoice, Machine, Place};
use crate::scheme;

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

        let usual = scheme::engines().filter(|engine| {
            exists_here(*engine)
                && engine.layer.is_none()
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
        let mut earlier = scheme::engines().take_while(|engine| in_memory && *engine != chosen);

        earlier.find(|engine| {
            self.schemes[engine].drawback().is_some()
                && self.unavailable(*engine).is_none()
                && self.offers(*engine, keyed)
        })
    }

    fn offers(&mut self, engine: Engine, keyed: &Keyed) -> bool {
        // An error here is an interruption or a broken probe, and stops the run at its next step.
        matches!(self.lacks(engine, keyed, None), Ok(None))
    }

    fn drivers(&mut self, engine: Engine, keyed: &Keyed) -> Vec<String> {
        if keyed.check().is_err() || !self.offers(engine, keyed) {
            return Vec::new();
        }

        let mut names = self.schemes[&engine].driver_names(keyed);
        names.retain(|name| matches!(self.lacks(engine, keyed, Some(name)), Ok(None)));
        names
    }
}
