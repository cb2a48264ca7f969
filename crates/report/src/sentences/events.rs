//! What happened in a run that a reader of its figures should know.

use results::record::{Cache, Event};
use system::text::list;

fn cached(cache: Cache) -> String {
    let cause = match cache {
        Cache::Arc => {
            return "ZFS answered reads from its cache, the ARC, so they are not the disk's. Use --device with \
                    --read-only. On Linux, OpenZFS 2.3 and direct=standard also avoid that cache."
                .into();
        }
        Cache::FreeBsd => {
            return "FreeBSD answers reads of a scratch file from memory, so this run says nothing of the disk's reads. \
                    To measure those, use --device with --read-only."
                .into();
        }
        Cache::Fscrypt => "This folder is encrypted by fscrypt, and so",
        Cache::DataJournal => "With data=journal, ext4",
        Cache::Other => "This filesystem",
    };
    format!(
        "{cause} has no direct I/O. Its cache was emptied before each sample, but read-ahead and write-back still make \
         small and sequential requests look faster."
    )
}

pub fn sentence(event: &Event) -> Option<String> {
    Some(match event {
        // The answer says that the machine was busy.
Event::Looks(_) | Event::BusyMachine => return None,
        Event::Cached(cache) => cached(*cache),
        Event::BlankBlocks => {
            "The volume holds too little data in one stretch, so blank blocks were read, which an SSD answers too fast. \
             Put a large file on it, and run this again."
                .into()
        }
        Event::MaybeUnwritten => "An SSD does not read blocks that were never written, so an empty one looks too fast.".into(),
        Event::ShortWrites => "Short writes go to an SSD's fast buffer; --preset sustained measures past it.".into(),
        Event::InPieces { block, threads, piece } => {
            format!("To limit memory, blocks of {block} on {threads} threads went in pieces of {piece}.")
        }
        Event::NoAsyncIo => "Asynchronous I/O is absent or blocked here, so threads kept the requests in flight.".into(),
        Event::LoadedModules(modules) => format!("These accelerating modules were loaded for the run: {}.", list(modules, "and")),
        Event::IdleModules(modules) => format!("A cipher ran as generic C, since {} is not loaded.", list(modules, "or")),
        Event::WriteLimit => "Some samples were left out, to keep to the stated limit on writes.".into(),
        Event::KdfsLeftOut => "Some key derivation functions did not fit in the budget.".into(),
    })
}
