//! A workload as a fio job, so that anyone can check our figures.

use super::job::BACKGROUND;
use results::case::Io;
use std::path::Path;
use std::time::Duration;
use system::units::Bytes;

fn section(name: &str, io: &Io, path: &Path, span: Bytes, start: &str, queue: &str) -> String {
    let Io {
        rw,
        threads,
        iodepth,
        ..
    } = *io;
    let block = io.block.0;
    let share = span.0 / u64::from(threads) / block * block;
    let engine = match queue {
        _ if iodepth == 1 => "psync",
        // Through a cache, Linux AIO has one request in flight whatever the depth.
        "libaio" if io.buffered => "posixaio",
        other => other,
    };
    let mut text = format!("\n[{name}]\n{start}\nrw={rw}\n");
    if io.fdatasync {
        text += "fdatasync=1\n";
    }
    if let Some(percent) = io.read_percent {
        text += &format!("rwmixread={percent}\n");
    }
    text += &format!("bs={block}\nnumjobs={threads}\niodepth={iodepth}\nioengine={engine}\n");
    text += &format!("direct={}\n", u8::from(!io.buffered));
    text += &format!("size={}\n", if share > 0 { share } else { span.0 });
    text + &format!("offset_increment={share}\nfilename={}\n", path.display())
}

/// A job file with one job for each workload on each path. `queue` is fio's engine for several requests in flight.
pub fn job_file<'a>(
    jobs: impl Iterator<Item = (&'a Path, Bytes, Io)>,
    time: Duration,
    queue: &str,
) -> String {
    let mut text = String::from("[global]\nthread\ngroup_reporting\ntime_based\n");
    text += &format!("runtime={}ms\n", time.as_millis());
    text += "end_fsync=1\nnorandommap\nallow_file_create=0\n";
    // Jobs run one after another, but a background write belongs with the job before it.
    for ((path, span, io), number) in jobs.zip(1..) {
        text += &section(&format!("job{number}"), &io, path, span, "stonewall", queue);
        if io.background {
            let name = format!("job{number}-background");
            text += &section(&name, &BACKGROUND, path, span, "new_group", queue);
        }
    }
    text
}
