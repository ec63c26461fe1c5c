#!/bin/sh
# total PERCENT PRICE...: the sum of the prices, less a discount. All money is in cents.
total() {
    percent=$1
    shift
    sum=0
    for price in "$@"; do
        sum=$((sum + price))
    done
    discount=$((sum / 100 * percent))
    echo $((sum - discount))
}
