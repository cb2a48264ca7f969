//! Tells apart several tables of ciphers in one paste, which may be of different machines.

use super::numbers::last_before;
use super::reading::Reading;
use crate::case::{Case, Direction};
use std::collections::HashMap;

/// Numbers the tables, across as many readings as it is given. A row that a table has already starts the next.
#[derive(Default)]
pub struct Tables {
    /// Where each row of the present table is, if it is in the present reading.
    rows: HashMap<(Case, Direction), Option<usize>>,
    count: u32,
}

impl Tables {
    pub fn number(&mut self, reading: &mut Reading) {
        self.rows.values_mut().for_each(|at| *at = None);
        let key = |row: &super::reading::Found| (row.case.clone(), row.direction);

        for index in 0..reading.rows.len() {
            let row = &reading.rows[index];
            if !row.case.setup.in_memory() || row.case.setup.source.engine().is_some() {
                continue;
            }
            let mut first = index;
            if let Some(earlier) = self.rows.get(&key(row)) {
                // The new table may start with rows that the last one lacked.
                let header = last_before(&reading.headers, row.at).map_or(0, |(at, ())| *at);
                if earlier.is_none_or(|earlier| header > earlier) {
                    first = reading.rows[..index].partition_point(|row| row.at < header);
                }
                (self.rows, self.count) = (HashMap::new(), self.count + 1);
            }
            for row in reading.rows[first..=index]
                .iter_mut()
                .filter(|row| row.case.setup.in_memory())
            {
                row.table = self.count;
                self.rows.insert(key(row), Some(row.at));
            }
        }
    }
}
