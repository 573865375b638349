# The Python package. A wheel gets the extension and the command. Any other build leaves the whole package,
# ready to import, in its folder python/.

# An interpreter that was not built with a sanitizer cannot load a module that was.
if(FLOEBERG_SANITIZE AND NOT FLOEBERG_PYTHON STREQUAL "ON")
  return()
elseif(SKBUILD OR FLOEBERG_PYTHON STREQUAL "ON")
  set(python_need REQUIRED)
elseif(FLOEBERG_PYTHON)
  set(python_need QUIET)
else()
  return()
endif()
set(Python_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python 3.11 ${python_need} COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  return()
endif()

set(package ${CMAKE_BINARY_DIR}/python/floeberg)
file(GLOB extension_sources CONFIGURE_DEPENDS python/extension/*.c)
add_library(floeberg_python MODULE ${extension_sources})
target_compile_definitions(floeberg_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(floeberg_python PRIVATE floeberg_archive_static floeberg_dependencies Python::Module)
target_link_options(floeberg_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(floeberg_python PROPERTIES
  PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS floeberg_python DESTINATION floeberg COMPONENT wheel)
  install(TARGETS floeberg DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  return()
endif()

# Links, so that a change to a Python file needs no build.
file(GLOB stale_links ${package}/*.py ${package}/*.pyi)
file(REMOVE ${stale_links} ${package}/py.typed)
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS python/floeberg/*.py python/floeberg/*.pyi python/floeberg/py.typed)
foreach(source ${package_files})
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
