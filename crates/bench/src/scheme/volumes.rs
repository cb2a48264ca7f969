//! Building a whole stack, for the schemes that make real volumes.

use super::built::{Built, Driver};
use super::context::Environment;
use super::interface::Scheme;
use super::key::Key;
use crate::load::Surface;
use crate::stack::{Backend, Backing, Folder, Interpreter, Node, Runner, layers};
use results::case::{Case, Setup};
use system::error::{Error, Result};
use system::units::MIB;

/// One member's encryption layer, or the baseline's stand-in for it.
pub struct Mapped {
    pub key: Option<Key>,
    pub upper: Node,
    pub lower: Node,
}

fn encrypt(
    scheme: &dyn Scheme,
    setup: &Setup,
    lowers: Vec<Node>,
    read_only: bool,
    steps: &mut dyn Interpreter,
) -> Result<Vec<Mapped>> {
    let one = |(index, lower)| {
        let key = Key::for_member(setup, index)?;
        let upper = scheme.layer(setup, key.as_ref(), &lower, read_only, steps)?;
        Ok(Mapped { key, upper, lower })
    };
    lowers.into_iter().enumerate().map(one).collect()
}

/// Gives every step of a setup to `steps`, and returns what the workload would run on.
pub fn describe(
    scheme: &dyn Scheme,
    Case { setup, workload }: &Case,
    members: &[Node],
    read_only: bool,
    steps: &mut dyn Interpreter,
) -> Result<Node> {
    let lowers = layers::below(setup, members, steps)?;
    let mapped = encrypt(scheme, setup, lowers, read_only, steps)?;
    let top = layers::above(setup, uppers(&mapped), workload.is_files(), steps)?;
    let Some(mut mounted) = top.mounted else {
        return Ok(top.node);
    };

    scheme.within(mapped[0].key.as_ref(), &mut mounted, steps)?;
    if workload.is_files() {
        return Ok(mounted.folder);
    }
    let path = mounted.folder.path.join("data");
    steps.fill_all(Node::at(path, mounted.file_size()))
}

fn uppers(mapped: &[Mapped]) -> Vec<Node> {
    mapped.iter().map(|one| one.upper.clone()).collect()
}

/// A stack that is built up to its mappings, which are proved before anything goes on top.
pub struct Encrypted {
    pub mapped: Vec<Mapped>,
    runner: Runner,
}

impl Encrypted {
    pub fn new(scheme: &dyn Scheme, backing: &mut Backing, setup: &Setup) -> Result<Self> {
        let lowers = backing.lowers(setup)?;
        let mut runner = Runner::default();
        let mapped = encrypt(scheme, setup, lowers, backing.disk.read_only, &mut runner)?;
        Ok(Self { mapped, runner })
    }

    /// The layers that encrypt, each with its key.
    pub fn keyed(&self) -> impl Iterator<Item = (&Mapped, &Key)> {
        self.mapped
            .iter()
            .filter_map(|one| Some((one, one.key.as_ref()?)))
    }

    /// For a tree of files there is no large file, which would keep the filesystem from being mounted anew.
    pub fn finish(
        mut self,
        scheme: &dyn Scheme,
        backing: &Backing,
        Case { setup, workload }: &Case,
        driver: Driver,
    ) -> Result<Built> {
        let devices = uppers(&self.mapped);
        let top = layers::above(
            setup,
            devices.clone(),
            workload.is_files(),
            &mut self.runner,
        )?;
        let mut built = Built {
            layers: self.runner,
            array: top.array,
            driver,
            ..Built::default()
        };

        let mut node = top.node;
        let key = self.mapped.first().and_then(|one| one.key.as_ref());
        if let Some(mut mounted) = top.mounted {
            let unlock = scheme.within(key, &mut mounted, &mut built.layers)?;
            // Otherwise there would be nothing to check, and plaintext would be timed under a cipher's name.
            if key.is_some() && setup.layout().encrypts_files() && unlock.is_none() {
                return Err(Error::failed("the folder to measure in was not encrypted"));
            }
            let folder = built.folder.insert(Folder::hold(mounted, unlock)?);
            folder.prove(&devices)?;
            if workload.is_files() {
                return Ok(built);
            }
            // A filesystem that encrypts takes the flag for direct I/O, and ignores it.
            node = folder.data_file(!setup.layout().encrypts_files())?;
        }

        let file = node.open(!backing.disk.read_only)?;
        let direct = if setup.layout().holds_files() {
            crate::load::is_direct(&file)
        } else {
            // A provider has no cache of its own, whatever lies under it.
            backing.direct || backing.backend() == Backend::Geom
        };
        built.surface = Some(Surface {
            file,
            start: 0,
            span: node.size.round_down(MIB),
            direct,
        });
        Ok(built)
    }
}

/// Builds and proves a setup whose encryption lies within its filesystem.
pub fn open_within(scheme: &dyn Scheme, context: &mut Environment, case: &Case) -> Result<Built> {
    let backing = context.backing(scheme.backend(), case.setup.target())?;
    Encrypted::new(scheme, backing, &case.setup)?.finish(scheme, backing, case, Driver::default())
}
