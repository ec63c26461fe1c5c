//! What private copies cost, and what working side by side gains.

use crate::agent;
use crate::measuring::{compare, measure, print_median, rounds};
use crate::support::{BINARY, BUG, Lab};

#[derive(Clone, Copy)]
enum Copier {
    Daveloop {
        form: &'static str,
    },
    /// daveloop without a copy, which shows what any run takes to start.
    InPlace,
    Git,
    Cp,
}

pub fn copy() {
    let lab = agent::lab(0);
    lab.write(".gitignore", "node_modules/\n");
    for number in 0..10_000 {
        lab.write(&format!("src/{}/{number}.js", number % 400), format!("// {number}\n").repeat(200));
    }
    for number in 0..100_000 {
        lab.write(&format!("node_modules/{}/lib/{number}.js", number % 4000), format!("// {number}\n").repeat(200));
    }
    lab.git("add -A");
    lab.git("-c gc.auto=0 commit -qm files");
    lab.git("gc --quiet");

    let sides = [Copier::Daveloop { form: "mount" }, Copier::InPlace, Copier::Git];
    let [mounted, in_place, git] = rounds(9, sides, |side| seconds_until_ready(&lab, side));
    let added: Vec<_> = mounted.iter().zip(in_place).map(|(with_copy, without)| with_copy - without).collect();
    compare("what a mounted copy adds to the start, s", &added, "git worktree", &git);
    compare("mounted copy until the first prompt, s", &mounted, "git worktree", &git);
    let [plain, cp] =
        rounds(5, [Copier::Daveloop { form: "copy" }, Copier::Cp], |side| seconds_until_ready(&lab, side));
    compare("plain copy until the first prompt, s", &plain, "cp -a", &cp);
}

fn seconds_until_ready(lab: &Lab, copier: Copier) -> f64 {
    // Each sample is a project's first run, and does not wait for the disk to take the last one's files.
    lab.sh("rm -rf ../other ../home/first-prompt .git/daveloop .daveloop edited-*").exits(0);
    lab.sh("git checkout --quiet notes; git worktree prune; sync").exits(0);
    match copier {
        Copier::Git => measure(lab.program("git").args(["worktree", "add", "--detach", "../other"]), 0).seconds,
        Copier::Cp => measure(lab.program("cp").args(["-a", ".", "../other"]), 0).seconds,
        Copier::Daveloop { form } => seconds_until_first_prompt(lab, &["--isolation", form]),
        Copier::InPlace => seconds_until_first_prompt(lab, &[]),
    }
}

fn seconds_until_first_prompt(lab: &Lab, flags: &[&str]) -> f64 {
    let started = agent::now();
    measure(lab.program(BINARY).arg(BUG).args(flags), 0);
    let prompted: f64 = lab.read("../home/first-prompt").parse().unwrap();
    prompted - started
}

pub fn jobs() {
    let bugs: Vec<_> = (1..=16).map(|number| format!("bug {number}")).collect();
    let [alone, together] = ["1", "8"].map(|jobs| {
        let mut lab = agent::lab(0);
        lab.set(agent::WAIT, "3");
        measure(lab.program(BINARY).args(&bugs).args(["--isolate", "--jobs", jobs]), 0).seconds
    });
    print_median("16 bugs, times sooner at --jobs 8", &[alone / together]);
}
