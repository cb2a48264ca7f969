//! What to measure, as options and plan files say it. Both use the same names.

use super::values::{
    BlockSize, Chunk, EngineOption, IntegrityOption, Offset, Place, ScratchSize, SectorSize,
    Threads, Within,
};
use cipher::{Flags, Pick};
use results::case::{Checksum, Layout, Rw};
use results::settings::View;
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use system::macros::AsText;
use system::units::{Percent, Time};

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Request {
    /// A cipher as cryptsetup spells it, with its own key size after a slash; repeat for more
    #[arg(short, long, value_name = "SPEC[/BITS]", help_heading = "Ciphers")]
    #[serde(deserialize_with = "ciphers", alias = "ciphers")]
    pub cipher: Vec<Pick>,
    /// Key sizes in bits; XTS counts both halves
    #[arg(
        short = 's',
        long,
        value_name = "BITS",
        value_delimiter = ',',
        help_heading = "Ciphers"
    )]
    #[serde(deserialize_with = "list", alias = "key_size")]
    pub key_size: Vec<u32>,
    /// Encryption sector sizes [default: 4096, or 512 on a disk with such sectors]
    #[arg(
        long,
        value_name = "BYTES",
        value_delimiter = ',',
        help_heading = "Ciphers"
    )]
    #[serde(deserialize_with = "list", alias = "sector_size")]
    pub sector_size: Vec<SectorSize>,
    /// dm-crypt options, joined by +, or none
    #[arg(long, value_delimiter = ',', help_heading = "Ciphers")]
    #[serde(deserialize_with = "list")]
    pub flags: Vec<Flags>,
    /// Implementations to pin, as `cryptmark list` names them, or all
    #[arg(long, value_name = "NAME", help_heading = "Ciphers")]
    #[serde(deserialize_with = "ciphers")]
    pub driver: Vec<String>,
    /// Authenticated modes, through LUKS2 and dm-integrity: hmac-sha256, hmac-sha512, aead, poly1305, or none
    #[arg(
        long,
        value_name = "MODE",
        value_delimiter = ',',
        help_heading = "Ciphers"
    )]
    #[serde(deserialize_with = "list")]
    pub integrity: Vec<IntegrityOption>,
    /// Open volumes with integrity without its journal, which is faster and not safe in a crash
    #[arg(long, help_heading = "Ciphers")]
    #[serde(alias = "integrity_no_journal")]
    pub integrity_no_journal: bool,
    /// Encryption engine; auto prefers dm-crypt, and falls back to an in-process estimate
    #[arg(long, ignore_case = true, help_heading = "Ciphers")]
    pub engine: Option<EngineOption>,

    /// Space to use on each member [default: 256m]
    #[arg(long, help_heading = "Storage")]
    pub size: Option<ScratchSize>,
    /// Layers, bottom first, joined by +: crypt, luks2, raid0, raid1, raid5, raid6, raid10, ext4, f2fs, xfs, btrfs, zfs, zfs-mirror, zfs-raidz1, zfs-raidz2, fscrypt, zfs-native, gocryptfs
    #[arg(
        long,
        value_name = "LAYERS",
        value_delimiter = ',',
        help_heading = "Layers"
    )]
    #[serde(deserialize_with = "list")]
    pub stack: Vec<Layout>,
    /// How many scratch files or RAM disks make up the array or mirror
    #[arg(long, value_name = "N", help_heading = "Layers")]
    pub members: Option<Within<1, 32>>,
    /// One cipher for each member under a mirror or array, in order
    #[arg(long, value_name = "SPEC[/BITS],...", help_heading = "Layers")]
    #[serde(alias = "member_ciphers")]
    pub member_ciphers: Option<MemberCiphers>,
    /// RAID chunk sizes [default: 512k]
    #[arg(
        long,
        value_name = "SIZE",
        value_delimiter = ',',
        help_heading = "Layers"
    )]
    #[serde(deserialize_with = "list")]
    pub chunk: Vec<Chunk>,
    /// RAID-5 and RAID-6 stripe cache sizes, in pages per member
    #[arg(
        long,
        value_name = "PAGES",
        value_delimiter = ',',
        help_heading = "Layers"
    )]
    #[serde(deserialize_with = "list", alias = "stripe_cache")]
    pub stripe_cache: Vec<Within<17, 32768>>,
    /// Data offsets: 512-byte sectors, bytes with a suffix, or auto, chunk or stripe
    #[arg(long, value_delimiter = ',', help_heading = "Layers")]
    #[serde(deserialize_with = "list")]
    pub offset: Vec<Offset>,
    /// ZFS checksums [default: fletcher4]
    #[arg(
        long,
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "Layers"
    )]
    #[serde(deserialize_with = "list")]
    pub checksum: Vec<Checksum>,
    /// Also measure each bare member by itself
    #[arg(long, help_heading = "Layers")]
    #[serde(alias = "each_member")]
    pub each_member: bool,

    /// Kinds of I/O [default: read,write,randread,randwrite]
    #[arg(
        long,
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "Workload"
    )]
    #[serde(deserialize_with = "list")]
    pub rw: Vec<Rw>,
    /// Share of reads in rw and randrw [default: 50]
    #[arg(
        long,
        value_name = "PERCENT",
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    #[serde(deserialize_with = "list", alias = "read_percent")]
    pub read_percent: Vec<Within<0, 100>>,
    /// Block sizes [default: 1m sequential, 4k random]
    #[arg(
        long,
        value_name = "SIZE",
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    #[serde(deserialize_with = "list")]
    pub bs: Vec<BlockSize>,
    /// Thread counts; cores is one for each core, and all is every count up to that [default: 1]
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    #[serde(deserialize_with = "list")]
    pub threads: Vec<Threads>,
    /// Requests in flight for each thread [default: 1, but 8 for sequential I/O without --bs]
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    #[serde(deserialize_with = "list")]
    pub iodepth: Vec<Within<1, 1024>>,
    /// Go through the page cache as dd does, emptied before each sample
    #[arg(long, help_heading = "Workload")]
    pub buffered: bool,
    /// Flush after every write, and count the flush in its latency; with --buffered, any --bs will do
    #[arg(long, help_heading = "Workload")]
    pub fdatasync: bool,

    /// Keep a large write running beside the measured work
    #[arg(long, help_heading = "Workload")]
    pub background: bool,

    /// Samples for each row; 6 or more give an interval
    #[arg(long, value_name = "N", help_heading = "Duration")]
    pub rounds: Option<Within<1, 10000>>,
    /// Length of one sample, like 100ms or 2s
    #[arg(long, help_heading = "Duration")]
    pub time: Option<Time>,
    /// Sample until the factors that decide the advice are this close, or the budget ends [default budget: 2m]
    #[arg(
        long,
        value_name = "PERCENT",
        conflicts_with = "rounds",
        help_heading = "Duration"
    )]
    pub precision: Option<Percent>,

    /// Cap on the whole run, like 90s or 10m
    #[arg(long, value_name = "TIME", help_heading = "Duration")]
    pub budget: Option<Time>,

    #[arg(skip)]
    pub description: Option<String>,
    #[arg(skip)]
    pub target: Option<Place>,
    #[arg(skip)]
    pub view: Option<View>,
    /// Measure key derivation too.
    #[arg(skip)]
    pub kdf: bool,
    /// Write until the disk's speed is steady, and measure only then.
    #[arg(skip)]
    pub sustained: bool,
    /// Each sweep is a matrix of its own, and takes what it leaves unsaid from the top of the plan.
    #[arg(skip)]
    pub sweep: Vec<Request>,
}

impl Request {
    /// This request, with `under` filling in what it leaves unsaid. It inherits no sweeps.
    pub fn over(&self, under: &Self) -> Self {
        let mut merged = self.clone();
        let unsaid = Self::default();
        macro_rules! fill {
            ($($field:ident)*) => {$(
                if merged.$field == unsaid.$field {
                    merged.$field = under.$field.clone();
                }
            )*};
        }
        if self.cipher.is_empty() && self.member_ciphers.is_none() {
            fill!(cipher member_ciphers);
        }
        fill!(key_size sector_size flags driver integrity integrity_no_journal engine size stack members chunk stripe_cache offset checksum);
        fill!(each_member rw read_percent bs threads iodepth buffered fdatasync background);
        fill!(rounds time precision budget description target view kdf sustained);
        merged
    }

    /// The drivers asked for. Commas separate them, except inside a name's parentheses.
    pub fn drivers(&self) -> Vec<String> {
        let mut depth = 0;
        let mut separates = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        };
        self.driver
            .join(",")
            .split(&mut separates)
            .map(|name| name.trim().to_lowercase())
            .filter(|n| !n.is_empty())
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MemberCiphers(pub Vec<Pick>);

impl FromStr for MemberCiphers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let specs = lazy_regex::regex!(r"(?i)(?:xchacha[0-9]+,|\([^()]*\)|[^,+])+").find_iter(text);
        let picks: Vec<Pick> = specs
            .map(|spec| spec.as_str().parse())
            .collect::<Result<_, _>>()?;
        if picks.is_empty() || picks.iter().any(|pick| !matches!(pick, Pick::One(..))) {
            return Err(
                "name one cipher for each member, like aes-xts-plain64,aes-cbc-essiv:sha256".into(),
            );
        }
        Ok(Self(picks))
    }
}

impl<'de> Deserialize<'de> for MemberCiphers {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        ciphers::<_, String>(from)?
            .join(",")
            .parse()
            .map_err(de::Error::custom)
    }
}

/// An array, one value, or (where values hold no comma) values with commas as on the command line.
struct List<T>(Option<char>, PhantomData<T>);

impl<'de, T: FromStr<Err: fmt::Display>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a whole number, or a list of them")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        text.split(|c| Some(c) == self.0)
            .map(|one| one.trim().parse().map_err(E::custom))
            .collect()
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        struct Item<T>(T);
        impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Item<T> {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_any(AsText(PhantomData)).map(Item)
            }
        }
        std::iter::from_fn(|| items.next_element().transpose())
            .map(|item| item.map(|Item(value)| value))
            .collect()
    }
}

fn list<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    from.deserialize_any(List(Some(','), PhantomData))
}

fn ciphers<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    from.deserialize_any(List(None, PhantomData))
}
