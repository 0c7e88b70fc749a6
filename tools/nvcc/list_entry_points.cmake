# Writes OUTPUT with a line ENTRY_POINT(name) for each function that LIBRARY exports.
execute_process(COMMAND ${NM} --dynamic --defined-only ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T [A-Za-z0-9_]+" functions "${symbols}")
list(TRANSFORM functions REPLACE " T (.+)" "ENTRY_POINT(\\1)\n")
file(WRITE ${OUTPUT} ${functions})
