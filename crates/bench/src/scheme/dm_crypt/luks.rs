//! A real LUKS2 volume, through cryptsetup.

use crate::stack::{Interpreter, Node, Product, layers};
use cipher::Keyed;
use results::case::Setup;
use system::cryptsetup::{Command, Opt, Verb};
use system::error::Result;

fn format(setup: &Setup, keyed: &Keyed, lower: &Node, mark: &str) -> Vec<String> {
    // With --integrity cryptsetup picks the key slot's cipher by itself, and fails if it is told to.
    let last = match setup.integrity() {
        Some(mode) => [Opt::Integrity(mode.to_string()), Opt::IntegrityNoWipe],
        None => [
            Opt::KeyslotCipher(cipher::DEFAULT.0.into()),
            Opt::KeyslotKeySize(cipher::DEFAULT.1),
        ],
    };
    Command::new(Verb::LuksFormat)
        .with([Opt::BatchMode, Opt::Type("luks2"), Opt::KeyFile("-".into())])
        .with([
            Opt::Cipher(keyed.spec.to_string()),
            Opt::KeySize(keyed.bits),
        ])
        .with([Opt::Label(mark.into()), Opt::Subsystem("cryptmark")])
        .with(setup.sector_size().map(Opt::SectorSize))
        .with(setup.offset().map(Opt::Offset))
        // The key slot is not what is measured: make it cheap, and of a cipher that needs no AF_ALG.
        .with([Opt::Pbkdf("pbkdf2".into()), Opt::PbkdfForceIterations(1000)])
        .with(last)
        .operand(lower.path.display())
        .words()
}

pub fn build(
    setup: &Setup,
    keyed: &Keyed,
    lower: &Node,
    steps: &mut dyn Interpreter,
) -> Result<Node> {
    let name = steps.name("luks");

    // With the key in the table and not in the keyring, the ciphertext can be checked.
    let flags = setup.flags().into_iter().flat_map(|flags| &flags.0);
    let open = Command::new(Verb::Open)
        .with([Opt::KeyFile("-".into()), Opt::DisableKeyring])
        .with(flags.map(|flag| Opt::Perf(flag.word())))
        .with(setup.lacks_journal().then_some(Opt::IntegrityNoJournal))
        .operand(lower.path.display())
        .operand(&name)
        .words();

    let commands = [format(setup, keyed, lower, &steps.mark()), open];
    let size = layers::data_size(setup, lower);
    let node = steps.make(&commands, Product::Mapping(name), size)?;
    // A sector that has never been written has no valid tag, and cannot be read.
    match setup.integrity() {
        Some(_) => steps.fill_all(node),
        None => Ok(node),
    }
}
