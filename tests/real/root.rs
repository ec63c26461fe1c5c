//! A run as root, in a project that is somebody else's.

use crate::support::*;

/// Runs a line as root, with the lab's environment. A user other than root needs sudo without a password.
fn as_root(lab: &Lab, line: &str) -> Ran {
    let sudo = if lab.sh("id -u").stdout == "0\n" { "" } else { "sudo -n" };
    let variables: Vec<_> = lab.env.iter().map(|(name, value)| format!("{name}={}", value.display())).collect();
    let variables = shell_words::join(variables);
    lab.sh(&format!("{sudo} env -i {variables} DAVELOOP=\"$DAVELOOP\" sh -c {}", shell_words::quote(line)))
}

#[test]
#[ignore = "needs root, or sudo"]
fn the_owner_gets_all_that_a_run_as_root_has_made() {
    let lab = Lab::new(&[claims(&[("calc.sh", FIXED), ("docs/why", "Because.")], "mkdir -p build; sh check.sh")]);
    let own_id = lab.sh("id -u").stdout;
    let run = "git config --global safe.directory '*'; chown -R 4242 .; \"$DAVELOOP\" 'a bug' --commit --json";
    let ran = as_root(&lab, run);
    let left_to_root = as_root(&lab, &format!("find . -user 0; chown -R {} ..", own_id.trim())).stdout;
    ran.says("Committed").ends("resolved/reproduced", 1);
    assert_eq!(left_to_root, "");
}

#[test]
#[ignore = "needs root, or sudo"]
fn a_folder_that_cannot_be_read_is_named_and_what_is_in_it_is_never_the_runs() {
    let lab = Lab::new(&[vec![sh("chmod 755 data")], solve()]);
    lab.write("data/rows", "mine\n").sh("chmod 0 data").exits(0);
    let own_id = lab.sh("id -u").stdout;
    // Without these two capabilities, permissions hold for root as they do for anybody.
    let daveloop = "setpriv --bounding-set=-dac_override,-dac_read_search \"$DAVELOOP\"";
    let run = format!("chown -R 0 ..; {daveloop} 'a bug' && {daveloop} undo; chown -R {} ..", own_id.trim());
    as_root(&lab, &run).says("Not in snapshots").says("data/");
    assert_eq!([lab.read("calc.sh"), lab.read("data/rows")], [BROKEN, "mine\n"]);
}
