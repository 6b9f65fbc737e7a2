//! Reads what `files` names, within one folder and within limits.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::names::{self, Patterns};
use super::{Attachment, FileRef, Material, Omission};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::text::{decode, quoted};

const ORIENTATION: [&str; 9] = [
    "CLAUDE.md",
    "AGENTS.md",
    "README.md",
    "package.json",
    "pyproject.toml",
    "Cargo.toml",
    "go.mod",
    "tsconfig.json",
    "main.tf",
];
/// For all the walks of one call.
const MAX_ENTRIES: usize = 100_000;
const MAX_ATTACHMENTS: usize = 1000;
/// Beyond these, a folder is named once for all that it lacks.
const MAX_OMISSIONS_OF_A_FOLDER: usize = 50;

/// An omission's `reason`.
type Reason = &'static str;

pub struct Reader {
    root: PathBuf,
    max_file: usize,
    bytes_left: usize,
    entries_left: usize,
    read: HashSet<PathBuf>,
    material: Material,
}

/// One `dir` item, and what is left of its limits.
struct Walk {
    include: Patterns,
    exclude: Patterns,
    skips_generated: bool,
    files_left: usize,
    bytes_left: usize,
}

impl Walk {
    fn of(item: &FileRef) -> Result<Self> {
        let patterns = |globs: &Option<Vec<String>>| {
            Patterns::parse(globs.as_deref().unwrap_or_default()).map_err(|glob| {
                Error::invalid("files", format!("{} is not a pattern", quoted(glob)), "Use *, **, ? and {a,b}.")
            })
        };
        Ok(Self {
            include: patterns(&item.include)?,
            exclude: patterns(&item.exclude)?,
            skips_generated: item.exclude_reset != Some(true),
            files_left: item.max_files.unwrap_or(50),
            bytes_left: item.max_bytes.unwrap_or(usize::MAX),
        })
    }

    /// `name` is relative to the folder that is walked.
    fn wants(&self, name: &str, is_folder: bool) -> bool {
        let generated = if is_folder { names::is_generated(name.as_ref()) } else { names::is_lock_file(name) };
        let excluded = self.exclude.matches(name) || self.skips_generated && generated;
        !excluded && (is_folder || self.include.is_empty() || self.include.matches(name))
    }
}

impl Reader {
    pub fn new(config: &Config, root: PathBuf) -> Result<Self> {
        Ok(Self {
            root,
            max_file: config.number("OPENROUTER_INLINE_MAX_BYTES")?.unwrap_or(256 << 10),
            bytes_left: config.number("OPENROUTER_INLINE_MAX_TOTAL_BYTES")?.unwrap_or(1 << 20),
            entries_left: MAX_ENTRIES,
            read: HashSet::new(),
            material: Material::default(),
        })
    }

    pub fn finish(self) -> Material {
        Material { folder: Some(self.root), ..self.material }
    }

    pub fn take(&mut self, item: &FileRef) -> Result<()> {
        let (name, outcome) = match [&item.path, &item.dir, &item.file_id, &item.file_url] {
            [Some(path), None, None, None] => {
                (path, self.resolve(path).and_then(|real| self.add(path, real, usize::MAX)).map(drop))
            }
            [None, Some(dir), None, None] => (dir, self.walk(dir, Walk::of(item)?)),
            [None, None, Some(upload), None] | [None, None, None, Some(upload)] => (upload, Err("unsupported")),
            _ => {
                let message = "each item of files needs exactly one of path, dir, file_id and file_url";
                return Err(Error::invalid("files", message, r#"Send items such as {"path": "src/main.rs"}."#));
            }
        };
        self.omit_if_failed(name, outcome);
        Ok(())
    }

    /// Attaches the first `most` of the files that say what a project is.
    pub fn orient(&mut self, most: usize) {
        let present = ORIENTATION.into_iter().filter(|name| self.root.join(name).exists());
        for name in present.take(most).collect::<Vec<_>>() {
            let outcome = self.add_unnamed(name, usize::MAX);
            self.omit_if_failed(name, outcome);
        }
    }

    fn omit_if_failed<T>(&mut self, name: &str, outcome: Result<T, Reason>) {
        self.material.omitted.extend(outcome.err().map(|reason| Omission::new(name, reason)));
    }

    /// Whatever lies outside gets one reason, whether it exists or not.
    fn resolve(&self, name: &str) -> Result<PathBuf, Reason> {
        let path = self.root.join(name);
        let nearest = path.ancestors().find_map(|part| Some((part, part.canonicalize().ok()?)));
        match nearest.filter(|(_, real)| real.starts_with(&self.root)) {
            Some((part, real)) if part == path => Ok(real),
            Some(_) => Err("not-found"),
            None => Err("outside-cwd"),
        }
    }

    /// Gives the bytes that it added.
    fn add(&mut self, name: &str, real: PathBuf, allowance: usize) -> Result<usize, Reason> {
        if self.read.contains(&real) {
            return Ok(0);
        }
        let text = read_file(&real, self.max_file)?;
        let size = text.len();
        if size > allowance.min(self.bytes_left) || self.read.len() == MAX_ATTACHMENTS {
            return Err("over-limit");
        }
        self.bytes_left -= size;
        self.read.insert(real);
        self.material.attachments.push(Attachment { name: name.into(), text });
        Ok(size)
    }

    /// For a file that the caller did not name itself, and so may not know to be a secret.
    fn add_unnamed(&mut self, name: &str, allowance: usize) -> Result<usize, Reason> {
        let real = self.resolve(name)?;
        if names::is_secret(name) || names::is_secret(&relative(&real, &self.root)) {
            return Err("secret");
        }
        self.add(name, real, allowance)
    }

    /// The error is of the folder as a whole; some of its files may be attached all the same.
    fn walk(&mut self, dir: &str, mut walk: Walk) -> Result<(), Reason> {
        let top = self.resolve(dir)?;
        let (mut waiting, mut matched) = (self.entries(&top)?, false);
        let most_omissions = self.material.omitted.len() + MAX_OMISSIONS_OF_A_FOLDER;
        while let Some(path) = waiting.pop() {
            // A link to a folder is not entered, so there are no cycles.
            let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
            if !walk.wants(&relative(&path, &top), is_folder) {
                continue;
            }
            let name = relative(&path, &self.root);
            if is_folder {
                let entries = self.entries(&path).map(|entries| waiting.extend(entries));
                self.omit_if_failed(&name, entries);
                continue;
            }
            if walk.files_left == 0 || self.material.omitted.len() >= most_omissions {
                return Err("over-limit");
            }
            matched = true;
            let added = self.add_unnamed(&name, walk.bytes_left);
            if let Ok(size) = added {
                (walk.files_left, walk.bytes_left) = (walk.files_left - 1, walk.bytes_left - size);
            }
            self.omit_if_failed(&name, added);
        }
        if matched { Ok(()) } else { Err("no-match") }
    }

    /// Last name first.
    fn entries(&mut self, folder: &Path) -> Result<Vec<PathBuf>, Reason> {
        let entries = fs::read_dir(folder).map_err(reason)?.take(self.entries_left + 1);
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>().map_err(reason)?;
        self.entries_left = self.entries_left.checked_sub(paths.len()).ok_or("over-limit")?;
        paths.sort_by(|a, b| b.cmp(a));
        Ok(paths)
    }
}

/// With `/` between its parts on every system.
fn relative(path: &Path, base: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(base).unwrap_or(path).iter().map(|part| part.to_string_lossy()).collect();
    parts.join("/")
}

fn reason(error: io::Error) -> Reason {
    match error.kind() {
        io::ErrorKind::NotFound => "not-found",
        io::ErrorKind::NotADirectory => "not-a-folder",
        _ => "unreadable",
    }
}

/// The text of a regular file. It never waits for a pipe or a device.
pub fn read_file(path: &Path, max_bytes: usize) -> Result<String, Reason> {
    if !path.symlink_metadata().map_err(reason)?.is_file() {
        return Err("not-a-file");
    }
    let mut options = File::options();
    // In case it has been replaced since that check.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        (rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::NOFOLLOW).bits().cast_signed(),
    );
    let mut bytes = Vec::new();
    let file = options.read(true).open(path).map_err(reason)?;
    file.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes).map_err(reason)?;
    if bytes.len() > max_bytes {
        return Err("too-large");
    }
    decode(bytes).filter(|text| !is_binary(text)).ok_or("binary")
}

fn is_binary(text: &str) -> bool {
    let start = &text.as_bytes()[..text.len().min(4096)];
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    text.contains('\0') || controls * 20 > start.len()
}
