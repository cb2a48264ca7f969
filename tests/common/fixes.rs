//! Takes the steps from an audit's JSON and runs them as they are, adding none.

use super::{Outcome, User};
use serde_json::Value;
use std::io::Write;
use std::process::{Command, Stdio};

pub const PASSPHRASE: &str = "secret";

pub struct Audit(pub Value);

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

impl Audit {
    pub fn of(user: &User, arguments: &str) -> Self {
        Self(
            user.run(&format!("audit {arguments} --format json"))
                .exits(0)
                .json(),
        )
    }

    /// The findings' names, in order.
    pub fn findings(&self) -> String {
        let names = items(&self.0["rows"])
            .iter()
            .map(|row| row["finding"].as_str().unwrap());
        names.collect::<Vec<_>>().join(" ")
    }

    /// What each fix settles, in order. A change that was asked for is `requested`.
    pub fn fixes(&self) -> String {
        let one = |fix: &Value| {
            let names: Vec<&str> = items(&fix["findings"])
                .iter()
                .map(|name| name.as_str().unwrap())
                .collect();
            if names.is_empty() {
                "requested".into()
            } else {
                names.join("+")
            }
        };
        items(&self.0["fixes"])
            .iter()
            .map(one)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    pub fn row(&self, finding: &str) -> &Value {
        let row = items(&self.0["rows"])
            .iter()
            .find(|row| row["finding"] == finding);
        row.unwrap_or_else(|| panic!("no {finding} in {:#}", self.0["rows"]))
    }

    #[track_caller]
    pub fn assert_withheld(&self, finding: &str, why: &str) {
        let row = self.row(finding);
        let is_explained = row["remedy"].as_str().unwrap().contains(why);
        assert!(
            row["command"].is_null() && is_explained && !self.fixes().contains(finding),
            "{row:#}"
        );
    }

    pub fn apply(&self, user: &User) {
        self.apply_with(user, &[]);
    }

    /// `names` fill in the placeholders of a paste's steps.
    pub fn apply_with(&self, user: &User, names: &[(&str, &str)]) {
        for fix in items(&self.0["fixes"]) {
            run_steps(user, &fix["steps"], names);
        }
    }

    /// Undoes every fix, the last first.
    pub fn undo(&self, user: &User) {
        for fix in items(&self.0["fixes"]).iter().rev() {
            assert_eq!(fix["reversible"], true, "{fix:#}");
            run_steps(user, &fix["undo"], &[]);
        }
    }
}

fn run_steps(user: &User, steps: &Value, names: &[(&str, &str)]) {
    for command in items(steps)
        .iter()
        .filter_map(|step| step["command"].as_str())
    {
        let fill = |command: String, (placeholder, name): &(&str, &str)| {
            command.replace(placeholder, name)
        };
        let command = names.iter().fold(command.to_string(), fill);
        let outcome = run_step(user, &command);
        println!("$ {command}\n{}{}", outcome.stdout, outcome.stderr);
        outcome.exits(0);
    }
}

/// Runs one shell line, and answers each of its prompts with the passphrase.
pub fn run_step(user: &User, command: &str) -> Outcome {
    let mut child = Command::new("sh")
        .args(["-c", command])
        .env("BACKUP", user.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A step that asks for nothing may have ended already.
    let _ = child
        .stdin
        .take()
        .unwrap()
        .write_all(format!("{PASSPHRASE}\n").repeat(20).as_bytes());
    Outcome::of(child)
}
