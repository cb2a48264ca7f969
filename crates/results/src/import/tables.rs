//! Tells apart several tables of ciphers in one paste, which may be of different machines.

use super::reading::{Found, Reading};
use crate::case::{Case, Direction, Source, Tool};
use std::collections::HashSet;
use std::rc::Rc;

/// Names the tables, across as many readings as it is given. The rows under a header start a new table
/// if any of them is in the present one already.
#[derive(Default)]
pub struct Tables {
    rows: HashSet<(Case, Direction)>,
    count: usize,
}

impl Tables {
    pub fn number(&mut self, reading: &mut Reading) {
        let header = |row: &Found| reading.headers.partition_point(|at| *at <= row.at);
        let is_cipher =
            |row: &Found| row.case.setup.in_memory() && row.case.setup.engine().is_none();

        let mut numbers = Vec::new();
        let mut headings: Vec<Option<Rc<str>>> = Vec::new();
        let first = self.count;
        for block in reading
            .rows
            .chunk_by(|one, other| header(one) == header(other))
        {
            let own: HashSet<_> = block
                .iter()
                .filter(|row| is_cipher(row))
                .map(|row| (row.case.clone(), row.direction))
                .collect();
            if !self.rows.is_disjoint(&own) {
                (self.rows, self.count) = (HashSet::new(), self.count + 1);
            }
            self.rows.extend(own);
            if let Some(row) = block.iter().find(|row| is_cipher(row))
                && headings.len() <= self.count - first
            {
                let is_cryptsetup = row.case.setup.source == Source::Tool(Tool::Cryptsetup);
                headings.resize(self.count - first, None);
                headings.push(row.origin.heading.clone().filter(|_| is_cryptsetup));
            }
            numbers.extend(block.iter().map(|_| self.count));
        }

        // Tables keep their headings only if those tell them all apart.
        let distinct: HashSet<_> = headings.iter().flatten().collect();
        let has_headings = headings.len() > 1 && distinct.len() == headings.len();
        for (row, number) in reading.rows.iter_mut().zip(numbers) {
            if is_cipher(row) && has_headings {
                row.table.clone_from(&headings[number - first]);
            } else if is_cipher(row) && number > 0 {
                row.table = Some(format!("#{}", number + 1).into());
            }
        }
    }
}
