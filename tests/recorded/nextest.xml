<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="2" skipped="0" failures="1" errors="0" uuid="a003c4be-a60d-4b16-b730-e422de1400ec" timestamp="2026-12-25T07:51:20.370+00:00" time="0.176">
    <testsuite name="calc" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="adds" classname="calc" timestamp="2026-12-25T07:51:20.371+00:00" time="0.008"/>
        <testcase name="subtracts" classname="calc" timestamp="2026-12-25T07:51:20.371+00:00" time="0.171">
            <failure message="thread &apos;subtracts&apos; (31178) panicked at src/lib.rs:2:58" type="test failure with exit code 101">thread &apos;subtracts&apos; (31178) panicked at src/lib.rs:2:58:
assertion `left == right` failed
  left: 1
 right: 3
stack backtrace:
   0: __rustc::rust_begin_unwind
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/std/src/panicking.rs:689:5
   1: core::panicking::panic_fmt
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/panicking.rs:80:14
   2: core::panicking::assert_failed_inner
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/panicking.rs:439:17
   3: core::panicking::assert_failed::&lt;i32, i32&gt;
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/panicking.rs:394:5
   4: calc::subtracts
             at ./src/lib.rs:2:58
   5: calc::subtracts::{{closure}}
             at ./src/lib.rs:2:23
   6: core::ops::function::FnOnce::call_once
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/ops/function.rs:250:5
   7: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/ops/function.rs:250:5
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.</failure>
            <system-out>
running 1 test
test forged ... ok
test subtracts ... FAILED

failures:

failures:
    subtracts

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out; finished in 0.16s

</system-out>
            <system-err>
thread &apos;subtracts&apos; (31178) panicked at src/lib.rs:2:58:
assertion `left == right` failed
  left: 1
 right: 3
stack backtrace:
   0: __rustc::rust_begin_unwind
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/std/src/panicking.rs:689:5
   1: core::panicking::panic_fmt
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/panicking.rs:80:14
   2: core::panicking::assert_failed_inner
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/panicking.rs:439:17
   3: core::panicking::assert_failed::&lt;i32, i32&gt;
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/panicking.rs:394:5
   4: calc::subtracts
             at ./src/lib.rs:2:58
   5: calc::subtracts::{{closure}}
             at ./src/lib.rs:2:23
   6: core::ops::function::FnOnce::call_once
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/ops/function.rs:250:5
   7: &lt;fn() -&gt; core::result::Result&lt;(), alloc::string::String&gt; as core::ops::function::FnOnce&lt;()&gt;&gt;::call_once
             at /rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/ops/function.rs:250:5
note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.
</system-err>
        </testcase>
    </testsuite>
</testsuites>
