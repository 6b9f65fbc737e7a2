//! A consistent copy of the file, made while others write.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::Snapshot;
use super::open::{file_error, folder_of, sync_folder};
use crate::error::{Error, Result};

impl Snapshot<'_> {
    /// The copy gets its name only when it is whole, and never replaces a file.
    pub fn back_up(&self, target: &Path) -> Result<()> {
        if target.exists() {
            return Err(Error::new(
                "file_exists",
                format!("{} already exists", target.display()),
                "Name a new file, or remove that one first.",
            ));
        }
        let unwritable = |error| file_error("write", target, &error);
        let draft = tempfile::NamedTempFile::new_in(folder_of(target)).map_err(unwritable)?;
        let mut copy = Connection::open(draft.path())?;
        let step = Backup::new(self, &mut copy)?.step(-1)?;
        if step != StepResult::Done {
            return Err(Error::internal(format_args!("the copy stopped early: {step:?}")));
        }
        // Without a WAL the copy is one file, which can be read from read-only media.
        copy.pragma_update(None, "journal_mode", "DELETE")?;
        drop(copy);
        draft.as_file().sync_all().map_err(unwritable)?;
        draft.persist_noclobber(target).map_err(|error| unwritable(error.error))?;
        sync_folder(target).map_err(unwritable)
    }
}
