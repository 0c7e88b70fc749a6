include(reports.cmake)

# The host runtime, apart from CUDA itself.
add_library(cudamem_core STATIC
  address_space.cpp
  allocation_map.cpp
  allocator.cpp
  api_errors.cpp
  bad_free.cpp
  call_stack.cpp
  captures.cpp
  context.cpp
  contexts.cpp
  copy_checker.cpp
  debugger.cpp
  device_fault.cpp
  device_table.cpp
  fences.cpp
  former_blocks.cpp
  graph_memory.cpp
  hang_watch.cpp
  host_fault.cpp
  host_heap.cpp
  host_memory.cpp
  kernel_catalog.cpp
  launch_failure.cpp
  launch_log.cpp
  launch_plan.cpp
  launcher.cpp
  leaf.cpp
  live_memory.cpp
  pool_marks.cpp
  process.cpp
  provisions.cpp
  quarantine.cpp
  record_finding.cpp
  record_ring.cpp
  sanitizer.cpp
  stream_order.cpp
  table_feed.cpp
  totals.cpp
  waiter.cpp)
target_link_libraries(cudamem_core PUBLIC cudamem_reports cudamem_proof cudamem_spdlog ${CMAKE_DL_LIBS}
  PRIVATE cudamem_backtrace)
