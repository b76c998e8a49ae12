# Read by CTest, which has set `python`, `program` and `sanitizers`. Each Python test becomes a test of its own, so that
# one that skips neither hides its neighbours nor is hidden by them.
set(runner ${python} -B ${CMAKE_CURRENT_LIST_DIR}/runner.py)
set(ENV{XFERLAB} ${program})
execute_process(COMMAND ${runner} OUTPUT_VARIABLE names OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" names "${names}")

# Left out of the builds with a sanitizer, where each takes minutes.
set(unsanitized amd_assembly crossings layers install limits manual html mpi mpi_signals published_data published_figures
                published_machines sdma verdicts bounds many_files messages detours health modules runner
                as_transferbench benchmark compare_configs nccl_tests outcomes campaign gate tuning tables work_bound python_copies)
string(REPLACE ";" "|" unsanitized "${unsanitized}")

foreach(name IN LISTS names)
  add_test(cli.${name} ${runner} ${name})
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT "XFERLAB=${program};XFERLAB_SANITIZED=${sanitizers}"
                                              SKIP_RETURN_CODE 77 TIMEOUT 900)
  if(name MATCHES "^test_(${unsanitized})\\.")
    set_tests_properties(cli.${name} PROPERTIES LABELS unsanitized)
  endif()
  if(name MATCHES "^test_mpi")
    set_tests_properties(cli.${name} PROPERTIES PROCESSORS 2)
  elseif(name MATCHES "^test_crossings")
    set_tests_properties(cli.${name} PROPERTIES COST 1000 TIMEOUT 1800)  # the longest, so they start first
  endif()
endforeach()
