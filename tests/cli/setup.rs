//! `daveloop skill` and `doctor`.

use crate::support::*;

#[test]
fn the_skill_is_installed_and_removed_without_losing_edits() {
    let lab = Lab::new(&[]);
    let path = "../home/.claude/skills/daveloop/SKILL.md";
    lab.run(&["skill", "install"]).exits(0);
    for text in ["daveloop this", "--detach", "wait ID"] {
        contains(lab.read(path), text);
    }
    lab.write(path, b"my version\xe9").run(&["skill", "uninstall"]).exits(0);
    assert!(!lab.has(path));
    assert_eq!(lab.read(format!("{path}.1.bak")), "my version\u{fffd}");
    lab.run(&["skill", "install", "--project"]).exits(0);
    assert!(lab.has(".claude/skills/daveloop/SKILL.md"));
}

#[test]
fn the_skills_own_command_starts_a_run_with_its_report_and_check() {
    let lab = Lab::new(&[solve()]);
    lab.run(&["skill", "install", "--project"]).exits(0);
    let skill = lab.read(".claude/skills/daveloop/SKILL.md").replace("\n   ", "\n");
    let start = skill.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    lab.sh(&start.replace("THE FAILING COMMAND", "sh check.sh").replace("THE REPORT", BUG)).exits(0);
    lab.run(&["wait", "--json"]).ends("resolved/verified", 1);
    contains(lab.prompt(1), BUG);
}

#[test]
fn doctor_names_a_problem_with_its_remedy_and_spends_nothing() {
    let mut lab = Lab::new(&[solve()]);
    lab.run(&["doctor"]).exits(0).says("2.1.358").says("skill install");
    lab.set("LOGGED_OUT", "1");
    lab.run(&["doctor"]).exits(1).says("/login");
    assert!(lab.turns().is_empty());
}
