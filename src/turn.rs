//! `cryptmark turn`: the far end of `versus`.

use super::run;
use bench::versus::{GREETING, Order};
use results::record::file;
use rustix::process::{Signal, getpid, kill_process};
use std::io::Write;
use std::time::Duration;
use system::error::{Exit, Result};
use system::ui;

#[derive(Debug, clap::Args)]
pub struct Args {
    order: String,
}

/// No signal crosses ssh or reaches into a container, but a write fails once `versus` has gone.
fn end_when_unheard() {
    let beat = || {
        while std::io::stdout().write_all(b"\n").is_ok() {
            std::thread::sleep(Duration::from_millis(300));
        }
        let _ = kill_process(getpid(), Signal::TERM);
    };
    // Without the thread, the turn only runs to its end.
    let _ = std::thread::Builder::new().spawn(beat);
}

pub fn main(args: Args) -> Result<Exit> {
    ui::print(format!("{GREETING}\n"))?;
    let order = Order::decode(&args.order)?;
    end_when_unheard();

    let finished = run::Args::of_turn(&order.options)?.0.take_turn(&order)?;
    finished.error.map_or(Ok(()), Err)?;
    ui::print(file::text(&finished.record)?).map(|()| Exit::Done)
}
