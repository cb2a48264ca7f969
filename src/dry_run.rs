//! `--dry-run`: prints a plan's steps as a script, or its work as a fio job file.

use bench::measure::DryRun;
use bench::plan::Plan;
use bench::{Backend, Testbed, fio};
use indexmap::IndexMap;
use itertools::Itertools;
use results::case::{Case, Rw, Status};
use results::settings::Strategy;
use system::error::{Error, Exit, Result};
use system::host::tool::is_freebsd;
use system::text::{count, printable};
use system::ui;
use system::units::{MIB, Time, about};

fn work(case: &Case) -> String {
    let work = case.workload.parameters();
    let options = [
        work.rw.map(|rw| format!("rw={rw}")),
        work.read_percent.map(|share| format!("rwmixread={share}")),
        work.block_size.map(|size| format!("bs={}", size.0)),
        work.threads.map(|threads| format!("threads={threads}")),
        work.iodepth.map(|depth| format!("iodepth={depth}")),
        work.buffered.then(|| "buffered".into()),
        work.fdatasync.then(|| "fdatasync=1".into()),
        work.background.then(|| "beside a large write".into()),
    ];

    format!("# measure {}", options.into_iter().flatten().join(" "))
}

fn script(run: &DryRun) -> Vec<String> {
    let skipped = run
        .skipped
        .iter()
        .map(|(case, why)| format!("# {} is {}: {}", case.setup.name(), why.status, why.reason));
    let mut lines: Vec<String> = skipped.unique().collect();

    for prepared in &run.preparations {
        let members = count(prepared.members.len(), "member");
        let size = prepared.members[0].size;
        lines.extend([
            String::new(),
            format!("# Prepare {members} of {size} ({})", prepared.target),
        ]);
        lines.extend_from_slice(&prepared.steps);
    }

    let mut previous = Vec::new();
    for (build, number) in run.builds.iter().zip(1..) {
        let setup = &build.cases[0].setup;
        lines.extend([
            String::new(),
            format!("# Setup {number}: {} with {}", setup.name(), setup.source),
        ]);
        lines.extend_from_slice(&build.steps);

        let workloads: Vec<_> = build.cases.iter().map(|case| case.workload).collect();
        if workloads == previous && workloads.len() > 1 {
            lines.push("# measure the same".into());
        } else {
            lines.extend(build.cases.iter().copied().map(work));
        }
        previous = workloads;
    }

    let cases = count(
        run.builds.iter().map(|build| build.cases.len()).sum(),
        "case",
    );
    let [fast, slow] = run.time.map(about);
    let time = if fast == slow {
        format!("about {fast}")
    } else {
        format!("{fast} on a fast and quiet machine, or up to {slow} on a slow or busy one")
    };
    let rounds = match run.strategy {
        Strategy::Paired { .. } => "sampled until the answer is precise".into(),
        Strategy::Fixed | Strategy::Search(_) | Strategy::Live(_) | Strategy::Sustained => format!(
            "in {} of {}",
            count(run.pace.rounds as usize, "round"),
            Time(run.pace.time)
        ),
    };
    lines.extend([
        String::new(),
        match run.write_limit.0 {
            0 => format!("# {cases}, {rounds}, writing to no disk."),
            _ => format!(
                "# {cases}, {rounds}, writing at most {} on the fastest of disks.",
                run.write_limit
            ),
        },
        format!("# That takes {time}."),
        "# Nothing was run.".into(),
    ]);
    lines
        .iter()
        .skip_while(|line| line.is_empty())
        .map(|line| format!("{}\n", printable(line)))
        .collect()
}

fn fio_engine(run: &DryRun) -> &'static str {
    let backends: Vec<Backend> = run.preparations.iter().map(|one| one.backend).collect();
    if is_freebsd() || backends.contains(&Backend::Geom) {
        "posixaio"
    } else if backends.contains(&Backend::DeviceMapper) {
        "libaio"
    } else {
        "io_uring"
    }
}

fn fio_jobs(run: &DryRun) -> Result<String> {
    // Every setup is made under the same names, so the jobs are the same for all that share a stack.
    let mut jobs = IndexMap::new();
    for (build, top) in run
        .builds
        .iter()
        .filter_map(|build| Some((build, build.top.as_ref()?)))
    {
        for io in build
            .cases
            .iter()
            .filter_map(|case| case.workload.io())
            .filter(|io| io.rw != Rw::Files)
        {
            jobs.entry((top.path.as_path(), io))
                .or_insert(top.size.round_down(MIB));
        }
    }
    if jobs.is_empty() {
        return Err(
            Error::usage("fio has no job for ciphers in memory, or for a tree of files")
                .help("leave out --memory, or --fio"),
        );
    }

    let jobs = jobs.into_iter().map(|((path, io), span)| (path, span, io));
    let file = fio::job_file(jobs, run.pace.time, fio_engine(run));

    let comment = |line: String| {
        if line.starts_with(['\n', '#']) {
            line
        } else {
            format!("#   {line}")
        }
    };
    let steps: String = script(run).into_iter().map(comment).collect();
    Ok(format!(
        "{steps}# Build one setup by its steps, then run these jobs. Those that write destroy what is there.\n\n{file}"
    ))
}

pub fn main(testbed: &mut Testbed, plan: &Plan, as_fio: bool) -> Result<Exit> {
    let run = DryRun::of(testbed, plan)?;
    ui::print(if as_fio {
        fio_jobs(&run)?
    } else {
        script(&run).concat()
    })?;

    let ciphers = plan
        .cases
        .iter()
        .filter(|case| !case.setup.is_baseline())
        .count();
    let impossible = run
        .skipped
        .iter()
        .filter(|(case, why)| !case.setup.is_baseline() && why.status == Status::Impossible);
    if ciphers > 0 && impossible.count() == ciphers {
        Err(Error::usage("every case is impossible"))
    } else {
        Ok(Exit::Done)
    }
}
