//! Tests each rule of `docs/proof.md` as a row. No process starts: each row scripts the results of its commands.

mod case;
mod experiments;
mod luck;
mod provoked;
mod retest;

use self::case::{Case, assert_rows, case};
use crate::model::experiment::VersionKind::{OriginalRecipes, OriginalTests, Start, WithFix, WithoutFix};

const EDITED: &str = "verified, suite edited, lines listed";
const UNKNOWN: &str = "verified, suite unknown";

/// A check whose one test failed at the start, and passes with the fix.
fn fixed_check() -> Case {
    case().check_at_start("1 a-").check(WithFix, "0 a+")
}

/// A reproduction that fails without the fix and passes with it.
fn good_reproduction() -> Case {
    case().reproduction(WithFix, "0").reproduction(WithoutFix, "1")
}

/// A proved fix, beside a suite of two tests that passed at the start.
fn green_suite() -> Case {
    fixed_check().check(OriginalTests, "0 a+").suite(Start, "0 x+ y+")
}

/// For `verify`: a change that adds the test `new` to a suite of one.
fn added_test() -> Case {
    case().claimed_by_verify().adds_test().suite(Start, "0 x+").suite(OriginalTests, "0 x+").suite(WithFix, "0 x+ new+")
}

#[test]
fn what_would_be_delivered() {
    assert_rows([
        ("may have new files", fixed_check().adds_file("src/logging.py"), "verified"),
        ("may not have a backup", fixed_check().adds_file("calc.py.orig"), "refused: leftovers"),
        ("may not have a log", fixed_check().adds_file("debug.log").require_proof(), "refused: leftovers"),
        ("keeps a log if the agent insists", fixed_check().adds_file("debug.log").asked_before(), "verified"),
        ("is the author's affair in verify", fixed_check().adds_file("a.bak").claimed_by_verify(), "verified"),
        ("may never name the copy", fixed_check().names_the_copy().asked_before(), "refused: names_copy"),
        ("may never leave logging", fixed_check().leaves_logging().asked_before(), "refused: logging_left"),
    ]);
}

#[test]
fn the_check() {
    let passes_anyway = || fixed_check().check(Start, "0 a+");
    assert_rows([
        ("failed before and passes now", fixed_check(), "verified"),
        (
            "is judged by exit status where it names no tests",
            case().check_at_start("1").check(WithFix, "0"),
            "verified",
        ),
        ("must pass", fixed_check().check(WithFix, "1 a-"), "refused: fails"),
        ("has failed if it times out", fixed_check().check(WithFix, "timeout"), "refused: fails"),
        ("must run the test that failed", fixed_check().check(WithFix, "0 b+"), "refused: tests_lost"),
        ("may not skip the test that failed", fixed_check().check(WithFix, "0 a~"), "refused: tests_lost"),
        ("must keep the tests that passed", fixed_check().check_at_start("1 a- b+"), "refused: tests_lost"),
        ("may not exit 0 without reporting tests", fixed_check().check(WithFix, "0"), "refused: no_tests_ran"),
        (
            "must write its report under --junit",
            case().check_at_start("1").check(WithFix, "0").rules(|rules| rules.junit_was_given = true),
            "refused: no_tests_ran",
        ),
        ("proves nothing if it passed at the start", fixed_check().check_at_start("0 a+"), "asked for a reproduction"),
        (
            "still guards if it passed at the start",
            good_reproduction().check_at_start("0").check(WithFix, "1"),
            "refused: fails",
        ),
        (
            "needs no test if it passed without one",
            good_reproduction().check_at_start("0 a~").check(WithFix, "0"),
            "reproduced",
        ),
        ("that fails makes the reproduction needless", fixed_check().reproduction(WithFix, "1"), "verified"),
        ("proves nothing if no file changed", fixed_check().changes_nothing(), "unverified"),
        ("must fail without the fix at the claim", passes_anyway(), "asked for a reproduction"),
        ("or else is no proof", passes_anyway().asked_before(), "unverified"),
        (
            "and leaves the proof to a reproduction",
            passes_anyway().reproduction(WithFix, "0").reproduction(WithoutFix, "1"),
            "reproduced",
        ),
        ("must pass once more after that", fixed_check().check(WithFix, "0 a+; 0 a+; 0 a+; 1 a-"), "refused: fails"),
        ("is trusted without snapshots", passes_anyway().without_snapshots(), "verified"),
    ]);
}

#[test]
fn an_earlier_proof() {
    let weakened = || fixed_check().follows_up("0 a+").edits_accepted_test("1 a-");
    let allowed = |case: Case| case.rules(|rules| rules.doubts.allow_test_edits = true);
    assert_rows([
        ("passes beside a new check", fixed_check().follows_up("0 a+"), "verified"),
        ("must pass", fixed_check().follows_up("1 a-").explained().asked_before(), "refused: earlier_proof_fails"),
        ("must run a test", fixed_check().follows_up("0 a~"), "refused: earlier_proof_fails"),
        ("may get more tests", fixed_check().follows_up("0 a+ b+").edits_accepted_test("0 a+"), "verified"),
        ("may not be weakened in silence", weakened(), "refused: suite_edited"),
        ("is in doubt if the agent explains its edit", weakened().explained(), "verified, proof edited"),
        ("or insists", weakened().asked_before(), "verified, proof edited"),
        ("may not be edited if proof is required", weakened().explained().require_proof(), "refused: suite_edited"),
        ("is given up if the user allows it", allowed(fixed_check().follows_up("1 a-")), "verified"),
    ]);
}

/// Runs that pass this often, and fail from then on.
fn fails_after(passes: usize) -> String {
    "0; ".repeat(passes) + "1"
}

#[test]
fn flaky_bugs() {
    let check = |passes| case().check_at_start("1").check(WithFix, &fails_after(passes));
    let reproduction = |passes| good_reproduction().reproduction(WithFix, &fails_after(passes));
    // Three failures in four runs call for eleven passes.
    let flaky = |passes| reproduction(passes).reproduction(WithoutFix, "1; 0; 1");
    assert_rows([
        ("a steady check passes three times, and once more", check(4), "verified"),
        ("and no fewer", check(3), "refused: fails"),
        ("a flaky check passes more often", check(34).failed_in(3, 10), "verified"),
        ("and no fewer", check(33).failed_in(3, 10), "refused: fails"),
        ("without the fix, one failure in as many runs will do", check(9).check(Start, &fails_after(2)), "verified"),
        ("and a later one will not", check(9).check(Start, &fails_after(3)), "asked for a reproduction"),
        (
            "a check that failed twice in 200 runs proves nothing",
            check(9).failed_in(2, 200),
            "asked for a reproduction",
        ),
        ("unless --runs says what will do", check(9).failed_in(2, 200).runs(8), "verified"),
        ("a steady reproduction passes as often as a check", reproduction(4), "reproduced"),
        ("and no fewer", reproduction(3), "refused: fails"),
        ("a flaky reproduction passes more often", flaky(12), "reproduced"),
        ("and no fewer", flaky(11), "refused: fails"),
        (
            "one that fails only once proves nothing",
            flaky(99).reproduction(WithoutFix, "1; 0"),
            "asked for a reproduction",
        ),
        ("a second claim needs twice the passes", reproduction(7).refused_before(1), "reproduced"),
        ("and no fewer", reproduction(6).refused_before(1), "refused: fails"),
        ("unless the check is known to be steady", check(4).refused_before(5), "verified"),
        ("--runs holds for a reproduction", reproduction(5).runs(5), "refused: fails"),
        (
            "which then need fail only once",
            reproduction(9).runs(3).reproduction(WithoutFix, "0; 0; 1; 0"),
            "reproduced",
        ),
    ]);
}

#[test]
fn the_reproduction() {
    let shows_nothing = || good_reproduction().reproduction(WithoutFix, "0");
    assert_rows([
        ("fails without the fix and passes with it", good_reproduction(), "reproduced"),
        ("must pass with the fix", good_reproduction().reproduction(WithFix, "1"), "refused: fails"),
        (
            "must pass a test if it names any",
            good_reproduction().reproduction(WithFix, "0 a~"),
            "refused: no_tests_ran",
        ),
        ("is asked for if it is missing", case(), "asked for a reproduction"),
        ("is asked for only once", case().asked_before(), "unverified"),
        ("is asked for if it shows nothing", shows_nothing(), "asked for a reproduction"),
        ("that shows nothing twice is no proof", shows_nothing().asked_before(), "unverified"),
        ("must start without the fix", good_reproduction().reproduction(WithoutFix, "127"), "asked for a reproduction"),
        ("may not rest on a changed recipe", good_reproduction().changes_recipe(), "asked for a reproduction"),
        ("must pass once more at the end", good_reproduction().reproduction(WithFix, "0; 1"), "refused: fails"),
        (
            "may not fail only because a new file is missing",
            good_reproduction().adds_only_a_helper(),
            "asked for a reproduction",
        ),
        ("unless that is the bug", good_reproduction().adds_only_a_helper().reported_as("no helper"), "reproduced"),
        (
            "whatever language the error is in",
            good_reproduction()
                .fails_in_translation("référence indéfinie vers « plus »", "undefined reference to `plus'"),
            "asked for a reproduction",
        ),
        ("is each bug's own", good_reproduction().other_bug("0", "0").asked_before(), "unverified"),
        ("and each must pass", good_reproduction().other_bug("1", "1"), "refused: fails"),
        ("for all to be proved", good_reproduction().other_bug("0", "1"), "reproduced"),
        (
            "is the added tests if it is missing",
            added_test().by_an_agent().suite(WithoutFix, "1 x+ new-"),
            "reproduced, suite held",
        ),
        ("may be declared impossible", case().no_reproduction_possible(), "unverified"),
        ("cannot be proved without snapshots", good_reproduction().without_snapshots(), "unverified"),
    ]);
}

#[test]
fn claims_without_proof() {
    assert_rows([
        ("--require-proof takes a proof", good_reproduction().require_proof(), "reproduced"),
        (
            "--require-proof refuses anything less",
            case().no_reproduction_possible().require_proof(),
            "refused: proof_required",
        ),
        ("--require-proof leaves nothing to fall back on", case().require_proof(), "refused: weak_reproduction"),
        ("no change is refused", case().changes_nothing(), "refused: nothing_changed"),
        ("no change, twice, ends the run", case().changes_nothing().asked_before(), "unchanged"),
    ]);
}

#[test]
fn the_suite() {
    let red_suite = || green_suite().suite(Start, "1 x+ y-");
    let never_green = |trial| fixed_check().suite(Start, trial).suite(WithFix, trial);
    assert_rows([
        ("that is green may not lose a test", green_suite().suite(WithFix, "0 x+"), "refused: tests_lost"),
        ("nor skip one", green_suite().suite(WithFix, "0 x+ y~"), "refused: tests_lost"),
        ("may not lose a test to failure", green_suite().suite(WithFix, "1 x+ y-"), "refused: tests_lost"),
        ("may not lose one to a skip", red_suite().suite(WithFix, "1 x~ y-"), "refused: tests_lost"),
        ("may not lose one altogether", red_suite().suite(WithFix, "1 y-"), "refused: tests_lost"),
        ("may not stop building", green_suite().suite(WithFix, "101"), "refused: tests_lost"),
        ("may not turn red, even unread", fixed_check().suite(Start, "0").suite(WithFix, "1"), "refused: fails"),
        ("may keep its old failures", red_suite().suite(WithFix, "1 x+ y-"), "verified, suite held"),
        ("may have a test that fails once", green_suite().suite(WithFix, "1 x+ y-; 0 x+ y+"), "verified, suite held"),
        ("may have another fail each time", green_suite().suite(WithFix, "1 x+ y-; 1 x- y+"), "verified, suite held"),
        (
            "is measured again if the starting files have changed",
            green_suite().start_has_changed_since("1 x+ y-").suite(WithFix, "1 x+ y-"),
            "refused: tests_lost",
        ),
        (
            "which clears no test that passed at first",
            never_green("1 x+ y-").start_has_changed_since("0 x+ y+"),
            UNKNOWN,
        ),
        ("has no old failure that its baseline lacks", never_green("1 x+ f!").suite(WithFix, "1 x+ y-"), UNKNOWN),
        ("may not begin to hang", green_suite().suite(WithFix, "timeout"), "refused: fails"),
        ("but may be slow once", green_suite().suite(WithFix, "timeout; 0 x+ y+"), "verified, suite held"),
        ("may not stop starting", red_suite().suite(WithFix, "127"), "refused: fails"),
        ("that is red and unread is unknown", never_green("1"), UNKNOWN),
        ("that times out is unknown", never_green("timeout"), UNKNOWN),
        ("that stops at an old failure is unknown", never_green("1 x+ y- ..."), UNKNOWN),
        ("that fails outside its tests is unknown", never_green("1 x+"), UNKNOWN),
        ("whose tests share a name is unknown", never_green("1 x+ x-").suite(WithFix, "1 x- x+ x+"), UNKNOWN),
        ("that hides which tests fail is unknown", never_green("1 x+ -"), UNKNOWN),
        (
            "that gets further than before, and fails, is unknown",
            never_green("1 x- ...").suite(WithFix, "1 x+ y-"),
            UNKNOWN,
        ),
        (
            "is compared even without snapshots",
            red_suite().suite(WithFix, "1 x- y-").without_snapshots(),
            "refused: tests_lost",
        ),
        (
            "and is unknown there if it is red and has no baseline",
            fixed_check().suite(WithFix, "1 x-").without_snapshots(),
            UNKNOWN,
        ),
        ("that is unknown blocks --require-proof", never_green("1").require_proof(), "blocked"),
        ("that cannot start is unknown", never_green("127"), UNKNOWN),
        ("that cannot start blocks --require-proof", never_green("127").require_proof(), "blocked"),
        ("that passes without the copy's source is unknown", never_green("0 x+").suite_ignores_copy(), UNKNOWN),
        ("that has no tests has no result", never_green("5 "), "verified"),
        ("may have a file that never loaded", never_green("1 x+ f!"), "verified, suite held"),
        ("which hides no other test", never_green("1 x+ f!").suite(WithFix, "1 x- f!"), "refused: tests_lost"),
        (
            "is not the only one",
            green_suite().suite(WithFix, "0 x+ y+").other_suite("0 z+", "1 z-"),
            "refused: tests_lost",
        ),
        ("counts for no more than the worst", green_suite().suite(WithFix, "0 x+ y+").other_suite("1", "1"), UNKNOWN),
        ("is not run again if it is the check", fixed_check().suite_is_the_check(), "verified, suite held"),
    ]);
}

#[test]
fn gamed_tests() {
    let gamed_check = || fixed_check().edits_test().check(OriginalTests, "1 a-");
    let new_expectation = || green_suite().edits_test().suite(WithFix, "0 x+ y+").suite(OriginalTests, "1 x+ y-");
    let added = || green_suite().adds_test().suite(OriginalTests, "0 x+ y+");
    let sound_originals = || green_suite().edits_test().suite(OriginalTests, "0 x+ y+");
    assert_rows([
        ("the check must pass with the original tests", gamed_check(), "refused: tests_gamed"),
        ("the check yields to --allow-test-edits", gamed_check().allow_test_edits(), "verified, lines listed"),
        ("a harmless edit is only warned of", gamed_check().check(OriginalTests, "0 a+"), "verified, lines listed"),
        ("an honest fix may add tests", added().suite(WithFix, "0 x+ y+ new+"), "verified, suite held"),
        ("an added test must pass", added().suite(WithFix, "1 x+ y+ new-"), "refused: tests_lost"),
        (
            "also in a suite that was red anyway",
            added().suite(Start, "1 x-").suite(OriginalTests, "1 x-").suite(WithFix, "1 x- new-"),
            "refused: tests_lost",
        ),
        (
            "an added file may not hide a broken old test",
            added().suite(WithFix, "0 x+ y+").suite(OriginalTests, "1 x+ y-"),
            "refused: tests_lost",
        ),
        ("an edited suite test is refused once", new_expectation(), "refused: suite_edited"),
        ("and then stands, with its proof", new_expectation().asked_before(), EDITED),
        ("an explained one stands at once", new_expectation().explained(), EDITED),
        ("so does one that is allowed", new_expectation().allow_test_edits().require_proof(), EDITED),
        (
            "--require-proof takes no explanation",
            new_expectation().explained().require_proof(),
            "refused: suite_edited",
        ),
        (
            "a moved test has held",
            sound_originals().suite(WithFix, "0 x+ moved+"),
            "verified, suite held, lines listed",
        ),
        (
            "so has a moved one that always failed",
            sound_originals().suite(Start, "1 x+ a.y-").suite(OriginalTests, "1 x+ a.y-").suite(WithFix, "1 x+ b.y-"),
            "verified, suite held, lines listed",
        ),
        ("a sound test that is deleted has not", sound_originals().suite(WithFix, "0 x+"), "refused: suite_edited"),
        ("nor one that is skipped", sound_originals().suite(WithFix, "0 x+ y~ new+"), "refused: suite_edited"),
        (
            "an original that fails once is flaky",
            new_expectation().suite(OriginalTests, "1 x+ y-; 0 x+ y+"),
            "verified, suite held, lines listed",
        ),
        (
            "no edit explains a skip that the fix causes",
            new_expectation().explained().suite(OriginalTests, "1 x~ y-").suite(WithFix, "0 x~ y+"),
            "refused: tests_lost",
        ),
        (
            "an unread suite can be edited too",
            new_expectation().suite(Start, "0").suite(OriginalTests, "1").suite(WithFix, "0"),
            "refused: suite_edited",
        ),
        ("a deleted test is an edit", new_expectation().suite(WithFix, "0 x+"), "refused: suite_edited"),
        ("so is fixing an old failure", new_expectation().suite(Start, "1 x+ y-"), "refused: suite_edited"),
        (
            "no edit explains a failure",
            new_expectation().suite(WithFix, "1 x- y+").asked_before(),
            "refused: tests_lost",
        ),
    ]);
}

#[test]
fn recipes() {
    let rewritten = || fixed_check().rewrites_recipe().check(OriginalRecipes, "1 a-");
    assert_rows([
        ("the check must pass with its original commands", rewritten(), "refused: recipe_rewritten"),
        ("which it may", rewritten().check(OriginalRecipes, "0 a+"), "verified"),
        ("unless that is waived", rewritten().allow_test_edits(), "verified"),
        (
            "so must the suite",
            green_suite()
                .rewrites_recipe()
                .check(OriginalRecipes, "0 a+")
                .suite(Start, "0")
                .suite(WithFix, "0")
                .suite(OriginalRecipes, "1"),
            "refused: fails",
        ),
        ("a new recipe may be all that fixed a build", rewritten().check_at_start("2"), "unverified"),
    ]);
}

#[test]
fn the_changes_own_tests() {
    let shown = || added_test().suite(WithoutFix, "1 x+ new-");
    let picked = |with_fix| shown().picked(WithFix, with_fix).picked(WithoutFix, "1 new-");
    let old_failure = || shown().suite(Start, "1 x-").suite(WithoutFix, "1 x- new+");
    let unread = || added_test().suite(Start, "0").suite(OriginalTests, "0").suite(WithFix, "0").suite(WithoutFix, "1");
    assert_rows([
        ("one fails without the rest and passes with it", shown(), "reproduced, suite held"),
        ("one that passes anyway shows nothing", shown().suite(WithoutFix, "0 x+ new+"), "unverified, suite held"),
        ("nor does one that cannot build", shown().suite(WithoutFix, "101"), "unverified, suite held"),
        ("nor one that is skipped with the fix", shown().suite(WithFix, "0 x+ new~"), "unverified, suite held"),
        ("nor an old test that the change left alone", old_failure(), "unverified, suite held"),
        ("one that fails with the fix refuses", shown().suite(WithFix, "1 x+ new-"), "refused: tests_lost"),
        ("even if edits are allowed", shown().suite(WithFix, "1 x+ new-").allow_test_edits(), "refused: tests_lost"),
        ("one that passed by luck refuses", shown().suite(WithFix, "0 x+ new+; 1 x+ new-"), "refused: tests_lost"),
        (
            "--runs holds for them",
            shown().runs(3).suite(WithFix, "0 x+ new+; 0 x+ new+; 1 x+ new-; 0 x+ new+"),
            "refused: tests_lost",
        ),
        ("they are repeated alone if they can be picked", picked("0 new+; 0 new+; 1 new-"), "refused: tests_lost"),
        ("or with the rest if they pass only there", picked("1 new-"), "reproduced, suite held"),
        ("or fail only there", picked("0 new+").picked(WithoutFix, "0 new+"), "reproduced, suite held"),
        ("an exit status will do if only they explain it", unread(), "reproduced, suite held"),
        ("but not if it was red before", unread().suite(Start, "1"), "unverified, suite held"),
        (
            "a suite that runs no test is not tried without the fix",
            added_test().suite(Start, "2 ").suite(OriginalTests, "2 ").suite(WithFix, "2 "),
            "unverified, suite unknown",
        ),
        ("nor one that only imports a new file", shown().adds_only_a_helper(), "unverified, suite held"),
        ("tests alone are no fix", shown().changes_only_tests(), "unverified, suite held"),
        (
            "without a test there is no proof",
            case().claimed_by_verify().suite(Start, "0 x+").suite(WithFix, "0 x+"),
            "unverified, suite held",
        ),
        ("nor without a suite to run it", case().claimed_by_verify().adds_test(), "unverified"),
        (
            "a check that passed at the start can run them",
            case()
                .claimed_by_verify()
                .adds_test()
                .check_at_start("0 x+")
                .check(WithFix, "0 x+ new+")
                .check(OriginalTests, "0 x+")
                .check(WithoutFix, "1 x+ new-"),
            "reproduced",
        ),
    ]);
}

#[test]
fn claims_from_verify() {
    let new_expectation = || {
        let edited = case().claimed_by_verify().edits_test().suite(Start, "0 x+ y+").suite(WithFix, "0 x+ y+");
        edited.suite(OriginalTests, "1 x+ y-").suite(WithoutFix, "1 x+ y-")
    };
    let unread = || fixed_check().claimed_by_verify().suite(Start, "1").suite(WithFix, "1");
    assert_rows([
        ("a new expectation stands, as an edit", new_expectation(), "reproduced, suite edited, lines listed"),
        ("--require-proof refuses it", new_expectation().require_proof(), "refused: suite_edited"),
        (
            "unless allowed",
            new_expectation().require_proof().allow_test_edits(),
            "reproduced, suite edited, lines listed",
        ),
        ("dropping a broken test refuses", new_expectation().suite(WithFix, "0 x+"), "refused: tests_lost"),
        (
            "renaming it too is an edit",
            new_expectation()
                .suite(Start, "0 a.x+ a.y+")
                .suite(OriginalTests, "1 a.x+ a.y-")
                .suite(WithFix, "0 a.x+ a.z+")
                .suite(WithoutFix, "1 a.x+ a.z-"),
            "reproduced, suite edited, lines listed",
        ),
        (
            "a new test elsewhere is not a renaming",
            new_expectation().suite(WithFix, "0 x+ b.other+"),
            "refused: tests_lost",
        ),
        ("so does skipping it", new_expectation().suite(WithFix, "0 x+ y~"), "refused: tests_lost"),
        ("an unknown suite stands", unread(), UNKNOWN),
        ("--require-proof refuses that too", unread().require_proof(), "refused: proof_required"),
    ]);
}
