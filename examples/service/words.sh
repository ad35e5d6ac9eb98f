#!/bin/sh
# words.sh FILE TOP: prints a text's commonest words, and keeps the whole count as a named result.
set -eu
counts=${TOWPATH_RESULTS:-.}/counts.txt
tr -cs '[:alpha:]' '\n' <"$1" | tr '[:upper:]' '[:lower:]' | sort | uniq -c | sort -k1,1nr -k2 |
    awk 'NF == 2 { print $2, $1 }' >"$counts"
head -n "$2" "$counts"
