//! What `--commit` needs, and the repositories that it has to work in.

use crate::support::*;

#[test]
fn what_would_stop_a_commit_is_found_before_any_turn() {
    let conflict = "echo 1 > f; git add f; git commit -qm f; git checkout -qb o; echo 2 > f; git commit -qam o; \
                    git checkout -q -; echo 3 > f; git commit -qam m";
    for (setup, complaint) in [
        (format!("{conflict}; git rebase o"), "git rebase --abort"),
        (format!("{conflict}; git merge o"), "git merge --abort"),
        (format!("{conflict}; echo 4 > f; git stash; git checkout -q o; git stash pop"), "conflicts"),
        ("printf '[user]\\nuseConfigOnly = true\\n' > ../home/.gitconfig".into(), "user.email"),
    ] {
        let lab = Lab::new(&[solve()]);
        lab.sh(&setup);
        lab.fix(&["--commit"]).exits(2).says(complaint);
        lab.run(&["sweep"]).exits(2).says(complaint).says("--no-commit");
        assert!(lab.turns().is_empty());
    }
}

#[test]
fn a_hook_that_refuses_leaves_the_index_as_it_was() {
    let lab = Lab::new(&[[vec![write("new", "x")], solve()].concat()]);
    let before = lab.write_script(".git/hooks/pre-commit", "echo not today; false").repository();
    lab.fix(&["--commit"]).says("not today").says("NOT DELIVERED").exits(1);
    assert_eq!(lab.repository(), before);
}

#[test]
fn a_kill_just_after_the_commit_leaves_nothing_staged_and_the_next_command_records_it() {
    let lab = Lab::new(&[solve()]);
    lab.write_script(
        ".git/hooks/reference-transaction",
        "[ $1 != committed ] || { touch ../busy; until [ -e ../go ]; do sleep 0.05; done; }",
    );
    let run = lab.start(&[BUG, "--commit"]);
    lab.await_file("../busy");
    drop(run);
    lab.write("../go", "");
    assert_eq!(lab.git("status --porcelain"), "");
    lab.run(&["show"]).says("had made the commit").says("Committed");
}

#[test]
fn a_filter_of_the_projects_own_applies_to_the_commit() {
    let lab = Lab::new(&[[vec![write("loud.txt", "quiet words\n")], solve()].concat()]);
    lab.write_script("shout", "tr a-z A-Z").git("config filter.shout.clean ./shout");
    lab.commit(&[(".gitattributes", "*.txt filter=shout\n")]).fix(&["--commit"]).says("Committed").exits(0);
    assert_eq!(lab.git("show HEAD:loud.txt"), "QUIET WORDS\n");
}

#[test]
fn a_sparse_partial_clone_commits_without_its_remote() {
    let lab = Lab::new(&[solve()]);
    lab.commit(&[("far/away", "never fetched\n")]).git("config uploadpack.allowFilter true");
    lab.sh("git clone -q --filter=blob:none --sparse \"file://$PWD\" ../clone; mv .git ../gone").exits(0);
    lab.fix(&["--commit", "-d", "../clone"]).says("Committed").exits(0);
    assert_eq!(lab.git("-C ../clone ls-tree -r --name-only HEAD"), "calc.sh\ncheck.sh\nfar/away\n");
    assert_eq!(lab.git("-C ../clone status --porcelain"), "");
}
