<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="CalcTest" tests="3" skipped="1" failures="1" errors="0" timestamp="2026-12-25T07:52:32" hostname="host" time="0.004">
  <properties/>
  <testcase name="adds" classname="CalcTest" time="0.001"/>
  <testcase name="subtracts" classname="CalcTest" time="0.002">
    <failure message="java.lang.AssertionError: expected:&lt;3&gt; but was:&lt;1&gt;" type="java.lang.AssertionError">java.lang.AssertionError: expected:&lt;3&gt; but was:&lt;1&gt;
</failure>
  </testcase>
  <testcase name="divides" classname="CalcTest" time="0.0">
    <skipped/>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
