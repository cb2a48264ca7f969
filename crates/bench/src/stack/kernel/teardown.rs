//! Undoing what has been made, on every way out.

use std::fs::File;
use std::time::{Duration, Instant};
use system::error::{Exit, Result};
use system::host::tool;

/// How to undo what has been made, bottom first.
#[derive(Default)]
pub struct Teardown(Vec<Box<dyn FnOnce() -> Result<()>>>);

impl Teardown {
    pub fn push(&mut self, undo: impl FnOnce() -> Result<()> + 'static) {
        self.0.push(Box::new(undo));
    }

    /// Keeps a file open until everything pushed after it is undone.
    pub fn hold(&mut self, file: File) {
        self.push(move || {
            drop(file);
            Ok(())
        });
    }

    /// Undoes everything from the top down. Under a layer that is stuck, all stays for `cleanup`.
    pub fn close(&mut self) -> Result<()> {
        while let Some(undo) = self.0.pop() {
            if let Err(error) = undo() {
                self.0.clear();
                return Err(error.help("stop whatever uses it, then run `cryptmark cleanup`"));
            }
        }
        Ok(())
    }
}

impl Drop for Teardown {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            system::ui::complain(&error);
        }
    }
}

/// Retries a removal: udev opens new devices to look at them, and lets go when it is ready.
pub fn patiently<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let mut pause = Duration::from_millis(2);

    loop {
        match attempt() {
            Err(error)
                if error.exit != Exit::Interrupted && start.elapsed() < Duration::from_secs(15) =>
            {
                std::thread::sleep(pause)
            }
            done => return done,
        }
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

pub fn run_patiently(words: &[String]) -> Result<()> {
    patiently(|| tool::run(words)).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;
    use std::rc::Rc;
    use system::error::Error;

    #[test]
    fn a_panic_undoes_from_the_top_and_stops_at_what_is_stuck() {
        let undone = Rc::new(RefCell::new(Vec::new()));
        let build = std::panic::AssertUnwindSafe(|| {
            let mut teardown = Teardown::default();
            for layer in ["disk", "stuck", "crypt", "mount"] {
                let undone = undone.clone();
                teardown.push(move || {
                    undone.borrow_mut().push(layer);
                    if layer == "stuck" {
                        Err(Error::failed("busy"))
                    } else {
                        Ok(())
                    }
                });
            }
            panic!("in the middle of a run");
        });

        assert!(std::panic::catch_unwind(build).is_err());
        assert_eq!(*undone.borrow(), ["mount", "crypt", "stuck"]);
    }
}
