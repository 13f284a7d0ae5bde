use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use redb::{Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition};
use same_file::Handle;

use super::receipt::{self, Receipt};
use super::{Batch, Store, StoreError};

/// The version of the file's layout. It has a file of its own, so that reading it changes nothing.
const FORMAT: &str = "heddle-store 1\n";
const FORMAT_FILE: &str = "FORMAT";
const DATABASE_FILE: &str = "state.redb";
/// The database as it was before a repair, which is undone if it has lost something.
const BACKUP_FILE: &str = "state.unrepaired";
/// Each value has a checksum, since redb looks at its own only after a crash.
const ENTRIES: TableDefinition<&str, (u32, &[u8])> = TableDefinition::new("entries");
/// How many commits the database has. A store of the first release has no such table yet.
const COMMITS: TableDefinition<(), u64> = TableDefinition::new("commits");
/// The file is compacted once half of its entries' bytes have gone, and at least so many.
const LEAST_FREED: u64 = 1 << 20;
/// Everything is read once, so a cache serves only the writing.
const CACHE_BYTES: usize = 4 << 20;

/// A [`Store`] in a folder, as a transactional database. Only its owner can read it, and only one
/// process can have it open.
pub struct FileStore {
    folder: PathBuf,
    /// `None` after a failed commit, until the file has been opened afresh.
    database: Option<Database>,
    /// The file that was opened. A commit to one that has been deleted would still succeed.
    opened: Option<Handle>,
    receipt: Receipt,
    /// The bytes of the entries, and the most that they have had since the file was compacted.
    bytes: u64,
    most_bytes: u64,
    /// The lock on this outlasts the database's being opened afresh.
    _format: File,
}

impl FileStore {
    /// Opens the store in this folder, and creates both if need be.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        let folder = folder.as_ref();
        let refuse = |cause: &dyn fmt::Display, remedy| trouble(folder, cause, remedy);
        let unusable =
            |error: io::Error| refuse(&error, "name a folder that this user may write to");
        let (format_path, path) = (folder.join(FORMAT_FILE), folder.join(DATABASE_FILE));
        private_folder().create(folder).map_err(unusable)?;
        let mut format = private_file().open(&format_path).map_err(unusable)?;
        format
            .try_lock()
            .map_err(|_| refuse(&"another process has it open", "stop that one first"))?;
        let found = io::read_to_string(&format).map_err(unusable)?;
        if found.is_empty() {
            // A crash at any point of this leaves either no database or a whole one.
            if !path.exists() {
                let draft = path.with_extension("new");
                private_file().truncate(true).open(&draft).map_err(unusable)?;
                create(&draft).map_err(|error| refuse(&error, "free some space there"))?;
                fs::rename(draft, path).and_then(|()| sync_folder(folder)).map_err(unusable)?;
            }
            io::Write::write_all(&mut format, FORMAT.as_bytes()).map_err(unusable)?;
            format.sync_all().and_then(|()| sync_folder(folder)).map_err(unusable)?;
        } else if found != FORMAT {
            let cause =
                format!("its format is {:?}, and this is {:?}", found.trim(), FORMAT.trim());
            return Err(refuse(&cause, "use the newer Heddle that wrote it"));
        }
        let receipt = private_file().open(folder.join(receipt::FILE)).map_err(unusable)?;
        Ok(Self {
            folder: folder.into(),
            database: None,
            opened: Handle::from_path(folder.join(DATABASE_FILE)).ok(),
            receipt: Receipt::new(receipt),
            bytes: 0,
            most_bytes: 0,
            _format: format,
        })
    }

    fn check_in_place(&self) -> Result<(), StoreError> {
        let found = Handle::from_path(self.folder.join(DATABASE_FILE));
        // A process that is out of files cannot tell, and must go on committing.
        match found.as_ref().map_or_else(
            |it| it.kind() != io::ErrorKind::NotFound,
            |it| Some(it) == self.opened.as_ref(),
        ) {
            true => Ok(()),
            false => Err(trouble(
                &self.folder,
                &"it has been deleted, moved or replaced",
                "put it back, or restart to go on with what is there now",
            )),
        }
    }

    /// redb takes a damaged last commit for one that a crash cut short, and drops it in silence.
    fn check_complete(&mut self, commits: u64) -> Result<(), StoreError> {
        match self.receipt.read() {
            Some(confirmed) if confirmed > commits => Err(trouble(
                &self.folder,
                &format!("it is damaged, and has {commits} of its {confirmed} confirmed commits"),
                &format!("restore a backup, or delete {} to go on without the rest", receipt::FILE),
            )),
            _ => Ok(()),
        }
    }

    /// Compacts after at least as many bytes were deleted as it must move, so the cost is linear.
    fn shrink(&mut self) {
        self.most_bytes = self.most_bytes.max(self.bytes);
        if self.most_bytes - self.bytes >= self.bytes.max(LEAST_FREED) {
            self.most_bytes = self.bytes;
            let compact = |database: &mut Database| database.compact(Default::default());
            if let Some(Err(error)) = self.database.as_mut().map(compact) {
                tracing::warn!(%error, "the store could not be compacted");
                self.database = None;
            }
        }
    }

    fn database(&mut self) -> Result<&Database, redb::Error> {
        let database = match self.database.take() {
            Some(database) => database,
            None => builder().open(self.folder.join(DATABASE_FILE))?,
        };
        Ok(self.database.insert(database))
    }
}

const RESTORE: &str = "restore it from a backup, or move it away to start without its state";

impl Store for FileStore {
    fn load(&mut self) -> Result<BTreeMap<String, Vec<u8>>, StoreError> {
        let (path, backup) = (self.folder.join(DATABASE_FILE), self.folder.join(BACKUP_FILE));
        let mut has_backup = false;
        // Opening a database for writing marks its file, so one that was closed is only looked at.
        let mut read = || match self.database.is_none().then(|| builder().open_read_only(&path)) {
            None => contents(self.database()?),
            Some(Err(redb::DatabaseError::RepairAborted)) => {
                // A full disk must not stop the start.
                has_backup = fs::copy(&path, &backup).is_ok();
                contents(self.database()?)
            }
            Some(closed) => contents(&closed?),
        };
        // Some damage makes redb panic.
        let outcome = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut read)) {
            Ok(Ok((entries, commits))) => self.check_complete(commits).map(|()| entries),
            Ok(Err(error)) => Err(trouble(&self.folder, &error, RESTORE)),
            Err(_) => Err(trouble(&self.folder, &"it is damaged", RESTORE)),
        };
        if outcome.is_err() && has_backup {
            self.database = None;
            let _ = fs::rename(&backup, &path);
            self.opened = Handle::from_path(&path).ok();
        }
        let _ = fs::remove_file(backup);
        let entries = outcome?;
        self.bytes = entries.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum();
        // A file that is in use has up to four times the bytes of its entries.
        self.most_bytes = fs::metadata(path).map_or(0, |file| file.len() / 4);
        Ok(entries)
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        self.check_in_place()?;
        let written = self.database().and_then(|database| write(database, batch));
        let Written { commits, growth } = written.map_err(|error| {
            self.database = None;
            trouble(&self.folder, &error, "free some space there, or mend the disk")
        })?;
        self.receipt.write(commits);
        self.bytes = self.bytes.saturating_add_signed(growth);
        self.shrink();
        Ok(())
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

fn create(path: &Path) -> Result<(), redb::Error> {
    write(&builder().create(path)?, &Batch::new()).map(drop)
}

/// The entries, and the number of commits.
fn contents(
    database: &impl ReadableDatabase,
) -> Result<(BTreeMap<String, Vec<u8>>, u64), redb::Error> {
    let transaction = database.begin_read()?;
    let commits = match transaction.open_table(COMMITS) {
        Err(redb::TableError::TableDoesNotExist(_)) => 0,
        table => table?.get(())?.map_or(0, |count| count.value()),
    };
    let table = transaction.open_table(ENTRIES)?;
    let entries = table.iter()?.map(|entry| {
        let (key, value) = entry?;
        let (key, (sum, value)) = (key.value(), value.value());
        match sum == checksum(key, value) {
            true => Ok((key.into(), value.into())),
            false => Err(redb::Error::Corrupted(format!("the entry {key:?} fails its checksum"))),
        }
    });
    let entries: BTreeMap<_, _> = entries.collect::<Result<_, _>>()?;
    match entries.len() as u64 == table.len()? {
        true => Ok((entries, commits)),
        false => Err(redb::Error::Corrupted("some of its entries are missing".into())),
    }
}

struct Written {
    /// How many commits the database has with this one.
    commits: u64,
    /// By how many bytes the entries have grown.
    growth: i64,
}

fn write(database: &Database, batch: &Batch) -> Result<Written, redb::Error> {
    let (transaction, mut growth) = (database.begin_write()?, 0);
    let (mut table, mut count) =
        (transaction.open_table(ENTRIES)?, transaction.open_table(COMMITS)?);
    for (key, value) in batch.iter() {
        let replaced = match value {
            Some(value) => table.insert(key, (checksum(key, value), value))?,
            None => table.remove(key)?,
        };
        let bytes = |value: &[u8]| (key.len() + value.len()) as i64;
        growth += value.map_or(0, bytes) - replaced.map_or(0, |old| bytes(old.value().1));
    }
    let commits = count.get(())?.map_or(0, |count| count.value()).saturating_add(1);
    count.insert((), commits)?;
    drop((table, count));
    transaction.commit()?;
    Ok(Written { commits, growth })
}

fn checksum(key: &str, value: &[u8]) -> u32 {
    let mut sum = crc32fast::Hasher::new();
    sum.update(key.as_bytes());
    sum.update(value);
    sum.finalize()
}

fn trouble(folder: &Path, cause: &dyn fmt::Display, remedy: &str) -> StoreError {
    StoreError::new(format!("the store in {}: {cause}; {remedy}", folder.display()))
}

fn private_folder() -> fs::DirBuilder {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true);
    builder
}

fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false);
    options
}

/// Makes the names of new files durable. Only Unix can open a folder for that.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

impl fmt::Debug for FileStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileStore").field("folder", &self.folder).finish_non_exhaustive()
    }
}
