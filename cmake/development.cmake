# Tests, examples, benchmarks and fuzz targets. Each is found by its place and name.

# A program that may use the library's private headers. It lands in the build tree's `folder`.
function(add_inside_program name folder)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE src)
  target_link_libraries(${name} PRIVATE floeberg_archive_static floeberg_dependencies)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder})
endfunction()

if(FLOEBERG_TESTS)
  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
  add_library(test_support STATIC ${support_sources})
  target_include_directories(test_support PUBLIC tests src)
  target_link_libraries(test_support PUBLIC floeberg_static floeberg_dependencies PkgConfig::CMOCKA)

  # test_*.c is run by ctest. drive_*.c is run by a Python test, which sets up or checks its work.
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/test_*.c tests/drive_*.c)
  foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_inside_program(${name} tests ${source})
    target_link_libraries(${name} PRIVATE test_support)
    # For support/allocations.h.
    target_link_options(${name} PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,-u,__wrap_malloc)
    if(name MATCHES "^test_")
      add_test(NAME ${name} COMMAND ${name})
      set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT AWS_EC2_METADATA_DISABLED=true)
      # These give ThreadSanitizer nothing to find, and would take most of its time.
      if(source MATCHES "/tests/(format|simulation|store/maintenance)/" OR name STREQUAL test_store_faults)
        set_tests_properties(${name} PROPERTIES LABELS one_thread)
      endif()
    endif()
  endforeach()
  target_link_options(test_power_loss PRIVATE LINKER:--wrap=fsync)
  target_link_options(test_sync PRIVATE LINKER:--wrap=renameat,--wrap=renameat2,--wrap=unlinkat,--wrap=fsync)
  target_link_options(test_store_faults PRIVATE LINKER:--wrap=write,--wrap=fsync,--wrap=link,--wrap=rename,--wrap=unlink)
  target_link_options(test_simulation PRIVATE
    LINKER:--wrap=floe_backend_create,--wrap=floe_fence_check_packs,--wrap=floe_row_set_contains
    LINKER:--wrap=floe_dependencies_add,--wrap=floe_label_changes_apply
    LINKER:--wrap=floe_references_add,--wrap=floe_fence_check_references)

  # Examples see what a user sees: the public headers and the shared library.
  file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
  foreach(source ${example_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE floeberg_shared)
    set_target_properties(example_${name} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/examples)
  endforeach()
endif()

if(FLOEBERG_BENCH)
  pkg_check_modules(LMDB REQUIRED IMPORTED_TARGET lmdb)
  file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.c)
  foreach(source ${bench_sources})
    get_filename_component(name ${source} NAME_WE)
    add_inside_program(${name} bench ${source})
    target_link_libraries(${name} PRIVATE PkgConfig::LMDB)
  endforeach()
endif()

if(FLOEBERG_FUZZ)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/fuzz_*.c)
  foreach(source ${fuzz_sources})
    get_filename_component(name ${source} NAME_WE)
    add_inside_program(${name} fuzz ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
