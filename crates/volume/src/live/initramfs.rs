//! Reads an initramfs as the kernel does: cpio archives one after another, each perhaps compressed.
//! Nothing is unpacked to a disk, since an image can hold keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use zeroize::Zeroizing;

/// The length of a header in cpio's "newc" format.
const CPIO_HEADER: usize = 110;

#[derive(Default)]
pub struct Contents {
    pub names: BTreeSet<String>,
    /// The files that were asked for.
    pub files: BTreeMap<String, Zeroizing<Vec<u8>>>,
    /// Of a unified kernel image.
    pub command_line: Option<String>,
    pub is_unified: bool,
}

impl Contents {
    pub fn text(&self, name: &str) -> String {
        let bytes = self.files.get(name).map_or(&[][..], |bytes| bytes);
        String::from_utf8_lossy(bytes).into_owned()
    }

    /// Adds an initramfs, or the one in a unified kernel image. Later files replace earlier ones.
    pub fn add(&mut self, path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> io::Result<()> {
        let file = File::open(path)?;
        let Some(initrd) = section(&file, b".initrd\0")? else {
            return self.add_archives(&mut BufReader::new(file), is_wanted, true);
        };
        self.is_unified = true;
        self.command_line = section(&file, b".cmdline")?
            .map(|line| String::from_utf8_lossy(&line).replace('\0', ""));
        self.add_archives(&mut &initrd[..], is_wanted, true)
    }

    fn add_archives(
        &mut self,
        input: &mut dyn BufRead,
        is_wanted: &dyn Fn(&str) -> bool,
        may_be_packed: bool,
    ) -> io::Result<()> {
        while let Some(&first) = input.fill_buf()?.first() {
            let unpacked: Box<dyn Read> = match first {
                0 => {
                    input.consume(1);
                    continue;
                }
                b'0' => {
                    self.add_member(input, is_wanted)?;
                    continue;
                }
                0x1f if may_be_packed => Box::new(flate2::bufread::GzDecoder::new(&mut *input)),
                0x28 if may_be_packed => Box::new(
                    ruzstd::decoding::StreamingDecoder::new(&mut *input)
                        .map_err(io::Error::other)?,
                ),
                0xfd if may_be_packed => Box::new(lzma_rust2::XzReader::new(&mut *input, false)),
                // U-Boot's and the kernel's boot configuration may follow the archives.
                _ if self.names.contains("init") => return Ok(()),
                _ => {
                    return Err(io::Error::other(
                        "it is not cpio, plain or packed with gzip, zstd or xz",
                    ));
                }
            };
            self.add_archives(
                &mut BufReader::with_capacity(1 << 16, unpacked),
                is_wanted,
                false,
            )?;
        }
        Ok(())
    }

    fn add_member(
        &mut self,
        input: &mut dyn BufRead,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> io::Result<()> {
        let mut header = [0; CPIO_HEADER];
        input.read_exact(&mut header)?;
        let field = |index: usize| {
            let digits = String::from_utf8_lossy(&header[6 + 8 * index..][..8]);
            u64::from_str_radix(&digits, 16)
                .map_err(|_| io::Error::other("an archive in it is damaged"))
        };
        let size = field(6)?;
        let name_size = field(11)?.min(4096) as usize;

        let mut name = vec![0; (CPIO_HEADER + name_size).next_multiple_of(4) - CPIO_HEADER];
        input.read_exact(&mut name)?;
        let name = String::from_utf8_lossy(&name);
        let name = name
            .trim_end_matches('\0')
            .trim_start_matches("./")
            .trim_start_matches('/');

        let mut left = size.next_multiple_of(4);
        if size <= crate::policy::LARGEST_KEY_FILE && is_wanted(name) {
            let mut bytes = Zeroizing::new(vec![0; size as usize]);
            input.read_exact(&mut bytes)?;
            self.files.insert(name.into(), bytes);
            left -= size;
        }
        if io::copy(&mut input.take(left), &mut io::sink())? < left {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.names.insert(name.into());
        Ok(())
    }
}

/// A section of an EFI program. `None` if the file is no such program, or lacks the section.
fn section(file: &File, name: &[u8; 8]) -> io::Result<Option<Zeroizing<Vec<u8>>>> {
    let mut start = Vec::new();
    file.take(4096).read_to_end(&mut start)?;
    io::Seek::rewind(&mut &*file)?;
    let number = |at: usize, length: usize| {
        let bytes = start.get(at..at + length).unwrap_or_default();
        bytes
            .iter()
            .rev()
            .fold(0, |sum, byte| sum << 8 | usize::from(*byte))
    };
    if !start.starts_with(b"MZ") {
        return Ok(None);
    }

    let header = number(0x3c, 4);
    let table = header + 24 + number(header + 20, 2);
    let mut entries = (0..number(header + 6, 2)).map(|index| table + 40 * index);
    let Some(entry) = entries.find(|at| start.get(*at..at + 8) == Some(name)) else {
        return Ok(None);
    };
    let mut bytes = Zeroizing::new(vec![
        0;
        number(entry + 8, 4)
            .min(file.metadata()?.len() as usize)
    ]);
    file.read_exact_at(&mut bytes, number(entry + 20, 4) as u64)?;
    Ok(Some(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn member(name: &str, content: &str) -> Vec<u8> {
        let fields = [
            0,
            0,
            0,
            0,
            0,
            0,
            content.len(),
            0,
            0,
            0,
            0,
            name.len() + 1,
            0,
        ];
        let digits: String = fields.iter().map(|field| format!("{field:08X}")).collect();
        let mut bytes = format!("070701{digits}{name}\0").into_bytes();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes.extend(content.as_bytes());
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }

    fn read(image: &[u8]) -> io::Result<Contents> {
        let mut contents = Contents::default();
        contents.add_archives(&mut &*image, &|name| name == "etc/crypttab", true)?;
        Ok(contents)
    }

    #[test]
    fn a_later_archive_replaces_a_file_and_a_cut_image_is_an_error() {
        let mut packed =
            flate2::write::GzEncoder::new(member("kernel/microcode", "x"), Default::default());
        packed
            .write_all(&[member("init", "#!"), member("./etc/crypttab", "old")].concat())
            .unwrap();
        let image = [
            packed.finish().unwrap(),
            vec![0; 7],
            member("etc/crypttab", "newer"),
        ]
        .concat();

        let contents = read(&image).unwrap();
        assert_eq!(contents.text("etc/crypttab"), "newer");
        assert_eq!(contents.names.len(), 3);
        assert!(read(&image[..image.len() - 140]).is_err());
    }
}
