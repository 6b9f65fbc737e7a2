//! What a file's name tells: a secret, a tool's output, or a match for a caller's pattern.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

const GENERATED: [&str; 16] = [
    ".git",
    ".hg",
    "node_modules",
    "target",
    "build",
    "dist",
    "out",
    "vendor",
    "venv",
    ".venv",
    "__pycache__",
    ".tox",
    ".next",
    ".terraform",
    ".cache",
    "coverage",
];
static LOCK_FILES: LazyLock<Patterns> = LazyLock::new(|| Patterns::of(&["*.lock", "*-lock.{json,yaml}", "go.sum"]));
static SECRETS: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::of(&[
        ".env",
        ".env.*",
        "*.env",
        ".envrc",
        ".ssh",
        ".aws",
        ".gnupg",
        ".kube",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".pgpass",
        ".git-credentials",
        "**/.git/config",
        "credentials.json",
        "id_{rsa,dsa,ecdsa,ed25519}",
        "*.{pem,key,p12,pfx,jks,tfvars,tfstate}",
        "*.tfstate.*",
    ])
});

/// Whether the last part of `path` names a folder that tools fill.
pub fn is_generated(path: &Path) -> bool {
    path.file_name().is_some_and(|name| GENERATED.iter().any(|generated| name == *generated))
}

pub fn is_lock_file(name: &str) -> bool {
    LOCK_FILES.matches(name)
}

pub fn is_secret(name: &str) -> bool {
    SECRETS.matches(&name.to_lowercase())
}

/// Globs with `*`, `**`, `?` and `{a,b}`. One without a `/` matches at any depth, and one that
/// matches a folder matches all in it.
pub struct Patterns(Vec<Regex>);

impl Patterns {
    /// The error is the glob that cannot be read.
    pub fn parse(globs: &[impl AsRef<str>]) -> Result<Self, &str> {
        let globs = globs.iter().map(AsRef::as_ref);
        globs.map(|glob| Regex::new(&expression(glob)).map_err(|_| glob)).collect::<Result<_, _>>().map(Self)
    }

    fn of(globs: &[&str]) -> Self {
        Self::parse(globs).expect("they are valid")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.is_match(name))
    }
}

fn expression(glob: &str) -> String {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\*\*/?|.").expect("it is valid"));
    let glob = glob.trim_end_matches('/');
    let start = if glob.contains('/') { "^" } else { "(^|/)" };
    let parts = PARTS.find_iter(glob.trim_start_matches("./")).map(|part| match part.as_str() {
        "**/" => "(.*/)?".into(),
        "**" => ".*".into(),
        "*" => "[^/]*".into(),
        "?" => "[^/]".into(),
        "{" => "(".into(),
        "}" => ")".into(),
        "," if glob.contains('{') => "|".into(),
        other => regex::escape(other),
    });
    format!("(?s){start}({})(/|$)", parts.collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn globs_match_as_in_an_ignore_file() {
        for (glob, yes, no) in [
            ("*.rs", "src/a.rs", "a.rsx"),
            ("src/*.rs", "src/a.rs", "src/b/a.rs"),
            ("**/*.{js,ts}", "a.ts", "a.tsx"),
            ("./docs/**", "docs/a/b", "x/docs/a"),
            ("tmp/", "a/tmp/b", "a/tmpl"),
            ("a?c", "abc", "a/c"),
        ] {
            let patterns = Patterns::of(&[glob]);
            assert!(patterns.matches(yes) && !patterns.matches(no), "{glob}");
        }
        assert!(Patterns::parse(&["{a"]).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_secret_is_known_at_any_depth(folders in "([^/]{1,8}/){0,3}", name in r"\.env|\.ENV\.local|[^/]{0,8}\.pem|\.ssh/[^/]{1,8}") {
            let path = folders + &name;
            prop_assert!(is_secret(&path));
        }
    }
}
