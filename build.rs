fn main() {
    println!("cargo::rerun-if-changed=migrations");

    // The test harness decides at compile time which tests are ignored.
    println!("cargo::rustc-check-cfg=cfg(test_data)");
    println!("cargo::rerun-if-env-changed=GEMOT_TEST_DATA");
    if std::env::var_os("GEMOT_TEST_DATA").is_some_and(|folder| !folder.is_empty()) {
        println!("cargo::rustc-cfg=test_data");
    }
}
