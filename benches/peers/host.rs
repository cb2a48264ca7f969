//! What can be measured at native speed, without dm-crypt.

use crate::*;

const MEMORY: &str = "--engine userspace --memory --rounds 1 --time 500ms";

/// MiB/s of `openssl speed`.
fn openssl(options: &str) -> f64 {
    let output = sh(&format!(
        "openssl speed -elapsed -seconds 1 -mr {options} 2>&1"
    ));
    let total = output
        .lines()
        .rfind(|line| line.starts_with("+F:"))
        .unwrap();
    total.rsplit(':').next().unwrap().parse::<f64>().unwrap() / 1048576.0
}

pub fn run() {
    let user = User::new();
    reads(&user);
    for (mode, bits, target) in [
        ("xts", 512, "≥ 1.0; ≥ 1.5 at 4096 with VAES"),
        ("cbc", 256, "≥ 0.95"),
    ] {
        for (size, (direction, option)) in [512, 4096]
            .into_iter()
            .flat_map(|size| [(size, ("encrypt", "")), (size, ("decrypt", "-decrypt"))])
        {
            let run = || {
                speed(
                    &user,
                    &format!("{MEMORY} -c aes-{mode}-plain64/{bits} --sector-size {size}"),
                    &format!("direction={direction}"),
                )
            };
            let work = format!(
                "AES-256-{} {direction}, {size} B, against `openssl speed`, MiB/s",
                mode.to_uppercase()
            );
            duel(&work, target, 5, run, || {
                openssl(&format!("{option} -bytes {size} -evp aes-256-{mode}"))
            });
        }
    }
    let threads = |count| {
        speed(
            &user,
            &format!("{MEMORY} -c aes-xts-plain64 --threads {count}"),
            "direction=encrypt",
        )
    };
    let processes = |count| openssl(&format!("-multi {count} -bytes 4096 -evp aes-256-xts"));
    duel(
        "Gain of two threads, against `openssl speed -multi 2`",
        "≥ 0.95",
        ROUNDS,
        || threads(2) / threads(1),
        || processes(2) / processes(1),
    );
    // Cores that share an AES unit gain less the fuller each keeps it. The same code apart shows what threads cost.
    let apart = || {
        let both =
            [(); 2].map(|()| user.start(&format!("{MEMORY} -c aes-xts-plain64 --format csv")));
        let rows = both.map(|child| Outcome::of(child).exits(0).rows());
        rows.iter()
            .map(|rows| {
                number(matching(rows, "direction=encrypt")[0], "bytes_per_second") / 1048576.0
            })
            .sum()
    };
    duel(
        "Two threads, against two processes of cryptmark, MiB/s",
        "none",
        ROUNDS,
        || threads(2),
        apart,
    );
    for cipher in ["serpent", "twofish"] {
        let run = || {
            speed(
                &user,
                &format!("{MEMORY} -c {cipher}-xts-plain64"),
                "direction=encrypt",
            )
        };
        duel(
            &format!("{cipher}-xts, against the faster of libgcrypt and nettle, MiB/s"),
            "≥ 0.8",
            5,
            run,
            || libraries::gcrypt(cipher).max(libraries::nettle(cipher)),
        );
    }
    sweeps(&user);
}

/// The code for CPUs that have AES-NI and no VAES, whatever this one has.
pub fn without_vaes() {
    let user = User::new();
    for size in [512, 4096] {
        for (direction, option) in [("encrypt", ""), ("decrypt", "-decrypt")] {
            let run =
                format!("{MEMORY} -c aes-xts-plain64/512 --driver aes-ni --sector-size {size}");
            duel(
                &format!(
                    "AES-256-XTS {direction} on AES-NI alone, {size} B, against `openssl speed`, MiB/s"
                ),
                "≥ 1.0",
                5,
                || speed(&user, &run, &format!("direction={direction}")),
                || openssl(&format!("{option} -bytes {size} -evp aes-256-xts")),
            );
        }
    }
}

fn reads(user: &User) {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let folder = folder.path().display();
    sh(&format!("head -c 256M /dev/urandom >{folder}/peer"));
    for (depth, threads, engine, target) in [
        (1, 1, "psync", "≥ 1.2"),
        (32, 1, "io_uring", "≥ 1.0"),
        (1, 2, "io_uring", "≥ 1.0"),
        (32, 2, "io_uring", "≥ 1.0"),
    ] {
        let run = format!(
            "--engine userspace --dir {folder} -c none --rw randread --iodepth {depth} --threads {threads} --rounds 1 --time 1s"
        );
        let job = format!(
            "--filename={folder}/peer --rw=randread --bs=4k --ioengine={engine} --iodepth={depth} --numjobs={threads} --size={0}m --offset_increment={0}m --runtime=1",
            256 / threads
        );
        duel(
            &format!(
                "4 KiB random reads on tmpfs, depth {depth} × {threads}, against fio {engine}, MiB/s"
            ),
            target,
            ROUNDS,
            || speed(user, &run, ""),
            || fio(&job),
        );
    }
}

fn sweeps(user: &User) {
    let mut rows = Vec::new();
    let wall = seconds(|| rows = user.run("--preset all -s 128 --format csv").exits(0).rows());
    let sampled: f64 = rows.iter().map(|row| number(row, "seconds")).sum();
    duel(
        "Seconds sampling, against a sweep's wall time",
        "≥ 0.85",
        1,
        || sampled,
        || wall,
    );

    for (file, sizes) in [("small", 1000), ("large", 10_000)] {
        let sizes: Vec<String> = (1..=sizes / 10)
            .map(|blocks| (16 * blocks).to_string())
            .collect();
        let ciphers =
            "-c aes-ecb -c aes-cbc-plain -c aes-cbc-plain64 -c aes-ctr-plain -c aes-ctr-plain64";
        user.run(&format!(
            "--engine userspace --memory {ciphers} -s 128,256 --bs {} --rounds 1 --time 1ms --format csv -o {file}",
            sizes.join(",")
        ))
        .exits(0);
        // Six rounds of each would take minutes to measure, and cost the same to read.
        let lines = user.read(file);
        let samples = |round| {
            lines
                .lines()
                .filter(|line| line.starts_with("{\"sample"))
                .map(move |line| line.replace("\"round\":0", &format!("\"round\":{round}")) + "\n")
        };
        user.write(
            file,
            lines.clone() + &(1..6).flat_map(samples).collect::<String>(),
        );
    }
    let report = |file: &str| seconds(|| drop(user.run(&format!("report {file}")).exits(0)));
    duel(
        "Seconds to report 10,000 cases, against 1,000",
        "under 1 s; about 10",
        5,
        || report("large"),
        || report("small"),
    );
}
