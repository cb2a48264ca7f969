//! Converts a LUKS1 header to LUKS2.

use super::procedure::{Fix, FixStep, StepRole, Tools};
use super::shell::{self, Secret};
use super::{boot, flags};
use crate::cipher::Keyed;
use crate::facts::Version;
use crate::units::Bytes;
use crate::volume::{Volume, VolumeFormat, Withheld, suits};

const SINCE: [u32; 3] = [2, 0, 0];

/// cryptsetup converts only a closed volume.
fn convert(volume: &Volume, to: &str) -> Vec<FixStep> {
    let command = format!(
        "cryptsetup convert --type {} {}",
        to.to_lowercase(),
        shell::header(volume)
    );
    let convert = StepRole::Change.run(format!("Convert the header to {to}."), command);
    let Some(in_force) = volume.flags.as_ref() else {
        return vec![convert];
    };
    if volume.mapping.is_none() {
        let close =
            "Unmount and close the volume. For the root filesystem, that takes a rescue system.";
        return vec![StepRole::Change.by_hand(close), convert];
    }

    let name = shell::mapping(volume);
    let open = format!("open{}", flags::options(in_force));
    vec![
        StepRole::Change.run("Close the volume.", format!("cryptsetup close {name}")),
        convert,
        StepRole::Change.run(
            "Open it again.",
            Secret::at_boot(volume).command(&open, &format!("{} {name}", shell::device(volume))),
        ),
    ]
}

pub fn to_luks2(volume: &mut Volume, tools: &Tools) -> Result<Fix, Withheld> {
    suits::convert_header(volume)?;
    tools.require(SINCE)?;

    let mut steps = Vec::from_iter(boot::check_unseen_boot(volume));
    steps.extend(shell::check_identity(volume));
    steps.push(shell::back_up_header(
        volume,
        "before-luks2",
        "Back up the header. A power cut during the conversion would destroy it.",
    ));
    steps.extend(convert(volume, "LUKS2"));
    steps.push(StepRole::Verify.run(
        "Check that it is LUKS2 now.",
        format!("cryptsetup isLuks --type luks2 {}", shell::header(volume)),
    ));
    steps.push(shell::test_unlock(volume));

    let fix = Fix {
        title: format!("convert the header of {} to LUKS2", shell::name(volume)),
        duration: "seconds".into(),
        asks_for: Secret::at_boot(volume).asks_for("your passphrase").map(|secret| format!("a confirmation and {secret}")),
        cautions: vec!["Systems with a cryptsetup before 2.0 cannot open LUKS2. To undo this, first undo the fixes that follow it.".into()],
        needs: Some(Version(SINCE)),
        steps,
        undo: convert(volume, "LUKS1"),
        safe_alone: None,
    };

    let cipher = volume.spec().cloned().zip(volume.key_bits());
    for slot in &mut volume.header.keyslots {
        slot.cipher = cipher.clone().map(|(spec, bits)| Keyed { spec, bits });
    }
    let area = volume
        .offset()
        .and_then(|offset| offset.0.checked_sub(suits::LUKS2_HEADERS));
    volume.header.keyslot_area = area.map(Bytes);
    volume.header.flags = Some(Default::default());
    volume.format = Some(VolumeFormat::Luks2);
    Ok(fix)
}
