//! `daveloop script`, which repairs a program that fails.

use crate::support::*;

const GOOD: &str = "set -u\nwidth=3\nheight=4\necho \"Area: $((width * height))\"\n";
const BAD: &str = "set -u\nwidth=3\nheight=4\necho \"Area: $(($widht * height))\"\n";

fn reply(code: &str) -> Turn {
    vec![say(&format!("Here it is.\n\n```sh\n{code}```\n"))]
}

fn with_bad_script(turns: &[Turn]) -> Lab {
    let lab = Lab::new(turns);
    lab.write("area.sh", BAD);
    lab
}

fn repair(lab: &Lab, args: &[&str]) -> Ran {
    let agent = format!("'{}' --plain", scripted_agent().display());
    lab.run(&[&["script", "--agent-command", &agent], args].concat())
}

#[test]
fn the_fifth_fix_is_run_and_goes_to_stdout_alone() {
    let near_miss = reply(&BAD.replace("widht", "w{n}"));
    let lab = with_bad_script(&[near_miss.clone(), near_miss.clone(), near_miss.clone(), near_miss, reply(GOOD)]);
    assert_eq!(repair(&lab, &["area.sh"]).exits(0).says("+echo \"Area: $((width").stdout, GOOD);
    contains(lab.prompt(2), "w1: ");
    assert_eq!(lab.read("area.sh"), BAD);
}

#[test]
fn it_gives_up_after_five_and_writes_nothing() {
    let lab = with_bad_script(&[reply(&BAD.replace("widht", "w{n}"))]);
    assert_eq!(repair(&lab, &["area.sh", "--write", "--json"]).ends("max_iterations", 5).get("code"), None);
    assert_eq!(lab.read("area.sh"), BAD);
}

#[test]
fn a_working_program_costs_no_call_and_sees_its_neighbours() {
    let lab = with_bad_script(&[]);
    lab.write("uses.sh", ". ./calc.sh; add 1 1 > litter\n");
    assert_eq!(repair(&lab, &["uses.sh", "--json"]).exits(0).lines()[0]["code"], ". ./calc.sh; add 1 1 > litter\n");
    assert!(lab.turns().is_empty() && !lab.has("litter"));
}

#[test]
fn silencing_and_wrong_output_are_refused() {
    let lab = with_bad_script(&[reply(&format!("exit 0\n{BAD}")), reply(&GOOD.replace('*', "+")), reply(GOOD)]);
    let result = repair(&lab, &["area.sh", "--expect", "Area: 12", "--json"]).ends("resolved/verified", 3);
    assert_eq!(result["code"], GOOD);
    contains(lab.prompt(2), "exits before doing its work");
    contains(lab.prompt(3), "lacks the expected text");
}

#[test]
fn a_handler_round_the_failing_line_gets_a_warning_and_a_true_fix_none() {
    for (fixed, is_warned_of) in
        [("set -e\ncat absent || echo none\necho done\n", true), ("set -e\ncat area.sh\necho done\n", false)]
    {
        let lab = with_bad_script(&[reply(fixed)]);
        lab.write("show.sh", "set -e\ncat absent\necho done\n");
        let result = repair(&lab, &["show.sh", "--json"]).ends("resolved/verified", 1);
        assert_eq!(result["warnings"].to_string().contains("adds an error handler"), is_warned_of, "{fixed}");
    }
}

#[test]
fn the_agent_gets_no_write_tools_and_cannot_reach_the_original() {
    let lab = with_bad_script(&[[vec![sh("echo broken > area.sh")], reply(GOOD)].concat()]);
    lab.sh("\"$DAVELOOP\" script area.sh").exits(0);
    contains(lab.args(1), "--tools Read,Glob,Grep ");
    assert_eq!(lab.read("area.sh"), BAD);
}

#[test]
fn write_keeps_the_files_form_and_undo_takes_it_back() {
    let lab = with_bad_script(&[reply("# café\nexit 0 # fine\n")]);
    lab.write("dos.sh", b"# caf\xe9\r\nexit 3 # wrong\r\n").sh("chmod 750 dos.sh; rm -rf .git");
    repair(&lab, &["dos.sh", "--write"]).exits(0);
    assert_eq!(std::fs::read(lab.project.join("dos.sh")).unwrap(), b"# caf\xe9\r\nexit 0 # fine\r\n");
    assert_eq!(lab.sh("find dos.sh -perm 750").stdout, "dos.sh\n");
    lab.run(&["undo"]).exits(0);
    contains(lab.read("dos.sh"), "exit 3");
}

#[test]
fn a_program_can_come_from_stdin() {
    let lab = with_bad_script(&[reply(GOOD)]);
    assert_eq!(lab.sh("\"$DAVELOOP\" script - --run sh < area.sh").exits(0).stdout, GOOD);
    lab.sh("\"$DAVELOOP\" script - < area.sh").exits(2).says("--run");
}

#[test]
fn a_folder_is_repaired_by_named_blocks_that_stay_inside_it() {
    let block = |above: &str, info: &str| vec![say(&format!("{above}\n```sh {info}\n{GOOD}```"))];
    let lab =
        with_bad_script(&[block("", "../area.sh"), block("", "out/area.sh"), block("Here is **lib/area.sh**:", "")]);
    lab.write("app/main.sh", ". lib/area.sh\n").write("app/lib/area.sh", BAD).sh("ln -s .. app/out");
    repair(&lab, &["app", "--run", "sh main.sh", "--write", "--json"]).ends("resolved/verified", 3);
    assert_eq!(lab.read("app/lib/area.sh"), GOOD);
    assert_eq!(lab.read("area.sh"), BAD);
}

#[test]
fn generated_code_gets_only_so_much_time() {
    let lab = with_bad_script(&[reply(&format!("sleep 120 # {{n}}\n{GOOD}"))]);
    repair(&lab, &["area.sh", "--run-timeout", "1", "-m", "2", "--json"]).says("timed out").ends("max_iterations", 2);
    contains(lab.prompt(2), "sleep 120");
    contains(lab.prompt(2), "timed out");
}

#[test]
fn generated_code_gets_no_keys_and_may_print_only_so_much() {
    let floods = reply(&format!("yes\n{GOOD}"));
    let fails_if_it_sees_the_key = reply(&format!("[ -z \"$MY_API_KEY\" ] || exit 1\n{GOOD}"));
    let mut lab = with_bad_script(&[floods, fails_if_it_sees_the_key]);
    lab.set("MY_API_KEY", "made-up");
    repair(&lab, &["area.sh", "--run-timeout", "10m", "--json"]).says("printed too much").ends("resolved/verified", 2);
}

#[test]
fn paths_are_right_for_a_program_in_a_subfolder() {
    let lab = Lab::new(&[vec![say("```sh\necho hello; true\n```")]]);
    lab.commit(&[("app/my tool.sh", "echo hello; ture\n"), ("app/b.sh", "false\n")]);
    lab.run(&["script", "app/b.sh", "--run", "sh app/b.sh"]).exits(2).says("write {} for the file");
    lab.run(&["script", "app/my tool.sh", "--run", "sh \"{}\""]).exits(0);
    lab.sh("\"$DAVELOOP\" diff | git apply").exits(0);
    assert_eq!(lab.read("app/my tool.sh"), "echo hello; true\n");
}

#[test]
fn line_ends_can_be_the_bug() {
    let lab = with_bad_script(&[reply(GOOD)]);
    lab.write("area.sh", GOOD.replace('\n', "\r\n"));
    repair(&lab, &["area.sh", "--write"]).exits(0).says("with LF");
    assert_eq!(lab.read("area.sh"), GOOD);
}

#[test]
fn run_always_reaches_the_copy_of_the_program() {
    let lab = with_bad_script(&[reply(GOOD)]);
    for run in ["A=1 sh", "sh -o nounset", "sh -", &format!("sh {}/area.sh", lab.project.display())] {
        assert_eq!(repair(&lab, &["area.sh", "--run", run]).exits(0).stdout, GOOD, "{run}");
    }
}
