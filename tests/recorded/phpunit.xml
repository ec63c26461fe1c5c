<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="/project/tests" tests="3" assertions="2" errors="0" warnings="0" failures="1" skipped="1" time="0.004370">
    <testsuite name="CalcTest" file="/project/tests/CalcTest.php" tests="3" assertions="2" errors="0" warnings="0" failures="1" skipped="1" time="0.004370">
      <testcase name="testAdds" class="CalcTest" classname="CalcTest" file="/project/tests/CalcTest.php" line="1" assertions="1" time="0.002903"/>
      <testcase name="testSubtracts" class="CalcTest" classname="CalcTest" file="/project/tests/CalcTest.php" line="1" assertions="1" time="0.001120">
        <failure type="PHPUnit\Framework\ExpectationFailedException">CalcTest::testSubtracts
Failed asserting that 3 is identical to 1.

/project/tests/CalcTest.php:1</failure>
      </testcase>
      <testcase name="testDivides" class="CalcTest" classname="CalcTest" file="/project/tests/CalcTest.php" line="1" assertions="0" time="0.000347">
        <skipped/>
      </testcase>
    </testsuite>
  </testsuite>
</testsuites>
