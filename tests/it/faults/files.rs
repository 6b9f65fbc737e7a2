//! A file that is new, read-only or damaged, or that was written under a later clock.

use std::process::Stdio;

use serde_json::json;

use crate::harness::{Home, Room, eventually, key_id, text};

const CREATE: [&str; 4] = ["call", "--json", "deliberation", r#"{"action":"create","topic":"T"}"#];

#[test]
fn two_hundred_racing_first_starts_all_succeed() {
    for _ in 0..10 {
        let home = Home::new();
        let start = |_| home.command(&CREATE).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        for racer in (0..20).map(start).collect::<Vec<_>>() {
            let output = racer.wait_with_output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        assert_eq!(home.audit()["entries"], 20);
    }
}

#[test]
#[cfg(unix)]
fn a_read_only_file_can_be_read_and_takes_writes_once_the_remedy_is_followed() {
    use std::os::unix::fs::{PermissionsExt, chown};
    use std::os::unix::process::CommandExt;
    use std::process::Command;
    const NOBODY: u32 = 65534;

    let home = Home::new();
    // Root may write to any file, and another user may not reach the build folder.
    let is_root = rustix::process::geteuid().is_root();
    assert!(Command::new("cp").args([env!("CARGO_BIN_EXE_gemotd"), &home.file("gemotd")]).status().unwrap().success());
    if is_root {
        chown(home.path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let run = |arguments: &[&str]| -> serde_json::Value {
        let (usual, mut command) = (home.command(&[]), Command::new(home.file("gemotd")));
        command.args(arguments).env_clear().envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        serde_json::from_slice(&command.current_dir(home.path()).output().unwrap().stdout).unwrap()
    };
    let chmod = |name: &str, mode| std::fs::set_permissions(home.file(name), PermissionsExt::from_mode(mode)).unwrap();

    run(&CREATE);
    chmod("gemotd.db", 0o400);
    let error = run(&CREATE)["error"].take();
    assert_eq!(error["code"], "storage_denied");
    assert_eq!(run(&["audit", "--json"])["entries"], 1);

    // SQLite has made its two side files as read-only as the file was.
    chmod("gemotd.db", 0o600);
    for side in ["-wal", "-shm"] {
        assert!(text(&error["remediation"]).contains(side), "{error}");
        chmod(&format!("gemotd.db{side}"), 0o600);
    }
    assert_eq!(run(&CREATE)["status"], "open");
    assert_eq!(run(&["audit", "--json"])["entries"], 2);
}

#[test]
fn a_corrupt_page_is_named_and_a_backup_brings_service_back() {
    let home = Home::new();
    home.run(&CREATE).succeeds();
    home.run(&["backup", "copy.db"]).succeeds();
    let sql = "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'entries'";
    let (page, size): (usize, usize) = home.database().query_row(sql, [], |row| row.try_into()).unwrap();

    for page in [1, page] {
        let mut bytes = std::fs::read(home.file("copy.db")).unwrap();
        bytes[(page - 1) * size..page * size].fill(0xff);
        home.write("gemotd.db", &bytes);
        for command in [&CREATE[..], &["audit", "--json"]] {
            let error = home.run(command).error();
            assert!(error["code"] == "storage_corrupt" && text(&error["remediation"]).contains("backup"), "{error}");
        }
    }
    std::fs::copy(home.file("copy.db"), home.file("gemotd.db")).unwrap();
    home.run(&CREATE).succeeds();
    assert_eq!(home.audit()["entries"], 2);
}

#[test]
fn credits_held_before_the_clock_jumped_back_are_returned() {
    let home = Home::new().with("GEMOT_METERING", "1");
    let key = key_id(&home.api_key("ada"));
    let server = home.stdio();
    Room::create(&server, json!({}));
    let db = home.database();
    db.execute("INSERT INTO holds VALUES ('h', 7, ?, NULL, NULL, (unixepoch() + 3600) * 1000)", [&key]).unwrap();

    let count = |sql: &str| db.query_row(sql, [], |row| row.get::<_, u64>(0)).unwrap();
    eventually("the hold has ended", || count("SELECT count(*) FROM holds") == 0);
    assert_eq!(count("SELECT count(*) FROM credit_entries WHERE reason = 'refund' AND amount = 7"), 1);
}
