//! Recognising a machine and its storage again, without recording what they are.

use crate::testbed::Testbed;
use results::case::Target;
use results::record::{Header, Identity};
use sha2::{Digest, Sha256};
use system::error::{Context, Error, Result};
use system::facts::Host;
use system::host;

fn with_salt(salt: String, host: &Host, storage: &str) -> Identity {
    let hash = |text: &str| hex::encode(&Sha256::digest(format!("{salt}{text}").as_bytes())[..16]);
    let short = |text: &str, digits: usize| {
        hex::encode(Sha256::digest(text.as_bytes()))[..digits].to_string()
    };
    Identity {
        machine: hash(&host::identity(host)),
        storage: hash(storage),
        mark: host::unique().map(|unique| short(&unique, 3)),
        boot: host::boot().map(|boot| short(&boot, 4)),
        salt,
    }
}

pub fn new(host: &Host, storage: &str) -> Result<Identity> {
    let mut salt = [0; 16];
    getrandom::fill(&mut salt).or_failed("cannot get a random salt")?;
    Ok(with_salt(hex::encode(salt), host, storage))
}

/// Refuses to add samples to a result of another kernel or machine. `storage` is checked once it is known.
pub fn check(header: &Header, host: &Host, storage: Option<&str>) -> Result<()> {
    let Some(then) = &header.identity else {
        return Err(Error::usage(
            "this result was imported, and cannot be resumed",
        ));
    };
    let now = with_salt(then.salt.clone(), host, storage.unwrap_or_default());
    let shown = |fact: &Option<String>| fact.clone().unwrap_or_else(|| "unknown".into());
    let change = if header.host.kernel != host.kernel {
        format!(
            "the kernel was {}, and is now {}",
            shown(&header.host.kernel),
            shown(&host.kernel)
        )
    } else if header.host.mitigations != host.mitigations {
        format!(
            "the kernel's mitigations were {}, and are now {}",
            shown(&header.host.mitigations),
            shown(&host.mitigations)
        )
    } else if then.machine != now.machine {
        "it was started on another machine, or with another number of cores".into()
    } else if storage.is_some() && then.storage != now.storage {
        return Err(Error::refused(
            "cannot resume: this is not the storage that the run was started on",
        )
        .help("give the same --dir or --device as then"));
    } else {
        return Ok(());
    };
    Err(Error::refused(format!("cannot resume: {change}"))
        .help("start a new run, and `cryptmark compare` the two"))
}

/// Refuses a result that cannot go on, or not with these options.
pub fn check_resumable(testbed: &mut Testbed, header: &Header) -> Result<()> {
    let on = |target| {
        header
            .cases
            .iter()
            .any(|case| case.setup.target() == Some(target))
    };
    if !header.can_resume() || on(Target::Volume) || header.setup_in_use().is_some() {
        let error = Error::usage(
            "a search, a run for sustained speed and a run on a volume in use cannot be resumed",
        );
        return Err(error.help("run it again"));
    }

    let read_only = header.disk.as_ref().is_some_and(|disk| disk.read_only);
    let writes = header
        .cases
        .iter()
        .any(|case| case.workload.writes() || !case.setup.layout().is_plain());
    let access = testbed.access();
    if on(Target::Device) == access.device.is_empty()
        || read_only != access.read_only
        || (read_only && writes)
    {
        return Err(Error::refused("cannot resume: the storage options are not those that the run was started with")
            .help("a file never names a device or gives consent: repeat --device with --destroy or --read-only, or --dir"));
    }

    for case in &header.cases {
        if !case.is_within_limits() {
            return Err(Error::usage(
                "the result is damaged: a case has a size or count that no option allows",
            ));
        }
        let source = case.setup.source;
        if let Some(why) = source
            .engine()
            .and_then(|engine| testbed.unavailable(engine))
        {
            return Err(Error::refused(format!(
                "cannot resume: the {source} engine is not available: {why}"
            )));
        }
    }
    Ok(())
}
