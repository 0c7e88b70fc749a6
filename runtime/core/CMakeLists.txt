include(reports.cmake)

# The host runtime, apart from CUDA itself.
add_library(cudamem_core STATIC
  address_space.cpp
  allocation_map.cpp
  allocator.cpp
  call_stack.cpp
  context.cpp
  contexts.cpp
  device_table.cpp
  host_memory.cpp
  kernel_catalog.cpp
  launch_log.cpp
  launch_plan.cpp
  launcher.cpp
  leaf.cpp
  process.cpp
  quarantine.cpp
  record_finding.cpp
  record_ring.cpp
  sanitizer.cpp
  stream_order.cpp
  waiter.cpp)
target_link_libraries(cudamem_core PUBLIC cudamem_reports cudamem_proof cudamem_spdlog)
