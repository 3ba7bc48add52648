# cmake -DINPUT=FILE -DOUTPUT=FILE -P embed.cmake: writes the bytes of INPUT as the items of a C array.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," items "${digits}")
file(WRITE ${OUTPUT} "${items}\n")
