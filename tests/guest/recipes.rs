//! Runs the shell blocks of docs/recipes.md on small disks. Those that boot kernels or need Ansible
//! cannot run in a guest: `tests/guest/run`, `tests/cli/regressions.rs` and `.ci/run` have them.

use crate::*;

/// Stands in front of cryptmark, and only makes each run short and small.
const SHORTEN: &str = r#"
case "$*" in
*xfs*) size=320m ;;
*zfs* | *mirror* | *schemes* | *integrity* | *gocryptfs*) size=96m ;;
*) size=32m ;;
esac
case "$*" in
audit* | fix* | advise* | compare* | pick* | report*) exec "$real" "$@" ;;
*--memory* | *--resume* | *"--preset kdf"* | *"--preset all"*) exec "$real" "$@" --budget 15s ;;
*) exec "$real" "$@" --budget 30s --size $size ;;
esac"#;

#[test]
fn every_recipe_runs_with_zfs() {
    let mut guest = Guest::new();
    let [plain, encrypted] = ["700M", "200M"].map(|size| guest.disk(size, ""));
    guest.with(
        &format!(
            "modprobe -a dm-crypt ext4; mount -t tmpfs none /mnt; mount -t tmpfs none /var/lib; mount -t tmpfs none /var/log
            mkdir /mnt/card /var/lib/postgresql; mkfs.ext4 -q -b 4096 {plain}
            for folder in /mnt/card /var/lib/postgresql /srv; do mount {plain} $folder; done
            echo secret | cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 {encrypted}
            echo secret | cryptsetup open {encrypted} test-v; mkfs.ext4 -q -b 4096 /dev/mapper/test-v; mount /dev/mapper/test-v /home"
        ),
        "umount /home /srv /var/lib/postgresql /mnt/card /mnt /var/lib /var/log; cryptsetup close test-v",
    );
    for name in ["sda3", "sdb", "sdc", "sdd", "sde", "sdf"] {
        let disk = guest.disk("100M", "");
        guest.with(
            &format!("ln -s {disk} /dev/{name}"),
            &format!("rm /dev/{name}"),
        );
    }

    let bin = guest.path("bin");
    sh(&format!("mkdir {bin:?}"));
    guest.write(
        "bin/cryptmark",
        format!("#!/bin/sh\nreal={}{SHORTEN}\n", binary()),
    );
    guest.write("bin/sudo", "#!/bin/sh\nexec \"$@\"\n");
    sh(&format!("chmod +x {bin:?}/*"));

    let blocks = include_str!("../../docs/recipes.md")
        .split("```sh\n")
        .skip(1);
    let blocks = blocks.filter_map(|rest| rest.split("```").next());
    let blocks: Vec<&str> = blocks
        .filter(|block| !block.contains("versus") && !block.contains("ansible"))
        .collect();
    assert!(blocks.len() >= 16);

    for (number, block) in blocks.into_iter().enumerate() {
        // A comparison of boots needs results to compare, and may well be undecided.
        let script = if block.contains("--fail-on-regression") {
            format!(
                "cryptmark --memory -o earlier.jsonl\n{} || test $? = 125",
                block.trim_end()
            )
        } else {
            block.into()
        };
        guest.write("recipe", script);
        let (folder, recipe) = (guest.path(&format!("in{number}")), guest.path("recipe"));
        println!("{block}");
        sh(&format!(
            "mkdir {folder:?}; cd {folder:?}; export PATH={bin:?}:$PATH XDG_STATE_HOME={folder:?}; yes secret | sh -e {recipe:?}"
        ));
    }
}
