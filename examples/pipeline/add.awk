# Adds up lines of "COUNT WORD".
{ totals[$2] += $1 }
END { for (word in totals) print totals[word], word }
