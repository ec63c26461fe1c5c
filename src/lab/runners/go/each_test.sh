#!/bin/sh
# `go test -exec` runs this script in place of each package's test binary. Go keeps one coverage profile for a whole
# binary, so the script runs each test alone. It leaves a profile for each in the folder `coverage` beside itself.
binary=$1
shift
folder=$(dirname "$0")/coverage
go list -m -f '{{.Path}} {{.Dir}}' >> "$folder/modules"

# With go's own folder for coverage, each profile would include the earlier tests.
for argument; do
    shift
    case $argument in
        -test.gocoverdir=* | -test.testlogfile=*) ;;
        *) set -- "$@" "$argument" ;;
    esac
done

for test in $("$binary" -test.list . | grep -E '^(Test|Example)[^ ]*$'); do
    profile=$folder/$$.profile
    if "$binary" -test.coverprofile "$profile" "$@" -test.run "^$test\$" > /dev/null; then
        status=passed
    else
        status=failed
    fi
    # Only the blocks that ran are kept. A test that panics leaves no profile.
    grep -sv ' 0$' "$profile" > "$folder/$status-$$-$test"
    rm -f "$profile"
done
