<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="0" skipped="0" tests="1" time="0.242" timestamp="2026-12-25T07:51:18.029027+00:00" hostname="host"><testcase classname="" name="test_calc" time="0.000"><error message="collection failure">ImportError while importing test module '/project/test_calc.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
test_calc.py:1: in &lt;module&gt;
    import absent
E   ModuleNotFoundError: No module named 'absent'</error></testcase></testsuite></testsuites>