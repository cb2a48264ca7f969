//! Switches the flags of an open volume for a while, under the same lock and journal as a fix.

use crate::action::Action;
use crate::journal::{Purpose, Work};
use crate::machine::Unlock;
use crate::{Executor, Keys, LiveMachine, Lock, Machine, Secret};
use cipher::Flags;
use system::error::{Error, Result};
use volume::{KeyFile, Volume, VolumeFlags};

pub struct Trial {
    executor: Executor<LiveMachine>,
    keys: Keys,
    original: VolumeFlags,
    _lock: Lock,
}

impl Trial {
    /// Asks for the secret, and records how to restore the flags. Nothing is ever stored in the header.
    pub fn start(volume: &Volume, key_file: Option<&KeyFile>) -> Result<Self> {
        let lock = Lock::take(std::slice::from_ref(volume))?;
        let mut executor = Executor::new(LiveMachine::open(volume, None)?)?;
        let original = executor.volume().flags.clone().unwrap_or_default();
        if executor.unfinished().is_none() && volume.flags.as_ref() != Some(&original) {
            return Err(Error::refused(format!(
                "something else is changing the options of {}",
                volume.name
            )));
        }
        let mut keys = Keys::default();
        let key_file = key_file
            .map(Secret::read)
            .transpose()?
            .and_then(|secret| keys.add(secret).file.clone());
        executor.add_key_file(&mut keys);
        if executor.unfinished().is_none() {
            let volume = executor.volume().clone();
            keys.any(&mut executor.machine, &volume)?;
        }

        executor.begin(Work {
            title: format!(
                "restore the options that \"{}\" had before `tune --live`",
                volume.name
            ),
            actions: vec![Action::Refresh {
                from: original.clone(),
                to: original.clone(),
                store: false,
            }],
            purpose: Purpose::Trial {
                boot: executor.machine.boot(),
                key_file,
            },
            ..Work::default()
        })?;
        Ok(Self {
            executor,
            keys,
            original,
            _lock: lock,
        })
    }

    pub fn switch_to(&mut self, performance: &Flags) -> Result<()> {
        self.executor.look()?;
        let volume = self.executor.volume().clone();
        let proof = self.keys.any(&mut self.executor.machine, &volume)?;
        let to = VolumeFlags {
            performance: performance.clone(),
            ..self.original.clone()
        };
        self.executor.perform(
            &Action::Refresh {
                from: self.original.clone(),
                to,
                store: false,
            },
            &Unlock::with(vec![proof]),
        )
    }

    /// Also after Ctrl-C.
    pub fn restore(&mut self) -> Result<()> {
        self.executor.run(&mut self.keys, true)
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        if self.executor.unfinished().is_some()
            && let Err(error) = self.restore()
        {
            system::ui::complain(&error);
        }
    }
}
