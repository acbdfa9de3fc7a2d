# A script: writes the bytes of the file INPUT to OUTPUT as a C string literal.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" literal "${digits}")
file(WRITE ${OUTPUT} "\"${literal}\"\n")
