# Finds the system libraries and gathers them in the target floeberg_dependencies.
include(CheckSymbolExists)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# Finds the packages of a part that can be turned off, as pkg_check_modules does, or stops and says what to do.
macro(require_part option command debian_packages prefix)
  pkg_check_modules(${prefix} QUIET IMPORTED_TARGET ${ARGN})
  if(NOT ${prefix}_FOUND)
    string(REPLACE ";" " and " wanted "${ARGN}")
    message(FATAL_ERROR "`floeberg ${command}` needs ${wanted}, with headers. On Debian and Ubuntu:\n"
      "  apt-get install ${debian_packages}\n"
      "To build without it:\n"
      "  make CMAKE_FLAGS=-D${option}=OFF\n"
      "  pip install . -C cmake.define.${option}=OFF")
  endif()
endmacro()

# Before xxHash 0.8, XXH3 gave other values. The rest are the first versions with every call that is used.
set(required_packages
  expat jansson libcrypto>=3.0 libcurl>=7.80 libdeflate liblz4 libxxhash>=0.8 libzstd>=1.4 snappy
  zlib>=1.2.9)
pkg_check_modules(PACKAGES REQUIRED IMPORTED_TARGET ${required_packages})

# Debian 12 ships CRoaring without a pkg-config file.
find_path(ROARING_INCLUDE_DIR roaring/roaring.h REQUIRED)
find_library(ROARING_LIBRARY roaring REQUIRED)

add_library(floeberg_dependencies INTERFACE)
target_include_directories(floeberg_dependencies SYSTEM INTERFACE ${ROARING_INCLUDE_DIR})
target_link_libraries(floeberg_dependencies INTERFACE PkgConfig::PACKAGES ${ROARING_LIBRARY} Threads::Threads)

# Some builds of xxHash install the dispatcher's header without its code, so this probe links.
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::PACKAGES)
check_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h HAVE_XXH_DISPATCH)
unset(CMAKE_REQUIRED_LIBRARIES)
if(HAVE_XXH_DISPATCH)
  target_compile_definitions(floeberg_dependencies INTERFACE FLOE_HAVE_XXH_DISPATCH)
endif()
