# Writes OUTPUT with a line ENTRY_POINT(name) for each of our own functions that LIBRARY exports.
execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T _*cudamem_[a-z0-9_]+" functions "${symbols}")
list(TRANSFORM functions REPLACE " T (.+)" "ENTRY_POINT(\\1)\n")
file(WRITE ${OUTPUT} ${functions})
