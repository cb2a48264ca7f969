//! Where a volume's journal is kept.

use crate::journal::Journal;
use sha2::{Digest, Sha256};
use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use system::error::{Context, Result};
use system::host;
use system::host::block::Dev;

const SYSTEM_FOLDER: &str = "var/lib/cryptmark";

pub struct Store {
    path: PathBuf,
}

/// The system's folder, unless that is read-only, as on some rescue systems.
fn folder_for_devices(root: &Path) -> Result<PathBuf> {
    let folder = root.join(SYSTEM_FOLDER);
    let nearest = folder
        .ancestors()
        .find(|path| path.exists())
        .unwrap_or(root);
    if rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok() {
        return Ok(folder);
    }
    folder_for_images()
}

pub(super) fn folder_for_images() -> Result<PathBuf> {
    Ok(host::state_folder()?.join("fix"))
}

impl Store {
    /// Copies of an image share its UUID, so there the path counts too.
    pub fn of(uuid: &str, header: &Path, root: Option<&Path>) -> Result<Self> {
        let name: String = uuid
            .chars()
            .filter(|c| c.is_ascii_hexdigit() || *c == '-')
            .collect();
        if Dev::of_node(header).is_some() {
            let folder = folder_for_devices(root.unwrap_or(Path::new("/")))?;
            return Ok(Self {
                path: folder.join(format!("{name}.json")),
            });
        }
        let place = hex::encode(&Sha256::digest(header.as_os_str().as_encoded_bytes())[..4]);
        Ok(Self {
            path: folder_for_images()?.join(format!("{name}-{place}.json")),
        })
    }

    pub fn load(&self) -> Result<Journal> {
        let journal = match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Journal::default()),
            read => Journal::parse(&read.or_refused("cannot read the journal")?),
        };
        journal.map_err(|mut error| {
            error.help.get_or_insert("move the file away. `fix` then goes by the volume alone, and forgets its backups and what could be undone".into());
            error.within(self.path.display())
        })
    }

    pub fn save(&self, journal: &Journal) -> Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).or_refused(format!("cannot create {}", folder.display()))?;
        write_atomically(&self.path, &journal.text()?, None)
    }
}

/// After a power cut the file is whole, either old or new. It gets the owner and mode of `like`, or is private.
pub fn write_atomically(path: &Path, text: &str, like: Option<&Metadata>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    let write = || {
        let mut draft = tempfile::Builder::new()
            .prefix(".cryptmark")
            .tempfile_in(folder)?;
        if let Some(like) = like {
            fchown(draft.as_file(), Some(like.uid()), Some(like.gid()))?;
            draft.as_file().set_permissions(like.permissions())?;
        }
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().or_failed(format!("cannot write {}", path.display()))
}

/// The UUIDs of this machine's volumes on which work was left, each with the title of that work.
pub fn unfinished() -> Vec<(String, String)> {
    let files = folder_for_devices(Path::new("/"))
        .map(host::entries)
        .unwrap_or_default();
    let journals = files
        .iter()
        .filter_map(|path| Journal::parse(&host::read(path)?).ok());
    let left = journals.filter_map(|journal| Some((journal.uuid, journal.work?)));
    left.filter(|(_, work)| !work.has_lapsed(host::boot()))
        .map(|(uuid, work)| (uuid, work.title))
        .collect()
}
