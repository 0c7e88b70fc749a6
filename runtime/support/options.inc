// Every option, once: OPTION(type, name, default, help). The field, its default, the parser and the
// help text all come from the row. The default is written as a user would write it.

// clang-format off
OPTION(BackendChoice, backend, "auto", "gpu, cpu, or auto: the GPU if there is one, else the CPU.")
OPTION(std::string, json, "", "File for findings as JSON Lines. %p is the process id, %r the rank.")
OPTION(std::string, log, "", "File for the text reports, in place of standard error. Takes %p and %r.")
OPTION(uint8_t, exitcode, "66", "Exit status of a process with a finding. 0 keeps the program's own.")
OPTION(bool, halt, "0", "Stop at the first finding.")
OPTION(bool, sync, "0", "Wait for every launch, so that its report precedes the next host line.")
OPTION(uint32_t, max_reports, "20", "Findings to print. The rest are counted, and all go to json.")
OPTION(bool, origin, "1", "Check against the pointer's own buffer. 0 accepts any live allocation.")
OPTION(uint32_t, quarantine_mb, "256", "Freed memory held back from reuse, in MiB.")
OPTION(bool, leaks, "0", "Report memory that is never freed.")
OPTION(bool, uninit, "0", "Report device reads of global or shared memory that nothing wrote.")
OPTION(bool, rows, "0", "Give each row of pitched memory its own bounds, without its padding.")
OPTION(ApiErrors, api_errors, "unchecked", "Failed calls to report: unchecked (the result is discarded), all or none.")
OPTION(Seconds, hang_s, "0", "Report a launch that runs longer than this many seconds. 0 never does.")
OPTION(Pattern, kernels, "", "Check only kernels whose demangled name matches this regular expression.")
OPTION(Pattern, skip_kernels, "", "Do not check kernels whose demangled name matches this regular expression.")
OPTION(std::string, suppressions, "", "File of kind:pattern lines that name findings to ignore.")
OPTION(std::string, include, "", "File of further options, read at this point.")
OPTION(bool, stats, "0", "At exit, print which kernels ran and which of them ran unchecked.")
OPTION(std::string, summary, "", "File to which each process appends its totals, for cudamem run.")
OPTION(bool, cupti, "1", "Observe other libraries' allocations through CUPTI. 0 leaves CUPTI to a profiler.")
OPTION(uint8_t, verbosity, "0", "The sanitizer's own diagnostics: 0 warnings, 1 also progress and the variants that each kernel runs, 2 everything.")
OPTION(bool, help, "0", "Print this table.")
// clang-format on
