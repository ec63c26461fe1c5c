//! Habits of macOS, Windows and build tools, imitated with scripts.

use crate::support::*;

#[test]
fn a_check_gets_the_dyld_variables_that_macos_removes_from_bash() {
    let mut lab = Lab::new(&[solve()]);
    lab.write_script("../bin/bash", "unset DYLD_LIBRARY_PATH; exec /bin/bash \"$@\"");
    lab.put_on_path(&lab.root.join("bin"));
    lab.set("DYLD_LIBRARY_PATH", "/opt/it's here");
    let check = "export -p | grep -q 'DYLD_LIBRARY_PATH=\"/opt/it.s here\"' && sh check.sh";
    lab.fix(&["--check", check]).ends("resolved/verified", 1);
}

/// A Python project on a machine whose only `python3` is in the folder of the Microsoft Store, and runs this script.
fn project_with_store_python(script: &str) -> Lab {
    let mut lab = Lab::new(&[solve()]);
    lab.write("test_a.py", "").write_script("../WindowsApps/python3", script).write_script("../bin/python", "");
    lab.sh("ln -s \"$(command -v git)\" \"$(command -v bash)\" ../bin").exits(0);
    lab.set("PATH", lab.root.join("bin"));
    lab.put_on_path(&lab.root.join("WindowsApps"));
    lab
}

#[test]
fn the_stores_stub_for_python_counts_as_not_installed() {
    let lab = project_with_store_python("exit 9009");
    lab.run(&["doctor"]).exits(0).says("python -m unittest");
    lab.write("daveloop.toml", "suite = \"python3 -m unittest\"\n");
    lab.run(&["doctor"]).exits(1).says("python3 is not installed");
}

#[test]
fn a_python_from_the_store_is_used() {
    project_with_store_python("exit 0").run(&["doctor"]).exits(0).says("python3 -m unittest");
}

/// Like Maven, it copies a module's resources and never removes a copy.
const COPY_RESOURCES: &str = "mkdir -p api/target/classes && cp -R api/src/main/resources/. api/target/classes";

fn maven_project(turn: Turn) -> Lab {
    let lab = Lab::new(&[turn]);
    lab.commit(&[(".gitignore", "target\n"), ("api/pom.xml", ""), ("api/src/main/resources/old.txt", "")]);
    lab
}

#[test]
fn a_resource_that_a_fix_adds_is_not_left_in_mavens_output_without_the_fix() {
    let repro = format!("{COPY_RESOURCES} && cat api/target/classes/*.txt | grep -q 20");
    let turn = vec![write("api/src/main/resources/rates.txt", "20"), claim(&repro)];
    maven_project(turn).fix(&["-m", "1"]).ends("resolved/reproduced", 1);
}

#[test]
fn a_resource_that_a_fix_removes_is_not_left_in_mavens_output_after_the_proof() {
    let repro = format!("{COPY_RESOURCES} && test ! -e api/target/classes/old.txt");
    let lab = maven_project(vec![sh("rm api/src/main/resources/old.txt"), claim(&repro)]);
    lab.commit(&[("api/src/main/resources/kept.txt", "")]);
    lab.fix(&["-m", "1"]).ends("resolved/reproduced", 1);
    assert!(!lab.has("api/target/classes/old.txt") && lab.has("api/target/classes/kept.txt"));
}
