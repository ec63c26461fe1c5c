#!/bin/sh
# shellcheck source=/dev/null
. ./cart.sh

number=0
status=0

expect() {
    number=$((number + 1))
    if [ "$2" = "$3" ]; then
        echo "ok $number - $1"
    else
        echo "not ok $number - $1 # wanted $3, got $2"
        status=1
    fi
}

echo "1..3"
expect "no discount" "$(total 0 250 750)" 1000
expect "a tenth off 19.90" "$(total 10 1990)" 1791
expect "a fifth off 9.95" "$(total 20 500 495)" 796
exit $status
