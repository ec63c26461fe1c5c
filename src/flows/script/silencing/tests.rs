use super::*;

const BUGGY: &str =
    "import sys\ndef main():\n    total = sum([1, 2])\n    assert total == 3\n    print(totl)\nmain()\n";

#[test]
fn edits_that_only_hide_the_failure_are_detected() {
    let wrap = |handler: &str| format!("try:\n    {}\n{handler}\n", BUGGY.trim().replace('\n', "\n    "));
    for new in [
        String::new(),
        "pass\n".into(),
        BUGGY.replace('\n', "\n# ").replace("import", "# import"),
        format!("import sys; sys.exit(0)\n{BUGGY}"),
        format!("if True:\n    raise SystemExit\n{BUGGY}"),
        BUGGY.replace("    total =", "    return\n    total ="),
        BUGGY.replace("\nmain()\n", "\n"),
        BUGGY.replace("    print(totl)\n", ""),
        BUGGY.replace("    assert total == 3\n", "").replace("totl", "total"),
        wrap("except Exception as error:\n    print(error)"),
        wrap("except NameError:\n    pass"),
    ] {
        assert!(silences(BUGGY, &new, "").is_some(), "{new}");
    }
    assert!(silences(BUGGY, &BUGGY.replace("total = sum([1, 2])", "pass"), "3").is_some());
    assert!(silences("a = 1\nprint(a)\nprint('n' + 1)\n", "print('n' + '1')\n", "n1").is_some());
    assert!(silences("a();\nb();\n", "try {\n  a();\n  b();\n} catch (e) {}\n", "").is_some());
    assert!(silences("set -e\ncp a b\n", "set -e\ncp a b || true\n", "").is_some());
}

#[test]
fn silencing_is_detected_when_the_program_still_prints() {
    let old = "def main():\n    print('start')\n    print(totl)\n    if bad:\n        exit(1)\nmain()\n";
    for (from, to) in [
        ("    print(totl)", "    # print(totl)"),
        ("    print(totl)", "    return  # done\n    print(totl)"),
        ("    print(totl)", "    if True:\n        exit(None)\n    print(totl)"),
        ("exit(1)", "exit(0)"),
        ("\nmain()", "\ntry:\n    main()\nfinally:\n    exit(0)"),
        ("\nmain()", "\ntry:\n    main()\nexcept KeyError:\n    pass  # do not raise"),
        ("\nmain()", "\ntry:\n    main()\nexcept (KeyError, Exception) as e:\n    print(e)"),
        ("totl)\n", "total)\n# ... the rest is unchanged\n"),
    ] {
        assert!(silences(old, &old.replace(from, to), "start").is_some(), "{to}");
    }
}

#[test]
fn fixing_a_typo_in_a_handler_is_not_silencing() {
    let fixed = "try:\n    x = int('a')\nexcept Exception:\n    x = 0\nprint(x)\n";
    for typo in ["except Exception", "except Exeption:"] {
        assert_eq!(silences(&fixed.replace("except Exception:", typo), fixed, "0"), None);
    }
}

#[test]
fn real_repairs_are_accepted() {
    let fixed = BUGGY.replace("totl", "total");
    for new in [
        fixed.clone(),
        format!("{fixed}sys.exit(0)\n"),
        fixed.replace("    assert", "    if not total:\n        sys.exit(0)\n    assert"),
        fixed.replace("\nmain()", "\ntry:\n    main()\nexcept Exception:\n    raise"),
        fixed.replace(
            "    print(total)",
            "    try:\n        print(total)\n    except OSError:\n        print('closed')",
        ),
    ] {
        assert_eq!(silences(BUGGY, &new, "3"), None, "{new}");
    }
}

#[test]
fn disguised_silencing_is_detected() {
    let js = "function main() {\n  a();\n  b();\n  c();\n  d();\n}\nmain();\n";
    let py = "def save():\n    open(name)\nsave()\nprint('saved')\n";
    let handled = "try:\n    a()\nexcept Exception as e:\n    print(e)\n    exit(1)\n";
    for (old, from, to) in [
        (js, "\nmain();", "\ntry {\n  main();\n} catch (e) {\n  console.error(e);\n}"),
        (js, "\nmain();", "\nmain().catch(() => {});"),
        (py, "open(name)", "..."),
        (py, "open(name)", "return"),
        (py, "\nsave()", "\n#save()"),
        (py, "\nsave()", "\nprint('Done')"),
        (handled, "    exit(1)\n", ""),
        (handled, "exit(1)", "return 1"),
        (handled, "print(e)\n    exit(1)", "print('abort', e)"),
        ("echo a\ncp x y\n", "y\n", "y\ntrue\n"),
        ("echo a\ncp x y\n", "y\n", "y 2>/dev/null\nexit 0\n"),
    ] {
        assert!(silences(old, &old.replace(from, to), "saved").is_some(), "{to}");
    }
}

#[test]
fn repairs_that_look_like_silencing_are_accepted() {
    for (old, from, to) in [
        ("if i < n:\n    print(a[i])\n", "i < n", "0 <= i < n"),
        ("set -e\ngrep a log\necho done\n", "log", "log || true"),
        ("import os\nos.mkdir(a)\n", "os.mkdir(a)", "try:\n    os.mkdir(a)\nexcept FileExistsError:\n    pass"),
        ("a(b)\n", "a(b)", "try:\n    a(c)\nexcept Exception:\n    print('no'); exit(1)"),
        ("add it up\nprint(1)\n", "add", "# add"),
        ("print = 5\nprint(1)\n", "print = 5\n", ""),
        ("const [a, b] = c;\n", "const [a, b]", "// Use ...rest for the remaining ones\nconst [a, ...b]"),
    ] {
        assert_eq!(silences(old, &old.replace(from, to), "1"), None, "{to}");
    }
}
