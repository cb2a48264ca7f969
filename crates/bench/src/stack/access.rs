//! Where to measure, and the consent to do so.

use super::build::geom;
use super::guards::device::Device;
use super::in_use::VolumeDevices;
use super::scratch;
use std::path::PathBuf;
use std::sync::OnceLock;
use system::error::{Error, Result};
use system::facts::Disk;
use system::host;
use system::host::block::Dev;

/// Where to measure, and the consent to do so. It comes from the command line and nowhere else.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct Access {
    /// Put the scratch file in this folder [default: the current folder, else /var/tmp]
    #[arg(long, conflicts_with_all = ["ram", "device"])]
    pub dir: Option<PathBuf>,
    /// Measure and diagnose the encrypted volume under a folder, device or mapping [default: the current folder]
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = ".", conflicts_with_all = ["dir", "ram", "device"])]
    pub volume: Option<PathBuf>,
    /// That volume, once it has been found.
    #[arg(skip)]
    pub in_use: Option<VolumeDevices>,
    /// Measure on a RAM disk
    #[arg(long, conflicts_with = "device")]
    pub ram: bool,
    /// Measure on a whole device; repeat for the members of an array or mirror
    #[arg(long, value_name = "DEV")]
    pub device: Vec<PathBuf>,
    /// Allow each --device to be overwritten; it still has to be unused and blank
    #[arg(long, requires = "device")]
    pub destroy: bool,
    /// With --destroy, also overwrite data that has no known signature
    #[arg(long, requires = "device")]
    pub overwrite_unknown: bool,
    /// Only read the --device, which may then hold data or be in use
    #[arg(long, requires = "device", conflicts_with_all = ["destroy", "overwrite_unknown"])]
    pub read_only: bool,
    /// The folder for scratch files, once it has been chosen.
    #[arg(skip)]
    pub scratch_folder: OnceLock<Result<PathBuf>>,
}

impl Access {
    pub fn check_consent(&self) -> Result<()> {
        match self.device.first() {
            Some(first) if !self.destroy && !self.read_only => Err(Error::refused(format!(
                "measuring on {} would overwrite it",
                first.display()
            ))
            .help(
                "add --read-only to measure reading alone, or --destroy if nothing on it matters",
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn scratch_folder(&self) -> Result<PathBuf> {
        let choose = || scratch::folder(self.dir.as_deref());
        self.scratch_folder.get_or_init(choose).clone()
    }

    /// The disk that these options lead to, without opening it.
    pub fn disk(&self) -> Option<Disk> {
        if self.ram {
            None
        } else if self.device.is_empty() {
            Some(host::disk::of_folder(&self.scratch_folder().ok()?).0)
        } else {
            self.devices().ok().map(|(_, disk)| disk)
        }
    }

    /// Looks up each `--device`, and describes them together.
    pub fn devices(&self) -> Result<(Vec<Device>, Disk)> {
        let mut devices: Vec<Device> = Vec::new();
        for path in &self.device {
            let one = Device::at(path)?;
            if let Some(other) = devices.iter().find(|other| other.overlaps(&one)) {
                let [one, other] = [&one, other].map(|device| device.path.display());
                return Err(
                    Error::refused(format!("{other} and {one} are the same blocks"))
                        .help("name each member once"),
                );
            }
            devices.push(one);
        }
        let numbers: Option<Vec<Dev>> = devices.iter().map(|device| device.dev).collect();
        let mut disk = match numbers {
            Some(all) => host::disk::of_devices(&all),
            None => geom::describe(&devices),
        };
        disk.read_only = self.read_only;
        Ok((devices, disk))
    }
}
