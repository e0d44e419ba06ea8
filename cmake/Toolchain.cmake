# Read before project(): the compiler is the clang that matches MLIR, which
# also cross-compiles the runtime.

find_program(LLVM_CONFIG llvm-config-22)
if(NOT LLVM_CONFIG)
  message(FATAL_ERROR "Tenon needs the Debian 12 packages in "
    "requirements/debian-build.txt. `make packages` installs them.")
endif()
execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE LLVM_PREFIX
  OUTPUT_STRIP_TRAILING_WHITESPACE)
set(CMAKE_C_COMPILER ${LLVM_PREFIX}/bin/clang CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER ${LLVM_PREFIX}/bin/clang++ CACHE FILEPATH "")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
    CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
    CCACHE_PCH_EXTSUM=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${CCACHE})
endif()
