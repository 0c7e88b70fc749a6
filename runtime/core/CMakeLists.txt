include(reports.cmake)
