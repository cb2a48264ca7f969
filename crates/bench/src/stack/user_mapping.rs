//! The user's own mapping while it is measured. It is watched for changes, and with consent its options
//! are switched, until the next boot at most.

use cipher::{CryptTable, Flags};
use system::dm;
use system::error::{Error, Result};
use system::host::block::Dev;

/// What changes the mapping's options. It comes from outside, since this crate changes nothing that it did not make.
pub trait Switch {
    fn switch_to(&mut self, flags: &Flags) -> Result<()>;

    /// Puts the first options back.
    fn restore(&mut self) -> Result<()>;
}

pub struct UserMapping {
    name: String,
    dev: Dev,
    /// The table as it should be now.
    table: CryptTable,
    /// Tells apart candidates that have the same flags.
    copy: Option<String>,
    switch: Option<Box<dyn Switch>>,
}

fn table_of(name: &str) -> Result<CryptTable> {
    let table = match &dm::table(name)?[..] {
        [line] if line.kind == "crypt" => CryptTable::parse(&line.parameters),
        _ => None,
    };
    table.ok_or_else(|| Error::failed(format!("{name} is no longer one dm-crypt mapping")))
}

impl UserMapping {
    pub(crate) fn watch(name: &str, dev: Dev) -> Result<Self> {
        let table = table_of(name)?;
        Ok(Self {
            name: name.into(),
            dev,
            table,
            copy: None,
            switch: None,
        })
    }

    pub fn allow(&mut self, switch: Box<dyn Switch>) {
        self.switch = Some(switch);
    }

    /// Fails if someone else has suspended or changed the mapping.
    pub fn check(&self) -> Result<()> {
        let what = if self.dev.is_suspended() {
            "suspended"
        } else if table_of(&self.name).is_ok_and(|table| table == self.table) {
            return Ok(());
        } else {
            "changed"
        };
        Err(Error::failed(format!(
            "the volume {} was {what} during the run, so the run was stopped",
            self.name
        ))
        .help("run it again once nothing else is working on the volume"))
    }

    /// Gives the mapping exactly these performance flags, unless it is that candidate already.
    pub fn switch_to(&mut self, flags: &Flags, copy: Option<&str>) -> Result<()> {
        if self.table.flags == *flags && self.copy.as_deref() == copy {
            return Ok(());
        }
        self.copy = copy.map(String::from);
        let switch = self
            .switch
            .as_mut()
            .ok_or_else(|| Error::refused("changing the volume's options needs --live"))?;
        switch.switch_to(flags)?;
        self.table.flags = flags.clone();
        Ok(())
    }

    pub fn restore(&mut self) -> Result<()> {
        self.switch
            .take()
            .map_or(Ok(()), |mut switch| switch.restore())
    }
}
