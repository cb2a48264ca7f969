//! What a plan needs to know of the machine.

use super::values::Place;
use cipher::Keyed;
use results::case::Engine;
use system::error::Result;
use system::raid::Geometry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EngineChoice {
    Auto,
    /// Named in a plan, and gives way where it does not work.
    Preferred(Engine),
    /// Named on the command line.
    Required(Engine),
}

/// The devices that the command line names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Devices {
    pub count: u32,
    pub read_only: bool,
    /// Of an existing array.
    pub geometry: Option<Geometry>,
}

pub trait Machine {
    fn cores(&self) -> u32;
    fn has_aes(&self) -> bool;
    fn devices(&self) -> Devices;
    /// The physical sector size of the disk that would be measured.
    fn physical_sector(&self) -> Option<u32>;
    fn engine(&mut self, place: Place, choice: EngineChoice) -> Result<Engine>;
    /// A more faithful engine for one cipher than the one that was chosen for all.
    fn better_engine(&mut self, _: Place, _chosen: Engine, _: &Keyed) -> Option<Engine> {
        None
    }

    /// Whether a cipher belongs in a list of all. Where there is no time to ask, it does.
    fn offers(&mut self, engine: Engine, keyed: &Keyed) -> bool;
    fn drivers(&mut self, engine: Engine, keyed: &Keyed) -> Vec<String>;
}
