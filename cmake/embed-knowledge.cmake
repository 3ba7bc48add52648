# cmake -DINPUT=DIRECTORY -DOUTPUT=FILE -P embed-knowledge.cmake: writes each TOML file as a C++ {name, text} pair.
file(GLOB_RECURSE names RELATIVE ${INPUT} ${INPUT}/*.toml)
file(WRITE ${OUTPUT} "")
foreach(name IN LISTS names)
  file(READ ${INPUT}/${name} text)
  file(APPEND ${OUTPUT} "{\"${name}\", R\"toml(${text})toml\"sv},\n")
endforeach()
