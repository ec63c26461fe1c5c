<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="1" tests="3" time="0.074" timestamp="2026-12-25T07:51:17.592416+00:00" hostname="host"><testcase classname="test_calc" name="test_adds" time="0.001" /><testcase classname="test_calc" name="test_subtracts" time="0.001"><failure message="assert (2 - 1) == 3">&gt;   def test_subtracts(): assert 2 - 1 == 3
                          ^^^^^^^^^^^^^^^^^
E   assert (2 - 1) == 3

test_calc.py:3: AssertionError</failure></testcase><testcase classname="test_calc" name="test_divides" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/project/test_calc.py:4: unconditional skip</skipped></testcase></testsuite></testsuites>