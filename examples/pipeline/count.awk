# Prints "COUNT WORD" for each word of five letters or more.
BEGIN { FS = "[^A-Za-z]+" }
{ for (i = 1; i <= NF; i++) if (length($i) >= 5) counts[tolower($i)]++ }
END { for (word in counts) print counts[word], word }
