//! Joins the command line and a plan file into one plan.

use super::machine::{EngineChoice, Machine};
use super::matrix::limit;
use super::request::Request;
use super::sweep;
use super::values::{EngineOption, Place};
use indexmap::IndexSet;
use results::case::{Case, Layout};
use results::settings::Settings;
use system::error::{Error, Result};
use volume::SectorRisk;

#[derive(Clone, Debug)]
pub struct Plan {
    pub settings: Settings,
    pub cases: Vec<Case>,
}

impl Plan {
    /// Whether any filesystem encrypts by itself.
    pub(crate) fn has_rival_schemes(&self) -> bool {
        self.cases
            .iter()
            .any(|case| case.setup.layout().encrypts_files())
    }

    /// `options` come from the command line, and win over `file`.
    pub fn expand(options: &Request, file: &Request, machine: &mut dyn Machine) -> Result<Self> {
        let top = options.over(file);
        let shared = Request::default().over(file);
        let only_kdf = top.kdf && top.cipher.is_empty() && file.sweep.is_empty();
        let sweeps = if file.sweep.is_empty() && !only_kdf {
            &[Request::default()][..]
        } else {
            &file.sweep
        };

        // Larger sectors than the disk's are not advised, and so are measured only when they are asked for.
        let is_on_disk = top.target.is_none_or(|place| place == Place::Disk);
        let is_torn =
            is_on_disk && SectorRisk::of(4096, machine.physical_sector()) == SectorRisk::Torn;
        let disk_sector = if is_torn { 512 } else { 4096 };

        let mut cases = IndexSet::new();
        for sweep in sweeps {
            // A sweep that names its own target is a fixed point of comparison, as `cipher_null` on RAM is.
            let merged = match sweep.target {
                Some(_) => sweep.over(&top),
                None => options.over(&sweep.over(&shared)),
            };
            for (part, choice) in by_scheme(merged, engine_choice(options, file, sweep))? {
                cases.extend(sweep::cases(&part, choice, disk_sector, machine)?);
            }
            limit(cases.len())?;
        }
        let short_list =
            top.cipher.is_empty() && top.member_ciphers.is_none() && file.sweep.is_empty();

        let cases: Vec<Case> = cases.into_iter().collect();
        check_all_apply(options, &cases)?;
        if top.sustained {
            super::sustained::check(&cases)?;
        }
        let settings = Settings {
            short_list,
            ..super::settings::of(&top, options, &cases)
        };
        Ok(Self { settings, cases })
    }
}

/// Splits a request where its stacks name schemes of their own. Each part comes with its engine.
fn by_scheme(mut request: Request, choice: EngineChoice) -> Result<Vec<(Request, EngineChoice)>> {
    let named = match choice {
        EngineChoice::Required(engine) | EngineChoice::Preferred(engine) => Some(engine),
        EngineChoice::Auto => None,
    };
    if let Some((engine, layer)) = named.and_then(|engine| Some((engine, engine.layer()?))) {
        if request.stack.is_empty() {
            request.stack = vec![Layout::around(layer)];
        }
        if !request.stack.iter().all(|stack| stack.has(layer))
            || matches!(request.target, Some(Place::Memory | Place::Cipher))
        {
            let error = Error::usage(format!(
                "{engine} runs only on storage, in a stack like {}",
                Layout::around(layer)
            ));
            return Err(error.help("leave out --engine"));
        }
    }
    if !request.stack.iter().any(Layout::encrypts_files) {
        return Ok(vec![(request, choice)]);
    }

    request.buffered |= request
        .stack
        .iter()
        .filter_map(Layout::file_scheme)
        .any(|files| files.is_buffered);
    let part = |stack: &Layout| {
        let own = results::engine::engines()
            .find(|engine| engine.layer().is_some_and(|layer| stack.has(layer)));
        (
            Request {
                stack: vec![stack.clone()],
                ..request.clone()
            },
            own.map_or(choice, EngineChoice::Required),
        )
    };
    Ok(request.stack.iter().map(part).collect())
}

fn engine_choice(options: &Request, file: &Request, sweep: &Request) -> EngineChoice {
    match (options.engine, file.engine) {
        (Some(EngineOption(Some(engine))), _)
            if engine.makes_volumes() && sweep.target == Some(Place::Cipher) =>
        {
            EngineChoice::Auto
        }
        (Some(EngineOption(Some(engine))), _) => EngineChoice::Required(engine),
        (None, Some(EngineOption(Some(engine)))) => EngineChoice::Preferred(engine),
        _ => EngineChoice::Auto,
    }
}

/// An option that changes no case would leave the user believing that it had been measured.
fn check_all_apply(options: &Request, cases: &[Case]) -> Result<()> {
    let check = |is_given: bool, option: &str, needs: &str, applies: fn(&Case) -> bool| {
        if is_given && !cases.iter().any(applies) {
            return Err(Error::usage(format!("{option} needs {needs}")));
        }
        Ok(())
    };
    let joining = "RAID or ZFS in --stack";
    check(
        !options.chunk.is_empty(),
        "--chunk",
        "a striped RAID layer in --stack",
        |case| case.setup.chunk().is_some(),
    )?;
    check(
        !options.stripe_cache.is_empty(),
        "--stripe-cache",
        "raid5 or raid6 in --stack",
        |case| case.setup.stripe_cache().is_some(),
    )?;
    check(
        !options.checksum.is_empty(),
        "--checksum",
        "ZFS in --stack",
        |case| case.setup.checksum().is_some(),
    )?;
    check(
        options.members.is_some_and(|n| n.0 > 1),
        "--members",
        joining,
        |case| case.setup.members() > Some(1),
    )?;
    check(options.each_member, "--each-member", joining, |case| {
        case.setup.member().is_some()
    })?;
    check(
        !options.read_percent.is_empty(),
        "--read-percent",
        "--rw rw or randrw",
        |case| case.workload.parameters().read_percent.is_some(),
    )?;
    check(
        options.fdatasync,
        "--fdatasync",
        "a workload that writes to storage",
        |case| case.workload.parameters().fdatasync,
    )?;
    check(
        options.integrity_no_journal,
        "--integrity-no-journal",
        "--integrity",
        |case| case.setup.lacks_journal(),
    )?;
    let storage = "storage, which this run does not measure; add --dir or --ram";
    let is_cached = options.buffered || options.background;
    for (is_given, option) in [
        (!options.rw.is_empty(), "--rw"),
        (options.precision.is_some(), "--precision"),
        (!options.iodepth.is_empty(), "--iodepth"),
        (!options.stack.is_empty(), "--stack"),
        (!options.offset.is_empty(), "--offset"),
        (!options.integrity.is_empty(), "--integrity"),
        (is_cached, "--buffered or --background"),
    ] {
        check(is_given, option, storage, |case| !case.setup.in_memory())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::machine::Devices;
    use super::super::preset::{self, Preset};
    use super::*;
    use cipher::Keyed;
    use results::case::Engine;

    /// A machine with four cores and every engine, which records how each was asked for.
    #[derive(Default)]
    struct Anything(Vec<EngineChoice>, Option<u32>);

    impl Machine for Anything {
        fn cores(&self) -> u32 {
            4
        }

        fn has_aes(&self) -> bool {
            true
        }

        fn devices(&self) -> Devices {
            Devices::default()
        }

        fn physical_sector(&self) -> Option<u32> {
            self.1
        }

        fn engine(&mut self, _: Place, choice: EngineChoice) -> Result<Engine> {
            self.0.push(choice);
            Ok(results::engine::native())
        }

        fn offers(&mut self, _: Engine, _: &Keyed) -> bool {
            true
        }

        fn drivers(&mut self, _: Engine, _: &Keyed) -> Vec<String> {
            vec!["fast".into()]
        }
    }

    fn expand(options: &str, file: &str, machine: &mut Anything) -> Result<Vec<String>> {
        let plan = Plan::expand(&preset::parse(options)?, &preset::parse(file)?, machine)?;
        let describe = |case: &Case| {
            format!(
                "{} {} {}",
                case.setup.name(),
                case.setup.target().unwrap(),
                case.workload.block()
            )
        };
        Ok(plan.cases.iter().map(describe).collect())
    }

    #[test]
    fn options_win_over_a_sweep_unless_it_names_its_target() {
        let file = "rw = 'read'\ncipher = 'aes'\n[[sweep]]\nbs = '8k'\n[[sweep]]\nbs = '16k'\n[[sweep]]\ntarget = 'ram'\nbs = '8k'";
        let cases = expand("bs = '4k'\nkey-size = 128", file, &mut Anything::default()).unwrap();

        assert_eq!(
            cases,
            [
                "none file 4 KiB",
                "aes-cbc-plain/128 file 4 KiB",
                "none ram 8 KiB",
                "aes-cbc-plain/128 ram 8 KiB"
            ]
        );
    }

    #[test]
    fn an_option_requires_an_engine_and_a_plan_only_prefers_one() {
        let geli = results::engine::named("geli").unwrap();
        let mut machine = Anything::default();
        for (options, file) in [
            ("engine = 'geli'", "rounds = 1"),
            ("rounds = 1", "engine = 'geli'"),
            ("engine = 'auto'", "engine = 'geli'"),
        ] {
            expand(options, file, &mut machine).unwrap();
        }

        assert_eq!(
            machine.0,
            [
                EngineChoice::Required(geli),
                EngineChoice::Preferred(geli),
                EngineChoice::Auto
            ]
        );
    }

    #[test]
    fn a_stack_gets_one_cipher_and_the_sector_size_that_is_advised() {
        let stack = expand(
            "stack = 'crypt+ext4'",
            "rw = 'read'",
            &mut Anything::default(),
        )
        .unwrap();
        assert_eq!(stack, ["none file 1 MiB", "aes-xts-plain64/512 file 1 MiB"]);

        let presets = [
            Preset::Database,
            Preset::Raid,
            Preset::Schemes,
            Preset::Integrity,
            Preset::Layers,
        ];
        for file in presets.map(Preset::text).into_iter().chain(["rounds = 1"]) {
            for (physical, expected) in [(None, 4096), (Some(4096), 4096), (Some(512), 512)] {
                let file = preset::parse(file).unwrap();
                let plan = Plan::expand(
                    &Request::default(),
                    &file,
                    &mut Anything(Vec::new(), physical),
                );
                let mut setups = plan.unwrap().cases.into_iter().map(|case| case.setup);
                assert!(
                    setups.all(|setup| setup.is_baseline()
                        || setup.layout().encrypts_files()
                        || setup.sector_size() == Some(expected)),
                    "{file:?}"
                );
            }
        }
    }

    #[test]
    fn an_idle_option_and_a_huge_matrix_are_refused() {
        let refusal = |options: &str| {
            expand(options, "rounds = 1", &mut Anything::default())
                .unwrap_err()
                .cause
        };
        let many: Vec<String> = (1..=500).map(|number| (16 * number).to_string()).collect();

        assert_eq!(
            refusal("chunk = '64k'"),
            "--chunk needs a striped RAID layer in --stack"
        );
        assert!(
            refusal(&format!("bs = '{0}'\nkey-size = '{0}'", many.join(",")))
                .contains("more than 200000 cases")
        );
    }
}
