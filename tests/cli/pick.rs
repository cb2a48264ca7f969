//! `pick`, on image files.

use crate::common::*;

#[test]
fn stdout_has_only_the_options_and_nothing_is_saved() {
    let user = User::new();
    user.write("odd", vec![0; 4096 + 512]);
    let outcome = user
        .run("pick odd --unlock-memory 512m --unlock-time 1s")
        .exits(0);
    let options = " --sector-size 512 ";
    assert!(
        outcome.stdout.starts_with("--type luks2 --cipher ") && outcome.stdout.contains(options),
        "{}",
        outcome.stdout
    );
    assert!(
        outcome
            .stdout
            .ends_with(" --pbkdf argon2id --pbkdf-memory 262144 --iter-time 1000\n"),
        "{}",
        outcome.stdout
    );
    assert!(outcome.stderr.contains("Use ") && !user.path("state").exists());

    let json = user
        .run("pick odd --unlock-memory 512m --unlock-time 1s --format json")
        .exits(0)
        .json();
    let arguments: Vec<&str> = json["arguments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap())
        .collect();
    assert_eq!(arguments.join(" "), outcome.stdout.trim());
    assert_eq!(
        (
            json["sector_size"].as_u64(),
            json["pbkdf"].as_str(),
            json["modules"][0].as_str()
        ),
        (Some(512), Some("argon2id"), Some("dm_crypt"))
    );
    assert!(
        arguments.contains(&json["cipher"].as_str().unwrap())
            && json["key_bits"].is_u64()
            && json["reasons"][0].is_string()
    );
}

#[test]
fn grub_gets_what_its_version_can_open() {
    let mut user = User::new();
    user.variables
        .push(("PATH", user.path("").display().to_string()));
    let options = |user: &User| user.run("pick --grub --unlock-time 100ms").exits(0).stdout;
    let rest = "--cipher aes-xts-plain64 --key-size 512 --pbkdf pbkdf2 --hash sha256 --pbkdf-force-iterations 600000\n";
    assert_eq!(options(&user), format!("--type luks1 {rest}"));

    for (version, kind) in [("2.06-13", "luks1"), ("2.12-9", "luks2"), ("2.14", "luks2")] {
        user.write(
            "grub-mkimage",
            format!("#!/bin/sh\necho 'grub-mkimage (GRUB) {version}'\n"),
        );
        sh(&format!("chmod +x {:?}", user.path("grub-mkimage")));
        assert_eq!(options(&user), format!("--type {kind} {rest}"));
    }
}

#[test]
fn a_failure_prints_no_options() {
    for arguments in ["missing", ".", "--unlock-memory 1k"] {
        assert_eq!(
            User::new()
                .run(&format!("pick {arguments}"))
                .exits(2)
                .stdout,
            ""
        );
    }
}
