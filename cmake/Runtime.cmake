# The runtime for each system, and the stubs of the system's libraries to link against. The
# compiler embeds them as one archive, whose members lib/Backend finds by name.

set(runtime_root ${PROJECT_SOURCE_DIR}/runtime)
set(embedded_root ${PROJECT_BINARY_DIR}/embedded)
set(llvm_bin ${LLVM_PREFIX}/bin)
# Only declarations, which are the same on all systems.
find_path(VULKAN_HEADERS vulkan/vulkan_core.h REQUIRED)

# Makes the member `output` of the archive.
function(tenon_embed output)
  add_custom_command(OUTPUT ${embedded_root}/${output} WORKING_DIRECTORY ${embedded_root} ${ARGN})
  set_property(GLOBAL APPEND PROPERTY tenon_embedded ${embedded_root}/${output})
endfunction()

# Compiles SOURCES of runtime/ into `output`: NAME.a of objects, or NAME.bc of bitcode that is
# optimised only once the compiler knows what a library uses of it.
function(tenon_compile_runtime output triple)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "SOURCES;FLAGS")
  set(join ${CMAKE_COMMAND} -E rm -f ${output} COMMAND ${llvm_bin}/llvm-ar rcsD ${output})
  if(output MATCHES "\\.bc$")
    set(join ${llvm_bin}/llvm-link -o ${output})
    list(APPEND given_FLAGS -emit-llvm -Xclang -disable-llvm-passes)
  endif()
  foreach(source ${given_SOURCES})
    set(headers)
    if(source MATCHES "^vulkan/")
      set(headers -idirafter ${VULKAN_HEADERS})
    endif()
    set(object ${embedded_root}/${output}.parts/${source}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${llvm_bin}/clang --no-default-config
        --target=${triple} -std=c++20 -O2 -ffreestanding -nostdlibinc -fno-exceptions
        -fno-rtti -fno-threadsafe-statics -fno-stack-protector -ffp-contract=off
        -fvisibility=hidden -ffunction-sections -fdata-sections -Wall -Wextra
        -Wno-missing-designated-field-initializers -Wno-missing-field-initializers
        -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include ${headers} ${given_FLAGS}
        -MD -MF ${object}.d -c ${runtime_root}/${source}.cpp -o ${object}
      DEPENDS ${runtime_root}/${source}.cpp DEPFILE ${object}.d
      COMMENT "Building ${source} for ${output}")
    list(APPEND objects ${object})
  endforeach()
  tenon_embed(${output} COMMAND ${join} ${objects} DEPENDS ${objects})
endfunction()

# `name` is Platform::runtime. BUILTINS are what LLVM's code generator may ask for.
function(tenon_add_platform name triple)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "SOURCES;BUILTINS;FLAGS")
  list(TRANSFORM given_BUILTINS PREPEND builtins/)
  tenon_compile_runtime(${name}-runtime.bc ${triple} SOURCES ${given_SOURCES} FLAGS ${given_FLAGS})
  tenon_compile_runtime(${name}-builtins.bc ${triple}
    SOURCES builtins/Floats ${given_BUILTINS} FLAGS ${given_FLAGS})
endfunction()

function(tenon_add_glibc_stub arch library version)
  set(stub ${arch}-linux-${library})
  set(symbols ${runtime_root}/imports/linux/${library}.symbols)
  set(script ${PROJECT_SOURCE_DIR}/cmake/WriteStub.cmake)
  tenon_embed(${stub}.so
    COMMAND ${CMAKE_COMMAND} -DSYMBOLS=${symbols} -DARCH=${arch} -DSTUB=${stub} -P ${script}
    COMMAND ${llvm_bin}/llvm-mc -triple=${arch}-linux-gnu -filetype=obj ${stub}.s -o ${stub}.o
    COMMAND ${llvm_bin}/ld.lld -shared -soname ${library}.so.${version}
      --version-script ${stub}.map ${stub}.o -o ${stub}.so
    DEPENDS ${symbols} ${script})
endfunction()

function(tenon_embed_runtime target embedding_source)
  file(GLOB portable RELATIVE ${runtime_root} CONFIGURE_DEPENDS ${runtime_root}/*.cpp)
  list(TRANSFORM portable REPLACE "\\.cpp$" "")

  file(GLOB vulkan RELATIVE ${runtime_root} CONFIGURE_DEPENDS ${runtime_root}/vulkan/*.cpp)
  list(TRANSFORM vulkan REPLACE "\\.cpp$" "")

  set(linux ${portable} ${vulkan} os/Posix os/Linux os/LinuxCgroups os/LinuxVulkan)
  set(flags_aarch64 -mno-outline-atomics)
  # Thread-local storage then needs no function of the dynamic linker.
  set(flags_x86_64 -mtls-dialect=gnu2)
  foreach(arch x86_64 aarch64)
    tenon_add_platform(${arch}-linux ${arch}-linux-gnu FLAGS -fPIC SOURCES ${linux})
    # The usual kind of library gets the runtime ready made, which saves a second each time.
    tenon_compile_runtime(${arch}-linux-runtime.a ${arch}-linux-gnu FLAGS -fPIC ${flags_${arch}}
      SOURCES ${linux} os/LinuxStartFiles os/LinuxWeightsFile builtins/Floats)
    tenon_add_glibc_stub(${arch} libc 6)
    tenon_add_glibc_stub(${arch} libm 6)
    tenon_add_glibc_stub(${arch} libpthread 0)
    tenon_add_glibc_stub(${arch} libdl 2)
  endforeach()

  tenon_add_platform(x86_64-windows x86_64-pc-windows-msvc
    SOURCES ${portable} ${vulkan} os/Windows os/WindowsVulkan BUILTINS Windows)
  foreach(library kernel32 ucrtbase)
    set(exports ${runtime_root}/imports/windows/${library}.def)
    tenon_embed(${library}.lib DEPENDS ${exports}
      COMMAND ${llvm_bin}/llvm-dlltool -m i386:x86-64 -d ${exports} -l ${library}.lib)
  endforeach()

  foreach(arch x86_64 arm64)
    tenon_add_platform(${arch}-macos ${arch}-apple-macos11 SOURCES ${portable} os/Posix os/MacOS)
  endforeach()

  list(REMOVE_ITEM portable ThreadPool Cores)
  list(APPEND portable os/OneThread os/Heap)
  tenon_add_platform(wasm32 wasm32-unknown-unknown
    SOURCES ${portable} os/Web BUILTINS Strings Math Wasm)

  list(REMOVE_ITEM portable Memory IdleContexts Printing)
  tenon_add_platform(cortex-m thumbv7em-none-eabihf FLAGS -mcpu=cortex-m4 -Os
    SOURCES ${portable} os/BareMetal os/BareMetalMemory BUILTINS Strings Math Arm)

  get_property(members GLOBAL PROPERTY tenon_embedded)
  list(APPEND members ${PROJECT_SOURCE_DIR}/include/tenon/abi.h
    ${runtime_root}/imports/macos/libSystem.tbd ${runtime_root}/web/module.mjs
    ${runtime_root}/web/module.d.mts)
  set(archive ${embedded_root}/embedded.a)
  add_custom_command(OUTPUT ${archive} COMMAND ${CMAKE_COMMAND} -E rm -f ${archive}
    COMMAND ${llvm_bin}/llvm-ar rcSD --format=gnu ${archive} ${members} DEPENDS ${members})
  set_source_files_properties(${embedding_source} PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON OBJECT_DEPENDS ${archive}
    COMPILE_OPTIONS "--embed-dir=${embedded_root};-Wno-c23-extensions")
endfunction()
