//! The one thing to do next.

use super::in_place::fix_command;
use super::line::Line;
use results::analysis::advice::NextStep;
use results::record::Header;
use results::settings::{Purpose, Strategy};
use system::host::tool::command;
use system::text::command_line;

/// A command of ours for the volume on a device.
pub fn on_device(words: &[&str], device: &str) -> String {
    let mut all = command!["sudo", "cryptmark"];
    all.extend(words.iter().map(ToString::to_string));
    all.push(format!("/dev/{device}"));
    command_line(&all)
}

pub fn tune_live(device: &str) -> String {
    on_device(&["tune", "--live", "--volume"], device)
}

/// After a search of the volume itself, the run that shows what its gain is worth.
fn check_afterwards(header: &Header, device: &str) -> Option<Line> {
    let Strategy::Live(purpose) = header.settings.strategy else {
        return None;
    };
    let words: &[&str] = match purpose {
        Purpose::Desktop => &["--preset", "desktop", "--volume"],
        Purpose::Database => &["--preset", "database", "--volume"],
        Purpose::Server | Purpose::Nas => &["--volume"],
    };
    let commands = vec![on_device(words, device), "sudo cryptmark compare".into()];
    Some(Line {
        commands,
        ..Line::new(
            "next step",
            "Then, to see your earlier run beside a new one:",
        )
    })
}

/// The commands for a new volume are worded with the rest of its advice.
pub fn lines(step: &NextStep, header: &Header) -> Vec<Line> {
    let line = |text: &str| Line::new("next step", text);
    let preset = header
        .settings
        .preset
        .as_deref()
        .filter(|name| results::settings::VOLUME_PRESETS.contains(name));

    vec![match step {
        NextStep::Make => return Vec::new(),
        NextStep::Audit { device } => line("For the details, and what can be fixed:")
            .with_command(on_device(&["audit"], device)),
        NextStep::Fix { device, changes } => {
            let fix = line("To make these changes:").with_command(fix_command(device, changes));
            return [fix]
                .into_iter()
                .chain(check_afterwards(header, device))
                .collect();
        }
        NextStep::TuneLive { device } => {
            line("dm-crypt's options for writes may shorten the stalls. To try them:")
                .with_command(tune_live(device))
        }
        NextStep::Tune => line(
            "To search for settings that shorten the stalls, run `cryptmark tune` on the same storage.",
        ),
        NextStep::MeasureVolume => {
            let preset = preset
                .map(|name| format!(" --preset {name}"))
                .unwrap_or_default();
            line("To measure the encrypted volume itself, run this in a folder on it:")
                .with_command(format!("sudo cryptmark --volume{preset}"))
        }
        NextStep::MeasureElsewhere => {
            line("For a true baseline, name a folder on that disk that is not encrypted:")
                .with_command("cryptmark --dir UNENCRYPTED_FOLDER")
        }
        NextStep::Repeat(options) if options.is_empty() => {
            line("For an answer, repeat the run and let it finish.")
        }
        NextStep::Repeat(options) => line(&format!(
            "To measure for longer, repeat the run with `{}` added.",
            options.join(" ")
        )),
    }]
}
