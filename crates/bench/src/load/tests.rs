use super::job::Outcome;
use super::*;
use results::case::{Io, Rw, Workload};
use std::os::unix::fs::FileExt;
use std::time::Duration;
use system::error::Result;
use system::units::{Bytes, MIB};

/// A file of zeros, of which the middle 2 MiB are to be worked on.
fn surface() -> Surface {
    let file = tempfile::tempfile().unwrap();
    file.set_len(4 * MIB).unwrap();
    Surface {
        file,
        start: MIB,
        span: Bytes::mib(2),
        direct: true,
    }
}

fn job(rw: Rw, threads: u32, iodepth: u32, queue: Queue) -> Job<'static> {
    Job {
        io: Io {
            threads,
            ..Io::new(rw, Bytes::kib(4), iodepth)
        },
        timing: Timing::whole(Duration::from_secs(3600), Some(Bytes::mib(2))),
        position: None,
        copy_to: None,
        cipher: None,
        workers: 1,
        queue: if queue.works() { queue } else { Queue::Threads },
    }
}

fn run(surface: &Surface, job: &Job) -> Result<Outcome> {
    prepare(surface, job, &mut Buffer::new(0)?)?.run()
}

#[test]
fn writes_stop_at_the_cap_and_stay_in_the_span() {
    for (rw, threads, depth, queue) in [
        (Rw::Write, 1, 1, Queue::Threads),
        (Rw::Write, 1, 5, Queue::Threads),
        (Rw::Write, 1, 8, Queue::Uring),
        (Rw::Write, 1, 100, Queue::Aio),
        (Rw::RandWrite, 3, 4, Queue::Uring),
        (Rw::RandWrite, 3, 4, Queue::Aio),
    ] {
        let surface = surface();
        let outcome = run(&surface, &job(rw, threads, depth, queue)).unwrap();
        let [reads, writes] = &outcome.tallies;
        assert_eq!(
            (reads.bytes, writes.bytes, writes.operations),
            (0, 2 * MIB, 512)
        );
        assert_eq!(
            writes.latency().iter().map(|(_, count)| count).sum::<u64>(),
            512
        );

        set_direct(&surface.file, false);
        let mut all = vec![0; 4 * MIB as usize];
        surface.file.read_exact_at(&mut all, 0).unwrap();
        let written: Vec<usize> = all
            .chunks(4096)
            .enumerate()
            .filter(|(_, block)| **block != [0; 4096])
            .map(|(index, _)| index)
            .collect();
        assert!(written.iter().all(|index| (256..768).contains(index)));
        assert!(
            rw.is_random() || written.len() == 512,
            "a sequential pass skipped blocks"
        );
    }
}

#[test]
fn through_a_cache_no_block_is_read_twice() {
    let outcome = run(
        &Surface {
            direct: false,
            ..surface()
        },
        &job(Rw::Read, 1, 1, Queue::Threads),
    )
    .unwrap();
    assert_eq!(outcome.tallies[0].bytes, 2 * MIB);
}

#[test]
fn a_short_read_is_an_error_and_not_a_speed() {
    for (depth, queue) in [(1, Queue::Threads), (8, Queue::Uring), (8, Queue::Aio)] {
        let past_the_end = Surface {
            start: 8 * MIB,
            ..surface()
        };
        let error = run(&past_the_end, &job(Rw::RandRead, 2, depth, queue))
            .err()
            .unwrap();
        assert!(
            error.cause.starts_with("I/O error while reading"),
            "{error}"
        );
    }
}

#[test]
fn huge_blocks_on_many_threads_stay_within_the_budget() {
    let workload = Workload::Cipher {
        block: Bytes::mib(64),
        threads: 20,
    };
    assert_eq!(piece_size(&workload), Bytes::mib(8));
}

/// The page faults that this thread takes in writing to each page of `memory`, after running a program.
#[cfg(target_os = "linux")]
fn faults_after_a_program(memory: &mut [u8]) -> u64 {
    let faults = || -> u64 {
        let status = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        let (_, numbers) = status.rsplit_once(") ").unwrap();
        numbers.split(' ').nth(7).unwrap().parse().unwrap()
    };
    memory.fill(1);
    system::host::tool::run(&["true".into()]).unwrap();
    let before = faults();
    std::hint::black_box(&mut *memory).fill(2);
    faults() - before
}

#[cfg(target_os = "linux")]
#[test]
fn running_a_program_leaves_a_buffer_ready_to_be_written() {
    // A fault for each page, of the buffer below, would be at least 256.
    let length = 256 * rustix::param::page_size();
    let faults = faults_after_a_program(&mut Buffer::new(length).unwrap());
    assert!(faults < 64, "{faults} faults");
}
