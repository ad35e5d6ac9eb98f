#!/bin/sh
# What pipeline.toml does, as a plain script. It takes another folder and number of lines as arguments.
cd "$(dirname "$0")" || exit
export LC_ALL=C
find "${1:-../../src}" -type f | sort |
    while IFS= read -r file; do awk -f count.awk "$file"; done |
    awk -f add.awk | sort -k1,1nr -k2 | head -n "${2:-20}"
