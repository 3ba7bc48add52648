# cmake -DINPUT=findings.toml -DOUTPUT=FILE -P embed-words.cmake: writes each key of the `[words.GROUP]` tables, which
# end the file, as a C++ constant. The compiler then checks every key and the number of its arguments.
file(READ ${INPUT} text)
string(FIND "${text}" "\n[words." start)
string(SUBSTRING "${text}" ${start} -1 text)
string(REGEX REPLACE "\\\\\n *" "" text "${text}")
string(REPLACE "\"\"\"" "\"" text "${text}")
string(REGEX REPLACE "\n#[^\n]*" "" text "${text}")
string(REGEX REPLACE "\n([a-z0-9_]+) = ([^\n]+)" "\nGPUPREP_WORDING(\\1, \\2)" text "${text}")
string(REGEX REPLACE "\n\\[words\\.([a-z_]+)\\]" "\n}\nnamespace \\1 {" text "${text}")
string(SUBSTRING "${text}" 3 -1 text) # The first group has none before it to close.
file(WRITE ${OUTPUT} "${text}}\n")
