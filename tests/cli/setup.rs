//! `daveloop skill` and `doctor`.

use crate::support::*;

#[test]
fn the_skill_is_installed_and_removed_without_losing_edits() {
    let lab = Lab::new(&[]);
    let path = "../home/.claude/skills/daveloop/SKILL.md";
    lab.run(&["skill", "install"]).exits(0);
    for text in ["daveloop this", "--detach", "wait ID", "add `--provoke`"] {
        contains(lab.read(path), text);
    }
    lab.write(path, b"my version\xe9").run(&["skill", "uninstall"]).exits(0);
    assert!(!lab.has(path));
    assert_eq!(lab.read(format!("{path}.1.bak")), "my version\u{fffd}");
    lab.run(&["skill", "install", "--project"]).exits(0);
    assert!(lab.has(".claude/skills/daveloop/SKILL.md"));
}

#[test]
fn the_skills_own_commands_prove_a_fix_in_a_copy_apply_it_and_follow_up() {
    let lab = Lab::new(&[solve(), solve_after("echo Fixed > NEWS")]);
    lab.run(&["skill", "install", "--project"]).exits(0);
    let skill = lab.read(".claude/skills/daveloop/SKILL.md").replace("\n   ", "\n");
    let commands: Vec<_> = skill.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let [start, wait, apply, follow_up, verify] = commands[..] else { panic!("{commands:?}") };
    lab.sh(&start.replace("THE FAILING COMMAND", "sh check.sh").replace("THE REPORT", BUG)).exits(0);
    let id = lab.listed(BUG)["id"].as_str().unwrap().to_owned();
    lab.sh(&wait.replace("ID", &id)).ends("resolved/verified", 1);
    contains(lab.prompt(1), BUG);
    assert_eq!(lab.read("calc.sh"), BROKEN);
    lab.sh(&apply.replace("ID", &id)).exits(0);
    assert_eq!(lab.read("calc.sh"), FIXED);
    lab.sh(&follow_up.replace("ID", &id)).exits(0);
    lab.sh(&wait.replace("ID", &id)).ends("resolved/verified", 2);
    lab.sh(&apply.replace("ID", &id)).exits(0);
    assert_eq!(lab.read("NEWS"), "Fixed\n");
    lab.sh(&format!("{} --check 'sh check.sh'", verify.trim())).says("Isolation").ends("resolved/verified", 0);
}

#[test]
fn doctor_names_a_problem_with_its_remedy_and_spends_nothing() {
    let mut lab = Lab::new(&[solve()]);
    lab.run(&["doctor"]).exits(0).says("2.1.358").says("skill install");
    lab.set("LOGGED_OUT", "1");
    lab.run(&["doctor"]).exits(1).says("/login");
    assert!(lab.turns().is_empty());
}
