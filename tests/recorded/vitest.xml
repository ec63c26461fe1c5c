<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="3" failures="1" errors="0" time="0.00954746">
    <testsuite name="calc.test.js" timestamp="2026-12-25T07:51:24.031Z" hostname="host" tests="3" failures="1" errors="0" skipped="1" time="0.00954746">
        <testcase classname="calc.test.js" name="calc &gt; adds" time="0.001461025">
        </testcase>
        <testcase classname="calc.test.js" name="calc &gt; subtracts" time="0.006044073">
            <failure message="no" type="Error">
Error: no
 ❯ calc.test.js:1:78
            </failure>
        </testcase>
        <testcase classname="calc.test.js" name="calc &gt; divides" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
