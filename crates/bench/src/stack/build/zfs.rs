//! A throwaway ZFS pool, through zpool.

use super::filesystem::{Mounted, POOL};
use super::step::{Interpreter, Product};
use crate::stack::kernel::node::Node;
use crate::stack::kernel::teardown::patiently;
use lazy_regex::regex;
use results::case::{Checksum, PoolLayout, Stack};
use system::error::{Error, Result};
use system::host::tool::{self, command};
use system::tag;

/// `-R` keeps the pool out of the cache file. With compression off and only metadata cached,
/// every byte passes through the encryption.
pub fn build(
    shape: PoolLayout,
    stack: &Stack,
    members: &[Node],
    steps: &mut dyn Interpreter,
) -> Result<Mounted> {
    let root = steps.mount_point()?;
    let name = steps.name(tag::POOL);

    let checksum = format!("checksum={}", stack.checksum.unwrap_or(Checksum::Fletcher4));
    let properties = [
        "compression=off",
        "primarycache=metadata",
        "recordsize=128k",
        "atime=off",
        &checksum,
    ];
    let mut words = command!["zpool", "create", "-f", "-R", root.display()];
    words.extend(command!["-m", format!("/{POOL}"), "-o", "ashift=12"]);
    for property in properties {
        words.extend(command!["-O", property]);
    }
    words.push(name.clone());
    words.extend(shape.vdev().map(String::from));
    words.extend(members.iter().map(Node::word));

    let size = members
        .iter()
        .map(|member| member.size)
        .min()
        .unwrap_or_default();
    let parts = 1 + usize::from(shape.vdev().is_some()) + members.len();
    let makes = Product::Pool {
        name: name.clone(),
        parts,
        folder: root.join(POOL),
    };
    let folder = steps.make(&[words], makes, size)?;

    // Only an export makes the ARC forget a pool. The import looks at no other device.
    let mut import = command!["zpool", "import", "-R", root.display()];
    for member in members {
        import.extend(command!["-d", member.word()]);
    }
    import.push(name.clone());
    let again = vec![command!["zpool", "export", name], import];
    Ok(Mounted {
        folder: Node { name, ..folder },
        point: None,
        again,
    })
}

pub fn pools() -> Result<Vec<String>> {
    Ok(tool::run(&command!["zpool", "list", "-H", "-o", "name"])?
        .lines()
        .map(String::from)
        .collect())
}

pub fn destroy(pool: &str) -> Result<()> {
    patiently(|| {
        if pools()?.iter().any(|name| name == pool) {
            tool::run(&command!["zpool", "destroy", "-f", pool]).map(drop)
        } else {
            Ok(())
        }
    })
}

/// Whether `zpool status` shows so many `parts`, all online.
fn is_whole(status: &str, parts: usize) -> bool {
    let states: Vec<bool> = regex!(r"(?m)^\s+\S+\s+([A-Z]+)\s+[0-9]")
        .captures_iter(status)
        .map(|row| &row[1] == "ONLINE")
        .collect();
    states == vec![true; parts]
}

pub fn check_whole(pool: &str, parts: usize) -> Result<()> {
    if is_whole(&tool::run(&command!["zpool", "status", pool])?, parts) {
        Ok(())
    } else {
        Err(Error::failed("the new pool is not whole"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_degraded_mirror_is_not_whole() {
        let status = |state| {
            format!(
                " state: ONLINE\n\tNAME STATE READ\n\tp ONLINE 0 0 0\n\t  mirror-0 ONLINE 0 0 0\n\t    a.eli ONLINE 0 0 0\n\t    b.eli {state} 0 0 0\n"
            )
        };
        assert!(super::is_whole(&status("ONLINE"), 4));
        assert!(!super::is_whole(&status("FAULTED"), 4));
    }
}
