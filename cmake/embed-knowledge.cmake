# cmake -DINPUT=DIRECTORY -DOUTPUT=FILE -P embed-knowledge.cmake: writes each TOML file as a C++ {name, text} pair.
file(GLOB_RECURSE names RELATIVE ${INPUT} ${INPUT}/*.toml)
file(WRITE ${OUTPUT} "")
foreach(name IN LISTS names)
  file(READ ${INPUT}/${name} text)
  # The files are parsed at every start, so opening comments and the sources that no finding shows are left out. Each
  # line keeps its number.
  string(REGEX MATCH "^(#[^\n]*\n)+" opening "${text}")
  string(LENGTH "${opening}" length)
  string(SUBSTRING "${text}" ${length} -1 text)
  string(REGEX REPLACE "[^\n]+" "" opening "${opening}")
  if(NOT text MATCHES "\\[\\[reported\\]\\]")
    string(REGEX REPLACE "\nsource = \"[^\"\n]+\"\n" "\nsource = \"-\"\n" text "${text}")
  endif()
  file(APPEND ${OUTPUT} "{\"${name}\", R\"toml(${opening}${text})toml\"sv},\n")
endforeach()
