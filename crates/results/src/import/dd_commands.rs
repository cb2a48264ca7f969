//! The dd commands in a paste, and what each says of its work.

use super::reading::Origin;
use crate::case::{Direction, Parameters, Rw};
use lazy_regex::regex;

#[derive(Default)]
pub struct DdCommand {
    pub at: usize,
    /// Where its line starts.
    line: usize,
    words: String,
    /// What stands before it on its line, such as a prompt with the current folder.
    prompt: String,
    /// The page cache was emptied just before it.
    is_cold: bool,
    /// dd has counted records since the command before it.
    follows_output: bool,
}

/// Those that print a summary.
pub fn all(text: &str) -> Vec<DdCommand> {
    let drops =
        regex!(r"(?i)[13]['\x22]?\s*[>|][^;&\n]*drop_caches|drop_caches\s*=\s*[13]|--flushbufs");
    let refused = regex!(r"(?i)drop_caches\W+[^\n]*(?:denied|not permitted|read-only)");
    let is_silent = regex!(r"status=none|2>\s*/dev/null");

    let mut commands = Vec::new();
    let mut previous = 0;
    let mut line = 0;
    // A mail program or a backslash may have wrapped it between any two operands.
    let command = regex!(
        r"(?ix) (?-u:\b) g?dd [\s\\]+ [a-z]+= [^;&|\n]*
        (?: \n [\ \t>]* (?:if|of|[io]?bs|count|skip|seek|conv|[io]flag|status)= [^;&|\n]* )*"
    );
    for found in command.find_iter(text) {
        let before = &text[previous..found.start()];
        line = before.rfind('\n').map_or(line, |at| previous + at + 1);
        previous = found.end();

        let prompt_end = (line + 200..found.start())
            .find(|at| text.is_char_boundary(*at))
            .unwrap_or(found.start());
        commands.push(DdCommand {
            at: found.start(),
            line,
            words: found.as_str().to_lowercase(),
            prompt: regex!(r"[~/][^\s$#%>\]]*")
                .find(&text[line..prompt_end])
                .map(|folder| folder.as_str().into())
                .unwrap_or_default(),
            follows_output: regex!(r"[0-9]\+[0-9]+ ").is_match(before),
            is_cold: drops.is_match(before) && !refused.is_match(before),
        });
    }
    commands.retain(|command| !is_silent.is_match(&command.words));
    commands
}

/// The command of the `nth` of `count` summaries that follow `commands`. `None` where that cannot be told.
pub fn of_summary(commands: &[DdCommand], nth: usize, count: usize) -> Option<&DdCommand> {
    let answered = commands.iter().rposition(|command| command.follows_output);
    let commands = &commands[answered.unwrap_or(0)..];
    // A command on an earlier line that has no summary of its own has failed.
    let last_line = commands.last()?.line;
    let on_last_line = &commands[commands.partition_point(|command| command.line < last_line)..];

    let fits = |commands: &&[DdCommand]| count.is_multiple_of(commands.len());
    let commands = [commands, on_last_line].into_iter().find(fits)?;
    commands.get(nth % commands.len())
}

impl DdCommand {
    fn reads(&self) -> bool {
        regex!(r"(?:of=|>\s*)/dev/(?:null|zero)(?-u:\b)").is_match(&self.words)
    }

    /// Whether it shows which way the data went.
    pub fn has_direction(&self) -> bool {
        self.reads() || regex!(r"if=/dev/(?:zero|u?random)(?-u:\b)").is_match(&self.words)
    }

    pub fn origin(&self) -> Origin {
        let operand = if self.reads() {
            regex!(r"if=(\S+)")
        } else {
            regex!(r"of=(\S+)")
        };
        let path = operand.captures(&self.words).map(|found| {
            let path = found[1].trim_matches(['"', '\'']);
            if path.starts_with(['/', '~']) || self.prompt.is_empty() {
                path.to_string()
            } else {
                format!("{}/{}", self.prompt, path.trim_start_matches("./"))
            }
        });
        // A flush after each block, or a slow source of data, makes it another test.
        let methods = [
            (regex!(r"oflag=\S*sync"), "sync"),
            (regex!(r"if=/dev/u?random"), "random"),
        ];
        let used = methods
            .iter()
            .filter(|(option, _)| option.is_match(&self.words));
        Origin {
            method: Some(used.map(|(_, name)| *name).collect::<String>().into()),
            ..Origin::at(path.as_deref())
        }
    }

    /// Its work, and why its figure may be the page cache's. FreeBSD's disks have no such cache.
    pub fn work(&self, on_freebsd: bool) -> (Parameters, Direction, Option<&'static str>) {
        let words = &self.words;
        let buffered =
            !words.is_empty() && !on_freebsd && !regex!(r"flag=\S*direct").is_match(words);
        let is_flushed = regex!(r"conv=\S*f(?:data)?sync|oflag=\S*sync").is_match(words);
        let reason = if buffered && self.reads() && !self.is_cold {
            Some("read without direct I/O, so it may be the speed of the page cache")
        } else if buffered && !self.reads() && !is_flushed {
            Some("written without direct I/O or a flush, so it may be the speed of the page cache")
        } else {
            None
        };

        let size = regex!(r"(?-u:\b)bs=([0-9]+[kmg]?)(?:ib)?(?-u:\b)").captures(words);
        let direction = if self.reads() {
            Direction::Read
        } else {
            Direction::Write
        };
        let work = Parameters {
            rw: Some(Rw::of(direction, false)),
            block_size: size.and_then(|size| size[1].parse().ok()),
            threads: Some(1),
            iodepth: Some(1),
            buffered,
            ..Parameters::default()
        };
        (work, direction, reason)
    }
}
